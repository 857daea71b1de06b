import { exec } from 'node:child_process';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';

interface Manifest {
  name: string;
  version: string;
  peerDependencies: Record<string, string>;
  devDependencies: Record<string, string>;
}

const MANIFEST_FILE = createRequire(import.meta.url).resolve('cdk-understudy/package.json');
const manifest = JSON.parse(readFileSync(MANIFEST_FILE, 'utf8')) as Manifest;

export const TARBALL = `${manifest.name}-${manifest.version}.tgz`;

/** What `cdk deploy` needs. Understudy is on no registry, so a project keeps the copy that wrote it. */
export const PROJECT_DEPENDENCIES: Record<string, string | undefined> = {
  'aws-cdk': manifest.devDependencies['aws-cdk'],
  ...manifest.peerDependencies,
  [manifest.name]: `file:${TARBALL}`,
};

/** Packs the running package, by way of an empty directory. */
export async function packSelf(scratch: string): Promise<Buffer> {
  for (const part of ['dist', 'LICENSE']) {
    cpSync(join(dirname(MANIFEST_FILE), part), join(scratch, part), { recursive: true });
  }
  // npm would run `prepare`, which needs the sources.
  writeFileSync(join(scratch, 'package.json'), JSON.stringify({ ...manifest, scripts: undefined }, null, 2));
  await promisify(exec)('npm pack --offline --no-update-notifier --silent --pack-destination .', {
    cwd: scratch,
  });
  return readFileSync(join(scratch, TARBALL));
}
