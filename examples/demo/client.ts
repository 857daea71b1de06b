import { setTimeout as delay } from 'node:timers/promises';

const PAUSE_MS = 10;
const TIMEOUT_MS = 250;

export interface Acknowledgement {
  entry: string;
  /** The node that took the write. */
  node: string;
  at: number;
}

/** Writes to the ledger through its floating address, one entry after another, and knows nothing of failover. */
export class LedgerClient {
  readonly acknowledged: Acknowledgement[] = [];
  readonly #url: string;
  readonly #writing: Promise<void>;
  #stopped = false;

  constructor(address: string) {
    this.#url = `http://${address}/entries`;
    this.#writing = this.#writeOn();
  }

  /** The longest wait between two acknowledgements that ended after a time on `performance.now()`. */
  outageSince(start: number): number {
    return this.acknowledged.reduce(
      (longest, { at }, index, all) =>
        at < start ? longest : Math.max(longest, at - (all[index - 1]?.at ?? at)),
      0,
    );
  }

  /** Stops writing, and returns the acknowledged entries that the ledger no longer has. */
  async finish(): Promise<string[]> {
    await this.stop();
    const response = await fetch(this.#url, { signal: AbortSignal.timeout(10_000) });
    const kept = new Set((await response.json()) as string[]);
    return this.acknowledged.map(({ entry }) => entry).filter((entry) => !kept.has(entry));
  }

  stop(): Promise<void> {
    this.#stopped = true;
    return this.#writing;
  }

  async #writeOn(): Promise<void> {
    for (let serial = 1; !this.#stopped; serial++) {
      // A write that fails is not acknowledged, so the ledger owes nothing for it.
      await this.#write(`entry ${serial}`).catch(() => {});
      await delay(PAUSE_MS);
    }
  }

  async #write(entry: string): Promise<void> {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const response = await fetch(this.#url, { method: 'POST', body: entry, signal });
    const node = await response.text();
    if (response.ok) this.acknowledged.push({ entry, node, at: performance.now() });
  }
}
