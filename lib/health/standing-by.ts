import { SECOND } from '../base/time.ts';
import { type HealthSettings, leisurelyMs } from './settings.ts';

/** Whether a node that was told to be active has been seen inactive ever since. If so, it has taken no writes. */
export class StandingBy {
  private readonly longestGapMs: number;
  /** The unbroken run of probes that have found it inactive. */
  private run: { since: number; until: number } | undefined;
  private notYetToldAt = -Infinity;

  constructor(spec: HealthSettings) {
    this.longestGapMs = leisurelyMs(spec) + 2 * SECOND;
  }

  /**
   * The node had not been told by this time. The run must reach back so far, since a watcher that is cut off from the
   * table learns of a promotion long after it.
   */
  notYetTold(at: number): void {
    this.notYetToldAt = at;
  }

  observe(isInactive: boolean, at: number): void {
    const { run } = this;
    const since = run && at <= run.until + this.longestGapMs ? run.since : at;
    this.run = isInactive ? { since, until: at } : undefined;
  }

  /** The previous invocation has vouched for the time before this one's first probe. */
  inherit(): void {
    this.notYetToldAt = this.run?.since ?? -Infinity;
  }

  holds(now: number): boolean {
    const { run, notYetToldAt } = this;
    return run !== undefined && run.since <= notYetToldAt && now <= run.until + this.longestGapMs;
  }
}
