import { SECOND } from '../base/time.ts';
import { type HealthSettings, leisurelyMs } from './settings.ts';

/** Whether a node that was told to be active has been seen inactive ever since. If so, it has taken no writes. */
export class StandingBy {
  private readonly longestGapMs: number;
  /** The unbroken run of probes that have found it inactive. */
  private run: { since: number; until: number } | undefined;
  private toldAt: number | undefined;

  constructor(spec: HealthSettings) {
    this.longestGapMs = leisurelyMs(spec) + 2 * SECOND;
  }

  /** When the node was told. `undefined` if it is no longer the last node told, or this watcher does not know when. */
  told(at: number | undefined): void {
    this.toldAt = at;
  }

  observe(isInactive: boolean, at: number): void {
    const { run } = this;
    const since = run && at <= run.until + this.longestGapMs ? run.since : at;
    this.run = isInactive ? { since, until: at } : undefined;
  }

  /** The previous invocation has vouched for the time before this one's first probe. */
  inherit(): void {
    this.toldAt = this.run?.since;
  }

  holds(now: number): boolean {
    const { run, toldAt = -Infinity } = this;
    return run !== undefined && run.since <= toldAt && now <= run.until + this.longestGapMs;
  }
}
