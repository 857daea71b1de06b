/** A program, run by bin/systemctl: starts, stops or signals a group's `local.boot` as systemd would a unit. */
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { killOwned, ownedBy, signalAll, spawnOwned } from '../os/processes.ts';
import type { HostedService } from './host.ts';

export interface Unit {
  command: string;
  cwd: string;
  owner: string;
  log: string;
  members?: HostedService['members'];
}

const STOP_TIMEOUT_MS = 90_000;

// A unit inherits nothing from the job that starts it.
const { UNDERSTUDY_JOB: _job, UNDERSTUDY_EPOCH: _epoch, ...env } = process.env;
const { command, cwd, log, ...unit } = JSON.parse(env.UNDERSTUDY_LOCAL_UNIT ?? '') as Unit;
const [, , verb, signal = '', unitName] = process.argv;
const member = unit.members?.find((one) => one.unit === unitName);
if (member) Object.assign(env, { UNDERSTUDY_MEMBER: member.name, PORT: env[`PORT_${member.port}`] });
const owner = member ? join(unit.owner, member.name) : unit.owner;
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
