import { SIGNED_WITHIN_MS } from '../base/cloud.ts';
import { CloudError } from '../base/errors.ts';
import { type Rate, RateLimiter } from '../base/pacing.ts';
import { type Clock, SECOND, sleep } from '../base/time.ts';

/** The most ids that every action takes. */
const MOST_IDS = 100;
/** Longer than a call may take. To be this late shows a stall, after which a stop may no longer be wanted. */
const STALL_MS = 8 * SECOND;
/** The rest is for recording a call beforehand, and for the SDK to sign it. */
const LONGEST_WAIT_MS = SIGNED_WITHIN_MS - 10 * SECOND;

/** A fifth of what EC2 refills, for each action that describes. */
export const READS: Rate = { burst: 20, perSecond: 4 };

interface Batch<Reply> {
  ids: Set<string>;
  sendBy: number;
  reply: Promise<Reply>;
}

/**
 * Makes one call for the ids that are asked for together, or while the allowance is spent. Nobody joins a
 * call that has left, so no reply is older than its question.
 */
export class Batcher<Reply> {
  readonly #clock: Clock;
  readonly #allowance: RateLimiter;
  readonly #send: (ids: string[], company: string) => Promise<Reply>;
  readonly #boarding = new Map<string, Batch<Reply>>();
  /** One bad id fails a call for all, so those of a failed call go alone until they succeed. */
  readonly #suspects = new Set<string>();

  constructor(clock: Clock, rate: Rate, send: (ids: string[], company: string) => Promise<Reply>) {
    this.#clock = clock;
    this.#allowance = new RateLimiter(clock, rate);
    this.#send = send;
  }

  /** Only ids of the same `company` share a call. The reply may be about others too. */
  async ask(id: string, company = ''): Promise<Reply> {
    if (this.#suspects.has(id)) return this.#askAlone(id, company);
    const { ids, sendBy, reply } = this.#board(company);
    ids.add(id);
    try {
      return await reply;
    } catch (error) {
      if (!(error instanceof CloudError) || error.isThrottled) throw error;
      this.#suspects.add(id);
      // A change that may have landed is never repeated unseen.
      if (ids.size === 1 || error.kind === 'unknown') throw error;
      this.#refuseAfter(sendBy);
      return this.#askAlone(id, company);
    }
  }

  async #askAlone(id: string, company: string): Promise<Reply> {
    const reply = await this.#send([id], company);
    this.#suspects.delete(id);
    return reply;
  }

  #board(company: string): Batch<Reply> {
    const waiting = this.#boarding.get(company);
    if (waiting && waiting.ids.size < MOST_IDS) return waiting;
    const { waitMs } = this.#allowance;
    this.#allowance.spend();
    const ids = new Set<string>();
    const sendBy = this.#clock.now() + Math.min(waitMs + STALL_MS, LONGEST_WAIT_MS);
    const reply = (waitMs > 0 ? sleep(this.#clock, waitMs) : Promise.resolve()).then(() => {
      if (this.#boarding.get(company)?.ids === ids) this.#boarding.delete(company);
      this.#refuseAfter(sendBy);
      return this.#send([...ids], company);
    });
    this.#boarding.set(company, { ids, sendBy, reply });
    return { ids, sendBy, reply };
  }

  #refuseAfter(sendBy: number): void {
    if (this.#clock.now() > sendBy) throw new CloudError('unavailable', 'the call was not sent in time');
  }
}
