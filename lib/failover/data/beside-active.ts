/** What becomes of a standby's copy while the active works. */
import { isFailure } from '../../health/detector.ts';
import { brokenProbes } from '../../health/probe-errors.ts';
import { isCold, leisurelyMs } from '../../health/settings.ts';
import type { Standing } from '../state/copies.ts';
import type { Plan } from '../state/plan.ts';
import { hasRoles, managesReplication } from '../state/settings.ts';
import { verdictOf } from '../state/view.ts';
import { adriftMs, copyOf, isFollower, isWithinFork, positionOf } from './copies.ts';
import { afterFork, toPoint, withUnknownWrites } from './succession.ts';

/** What a standby's copy has become, if anything, now that it is seen beside a working active. */
export function besideActive(plan: Plan, node: string, active: string): Standing | undefined {
  const { view, spec } = plan;
  const copy = copyOf(view, node);
  if (isFollower(copy) && managesReplication(spec)) return asFollower(plan, node);
  if (isFollower(copy)) return copy.is === 'following' ? undefined : { is: 'following' };
  const { health, role, ready } = verdictOf(view, node);
  if (health !== 'healthy' || (hasRoles(spec) && role !== 'standby')) return undefined;

  const isReady = !spec.ready || ready;
  // A cold standby runs nothing, so only `rejoin` can bring it the data.
  if (copy.is === 'new' && isCold(spec)) return withUnknownWrites(spec);
  if (copy.is === 'new') return isReady || spec.traits.canFollow ? toPoint(spec) : undefined;
  if (copy.is === 'unpointed') return !spec.traits.canFollow ? { is: 'following' } : undefined;
  if (copy.is !== 'unchecked' && copy.is !== 'diverged') return undefined;
  if (copy.is === 'unchecked' && !spec.position) return toPoint(spec);

  const position = positionOf(view, node);
  if (copy.fork === undefined || position === undefined) return undefined;
  if (isWithinFork(copy, position)) return copy.is === 'diverged' ? afterFork(spec) : toPoint(spec);
  if (copy.is === 'diverged') return afterSeemingLead(plan, copy, position, positionOf(view, active));
  // Until it is pointed at the active, it can have got beyond the fork only in the old history.
  if (spec.traits.canFollow) return withUnknownWrites(spec, copy.fork, copy.reached);
  return isReady && position <= (positionOf(view, active) ?? -1n) ? { is: 'following' } : undefined;
}

/** Where Understudy manages replication, a standby that runs and stays unready is pointed at the active again. */
function asFollower({ view, spec, state, now }: Plan, node: string): Standing {
  const verdict = verdictOf(view, node);
  if (verdict.ready || isFailure(verdict.health)) return { is: 'following' };
  const waitedMs = adriftMs(view, node);
  const isLeftToPeople = state.operator.paused ?? state.operator.drained[node];
  // No command would mend a probe that cannot run.
  const mayHelp = verdict.role === 'standby' && brokenProbes(verdict, ['ready']).length === 0;
  return mayHelp && !isLeftToPeople && waitedMs >= 3 * leisurelyMs(spec)
    ? { is: 'unpointed' }
    : { is: 'following', adriftSince: now - waitedMs };
}

/** The standby copies the active after all if both have passed the standby's earlier position, or both stay there. */
function afterSeemingLead(
  { now, spec }: Plan,
  { seemingLead, awaitedSince = now, fork }: Extract<Standing, { is: 'diverged' }>,
  own: bigint,
  active: bigint | undefined,
): Standing | undefined {
  if (seemingLead === undefined || active === undefined) return undefined;
  const lead = BigInt(seemingLead);
  // An active with other writes may only be passing through that position, and a standby that does copy it may lag.
  const isUndecided = own === lead && active >= lead;
  if (now < awaitedSince + (isUndecided ? 10 : 3) * leisurelyMs(spec)) return undefined;
  const isIdle = own === lead && active === lead;
  return isIdle || (active >= lead && own > lead) ? { is: 'following' } : { is: 'diverged', fork };
}
