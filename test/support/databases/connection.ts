import { setTimeout as delay } from 'node:timers/promises';
import type { Driver, Endpoint } from './drivers.ts';

/** How long a client waits for a login or an answer. It is shorter than any contender's threshold. */
export const PATIENCE_MS = 500;
/** The time between writes, and between questions while there is no primary. */
export const EVERY_MS = 10;
/** A login that is unanswered for this long gets company, so that patience adds little to an outage. */
const OVERLAP_MS = 50;

/** A connection that is closed by its first failure, or by an answer that is too slow. */
export class Connection<Opened> {
  readonly #ending = new AbortController();
  readonly #opened: Promise<Opened>;

  constructor(driver: Driver<Opened>, endpoint: Endpoint) {
    this.#opened = driver(endpoint, this.#ending.signal);
  }

  async use<Result>(action: (opened: Opened) => Result | Promise<Result>, patienceMs = PATIENCE_MS) {
    let timer: NodeJS.Timeout | undefined;
    const tooLate = new Promise<never>((_resolve, reject) => {
      timer = setTimeout(() => reject(new Error(`No answer came in ${patienceMs} ms.`)), patienceMs);
    });
    try {
      return await Promise.race([this.#opened.then(action), tooLate]);
    } catch (error) {
      this.close();
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  close(): void {
    this.#ending.abort();
  }
}

/** Tries until a login succeeds. Only the signal makes it reject. */
export async function connect<Opened>(driver: Driver<Opened>, endpoint: Endpoint, signal: AbortSignal) {
  const attempts: Connection<Opened>[] = [];
  let first: Connection<Opened> | undefined;
  let wake = () => {};
  try {
    while (!first) {
      signal.throwIfAborted();
      const attempt = new Connection(driver, endpoint);
      attempts.push(attempt);
      void attempt
        .use(() => (first ??= attempt))
        .catch(() => {
          attempts.splice(attempts.indexOf(attempt), 1);
          return delay(EVERY_MS);
        })
        .then(() => (first || attempts.length === 0) && wake());
      await Promise.race([new Promise<void>((resolve) => (wake = resolve)), delay(OVERLAP_MS)]);
    }
    return first;
  } finally {
    for (const attempt of attempts) if (attempt !== first) attempt.close();
  }
}
