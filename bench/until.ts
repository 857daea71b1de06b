import { setTimeout as delay } from 'node:timers/promises';
import { MINUTE } from '../lib/base/time.ts';

/** Resolves with the first truthy result. */
export async function until<Result>(
  what: string,
  look: () => Result | Promise<Result>,
  { everyMs = 100, limitMs = 3 * MINUTE } = {},
): Promise<Exclude<NonNullable<Result>, false>> {
  const deadline = performance.now() + limitMs;
  while (performance.now() < deadline) {
    const result = await look();
    if (result) return result as Exclude<NonNullable<Result>, false>;
    await delay(everyMs);
  }
  throw new Error(`Gave up waiting for ${what}.`);
}
