/** Milliseconds on the machine's monotonic clock, which every process shares. */
export function machineTime(): number {
  return Number(process.hrtime.bigint() / 1_000_000n);
}

/** A deadline is a time and not a delay, so a message that was held up cannot stretch it. */
export type Order =
  | { order: 'start'; until: number; command: string[]; env: Record<string, string> }
  | { order: 'extend'; until: number }
  | { order: 'stop'; graceMs: number }
  | { order: 'kill' };

export type Report = { pid: number } | Ending;

/** Once this is known, the program's process group has been killed. */
export type Ending =
  { ended: 'itself'; code: number } | { ended: 'killed' } | { ended: 'failed'; why: string };

/** Says whether the group still has a process. */
export function signalGroup(pid: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(-pid, signal);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ESRCH') return false;
    throw error;
  }
}
