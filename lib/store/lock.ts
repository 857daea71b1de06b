import type { Lock } from '../failover/state/state.ts';
import type { Roster } from './roster.ts';
import type { Session } from './session.ts';

/** A lock counts only while its session lives. Taking it deposes nobody: the breadcrumb says who is active. */
export function mayHold<Payload>(
  lock: Lock | undefined,
  session: Session<Payload>,
  roster: Roster<Payload>,
): boolean {
  if (!session.isBeating || !roster.isFresh) return false;
  return !lock || lock.session === session.name || roster.liveness(lock.session) === 'expired';
}

/** The live session to which a holder that cannot make progress should pass the lock. */
export function nextHolder<Payload>(session: Session<Payload>, roster: Roster<Payload>): string | undefined {
  const others = [...roster.sessions.keys()]
    .filter((name) => name !== session.name && roster.liveness(name) === 'live')
    .sort();
  return others.find((name) => name > session.name) ?? others[0];
}
