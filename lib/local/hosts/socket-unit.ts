/** A program, run by bin/systemctl: starts or stops a socket unit with `Accept=yes`, or is the process that listens. */
import { spawn } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { signalAll } from '../os/processes.ts';
import { listeningMark, type Sockets, startSocket, stopSocket } from './sockets.ts';

// A unit inherits nothing from the job that starts it, nor from that job's group.
const isKept = (name: string) => /^(PATH|PORT_\d+|UNDERSTUDY_LOCAL_(SOCKETS|OWNER))$/.test(name);
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => isKept(name)));
const sockets = JSON.parse(env.UNDERSTUDY_LOCAL_SOCKETS ?? '') as Sockets;
const [, , verb, unit = ''] = process.argv;

function setting(file: string, key: string): string {
  const text = readFileSync(join(sockets.unitDirectory, file), 'utf8');
  return new RegExp(`^${key}=(.*)$`, 'm').exec(text)?.[1] ?? '';
}

function listen(): void {
  const port = setting(unit, 'ListenStream').replace(/.*:/, '');
  const command = setting(unit.replace(/\.socket$/, '@.service'), 'ExecStart').replace(/^-/, '');
  const server = createServer({ pauseOnConnect: true, noDelay: true }, (socket) => {
    const name = `0-${sockets.ip}:${port}-${socket.remoteAddress}:${socket.remotePort}`;
    const service = spawn('/bin/sh', ['-c', `exec ${command.replace('%i', name)}`], {
      env,
      stdio: [socket, socket, 'ignore'],
      detached: true,
    });
    socket.destroy();
    service.on('error', (error) => process.stderr.write(`${error.message}\n`));
    service.on('exit', () => service.pid && signalAll([-service.pid], 'SIGKILL'));
  });
  server.listen(Number(env[`PORT_${port}`] ?? port), sockets.ip, () =>
    writeFileSync(listeningMark(sockets, unit), ''),
  );
}

if (verb === 'listen') listen();
if (verb === 'stop' || verb === 'restart') await stopSocket(sockets, unit);
if (verb === 'start' || verb === 'restart')
  process.exitCode = (await startSocket(sockets, unit, env)) ? 0 : 1;
