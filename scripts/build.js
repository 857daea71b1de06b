// Compiles the package, and bundles each Lambda so that a consumer's synth needs no bundler or Docker.
// It works beside dist/, so a build that fails or is still running leaves the last one usable.
import { exec } from 'node:child_process';
import { chmodSync, cpSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { basename } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { publishFiles } from './publish-files.js';

async function compile(outdir) {
  await promisify(exec)(`npx --no tsc -- --project tsconfig.build.json --outDir ${outdir}`).catch((error) => {
    throw new Error(error.stdout + error.stderr);
  });
  cpSync('lib', `${outdir}/lib`, { recursive: true, filter: (path) => !path.endsWith('.ts') });
  chmodSync(`${outdir}/bin/understudy.js`, 0o755);
}

function bundleLambdas(outdir) {
  return build({
    entryPoints: readdirSync('lambdas').map((file) => ({
      in: `lambdas/${file}`,
      out: `${basename(file, '.ts')}/index`,
    })),
    outdir: `${outdir}/lambdas`,
    outExtension: { '.js': '.cjs' },
    bundle: true,
    minify: true,
    keepNames: true,
    platform: 'node',
    target: 'node20.19',
    mainFields: ['module', 'main'],
    logLevel: 'warning',
  });
}

const staged = mkdtempSync('.build-');
try {
  // Neither may still be writing when the directory is removed.
  const jobs = [compile(staged), bundleLambdas(staged)];
  await Promise.allSettled(jobs);
  await Promise.all(jobs);
  publishFiles(staged, 'dist');
} finally {
  rmSync(staged, { recursive: true, force: true });
}
