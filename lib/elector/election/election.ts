import { SECOND } from '../../base/time.ts';
import { Roster, type Sighting, type Liveness } from '../../store/roster.ts';
import { Session } from '../../store/session.ts';
import type { GroupConnection } from './connect.ts';
import { type Leader, LOCK, type Presence, type LockState } from './lock.ts';
import { pause } from './waiting.ts';

/** How often a standby reads the lock, and so the most that a clean handover waits. */
export const POLL_MS = 200;
/** This can be short, since a live candidate whose session is deleted by mistake just writes it again. */
const ABANDONED_AFTER_MS = 10 * SECOND;
const SWEPT_AT_ONCE = 10;

/** One observer's view of a group's lock and candidates. */
export class Election {
  readonly #connection: GroupConnection;
  readonly #roster: Roster<LockState | Presence>;

  constructor(connection: GroupConnection) {
    this.#connection = connection;
    this.#roster = new Roster(connection.table, connection.places.election);
  }

  /** Always passes `canWrite`, since a holder that cannot renew stands down in time even if nobody else can write. */
  read(): Promise<void> {
    return this.#roster.read(true);
  }

  get lockState(): LockState | undefined {
    return (this.#roster.sessions.get(LOCK) as Sighting<LockState> | undefined)?.stored.value.payload;
  }

  get liveness(): Liveness {
    return this.#roster.liveness(LOCK);
  }

  /** Null for nobody, and undefined until the lock has been seen either to be renewed or to expire. */
  get leader(): Leader | null | undefined {
    const { lockState, liveness } = this;
    if (lockState?.phase !== 'active' || liveness === 'expired') return null;
    return liveness === 'live' ? lockState.breadcrumb : undefined;
  }

  /** Reads until the lock has been seen to be renewed or to expire. */
  async awaitLeader(): Promise<Leader | null> {
    for (; ; await pause(this.#connection.clock, POLL_MS)) {
      await this.read();
      if (this.leader !== undefined) return this.leader;
    }
  }

  session(name: string): Session<LockState | Presence> {
    return new Session(this.#connection.table, this.#roster, name, this.#connection.random.id());
  }

  /** Deletes the sessions of dead candidates. Every new candidate does this, so they cannot pile up. */
  async sweep(): Promise<void> {
    const { table, clock } = this.#connection;
    const dead = [...this.#roster.sessions.values()]
      .map(({ stored }) => stored)
      .filter(
        ({ key, value }) =>
          key.sort !== LOCK && Math.abs(clock.wallTime() - value.wallTime) > ABANDONED_AFTER_MS,
      );
    await Promise.all(
      dead.slice(0, SWEPT_AT_ONCE).map(({ key, writeId = '' }) => table.store.delete(key, writeId)),
    );
  }
}
