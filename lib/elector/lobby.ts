import { SECOND } from '../core/time.ts';
import { Roster, type Sighting, type Standing } from '../election/roster.ts';
import { Session } from '../election/session.ts';
import type { Site } from './connect.ts';
import { type Leader, LOCK, type Presence, type Seat } from './seat.ts';
import { pause } from './waiting.ts';

/** How often a standby reads the lock, and so the most that a clean handover waits. */
export const POLL_MS = 200;
/** A live candidate that is swept by mistake only writes its session again. */
const ABANDONED_AFTER_MS = 10 * SECOND;
const SWEPT_AT_ONCE = 10;

/** One observer's view of a group's lock and candidates. */
export class Lobby {
  readonly #site: Site;
  readonly #roster: Roster<Seat | Presence>;

  constructor(site: Site) {
    this.#site = site;
    this.#roster = new Roster(site.table, site.places.lobby);
  }

  /** A holder that cannot write has stood down by the time it expires, whoever else can. */
  read(): Promise<void> {
    return this.#roster.read(true);
  }

  get seat(): Seat | undefined {
    return (this.#roster.sessions.get(LOCK) as Sighting<Seat> | undefined)?.stored.value.payload;
  }

  get standing(): Standing {
    return this.#roster.standing(LOCK);
  }

  /** Null for nobody, and undefined until the lock has been seen either to move or to expire. */
  get leader(): Leader | null | undefined {
    const { seat, standing } = this;
    if (seat?.phase !== 'active' || standing === 'expired') return null;
    return standing === 'live' ? seat.breadcrumb : undefined;
  }

  /** Reads until the lock has been seen to move or to expire. */
  async awaitLeader(): Promise<Leader | null> {
    for (; ; await pause(this.#site.clock, POLL_MS)) {
      await this.read();
      if (this.leader !== undefined) return this.leader;
    }
  }

  session(name: string): Session<Seat | Presence> {
    return new Session(this.#site.table, this.#roster, name, this.#site.random.id());
  }

  /** Deletes the sessions of dead candidates. Every newcomer does, so they cannot pile up. */
  async sweep(): Promise<void> {
    const { table, clock } = this.#site;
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
