import type { Clock } from '../../../lib/base/time.ts';
import type { StoredState } from '../../../lib/store/state-format.ts';

export type Topic = 'fault' | 'operator' | 'node' | 'history' | 'status' | 'call' | 'detail' | 'BROKEN';

/** What happened, for a person to read. */
export class Timeline {
  readonly entries: { at: number; topic: Topic; text: string }[] = [];
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  add(topic: Topic, text: string): void {
    this.entries.push({ at: this.#clock.now(), topic, text });
  }

  addCall(caller: string, action: string, input: object): void {
    const { Parameters: sent } = input as { Parameters?: Record<string, string[]> };
    if (!sent?.action)
      this.add(
        'call',
        `${caller}: ${action} ${Object.values(input)
          .flat()
          .filter((part) => typeof part === 'string')
          .join(' ')}`,
      );
    else
      this.add(
        sent.action[0] === 'inspect' ? 'detail' : 'call',
        `${caller}: ${sent.action[0]} ${sent.node[0]}, epoch ${sent.epoch[0]}`,
      );
  }

  addRecord(before: StoredState, after: StoredState): void {
    const events = after.outbox.filter(({ at }) => at > (before.outbox.at(-1)?.at ?? 0));
    for (const { reason } of events) this.add('history', reason);
    if (after.reason !== before.reason && after.reason !== events.at(-1)?.reason)
      this.add('status', after.reason);
    if (after.lock?.session !== before.lock?.session)
      this.add('detail', `${after.lock?.session} holds the lock`);
  }

  text(withDetail = false): string {
    return this.entries
      .filter(({ topic }) => withDetail || topic !== 'detail')
      .map(({ at, topic, text }) => `${(at / 1000).toFixed(3).padStart(9)}  ${topic.padEnd(8)}  ${text}`)
      .join('\n');
  }
}
