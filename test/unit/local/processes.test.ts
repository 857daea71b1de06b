import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { killOwned, ownedBy, spawnOwned } from '../../../lib/local/os/processes.ts';
import { temporaryDirectory } from '../../support/local-cloud.ts';

/** Runs a script that prints the pid of a process that it leaves behind. */
async function orphan(owner, script) {
  const log = join(owner, 'pid');
  const output = { stdout: log, stderr: log };
  onTestFinished(() => killOwned(owner));
  await once(spawnOwned(owner, '/bin/sh', ['-c', script], { env: process.env, output }), 'exit');
  return Number(readFileSync(log, 'utf8'));
}

test.each([...new Set([process.platform, 'darwin'])])(
  'as on %s, an owner ends its own alone',
  async (platform) => {
    const pretence = vi.spyOn(process, 'platform', 'get').mockReturnValue(platform);
    onTestFinished(() => pretence.mockRestore());
    const root = temporaryDirectory();
    const script = 'node -e "setTimeout(() => {}, 60000)" & echo $!';
    const pids = [await orphan(join(root, 'a'), script), await orphan(join(root, 'ab'), script)];
    await vi.waitFor(() => expect(new Set(ownedBy(root))).toEqual(new Set(pids)), 10_000);
    await killOwned(join(root, 'a'));
    expect(ownedBy(root)).toEqual([pids[1]]);
  },
);

test.runIf(process.platform === 'linux')('a daemon that drops its environment is still found', async () => {
  const owner = temporaryDirectory();
  const pid = await orphan(owner, 'env -i setsid sleep 60 & echo $!');
  await vi.waitFor(() => expect(readFileSync(`/proc/${pid}/comm`, 'utf8')).toBe('sleep\n'), 10_000);
  expect(ownedBy(owner)).toEqual([pid]);
});

test.runIf(process.platform === 'linux')(
  "a stranger that has an owner's log open is not taken for its own",
  async () => {
    const owner = temporaryDirectory();
    const log = openSync(join(owner, 'log'), 'a');
    const stdio = ['ignore', 'ignore', 'ignore', ...Array.from({ length: 30 }, () => log)];
    const stranger = spawn('sleep', ['60'], { stdio, detached: true });
    closeSync(log);
    onTestFinished(() => void stranger.kill());
    await once(stranger, 'spawn');
    expect(ownedBy(owner)).toEqual([]);
  },
);
