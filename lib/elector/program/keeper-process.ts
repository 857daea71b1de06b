/**
 * A program: runs one command, and kills its process group at a deadline that `understudy elect` keeps putting
 * off. It has a session of its own, so it still acts when its parent is frozen or killed.
 */
import { spawn } from 'node:child_process';
import { constants } from 'node:os';
import { type Ending, machineTime, type Order, type Report, signalGroup } from './messages.ts';

const EMPTY_CHECK_MS = 10;

/** Kills the group if this process is killed too, as by a `pkill node`: its input then closes. */
const sentinel = spawn(
  '/bin/sh',
  ['-c', 'trap "" HUP INT TERM; read pid && { read _; kill -s KILL -- "-$pid"; }'],
  {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  },
);

let pid: number | undefined;
let deadline: NodeJS.Timeout | undefined;
let isStopping = false;
let isOver = false;

function report(message: Report, then?: () => void): void {
  process.send?.(message, undefined, undefined, () => then?.());
}

function end(ending: Ending): void {
  if (isOver) return;
  isOver = true;
  if (pid !== undefined) signalGroup(pid, 'SIGKILL');
  sentinel.kill('SIGKILL');
  report(ending, () => process.exit());
}

function kill(): void {
  end({ ended: 'killed' });
}

function extend(until: number): void {
  clearTimeout(deadline);
  if (until <= machineTime()) kill();
  else deadline = setTimeout(kill, until - machineTime());
}

function start([file = '', ...args]: string[], env: Record<string, string>): void {
  const child = spawn(file, args, { detached: true, stdio: 'inherit', env: { ...process.env, ...env } });
  child.on('error', ({ message }) => end({ ended: 'failed', why: `Cannot run ${file} (${message})` }));
  child.on('exit', (code, signal) => {
    if (!isStopping) end({ ended: 'itself', code: code ?? 128 + (signal ? constants.signals[signal] : 0) });
  });
  pid = child.pid;
  if (pid === undefined) return;
  sentinel.stdin.write(`${pid}\n`);
  report({ pid });
}

/** The whole group has the grace, since a wrapper script ends at once and leaves its child to finish. */
function stop(graceMs: number): void {
  const group = pid;
  isStopping = true;
  if (group === undefined || !signalGroup(group, 'SIGTERM')) return kill();
  setTimeout(kill, graceMs);
  setInterval(() => signalGroup(group, 0) || kill(), EMPTY_CHECK_MS);
}

process.on('message', (message: Order) => {
  if ('until' in message) extend(message.until);
  if (isOver) return;
  if (message.order === 'start') start(message.command, message.env);
  if (message.order === 'stop') stop(message.graceMs);
  if (message.order === 'kill') kill();
});
process.on('disconnect', kill);
// A supervisor may signal the whole process tree. The parent then says what to do.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {});
if (!process.connected) kill();
