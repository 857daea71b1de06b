import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { build } from 'esbuild';
import { expect, test } from 'vitest';

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));

/** The files and packages that some entry points can reach, lazily or not. */
async function reach(...entryPoints) {
  const { metafile } = await build({
    entryPoints,
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    outdir: 'unused',
    write: false,
    metafile: true,
  });
  const specifiers = Object.values(metafile.outputs).flatMap(({ imports }) =>
    imports.map(({ path }) => path),
  );
  const packages = specifiers
    .filter((path) => !isBuiltin(path))
    .map((path) => /^(@[^/]+\/)?[^/]+/.exec(path)[0]);
  return { files: Object.keys(metafile.inputs), packages: [...new Set(packages)].sort() };
}

test('the constructs import no SDK, YAML parser, command line or local cloud', async () => {
  const { files, packages } = await reach('lib/cdk/index.ts');
  expect(packages).toEqual(['aws-cdk-lib', 'constructs', 'leven', 'ms', 'shell-quote', 'zod']);
  expect(files.filter((file) => /^lib\/(cli|local|watcher|effects|elector)\//.test(file)).sort()).toEqual([
    'lib/elector/election/partitions.ts',
  ]);
});

test('the elector imports no CDK, and of the SDK only DynamoDB', async () => {
  const { packages } = await reach('lib/elector/index.ts');
  expect(packages.filter((name) => /aws|constructs|dynalite/.test(name))).toEqual([
    '@aws-sdk/client-dynamodb',
  ]);
});

test('the dependencies are exactly what runs outside the bundles', async () => {
  const { packages } = await reach(
    'bin/app.ts',
    'bin/understudy.ts',
    'lib/cdk/index.ts',
    'lib/elector/index.ts',
    // These run as processes of their own.
    'lib/elector/program/keeper-process.ts',
    'lib/local/hosts/unit.ts',
    'lib/local/lambda/runtime.ts',
    'lib/local/os/reaper.ts',
  );
  expect(Object.keys(manifest.peerDependencies)).toEqual(['aws-cdk-lib', 'constructs']);
  expect(Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies }).sort()).toEqual(packages);
});

test("no instruction fetches a package of the command's name, or this one from a registry", () => {
  const files = execFileSync('git', ['ls-files', '-z', '*.md', 'lib', 'bin', 'examples', 'scripts'], {
    encoding: 'utf8',
  })
    .split('\0')
    .filter(Boolean);
  const fetches = /\b(npx|npm (i|install|add|exec))( +-\S+)* +(cdk-)?understudy(?![\w-]|@file:)/;
  expect(files.filter((file) => fetches.test(readFileSync(file, 'utf8')))).toEqual([]);
});
