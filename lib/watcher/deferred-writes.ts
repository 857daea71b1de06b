import type { Clock } from '../base/time.ts';

/** Longer than most takeovers take, and short beside the second between two reads of the sessions. */
const LONGEST_DELAY_MS = 300;

type Task = 'report' | 'hint' | 'history';

/** The calls that no step of a takeover waits for. They are put off around one, since CPU time is failover time. */
export class DeferredWrites {
  private readonly clock: Clock;
  private readonly isBusy: () => boolean;
  private readonly waiting = new Map<Task, () => void>();
  private cancelWait: (() => void) | undefined;

  constructor(clock: Clock, isBusy: () => boolean) {
    this.clock = clock;
    this.isBusy = isBusy;
  }

  /** It replaces the same task, if that is still waiting. */
  add(task: Task, work: () => void): void {
    this.waiting.set(task, work);
    if (this.isBusy()) this.cancelWait ??= this.clock.after(LONGEST_DELAY_MS, () => this.flush());
    else this.flush();
  }

  flush(): void {
    this.cancelWait?.();
    this.cancelWait = undefined;
    const waiting = [...this.waiting.values()];
    this.waiting.clear();
    for (const work of waiting) work();
  }
}
