import { exec } from 'node:child_process';
import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, join } from 'node:path';
import { promisify } from 'node:util';

interface Manifest {
  name: string;
  version: string;
  files: string[];
  peerDependencies: Record<string, string>;
  devDependencies: Record<string, string>;
}

const MANIFEST_FILE = createRequire(import.meta.url).resolve('cdk-understudy/package.json');
const manifest = JSON.parse(readFileSync(MANIFEST_FILE, 'utf8')) as Manifest;

export const TARBALL = `${manifest.name}-${manifest.version}.tgz`;

/** The ranges of the CDK's libraries, which npm does not install with this package. */
export const CDK_LIBRARIES = manifest.peerDependencies;

/** What `cdk deploy` needs. Understudy is on no registry, so a project keeps the copy that wrote it. */
export const PROJECT_DEPENDENCIES: Record<string, string | undefined> = {
  'aws-cdk': manifest.devDependencies['aws-cdk'],
  ...CDK_LIBRARIES,
  [manifest.name]: `file:${TARBALL}`,
};

/**
 * A new project begins with the CDK's command and library as they were tested together. The two are released apart, and
 * the newest library that a registry has may need a newer command than it has.
 */
export const TESTED_CDK = Object.fromEntries(
  ['aws-cdk', 'aws-cdk-lib'].map((name) => [name, manifest.devDependencies[name]?.replace(/^\^/, '')]),
);

/** Packs the running package, by way of an empty directory. */
export async function packSelf(scratch: string): Promise<Buffer> {
  const root = dirname(MANIFEST_FILE);
  // An entry that begins with "!" names no file. npm applies it when it packs.
  const parts = [...manifest.files, 'README.md', 'LICENSE'].filter((part) => existsSync(join(root, part)));
  // A checkout's examples may have been installed and synthesized in.
  const filter = (path: string) =>
    !['node_modules', 'cdk.out'].includes(basename(path)) && !path.endsWith('.tgz');
  for (const part of parts) cpSync(join(root, part), join(scratch, part), { recursive: true, filter });
  // npm would run `prepare`, which needs the sources.
  writeFileSync(join(scratch, 'package.json'), JSON.stringify({ ...manifest, scripts: undefined }, null, 2));
  await promisify(exec)('npm pack --offline --no-update-notifier --silent --pack-destination .', {
    cwd: scratch,
  });
  return readFileSync(join(scratch, TARBALL));
}
