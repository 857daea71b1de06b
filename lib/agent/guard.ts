import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { MINUTE, SECOND } from '../base/time.ts';
import { parseGuardReply } from '../guard/protocol.ts';
import type { Guard } from './agent.ts';

/** Runs the copy of the guard that the group's SSM document leaves on the node, with the latest deployed commands. */
export function installedGuard(group: string): Guard {
  const script = join(process.env.UNDERSTUDY_STATE_DIR || '/var/lib/understudy', `${group}.guard`);
  return {
    isInstalled: () => existsSync(script),
    run: (action, epoch, timeoutMs) =>
      new Promise((resolve) => {
        const seconds = (ms: number) => Math.floor(ms / SECOND);
        const words = [script, action, epoch, seconds(Date.now() + MINUTE), seconds(timeoutMs)].map(String);
        try {
          execFile('/bin/sh', words, (_, stdout) => resolve(parseGuardReply(stdout)));
        } catch {
          resolve(undefined);
        }
      }),
  };
}
