/** How Understudy slows down: after failures, and to stay within a request bucket. */
import { type Clock, SECOND } from './time.ts';

/** A wait that doubles with each try, up to a limit. */
export function backoffMs(firstMs: number, earlierTries: number, longestMs = Infinity): number {
  return Math.min(firstMs * 2 ** earlierTries, longestMs);
}

export interface Rate {
  burst: number;
  perSecond: number;
}

/** A token bucket that keeps one watcher within its share of one of the account's request buckets. */
export class RateLimiter {
  readonly #clock: Clock;
  readonly #burst: number;
  readonly #spacingMs: number;
  #fullAt = -Infinity;

  constructor(clock: Clock, { burst, perSecond }: Rate) {
    this.#clock = clock;
    this.#burst = burst;
    this.#spacingMs = SECOND / perSecond;
  }

  /** How long until a call is within the rate. */
  get waitMs(): number {
    return Math.max(0, this.#fullAt - (this.#burst - 1) * this.#spacingMs - this.#clock.now());
  }

  spend(): void {
    this.#fullAt = Math.max(this.#fullAt, this.#clock.now()) + this.#spacingMs;
  }
}
