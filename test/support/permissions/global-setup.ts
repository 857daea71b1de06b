import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { offlineEnvironment } from '../../../lib/local/offline.ts';

export default async function startSynthesizer(project) {
  const outdir = mkdtempSync(join(tmpdir(), 'permissions-'));
  const child = spawn(process.execPath, [fileURLToPath(new URL('synthesizer.js', import.meta.url)), outdir], {
    env: { ...process.env, ...offlineEnvironment(), CDK_VALIDATION: 'false' },
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit');
  const [url] = await once(child.stdout, 'data');
  project.provide('synthesizer', String(url).trim());
  return async () => {
    child.stdin.end();
    await exited;
    rmSync(outdir, { recursive: true, force: true });
  };
}
