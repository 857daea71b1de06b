/**
 * The keeper process. It runs one command, and kills all of the command's processes at a deadline that `understudy
 * elect` keeps extending. It has its own session, so it still acts when `elect` is frozen or killed.
 */
import { spawn } from 'node:child_process';
import { constants } from 'node:os';
import { jobOf } from './job.ts';
import { type Ending, machineTime, type Order, type Report } from './messages.ts';

const OVER_CHECK_MS = 25;
/** The first scan of a machine's processes is slow, so it is made this long before the deadline. */
const LOOK_AHEAD_MS = 750;

const job = jobOf(process.pid, process.env.MARK);
let timers: NodeJS.Timeout[] = [];
let phase: 'ready' | 'running' | 'stopping' | 'ending' = 'ready';
let outcome: Promise<Ending> = Promise.resolve({ ended: 'unstarted' });

function report(message: Report, then?: () => void): void {
  process.send?.(message, undefined, undefined, () => then?.());
}

function end(): void {
  if (phase === 'ending') return;
  phase = 'ending';
  void job
    .kill((pids) => report({ report: 'delayed', pids }))
    .then(async () => report({ report: 'ended', ending: await outcome }, () => process.exit()));
}

function extend(until: number): void {
  timers.forEach(clearTimeout);
  const leftMs = until - machineTime();
  if (leftMs <= 0) return end();
  timers = [setTimeout(() => job.isOver(), Math.max(0, leftMs - LOOK_AHEAD_MS)), setTimeout(end, leftMs)];
}

function start([file = '', ...args]: string[], env: NodeJS.ProcessEnv): void {
  phase = 'running';
  const child = spawn(file, args, { detached: true, stdio: 'inherit', env });
  outcome = new Promise((resolve) => {
    child.on('error', ({ message }) => resolve({ ended: 'failed', why: `Cannot run ${file} (${message})` }));
    child.on('exit', (code, signal) =>
      resolve({
        ended: phase === 'running' ? 'itself' : 'killed',
        code: code ?? 128 + (signal ? constants.signals[signal] : 0),
      }),
    );
  });
  void outcome.then(() => phase === 'stopping' || end());
  if (child.pid === undefined) return;
  job.begin(child.pid);
  report({ report: 'started', pid: child.pid });
}

/** Every process gets the grace period, since a wrapper script may end at once and leave its child to finish. */
function stop(graceMs: number): void {
  if (phase === 'ready') end();
  if (phase !== 'running') return;
  phase = 'stopping';
  job.terminate();
  setTimeout(end, graceMs);
  setInterval(() => phase === 'stopping' && job.isOver() && end(), OVER_CHECK_MS);
}

process.on('message', (message: Order) => {
  if ('until' in message) extend(message.until);
  if (phase === 'ending') return;
  if (message.order === 'start') start(message.command, message.env);
  if (message.order === 'stop') stop(message.graceMs);
  if (message.order === 'kill') end();
});
process.on('disconnect', end);
// A supervisor may signal the whole process tree. The keeper ignores that, and waits for orders from `elect`.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {});
if (process.connected) report({ report: 'ready' });
else end();
