import { CloudError } from '../base/errors.ts';
import { backoffMs } from '../base/pacing.ts';
import { type Clock, type Random, SECOND, sleep } from '../base/time.ts';
import { Caller, readPages } from './call.ts';
import { EC2_DEADLINE } from './ec2.ts';
import { hasCode } from './errors.ts';

/** How long a new permission or resource may take to become visible. After that, a refusal is final. */
const SETTLING = 30 * SECOND;

export const OUT_OF_TIME = 'Setup ran out of time; deploy again.';

/** Repeats steps that are safe to repeat, within one invocation's time. */
export class Retrier {
  readonly #clock: Clock;
  readonly #random: Random;
  readonly #caller: Caller;
  readonly #deadline: number;

  constructor(clock: Clock, random: Random, budgetMs: number) {
    this.#clock = clock;
    this.#random = random;
    this.#caller = new Caller(clock, EC2_DEADLINE);
    this.#deadline = clock.now() + budgetMs;
  }

  get remainingMs(): number {
    return this.#deadline - this.#clock.now();
  }

  /** Repeats a step for as long as the CloudError that it throws may be temporary. */
  async retry<Result>(step: () => Promise<Result>): Promise<Result> {
    let giveUpAt = Infinity;
    for (let tries = 0; ; tries++) {
      const ceiling = backoffMs(200, tries, 4 * SECOND);
      if (this.remainingMs <= 0) throw new Error(OUT_OF_TIME);
      try {
        return await step();
      } catch (error) {
        if (!(error instanceof CloudError) || this.remainingMs < 2 * ceiling) throw error;
        if (error.kind === 'rejected') {
          giveUpAt = Math.min(giveUpAt, this.#clock.now() + SETTLING);
          if (this.#clock.now() >= giveUpAt) throw error;
        }
      }
      await sleep(this.#clock, ceiling * this.#random.fraction());
    }
  }

  /** Makes a call that is safe to repeat. An error whose code is `tolerated` gives undefined. */
  call<Result>(
    action: string,
    send: (options: { abortSignal: AbortSignal }) => Promise<Result>,
    tolerated: string[] = [],
  ): Promise<Result | undefined> {
    return this.retry(() =>
      this.#caller.change(action, send).catch((error: unknown) => {
        if (tolerated.some((code) => hasCode(error, code))) return undefined;
        throw error;
      }),
    );
  }

  /** Reads every page of a listing. */
  pages<Page extends { NextToken?: string }>(
    action: string,
    send: (token: string | undefined, options: { abortSignal: AbortSignal }) => Promise<Page>,
  ): Promise<Page[]> {
    return readPages((token) =>
      this.retry(() => this.#caller.read(action, (options) => send(token, options))),
    );
  }
}
