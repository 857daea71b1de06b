import { CloudError, messageOf } from '../base/errors.ts';
import { SECOND, sleep } from '../base/time.ts';
import { quoted } from '../base/words.ts';
import type { Problem } from '../failover/state/effects.ts';
import type { Group } from '../spec/deployment.ts';
import type { Ports } from './ports.ts';

/** What an effect needs in order to be carried out. */
export interface Job {
  ports: Ports;
  group: Group;
  /** True once the invocation is ending: finish the call in hand, and wait for nothing more. */
  abandoned: () => boolean;
}

/** Polls at growing intervals until satisfied or out of time, and returns the last thing seen. */
export async function pollUntil<Seen>(
  { ports: { clock }, abandoned }: Job,
  limitMs: number,
  look: () => Promise<Seen>,
  isSatisfied: (seen: Seen) => boolean,
): Promise<Seen> {
  const startedAt = clock.now();
  for (;;) {
    const seen = await look();
    const waitedMs = clock.now() - startedAt;
    if (isSatisfied(seen) || waitedMs >= limitMs || abandoned()) return seen;
    await sleep(clock, Math.min(Math.max(waitedMs / 3, 20), SECOND));
  }
}

/** An error that no adapter has classified may have come after the call was sent. */
export function problemIn(error: unknown): Problem {
  const message = quoted(messageOf(error));
  if (!(error instanceof CloudError)) return { kind: 'unknown', message };
  return { kind: error.kind, message, isThrottled: error.isThrottled };
}
