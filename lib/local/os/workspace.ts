import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, realpathSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { built } from '../../base/built.ts';

/** The directory that holds every file of a local cloud, and owns every process. */
export interface Workspace {
  path: string;
  /** Resolves once the processes and the directory are gone. */
  remove(): Promise<void>;
}

/** Cleaning up is left to a process of its own, so that it happens even when this one is killed. */
export function createWorkspace(): Workspace {
  const path = join(realpathSync(tmpdir()), `understudy-${randomUUID().slice(-12)}`);
  const reaper = spawn(process.execPath, [built('lib/local/os/reaper.js'), path], {
    stdio: ['pipe', 'ignore', 'inherit'],
    detached: true,
  });
  const reaped = once(reaper, 'exit');
  try {
    mkdirSync(path, { mode: 0o700 });
  } catch (error) {
    reaper.kill();
    throw error;
  }
  return {
    path,
    async remove() {
      reaper.stdin.end();
      await reaped;
    },
  };
}
