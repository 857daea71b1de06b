import { SECOND } from '../../base/time.ts';
import type { Context } from './context.ts';

export type BucketSize = readonly [size: number, refillPerSecond: number];

/** AWS's request token buckets, one for each action. */
export class Buckets {
  readonly #context: Context;
  readonly #levels = new Map<string, { tokens: number; at: number }>();

  constructor(context: Context) {
    this.#context = context;
  }

  /** False when the request is throttled. */
  take(action: string, [size, refillPerSecond]: BucketSize): boolean {
    if (this.#context.happens(this.#context.hazards.throttleChance)) return false;
    const at = this.#context.clock.now();
    const level = this.#levels.get(action) ?? { tokens: size, at };
    const tokens = Math.min(size, level.tokens + ((at - level.at) / SECOND) * refillPerSecond);
    if (tokens < 1) return false;
    this.#levels.set(action, { tokens: tokens - 1, at });
    return true;
  }
}
