import { asError } from '../../base/errors.ts';
import { SECOND } from '../../base/time.ts';
import type { GroupConnection } from '../election/connect.ts';
import type { Leadership } from '../election/options.ts';
import { isTransient, pause } from '../election/waiting.ts';
import { type Change, type Run, segmentName } from './head.ts';

const PATIENCE_MS = 30 * SECOND;

/** A Leadership, or just an epoch from elsewhere, such as $UNDERSTUDY_EPOCH. */
export type Authority = Pick<Leadership, 'epoch'> & Partial<Pick<Leadership, 'signal' | 'isHeld'>>;

/** This writer is no longer the leader. A write under way is either in the successor's state or never will be. */
export class FencedError extends Error {
  override readonly name = 'FencedError';
}

/** One writer's ownership of the state. Any failure ends it, since a write with an unknown outcome may yet land. */
export class Ownership {
  readonly connection: GroupConnection;
  readonly name: string;
  readonly epoch: number;
  readonly #authority: Authority;
  readonly #over = new AbortController();

  constructor(connection: GroupConnection, authority: Authority) {
    this.connection = connection;
    this.name = connection.random.id();
    this.epoch = authority.epoch;
    this.#authority = authority;
    authority.signal?.addEventListener('abort', () => this.#endIfDeposed(), { signal: this.signal });
  }

  get signal(): AbortSignal {
    return this.#over.signal;
  }

  end(reason: Error): void {
    this.#over.abort(reason);
  }

  check(): void {
    this.#endIfDeposed();
    this.signal.throwIfAborted();
  }

  fenced(): FencedError {
    return new FencedError(
      `A successor has opened the state of ${this.connection.group}, so epoch ${this.epoch} is over`,
    );
  }

  /** Makes a call that may be repeated, until it works. */
  async persist<Result>(call: () => Promise<Result>): Promise<Result> {
    const { clock, random } = this.connection;
    const startedAt = clock.now();
    for (;;) {
      this.check();
      try {
        return await call();
      } catch (error) {
        const spentMs = clock.now() - startedAt;
        if (!isTransient(error) || spentMs > PATIENCE_MS) throw error;
        await pause(clock, 20 + random.fraction() * Math.min(spentMs, SECOND), this.signal);
      }
    }
  }

  /** Runs a task in the background. Its failure ends the ownership. */
  launch(task: () => Promise<void>): void {
    task().catch((error: unknown) => this.end(asError(error)));
  }

  /** No other writer uses this run's name, so a segment that already exists came from an earlier try. */
  async append(run: Run, changes: Change[]): Promise<Run> {
    const key = { partition: this.connection.places.segments, sort: segmentName(run, run.to) };
    await this.persist(() => this.connection.table.replace({ key, writeId: undefined }, changes));
    return { ...run, to: run.to + 1 };
  }

  #endIfDeposed(): void {
    const { signal } = this.#authority;
    if (this.#authority.isHeld?.() !== false && !signal?.aborted) return;
    this.end(new FencedError(`The leadership of epoch ${this.epoch} is over`, { cause: signal?.reason }));
  }
}
