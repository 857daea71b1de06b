import { SECOND } from '../base/time.ts';
import { type HealthSettings, isCold } from './settings.ts';

const LAPSES = ['unhealthy', 'hung', 'silent'] as const;
type Lapse = (typeof LAPSES)[number];

const LONGEST_LAPSE_MS = 10 * SECOND;
/** A single failure counts for at most `shareMs`, so it takes at least three to reach the limit. */
const LAPSES_TO_FAIL = 2.5;
const RECOVERY_MS = 5 * SECOND;
/** A smaller total is not worth passing on to the next invocation. */
const NOTABLE_MS = 2 * SECOND;

/** Adds up failures that are each too short to count, so that a node which is mostly down does not pass as healthy. */
export class Relapses {
  /** Set when the short failures reach the limit, and cleared once the node has worked for a while. */
  failure: Lapse | undefined;
  /** Time spent failing, less time spent working. */
  private balanceMs = 0;
  /** Of the kinds of failure in the balance, the one that is allowed most. Its limit holds for them all. */
  private mildest: Lapse | undefined;
  private workedMs = 0;
  private readonly spec: HealthSettings;

  constructor(spec: HealthSettings) {
    this.spec = spec;
  }

  get areAddingUp(): boolean {
    return this.balanceMs > 0;
  }

  get notableMs(): number | undefined {
    return this.balanceMs < NOTABLE_MS ? undefined : Math.ceil(this.balanceMs / SECOND) * SECOND;
  }

  /** The node has failed for `spentMs` more, in a lapse that had already lasted `earlierMs`. */
  fail(lapse: Lapse, spentMs: number, earlierMs: number): void {
    const shareMs = this.shareMs(lapse);
    const earlier = this.balanceMs > 0 ? this.mildest : undefined;
    const mildest = earlier && this.shareMs(earlier) > shareMs ? earlier : lapse;
    const limitMs = LAPSES_TO_FAIL * this.shareMs(mildest);
    this.mildest = mildest;
    this.balanceMs = Math.min(this.balanceMs + Math.min(spentMs, Math.max(0, shareMs - earlierMs)), limitMs);
    this.workedMs = 0;
    if (this.balanceMs >= limitMs) this.failure = mildest;
  }

  work(spentMs: number): void {
    this.balanceMs = Math.max(0, this.balanceMs - spentMs);
    this.workedMs += spentMs;
    if (this.failure === undefined || this.workedMs < RECOVERY_MS) return;
    this.failure = undefined;
    this.balanceMs = 0;
  }

  inherit(balanceMs = 0): void {
    if (balanceMs <= this.balanceMs) return;
    this.balanceMs = balanceMs;
    // What made it up is not handed over.
    [this.mildest] = LAPSES.toSorted((one, other) => this.shareMs(other) - this.shareMs(one));
  }

  private shareMs(lapse: Lapse): number {
    const { failAfter, waitBefore } = this.spec;
    return Math.max(LONGEST_LAPSE_MS, failAfter[lapse], isCold(this.spec) ? waitBefore.coldMove : 0);
  }
}
