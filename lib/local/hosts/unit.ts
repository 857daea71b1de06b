/** A program, run by systemctl.sh: starts, stops or signals a group's `local.boot` as systemd would a unit. */
import { setTimeout as delay } from 'node:timers/promises';
import { killOwned, ownedBy, signalAll, spawnOwned } from '../os/processes.ts';

export interface Unit {
  command: string;
  cwd: string;
  owner: string;
  log: string;
}

const STOP_TIMEOUT_MS = 90_000;

// A unit inherits nothing from the job that starts it.
const { UNDERSTUDY_JOB: _job, UNDERSTUDY_EPOCH: _epoch, ...env } = process.env;
const { command, cwd, owner, log } = JSON.parse(env.UNDERSTUDY_LOCAL_UNIT ?? '') as Unit;
const [, , verb, signal = ''] = process.argv;
const running = ownedBy(owner);

async function stop(): Promise<void> {
  signalAll(running, 'SIGTERM');
  signalAll(running, 'SIGCONT');
  while (ownedBy(owner).length > 0 && performance.now() < STOP_TIMEOUT_MS) await delay(10);
  await killOwned(owner);
}

if (running.length === 0) {
  if (verb === 'is-active') process.exitCode = 3;
  if (verb === 'start') {
    spawnOwned(owner, '/bin/sh', ['-c', command], { cwd, env, output: { stdout: log, stderr: log } }).unref();
  }
} else if (verb === 'stop') {
  await stop();
} else if (verb === 'kill') {
  signalAll(running, signal.replace(/^(SIG)?/, 'SIG') as NodeJS.Signals);
}
