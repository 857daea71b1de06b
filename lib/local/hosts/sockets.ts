/** Socket units on a node of the local cloud. Each is a process of the host, and so no service's fault touches it. */
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { built } from '../../base/built.ts';
import { killOwned, spawnOwned } from '../os/processes.ts';

export interface Sockets {
  /** Stands for /etc/systemd/system. */
  unitDirectory: string;
  /** Holds a file for each unit that listens. */
  runDirectory: string;
  owner: string;
  ip: string;
}

export function enabledSockets({ unitDirectory }: Sockets): string[] {
  return readdirSync(unitDirectory).flatMap((file) => /^(.*\.socket)\.enabled$/.exec(file)?.[1] ?? []);
}

export function listeningMark({ runDirectory }: Sockets, unit: string): string {
  return join(runDirectory, `unit.${unit}`);
}

/** Resolves with whether it listens. `env` is the host's, and has the sockets' settings. */
export async function startSocket(sockets: Sockets, unit: string, env: NodeJS.ProcessEnv, enter?: string[]) {
  const mark = listeningMark(sockets, unit);
  if (existsSync(mark)) return true;
  const log = join(sockets.owner, unit, 'log');
  const words = [built('lib/local/hosts/socket-unit.js'), 'listen', unit];
  const launch = { cwd: '/', env, output: { stdout: log, stderr: log }, enter };
  const listener = spawnOwned(join(sockets.owner, unit), process.execPath, words, launch);
  listener.unref();
  while (!existsSync(mark) && listener.exitCode === null && listener.signalCode === null) await delay(10);
  return existsSync(mark);
}

export async function stopSocket(sockets: Sockets, unit: string): Promise<void> {
  await killOwned(join(sockets.owner, unit));
  rmSync(listeningMark(sockets, unit), { force: true });
}
