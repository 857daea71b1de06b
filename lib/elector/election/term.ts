import { asError } from '../../base/errors.ts';
import { Poller, WHEN_ASKED } from '../../base/poller.ts';
import type { Clock } from '../../base/time.ts';
import { LEASE_MS } from '../../store/roster.ts';
import { HEARTBEAT_MS, type Session } from '../../store/session.ts';
import type { Presence, LockState } from './lock.ts';
import { isTransient, pause } from './waiting.ts';

/**
 * How long a renewal is trusted, timed from before it was sent. Other candidates wait the whole lease, timed from after
 * it landed. The 500 ms allow for clock rates that differ by 10%, plus a timer that is 200 ms late.
 */
const HOLD_MS = LEASE_MS - 500;
const RETRY_MS = 100;

/** One elector's hold on the lock, under one epoch. Once lost, it stays lost. */
export class Term {
  /** An error that trying again would not cure. */
  fatal: Error | undefined;
  readonly #lost = new AbortController();
  readonly #clock: Clock;
  readonly #session: Session<LockState | Presence>;
  readonly #renewer: Poller;
  #lockState: LockState;
  #until = { now: Infinity, wallTime: Infinity };
  #cancelExpiry = () => {};
  #onRecorded = () => {};
  #trouble: Error | undefined;

  private constructor(clock: Clock, session: Session<LockState | Presence>, lockState: LockState) {
    this.#clock = clock;
    this.#session = session;
    this.#lockState = lockState;
    this.#renewer = new Poller(clock, () => this.#renew());
  }

  /** Takes the lock as the session's roster last read it. Returns nothing if a rival got there first. */
  static async claim(
    clock: Clock,
    session: Session<LockState | Presence>,
    lockState: LockState,
  ): Promise<Term | undefined> {
    const term = new Term(clock, session, lockState);
    if (!(await term.#write(() => session.takeOver(lockState)))) return undefined;
    void pause(clock, HEARTBEAT_MS / 2, term.lost).then(() => term.#renewer.hurry());
    return term;
  }

  get lost(): AbortSignal {
    return this.#lost.signal;
  }

  /** Reads the clocks, since timers may be late. It needs both, as the monotonic one stops while a machine sleeps. */
  remainingMs(): number {
    const { now, wallTime } = this.#until;
    const remainingMs = Math.min(now - this.#clock.now(), wallTime - this.#clock.wallTime());
    if (remainingMs <= 0) this.#lapse();
    return this.lost.aborted ? 0 : remainingMs;
  }

  /** Writes `lockState` into the lock. Returns whether it was stored and this term still holds the lock. */
  async record(lockState: LockState): Promise<boolean> {
    this.#lockState = lockState;
    const recorded = new Promise<void>((resolve) => (this.#onRecorded = resolve));
    this.#renewer.hurry();
    await pause(this.#clock, Infinity, this.lost, recorded);
    return this.remainingMs() > 0;
  }

  end(reason: Error): void {
    this.#cancelExpiry();
    void this.#renewer.stop();
    this.#lost.abort(reason);
  }

  #lapse(): void {
    const cause = this.#trouble;
    this.end(
      new Error(`The lease ran out before it could be renewed${cause ? `: ${cause.message}` : ''}`, {
        cause,
      }),
    );
  }

  async #renew(): Promise<number> {
    const lockState = this.#lockState;
    try {
      if (await this.#write(() => this.#session.renew(lockState))) {
        if (lockState === this.#lockState) this.#onRecorded();
        return lockState.phase === 'released' ? WHEN_ASKED : HEARTBEAT_MS;
      }
      if (this.#session.phase === 'relieved') this.end(new Error('The lock was taken or deleted'));
    } catch (error) {
      this.#trouble = asError(error);
      if (!isTransient(error)) this.end((this.fatal = this.#trouble));
    }
    return RETRY_MS;
  }

  /** Says whether this very write landed, and in time. */
  async #write(send: () => Promise<void>): Promise<boolean> {
    const clock = this.#clock;
    if (this.remainingMs() === 0) return false;
    const until = { now: clock.now() + HOLD_MS, wallTime: clock.wallTime() + HOLD_MS };
    this.#session.doubt();
    await send();
    if (!this.#session.isBeating || this.remainingMs() === 0) return false;
    this.#until = until;
    this.#trouble = undefined;
    this.#cancelExpiry();
    this.#cancelExpiry = clock.after(until.now - clock.now(), () => this.#lapse());
    return true;
  }
}
