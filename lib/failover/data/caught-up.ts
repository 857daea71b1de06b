/** Records which standbys were caught up when the active failed, and which lagged. */
import { isAnswering } from '../../health/detector.ts';
import type { Data } from '../state/copies.ts';
import { isSeenStopped } from '../state/inspection.ts';
import type { Plan } from '../state/plan.ts';
import { nodeNames, verdictOf } from '../state/view.ts';
import {
  copyOf,
  dataOf,
  findsActiveByItself,
  isFollower,
  isIntact,
  isKnownCaughtUp,
  positionOf,
  readinessOf,
  setCopy,
} from './copies.ts';
import { mayHaveCopiedRogue } from './succession.ts';

/**
 * Once the active can take no more writes, what was known of a standby stays true. It is stored, so that any watcher
 * can go by it.
 */
export function noteWhoIsCaughtUp(plan: Plan, served: string): void {
  const { view } = plan;
  const { seenActive, health: servedHealth } = verdictOf(view, served);
  const hasEnded = !seenActive && takesNoWrites(plan, served);
  // One that had died may have been started again, as active, where no watcher can see it.
  const mayWriteAgain = !hasEnded && ['silent', 'hung', 'unknown'].includes(servedHealth);
  for (const node of nodeNames(view)) {
    const copy = copyOf(view, node);
    if (!isFollower(copy)) continue;
    const { health, fellBack, returning } = verdictOf(view, node);
    const readiness = hasEnded && copy.is === 'following' ? readinessOf(view, node) : undefined;
    if (!seenActive && copy.is === 'behind') {
      if (hasEnded && !fellBack && hasCaughtUpSince(plan, node)) setCopy(plan, node, { is: 'was-caught-up' });
    } else if (!seenActive && returning && copy.is === 'following') setCopy(plan, node, { is: 'behind' });
    else if (seenActive || fellBack || health === 'refused' || health === 'silent')
      setCopy(plan, node, { is: 'following' });
    else if (readiness) setCopy(plan, node, { is: mayHaveCopiedRogue(plan) ? 'was-caught-up' : readiness });
    else if (mayWriteAgain && copy.is === 'caught-up' && readinessOf(view, node) !== 'caught-up')
      setCopy(plan, node, { is: 'was-caught-up' });
  }
}

/** Without positions, nothing shows that the ready standbys have copied an active which came back empty. */
export function noteWhoIsOutOfStep({ view, spec, breadcrumb }: Plan, data: Data, served: string): void {
  if (!spec.ready || spec.position || spec.restart.first || !findsActiveByItself(spec)) return;
  const { health, role, seenActive } = verdictOf(view, served);
  // Until it is healthy, its role may not have been read.
  const isBack = health === 'healthy' || (seenActive && isAnswering(health));
  if (!data.restarted?.[served] || !isBack || breadcrumb.fences[served]?.proof === 'inactive') return;
  const isOutOfStep = (node: string) =>
    isFollower(copyOf(view, node)) && (!isKnownCaughtUp(view, node) || verdictOf(view, node).catchingUp);
  // One that came back as a standby may yet turn active.
  if (seenActive && data.outOfStep?.length === 0) delete data.outOfStep;
  data.outOfStep ??= role === 'standby' ? [] : nodeNames(view).filter(isOutOfStep);
}

/**
 * Whether positions show a standby that was away to hold as much as the active last did, or as one that is caught up.
 */
function hasCaughtUpSince({ view }: Plan, node: string): boolean {
  const own = positionOf(view, node);
  if (own === undefined) return false;
  const isMatched = (other: string) =>
    isKnownCaughtUp(view, other) &&
    !dataOf(view).restarted?.[other] &&
    (positionOf(view, other) ?? own + 1n) <= own;
  return (isIntact(view, node) && !dataOf(view).wasUnseen) || nodeNames(view).some(isMatched);
}

function takesNoWrites({ view, breadcrumb }: Plan, served: string): boolean {
  const { health, role } = verdictOf(view, served);
  if (health === 'refused' || role === 'standby') return true;
  const { proof, undo: { stop } = {} } = breadcrumb.fences[served] ?? {};
  const isCutOff = proof !== undefined || (stop !== undefined && stop !== 'sent' && stop !== 'theirs');
  return isCutOff || isSeenStopped(view, served);
}
