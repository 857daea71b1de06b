import type { Clock } from '../base/time.ts';
import { classify, type Effect } from './errors.ts';

type Send<Output> = (options: { abortSignal: AbortSignal }) => Promise<Output>;

/** Makes calls to one AWS service, each with a deadline. Whatever goes wrong is thrown as a CloudError. */
export class Caller {
  readonly #clock: Clock;
  readonly #deadlineMs: number;

  constructor(clock: Clock, deadlineMs: number) {
    this.#clock = clock;
    this.#deadlineMs = deadlineMs;
  }

  read<Output>(action: string, send: Send<Output>, deadlineMs = this.#deadlineMs): Promise<Output> {
    return this.#call(action, 'read', send, deadlineMs);
  }

  change<Output>(action: string, send: Send<Output>): Promise<Output> {
    return this.#call(action, 'change', send, this.#deadlineMs);
  }

  #call<Output>(action: string, effect: Effect, send: Send<Output>, deadlineMs: number): Promise<Output> {
    return new Promise((resolve, reject) => {
      const abort = new AbortController();
      // Rejects without waiting for the SDK, which does not heed the signal while it looks for credentials.
      const cancel = this.#clock.after(deadlineMs, () => {
        const late = Object.assign(new Error(`no answer in ${Math.round(deadlineMs)} ms`), {
          name: 'Timeout',
        });
        reject(classify(action, effect, late));
        abort.abort(late);
      });
      send({ abortSignal: abort.signal }).then(
        (output) => {
          cancel();
          resolve(output);
        },
        (error: unknown) => {
          cancel();
          reject(classify(action, effect, error));
        },
      );
    });
  }
}

/** Follows a listing's tokens. A page may be empty and yet not be the last. */
export async function readPages<Page extends { NextToken?: string }>(
  read: (token: string | undefined) => Promise<Page>,
  isEnough: (pages: Page[]) => boolean = () => false,
): Promise<Page[]> {
  const pages: Page[] = [];
  do pages.push(await read(pages.at(-1)?.NextToken));
  while (pages.at(-1)?.NextToken && !isEnough(pages));
  return pages;
}

/**
 * Settings for every SDK client. The SDK must not retry, since a retry could land after the caller has moved on. The
 * connection times out before the call does, since a request that was never sent is known to have changed nothing.
 */
export function clientSettings(deadlineMs: number) {
  return { maxAttempts: 1, requestHandler: { connectionTimeout: deadlineMs * 0.8 } };
}
