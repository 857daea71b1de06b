/** Keeps the record of the copies in step with what the watchers see. */
import { isAnswering, isFailure } from '../../health/detector.ts';
import { brokenProbes } from '../../health/probe-errors.ts';
import { isCold, leisurelyMs, promptFenceMs } from '../../health/settings.ts';
import type { Copy, Data, Standing } from '../state/copies.ts';
import { isGentle, isRejoinRefused, isUninvited } from '../state/fence.ts';
import { noteSecondActive } from '../state/incident.ts';
import { isSeenStopped } from '../state/inspection.ts';
import { mayLand } from '../state/late-calls.ts';
import { ailmentOf } from '../state/outage.ts';
import type { Plan } from '../state/plan.ts';
import { takesOrders } from '../state/replication.ts';
import { areProbesProven, roleSettings, servingNode } from '../state/roles.ts';
import { hasRoles, managesReplication } from '../state/settings.ts';
import { isCurrent, nodeNames, verdictOf, works } from '../state/view.ts';
import {
  adriftMs,
  copyOf,
  dataOf,
  earlierActives,
  findsActiveByItself,
  hasLostData,
  highestSeen,
  isFollower,
  isIntact,
  isIntactSinceTried,
  isKnownCaughtUp,
  isWithinFork,
  keepsCopies,
  noteRestart,
  onlyTried,
  positionOf,
  readinessOf,
  strayActives,
} from './copies.ts';
import { afterFork, mayHaveCopiedRogue, toPoint, withUnknownWrites } from './succession.ts';

export function trackData(plan: Plan): void {
  const { breadcrumb, view } = plan;
  if (!keepsCopies(plan.spec)) {
    delete breadcrumb.data;
    return;
  }
  const data = (breadcrumb.data = dataOf(view));
  for (const [node, copy] of Object.entries(data.copies)) {
    if (isCurrent(view, node, copy)) continue;
    delete data.copies[node];
    if (breadcrumb.served === node) breadcrumb.served = '';
  }
  const { served, table } = breadcrumb;
  if (table === undefined || served === undefined) return;

  noteOtherWriters(plan);
  noteNeverPromoted(plan, data);
  const isAtWork = managesReplication(plan.spec) ? takesOrders(view, served) : works(view, served);
  if (served === servingNode(plan.state) && isAtWork) return noteActiveWorks(plan, data, served);
  const { health, unread } = verdictOf(view, served);
  if (plan.spec.position && (unread || health === 'silent' || health === 'hung')) data.wasUnseen = true;
  if (data.owed !== undefined && health === 'refused') data.wentDown = true;
  // A standby can show that it copies the active only while that works, so its time to do so begins again.
  for (const copy of Object.values(data.copies))
    if (copy.is === 'diverged' && copy.seemingLead !== undefined) delete copy.awaitedSince;
  noteRestarts(plan, served);
  for (const node of nodeNames(view))
    if (node !== served && verdictOf(view, node).fellBack) (data.restarted ??= {})[node] = 'fell-back';
  noteReturns(plan, served);
  noteWhoIsOutOfStep(plan, data, served);
  noteWhoIsCaughtUp(plan, served);
}

export function setCopy(plan: Plan, node: string, standing: Standing): void {
  const { data } = plan.breadcrumb;
  if (data) data.copies[node] = { ...standing, instanceId: plan.nodeRef(node).instanceId };
}

/** Its promotion came to nothing, but clients may have reached it meanwhile. */
export function noteTried({ breadcrumb: { data, served } }: Plan, node: string): void {
  if (!data || node === served || data.tried?.includes(node)) return;
  if (!data.tried && data.succession?.node === node) data.triedAt = data.succession.position;
  (data.tried ??= []).push(node);
  // The node's own writes could hide that a standby which was passed over is ahead, so that is recorded now.
  for (const [other, copy] of Object.entries(data.succession?.copies ?? {}))
    if (other !== served && copy.is === 'diverged') data.copies[other] = copy;
}

/** A lead earns one more try, so that a broken standby does not keep the group down. A synchronous one has no rival. */
export function noteFailedAgain({ spec, breadcrumb: { data } }: Plan, node: string): void {
  if (data?.tried?.[0] === node && spec.traits.replication !== 'synchronous') delete data.triedAt;
}

/** Commits that it acknowledges between two probes must not be lost, so it counts as having some from the start. */
export function noteBeingPromoted(plan: Plan, node: string): void {
  const { data, served } = plan.breadcrumb;
  if (!data || node === served || plan.spec.traits.replication !== 'synchronous') return;
  if (!data.tried && !data.restarted?.[node]) data.wholeAt = data.succession?.position;
  noteTried(plan, node);
}

/** A synchronous standby that can no longer be promoted, and whose position has not moved, has written nothing. */
function noteNeverPromoted({ spec, view, breadcrumb }: Plan, data: Data): void {
  if (spec.traits.replication !== 'synchronous') return;
  const node = onlyTried(view);
  if (node === undefined || breadcrumb.fences[node]?.proof !== 'inactive') return;
  const { position, health } = verdictOf(view, node);
  if (data.triedAt === undefined || position !== data.triedAt || health === 'refused') return;
  if (isIntactSinceTried(view, node)) delete data.restarted?.[node];
  delete data.tried;
  delete data.triedAt;
  delete data.wholeAt;
}

/** While the probes are unproven or no active is on record, what the role probe says is kept. It may prove to be right. */
export function noteSeenActive({ spec, view, breadcrumb: { data } }: Plan, acting: string[]): void {
  if (!data || !hasRoles(spec) || acting.length === 0) return;
  (data.seenActive ??= {})[roleSettings(spec)] = [...new Set([...earlierActives(view), ...acting])];
}

/** A node that has acted as active, by whoever's hand, has a history of its own. */
export function noteOtherWriters(plan: Plan): void {
  const { served, active, fences, data } = plan.breadcrumb;
  if (!data) return;
  for (const node of nodeNames(plan.view)) {
    const { role, seenActive, health } = verdictOf(plan.view, node);
    const fence = fences[node];
    if (node === active?.node) {
      if (fence && (seenActive || health === 'silent')) noteTried(plan, node);
      continue;
    }
    // A former active that is not yet proven inactive was accounted for when it was replaced. A second active may
    // have looked like a standby since it was found.
    const isAccountedFor = fence ? fence.proof !== 'inactive' && !isUninvited(fence) : node === served;
    if (role !== 'active' || isAccountedFor) continue;
    if (areProbesProven(plan, 'standby')) {
      noteWriter(plan, data, node);
      noteSecondActive(plan, node);
    } else if (served && node !== served) noteSeenActive(plan, [node]);
  }
}

function noteWriter(plan: Plan, data: Data, node: string): void {
  const copy = { ...withUnknownWrites(plan.spec), instanceId: plan.nodeRef(node).instanceId };
  // The last active holds the newest copy until its successor has been verified.
  if (node !== plan.breadcrumb.served) noteOwnWrites(data.copies, node, copy);
  if (data.succession && data.succession.node !== node) noteOwnWrites(data.succession.copies, node, copy);
  keepSuperseded(plan, data.succession?.copies ?? data.copies);
}

/**
 * Nobody knows since when a second active has been one. The successor may have copied it before being promoted, so the
 * superseded copies are kept, unless their `rejoin` may have begun or an operator has asked for that.
 */
function keepSuperseded({ spec, breadcrumb: { fences } }: Plan, copies: Data['copies']): void {
  if (!findsActiveByItself(spec)) return;
  for (const [node, { is, instanceId }] of Object.entries(copies)) {
    const fence = fences[node];
    const isGivenUp =
      fence && (fence.rejoin === 'asked' || (fence.standby.isRewriting && !isRejoinRefused(fence)));
    if (is === 'superseded' && !isGivenUp) copies[node] = { ...withUnknownWrites(spec), instanceId };
  }
}

/** More writes of its own are no reason to stop keeping a copy. */
function noteOwnWrites(copies: Data['copies'], node: string, copy: Copy): void {
  const before = copies[node];
  const isMereStandby = copy.is === 'unpointed' || copy.is === 'following';
  if (before?.is === 'diverged' && copy.is !== 'diverged') delete before.seemingLead;
  else if (before?.is !== 'unchecked' || !isMereStandby) copies[node] = copy;
}

function noteActiveWorks(plan: Plan, data: Data, active: string): void {
  delete data.reached;
  delete data.wasUnseen;
  delete data.owed;
  delete data.wentDown;
  delete data.restarted;
  delete data.outOfStep;
  if (data.seenActive && areProbesProven(plan, 'standby')) {
    for (const node of nodeNames(plan.view))
      if (strayActives(plan.view).includes(node)) noteWriter(plan, data, node);
    delete data.seenActive;
  }
  // It has been probed since the pause ended, so no later restart belongs to that.
  const { operator } = plan.state;
  if (plan.view.wallTime > (operator.resumedAt ?? Infinity) + leisurelyMs(plan.spec))
    delete operator.resumedAt;
  for (const node of nodeNames(plan.view)) {
    const standing = node === active ? undefined : besideActive(plan, node, active);
    if (standing) setCopy(plan, node, standing);
  }
}

/** What a standby's copy has become, if anything, now that it is seen beside a working active. */
function besideActive(plan: Plan, node: string, active: string): Standing | undefined {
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

/** Stores how far the active had got, which watchers forget when they are replaced or once the node is a standby. */
export function noteReached({ view, breadcrumb: { data, served, takeover } }: Plan): void {
  if (!data || !served) return;
  data.reached = highestSeen(view, served)?.toString();
  if (takeover?.cause === 'switchover') data.owed = data.reached;
}

function noteRestarts(plan: Plan, served: string): void {
  const { view, spec, breadcrumb, state } = plan;
  const { role } = verdictOf(view, served);
  const isServing = served === servingNode(state);
  const isBeingFenced = breadcrumb.takeover?.from === served && breadcrumb.takeover.step === 'fencing';
  if (isBeingFenced || (isServing && ailmentOf(verdictOf(view, served)))) noteReached(plan);

  const mayBeOwnRestart = spec.restart.first && mayLand(plan, 'called-off', 'restart');
  if (mayBeOwnRestart && isServing && (role === 'standby' || hasRestarted(plan, served, served)))
    noteRestart(breadcrumb, spec, served, 'asked');
  const how = state.operator.paused ? 'asked' : 'unasked';
  // Behind a mistyped port every standby would look restarted, and none could then show that the active has lost data.
  const judged = areProbesProven(plan, 'standby') ? nodeNames(view) : [served];
  for (const node of judged) if (hasRestarted(plan, node, served)) noteRestart(breadcrumb, spec, node, how);
  // Nothing tells a service that has stepped down from one that restarted between two probes.
  if (!isServing || role !== 'standby') return;
  // A restart takes a moment to be seen, so one at the very end of a pause is seen after the pause.
  const wasPaused =
    view.wallTime < (state.operator.resumedAt ?? -Infinity) + promptFenceMs(spec) + leisurelyMs(spec);
  noteRestart(breadcrumb, spec, served, wasPaused || mayLand(plan, 'called-off', 'demote') ? 'asked' : how);
}

function noteReturns(plan: Plan, served: string): void {
  const { view, spec, breadcrumb } = plan;
  const restarted = breadcrumb.data?.restarted ?? {};
  const { health, ssm } = verdictOf(view, served);
  for (const [node, how] of Object.entries(restarted)) {
    // A standby that went away before the active did may have come back and copied it unseen. Without a `ready` probe,
    // any standby may have.
    const wasAway =
      breadcrumb.fences[node] !== undefined || copyOf(view, node).is === 'behind' || !spec.ready;
    const mayHaveCopied = health === 'silent' && !restarted[served] && (ssm === 'answers' || wasAway);
    if (how === 'returned' && hasRestarted(plan, node, served)) restarted[node] = 'unasked';
    else if (how !== 'fell-back' && mayHaveCopied && verdictOf(view, node).health === 'healthy')
      restarted[node] = 'returned';
  }
}

/** Without positions, nothing shows that the ready standbys have copied an active which came back empty. */
function noteWhoIsOutOfStep({ view, spec, breadcrumb }: Plan, data: Data, served: string): void {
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

function hasRestarted({ view, breadcrumb }: Plan, node: string, served: string): boolean {
  const { health, role } = verdictOf(view, node);
  const isDown = health === 'refused' || isSeenStopped(view, node);
  const fence = breadcrumb.fences[node];
  if (node !== served || !fence) return isDown;
  if (hasLostData(view, node) && fence.proof === 'inactive') return true;
  const isExplained =
    fence.attempts.demotion === 'sent' || fence.attempts.demotion === 'done' || isGentle(fence);
  // Out of sight, it may have restarted before its demotion came.
  if (role === 'standby' && (!isExplained || fence.cause === 'silent')) return true;
  if (
    fence.proof === 'inactive' &&
    ((fence.undo?.stop ?? fence.attempts.revocation) !== undefined || fence.attempts.demotion !== 'done')
  )
    return true;
  // A `demote` command may well restart the service, and answers for its data.
  const { takeover } = breadcrumb;
  const isSteppingDown =
    (fence.attempts.demotion === 'sent' || fence.attempts.demotion === 'done') &&
    takeover?.step !== 'verifying';
  return isDown && !(isSteppingDown && takeover);
}

/**
 * Once the active can take no more writes, what was known of a standby stays true. It is stored, so that any watcher
 * can go by it.
 */
function noteWhoIsCaughtUp(plan: Plan, served: string): void {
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
