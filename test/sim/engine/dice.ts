import type { Random } from '../../../lib/base/time.ts';

/** Seeded randomness (mulberry32). */
export class Dice implements Random {
  readonly #width: number;
  #state: number;
  #ids = 0;

  /** `width` is how much of a range, around its middle, `between` and `spread` draw from. */
  constructor(seed: number, width = 1) {
    this.#width = width;
    this.#state = Math.imul(seed ^ (seed >>> 16), 0x9e3779b1);
  }

  fraction(): number {
    this.#state = (this.#state + 0x6d2b79f5) | 0;
    let bits = Math.imul(this.#state ^ (this.#state >>> 15), this.#state | 1);
    bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
    return ((bits ^ (bits >>> 14)) >>> 0) / 2 ** 32;
  }

  /** Unique, and in no useful order. */
  id(): string {
    return `${Math.floor(this.fraction() * 1296).toString(36)}-${this.#ids++}`;
  }

  chance(probability: number): boolean {
    return probability > 0 && this.fraction() < probability;
  }

  between(least: number, most: number): number {
    return least + (most - least) * this.#place();
  }

  /** Every order of magnitude in the range is as likely as any other. */
  spread(least: number, most: number): number {
    return least * (most / least) ** this.#place();
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[Math.floor(this.fraction() * items.length)] as Item;
  }

  #place(): number {
    return 0.5 + (this.fraction() - 0.5) * this.#width;
  }
}
