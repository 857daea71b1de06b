/** How a takeover begins, and how one is given up. */
import { naming } from '../../base/words.ts';
import { isFailure } from '../../health/detector.ts';
import { noteRestart } from '../data/copies.ts';
import { noteReached } from '../data/restarts.ts';
import { candidateCopy } from '../data/succession.ts';
import { noteFailedAgain, noteTried } from '../data/tried.ts';
import { dropFenceOfActive, openFence } from '../fence/open.ts';
import { reviewShutOut } from '../fence/replication.ts';
import { KILL_MS } from '../state/effects.ts';
import { type Fence, type FenceCause, hasTouchedInstance } from '../state/fence.ts';
import { notePlannedOutage } from '../state/incident.ts';
import { hasUnansweredPromotion, recordCalledOff } from '../state/late-calls.ts';
import { hasOutlastedStandby } from '../state/outage.ts';
import type { Plan } from '../state/plan.ts';
import { areProbesProven } from '../state/roles.ts';
import { electsItself, hasRoles, type Settings } from '../state/settings.ts';
import { type Cause, enterStep, isBeforeCommand, type Takeover } from '../state/takeover.ts';
import { isRoleUnread, nodeNames, verdictOf } from '../state/view.ts';
import { demoteAsPrecaution, hasUnaskedGuard, outrankLostEpochs } from './first-takeover.ts';
import { stopRivals } from './self-electing.ts';
import { noteSlowStart } from './start-time.ts';

interface TakeoverStart {
  candidate: string;
  cause: Cause;
  /** The start of a sentence. */
  why: string;
  fenceCause?: FenceCause;
  request?: Takeover['request'];
  members?: string[];
  forced?: boolean;
}

/** Promises a new epoch, and records the intent to fence every other node that might be active. */
export function beginTakeover(
  plan: Plan,
  { candidate, cause, why, fenceCause = 'doubt', request, members, forced }: TakeoverStart,
): void {
  const { breadcrumb, spec, now } = plan;
  const { active, takeover: superseded } = breadcrumb;
  if (superseded?.request)
    plan.answer(superseded.request, 'failed', 'overtaken', `${why}, which overtook the request.`);

  const isFirst = !breadcrumb.served;
  if (isFirst && hasUnaskedGuard(plan)) outrankLostEpochs(plan);
  breadcrumb.epoch += 1;
  const takeover: Takeover = {
    candidate: plan.nodeRef(candidate),
    from: active?.node,
    cause,
    step: 'fencing',
    stepAt: now,
    startedAt: now,
    took: {},
    request,
    members,
    recheck: needsRecheck(spec, cause) ? {} : undefined,
    forced,
  };
  // Beside an active that has only just failed, a second one would have been fenced already.
  const mayHaveStandIn = !active || cause === 'election' || cause === 'failover' || hasOutlastedStandby(plan);
  if (mayHaveStandIn && hasRoles(spec) && isAnyRoleUnread(plan, takeover)) takeover.beganBlind = true;
  breadcrumb.takeover = takeover;
  notePlannedOutage(plan, takeover, why);
  if (active?.node === breadcrumb.served) noteReached(plan);
  delete breadcrumb.plannedMove;
  delete breadcrumb.data?.succession;

  if (active && active.node !== candidate && !breadcrumb.fences[active.node])
    openFence(plan, active, fenceCause);
  if (electsItself(spec)) stopRivals(plan, takeover);
  else fenceTheDoubtful(plan, candidate);
  const action =
    cause === 'restart'
      ? `its service${naming(members)} is being restarted`
      : `${candidate} is being made active`;
  plan.record(cause === 'restart' ? 'restart-began' : 'takeover-began', `${why}, so ${action}.`, {
    node: candidate,
    by: request?.by,
  });
  if (isFirst) demoteAsPrecaution(plan, candidate);
}

function isAnyRoleUnread({ view }: Plan, { candidate, from }: Takeover): boolean {
  return nodeNames(view).some((node) => node !== candidate.node && node !== from && isRoleUnread(view, node));
}

/** Positions, where there are any, show better than `ready` whether a planned move would lose anything. */
function needsRecheck({ ready, position }: Settings, cause: Cause): boolean {
  return cause === 'switchover' && ready !== undefined && position === undefined;
}

/** Gives the takeover another candidate, before any promotion has been sent. */
export function redirect(plan: Plan, takeover: Takeover, node: string, why: string): void {
  const { breadcrumb } = plan;
  const { active, fences } = breadcrumb;
  // A guard takes no promotion in the epoch of a demotion.
  if (fences[node]) breadcrumb.epoch += 1;
  if (active && active.node !== node && !fences[active.node]) openFence(plan, active, 'demoted');
  takeover.candidate = plan.nodeRef(node);
  delete takeover.leader;
  if (takeover.cause === 'restart' || takeover.cause === 'repair') takeover.cause = 'failure';
  enterStep(takeover, 'fencing', plan.now);
  plan.record('takeover-redirected', `${why}, so ${node} is being made active instead.`, {
    node,
    by: takeover.request?.by,
  });
}

function fenceTheDoubtful(plan: Plan, candidate: string): void {
  const { breadcrumb, view } = plan;
  for (const node of nodeNames(view)) {
    const fence = breadcrumb.fences[node];
    const isAccountedFor =
      node === candidate ||
      (fence !== undefined && fence.proof !== 'inactive' && fence.cause !== 'precaution');
    const { seenActive } = verdictOf(view, node);
    if (isAccountedFor || (!seenActive && !hasUnansweredPromotion(breadcrumb, node))) continue;
    // Until a standby has been seen as one, the role probe may be wrong and call every node active.
    openFence(plan, plan.nodeRef(node), seenActive && areProbesProven(plan, 'standby') ? 'rogue' : 'doubt');
  }
}

/** Gives a takeover up. A candidate that was sent its promotion might be active, so it is fenced. */
export function abandon(plan: Plan, takeover: Takeover, failure: string): void {
  const { breadcrumb, view, now } = plan;
  const { candidate, cause, from, request, step } = takeover;
  const { node } = candidate;
  const isTold = !isBeforeCommand(step);
  // An emptied node is fenced even in a restart, since its promotion may still arrive and the standbys would copy it.
  const mayKeepRole = candidateCopy(plan, node) !== 'emptied';
  noteFailedAgain(plan, node);
  if (isTold && cause !== 'restart' && !verdictOf(view, node).stoodBy) noteTried(plan, node);
  delete breadcrumb.takeover;
  delete breadcrumb.data?.succession;
  for (const one of Object.values(breadcrumb.fences)) reviewShutOut(plan, one);
  const lateness = noteSlowStart(plan, takeover);
  plan.record('takeover-failed', `${failure}, so Understudy has given up making ${node} active${lateness}.`, {
    node,
  });
  plan.say('takeover-failed', `${failure}${lateness}.`);
  if (cause === 'restart' && step !== 'fencing' && mayKeepRole) {
    // Restarts that are slow to fail would otherwise age out of their window, and never be used up.
    if (isTold) breadcrumb.restarts = breadcrumb.restarts.map(() => now);
    return;
  }

  const { count = 0, wasSent } = breadcrumb.failedPromotions[node] ?? {};
  breadcrumb.failedPromotions[node] = { count: count + 1, at: now, wasSent: isTold || wasSent };
  // A node that elects itself was told nothing, and cannot be given the role back either.
  if (isTold && electsItself(plan.spec)) delete breadcrumb.active;
  else if (isTold) openFence(plan, candidate, 'doubt');

  const fence = from === undefined ? undefined : breadcrumb.fences[from];
  if (fence && cause === 'switchover' && !electsItself(plan.spec)) noteUnconfirmedStepDown(plan, fence);
  // The old active may still be stepping down, and a promotion must not interrupt that. If it does finish, it is
  // replaced then.
  const isSlow =
    cause === 'switchover' &&
    fence?.attempts.demotion === 'failed' &&
    now >= fence.at + plan.spec.timeouts.switchover;
  if (
    from !== undefined &&
    (fence?.attempts.demotion === 'unsent' || (isSlow && fence.cause === 'gentle' && step === 'fencing'))
  ) {
    if (isSlow) recordCalledOff(plan, 'demote', 2 * plan.spec.timeouts.demote + KILL_MS);
    const isStandby = verdictOf(view, from).role === 'standby';
    const reason = `${failure}, ${isStandby ? 'though it has turned into a standby' : 'so it stays active'}.`;
    dropFenceOfActive(plan, from, reason);
    if (request) plan.answer(request, 'failed', 'takeover-failed', reason);
  } else if (
    from !== undefined &&
    cause === 'switchover' &&
    !electsItself(plan.spec) &&
    mayRollBack(plan, from)
  ) {
    const why = `The switchover to ${node} failed`;
    beginTakeover(plan, {
      candidate: from,
      cause: 'rollback',
      why,
      request: request && { ...request, failure },
    });
  } else if (request) {
    const earlier = request.failure === undefined ? '' : `${request.failure}; then `;
    plan.answer(request, 'failed', 'takeover-failed', `${earlier}${failure}.`);
  }
}

/** Only its guard's answer could have shown that a node which is now a standby stepped down, and did not restart. */
function noteUnconfirmedStepDown({ breadcrumb, spec, view }: Plan, { node, attempts }: Fence): void {
  const isUnconfirmed = attempts.demotion === 'unanswered' || attempts.demotion === 'failed';
  if (!isUnconfirmed || verdictOf(view, node).role !== 'standby') return;
  noteRestart(breadcrumb, spec, node, 'unasked');
  // If it did not restart, it may alone have its last writes.
  if (breadcrumb.data) breadcrumb.data.wasUnseen = true;
}

/** An old active that has died meanwhile is left to the ordinary election, which may choose any node that can serve. */
function mayRollBack({ spec, breadcrumb, view }: Plan, from: string): boolean {
  const isDown = isFailure(verdictOf(view, from).health);
  return spec.nodes[from] !== undefined && !hasTouchedInstance(breadcrumb.fences[from]) && !isDown;
}
