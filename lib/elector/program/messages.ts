/** Milliseconds on the machine's monotonic clock, which every process shares. */
export function machineTime(): number {
  return Number(process.hrtime.bigint() / 1_000_000n);
}

/** A deadline is a time and not a delay, so a message that was held up cannot stretch it. */
export type Order =
  | { order: 'start'; until: number; command: string[]; env: NodeJS.ProcessEnv }
  | { order: 'extend'; until: number }
  | { order: 'stop'; graceMs: number }
  | { order: 'kill' };

export type Report =
  | { report: 'ready' }
  | { report: 'started'; pid: number }
  | { report: 'delayed'; pids: number[] }
  | { report: 'ended'; ending: Ending };

/** Reported once every process of the job has ended. `code` is the first process's exit code, as a shell gives it. */
export type Ending =
  | { ended: 'itself'; code: number }
  | { ended: 'killed'; code: number }
  | { ended: 'unstarted' }
  | { ended: 'failed'; why: string };
