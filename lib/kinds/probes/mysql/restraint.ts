/** Keeps one watcher's probes from filling a server's log, and from being blocked by its max_connect_errors. */
import { SECOND } from '../../../base/time.ts';
import type { Miss, Reading } from '../../../health/reading.ts';
import type { Handshake } from './dialogue.ts';

/** Even a connection that says nothing is logged, so a server that refuses a login is left alone for this long. */
const REST_MS = 5 * SECOND;
/**
 * A frozen server counts every connection that waited for it, and by default blocks the host at 100. After this many,
 * each pause is a share of the time that the trouble has lasted, so that a day of it adds about 40 more.
 */
const BROKEN_FREELY = 20;
const PAUSE_SHARE = 0.25;

interface Pause {
  reading: Miss;
  until: number;
  /** Since when the server has delayed the account's logins. */
  delayedSince?: number;
}

export class Restraint {
  /** By the account that was refused. */
  readonly #rests = new Map<string, Pause>();
  /** Since the server last accepted a login, which is when it forgets them too. */
  #broken: { count: number; since: number; pause?: Pause } | undefined;

  /** The last reading, if it is too soon to ask again. */
  standing(account: string, now: number): Miss | undefined {
    return [this.#broken?.pause, this.#rests.get(account)].find((pause) => pause && now < pause.until)
      ?.reading;
  }

  /** `handshake` is undefined if no connection was made. */
  note(account: string, handshake: Handshake | undefined, reading: Reading, now: number): void {
    const { delayedSince = now } = this.#rests.get(account) ?? {};
    if (handshake === undefined) this.#rests.clear();
    this.#rests.delete(account);
    // A closed port means that the server has stopped, and its counts are gone.
    if (handshake === 'accepted' || (!handshake && reading.kind === 'refused')) this.#broken = undefined;
    if (!handshake || handshake === 'accepted' || reading.kind === 'yes' || reading.kind === 'no') return;

    if (handshake === 'delayed') {
      // Each delayed login holds a connection, and lengthens the next delay. At a steady pace they would fill the server.
      const until = now + Math.max(REST_MS, PAUSE_SHARE * (now - delayedSince));
      this.#rests.set(account, { reading, until, delayedSince });
      return;
    }
    // A full server is watched as closely as ever, since it may be about to fail.
    if (reading.kind === 'error' && reading.cause !== undefined && reading.cause !== 'overload')
      this.#rests.set(account, { reading, until: now + REST_MS });
    if (handshake !== 'broken') return;
    const broken = (this.#broken ??= { count: 0, since: now });
    if (++broken.count >= BROKEN_FREELY)
      broken.pause = { reading, until: now + PAUSE_SHARE * (now - broken.since) };
  }
}
