/** How long the active has been failing, which decides how drastic a step may be. */
import { DELIVERY_MS } from '../core/effects.ts';
import { hasHardMethod, isCommitted, triesDemotion } from '../core/fence.ts';
import { areProbesProven, servingNode } from '../core/roles.ts';
import { type GroupSpec, isCold } from '../core/spec.ts';
import type { Fence } from '../core/state.ts';
import { verdictOf, works } from '../core/view.ts';
import { type Failure, FAILURES, isFailure } from '../health/detector.ts';
import type { Verdict } from '../health/report.ts';
import type { Plan } from './plan.ts';

export type Ailment = Failure | 'demoted';

/** What is wrong with a node that ought to be active. */
export function ailmentOf({ health, role }: Verdict): Ailment | undefined {
  if (isFailure(health)) return health;
  return health === 'healthy' && role === 'standby' ? 'demoted' : undefined;
}

export function isAilment(cause: Fence['cause']): cause is Ailment {
  return cause === 'demoted' || (FAILURES as readonly string[]).includes(cause);
}

/** For how long the watchers have seen it before they report it. */
function thresholdOf({ failAfter }: GroupSpec, ailment: Ailment): number {
  return ailment === 'refused' || ailment === 'demoted' ? 0 : failAfter[ailment];
}

export function trackOutage(plan: Plan): void {
  const { breadcrumb, view, now } = plan;
  const node = breadcrumb.active?.node;
  if (breadcrumb.outage?.node !== node) delete breadcrumb.outage;
  if (node === undefined) return;
  const fence = breadcrumb.fences[node];
  // Time under probes that may be mistyped must not shorten the waits after they are corrected.
  if (!fence && !areProbesProven(plan, 'active')) {
    delete breadcrumb.outage;
    return;
  }
  // One that has yet to be promoted is expected to be a standby.
  const ailment = node === servingNode(plan.state) || fence ? ailmentOf(verdictOf(view, node)) : undefined;
  if (ailment) {
    if (!breadcrumb.outage || hasRecovered(plan, node)) {
      if (breadcrumb.outage && fence && !isCommitted(fence, now)) fence.at = now;
      breadcrumb.outage = { node, phase: 'counting', since: now - thresholdOf(plan.spec, ailment) };
    }
    const { ailments = [] } = breadcrumb.outage;
    if (areProbesProven(plan, 'active') && !ailments.includes(ailment))
      breadcrumb.outage.ailments = [...ailments, ailment];
  } else if (works(view, node) || hasRecovered(plan, node)) {
    if (breadcrumb.outage) forgetSpotNotice(plan, node);
    if (fence && isAilment(fence.cause)) breadcrumb.outage = { node, phase: 'ended' };
    else delete breadcrumb.outage;
  }
}

/** EC2 gives one for an owner's stop too, and will repeat one that still holds. */
function forgetSpotNotice({ state }: Plan, node: string): void {
  delete state.checkups[node]?.interruption?.notice;
}

/** Whether the active has worked since it was to be fenced. A missed probe after that is no new failure yet. */
export function hasRecovered({ breadcrumb: { outage } }: Plan, node: string): boolean {
  return outage?.node === node && outage.phase === 'ended';
}

/** Whatever keeps the standbys from taking over may be what ails the active, and may end for all of them at once. */
export function noteNoStandby({ breadcrumb }: Plan, node: string): void {
  breadcrumb.outage = { node, phase: 'no-standby' };
}

/** Whether a standby has recovered during the outage and the active has not, so that their troubles are not one. */
export function hasOutlastedStandby({ breadcrumb }: Plan): boolean {
  return breadcrumb.outage?.phase === 'recounting';
}

/** How long the node has been failing while a standby was fit. The count begins now if none was. */
function failingMs({ breadcrumb, now }: Plan, node: string): number {
  if (breadcrumb.outage?.node !== node || breadcrumb.outage.phase === 'ended') return -Infinity;
  if (breadcrumb.outage.phase === 'no-standby') breadcrumb.outage = { node, phase: 'recounting', since: now };
  return now - breadcrumb.outage.since;
}

/** What the active's replacement is still waiting for, as a clause. */
export function waitBeforeMove(plan: Plan, node: string, ailment: Ailment): string | undefined {
  const failedMs = failingMs(plan, node);
  if (mustSpareColdService(plan, node, ailment))
    return 'its process lives and a move means a cold start, so it is given until waitBefore.coldMove to recover';
  return failedMs < thresholdOf(plan.spec, ailment)
    ? 'the standbys have only just recovered, so it is given the time to do the same'
    : undefined;
}

export function mustSpareColdService(plan: Plan, node: string, ailment: Ailment): boolean {
  const { spec } = plan;
  const isAlive =
    ailment === 'silent' ? verdictOf(plan.view, node).ssm === 'answers' : thresholdOf(spec, ailment) > 0;
  // A port that may be mistyped is closed on a service that lives.
  const mayLive = isAlive || !areProbesProven(plan, 'active');
  return isCold(spec) && mayLive && failingMs(plan, node) < spec.waitBefore.coldMove;
}

/** Whether the node has failed for long enough that its instance may be isolated or stopped. */
export function isHardFenceDue(plan: Plan, node: string, fence: Fence): boolean {
  const { spec, breadcrumb, now } = plan;
  const { cause } = fence;
  // An operator has decided, or a second active is writing.
  const isAsked = breadcrumb.takeover?.cause === 'failover' || cause === 'operator' || cause === 'planned';
  if (isAsked || fence.rejoin === 'held' || cause === 'rogue') return true;
  const { health, role } = verdictOf(plan.view, node);
  // A dead process waits for nothing. One that has not started yet, on a host that has just come back, does.
  const isDown = health === 'refused' || (isCold(spec) && role === 'standby');
  if (isDown && (cause === 'refused' || cause === 'doubt')) return true;
  // A revoked lease cannot be given back, but a node that works again is not powered off while it can be demoted.
  const isStillAsked = triesDemotion(spec, fence) && hasHardMethod(spec);
  const isHardStepTaken = isCommitted(isStillAsked ? { ...fence, revocation: undefined } : fence, now);
  if (isAilment(cause) && node === breadcrumb.active?.node && !isHardStepTaken) {
    const mayWork = role !== 'standby' && (health === 'healthy' || health === 'suspect');
    return !mayWork && failingMs(plan, node) >= spec.waitBefore.stop;
  }
  return now - fence.at + (isAilment(cause) ? thresholdOf(spec, cause) : 0) >= spec.waitBefore.stop;
}

export function noteCalledOff(
  { breadcrumb, now }: Plan,
  command: 'demote' | 'restart',
  takesMs: number,
): void {
  breadcrumb.calledOff = { command, until: now + takesMs + DELIVERY_MS };
}

/** Whether the active may yet lose its role to a command of Understudy's own, which is no sign of a fault. */
export function mayTakeEffectLate(
  { breadcrumb: { calledOff }, now }: Plan,
  command: 'demote' | 'restart',
): boolean {
  return calledOff?.command === command && now < calledOff.until;
}
