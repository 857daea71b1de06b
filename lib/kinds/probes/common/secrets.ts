/** The values of the secrets that probes name. They are kept in memory, and nowhere else. */
import { messageOf } from '../../../base/errors.ts';
import { type Clock, MINUTE, SECOND } from '../../../base/time.ts';

/** Each read is a call to Parameter Store and one to KMS, whose limits the whole account shares. */
const REFRESH_MS = 5 * MINUTE;
/** After a failed read, or while the value is refused. */
const RETRY_MS = { first: 2 * SECOND, longest: 30 * SECOND };
/** A node may be given a new value some time after the parameter. */
const PREVIOUS_KEPT_MS = 10 * MINUTE;
/** The time that a probe waits for the first read. The detector would take much more for a stall. */
const FIRST_READ_MS = 200;

export interface SecretSource {
  /** Rejects with a message that is fit for an operator. */
  read(name: string): Promise<string>;
}

export type SecretState =
  { is: 'known'; value: string; previous?: string } | { is: 'unread'; problem: string };

/** One parameter. Only its first read is waited for, and a failed read never takes a value away. */
export class CachedSecret {
  readonly #name: string;
  readonly #source: SecretSource;
  readonly #clock: Clock;
  #state: SecretState;
  readonly #firstRead: Promise<void>;
  #isReading = false;
  #readAt = 0;
  #changedAt = 0;
  #hasFailed = false;
  #retryMs = RETRY_MS.first;

  constructor(name: string, source: SecretSource, clock: Clock) {
    this.#name = name;
    this.#source = source;
    this.#clock = clock;
    this.#state = { is: 'unread', problem: `the parameter ${name} has not been read yet` };
    this.#firstRead = new Promise((resolve) => {
      const cancel = clock.after(FIRST_READ_MS, resolve);
      void this.#read().then(cancel).then(resolve);
    });
  }

  async get(): Promise<SecretState> {
    await this.#firstRead;
    if (this.#hasFailed) this.doubt();
    else if (this.#isOlderThan(REFRESH_MS)) {
      this.#retryMs = RETRY_MS.first;
      void this.#read();
    }
    if (this.#state.is === 'known' && this.#clock.now() > this.#changedAt + PREVIOUS_KEPT_MS)
      this.#state.previous = undefined;
    return this.#state;
  }

  /** Reads it again soon, as when a node has refused it. */
  doubt(): void {
    if (!this.#isOlderThan(this.#retryMs)) return;
    this.#retryMs = Math.min(2 * this.#retryMs, RETRY_MS.longest);
    void this.#read();
  }

  #isOlderThan(ageMs: number): boolean {
    return !this.#isReading && this.#clock.now() >= this.#readAt + ageMs;
  }

  async #read(): Promise<void> {
    this.#isReading = true;
    try {
      this.#learn(await this.#source.read(this.#name));
      this.#hasFailed = false;
    } catch (error) {
      this.#hasFailed = true;
      const problem = `the parameter ${this.#name} cannot be read: ${messageOf(error)}`;
      if (this.#state.is === 'unread') this.#state = { is: 'unread', problem };
    }
    this.#readAt = this.#clock.now();
    this.#isReading = false;
  }

  #learn(value: string): void {
    const previous = this.#state.is === 'known' ? this.#state.value : undefined;
    if (value === previous) return;
    this.#state = { is: 'known', value, previous };
    this.#changedAt = this.#clock.now();
    this.#retryMs = RETRY_MS.first;
  }
}
