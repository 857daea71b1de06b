/** How long the active has been failing, which decides how drastic a step may be. */
import { type Failure, FAILURES, isFailure } from '../../health/detector.ts';
import type { Verdict } from '../../health/report.ts';
import { isCold } from '../../health/settings.ts';
import { type FenceCause, isCommitted } from './fence.ts';
import type { Plan } from './plan.ts';
import { areProbesProven, servingNode } from './roles.ts';
import { hasRoles, type Settings } from './settings.ts';
import type { Stamp } from './state.ts';
import { verdictOf, works } from './view.ts';
import { seconds } from './words.ts';

export type Ailment = Failure | 'demoted';

/** The failure of the last node told to be active, from which the waits before each step are counted. */
export type Outage = {
  node: string;
  /** Each way in which it has failed probes that are known to be right. */
  ailments?: Ailment[];
} & (
  | { phase: 'counting' | 'recounting'; since: Stamp }
  | { phase: 'no-standby' }
  /** It has worked again while it was being fenced, and has not failed since. */
  | { phase: 'ended' }
);

/** What is wrong with a node that ought to be active. */
export function ailmentOf({ health, role }: Verdict): Ailment | undefined {
  if (isFailure(health)) return health;
  return health === 'healthy' && role === 'standby' ? 'demoted' : undefined;
}

export function isAilment(cause: FenceCause): cause is Ailment {
  return cause === 'demoted' || (FAILURES as readonly string[]).includes(cause);
}

/** For how long the watchers see an ailment before they report it. */
export function thresholdOf({ failAfter }: Settings, ailment: Ailment): number {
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
  // A node that has yet to be promoted is expected to be a standby, so that is no ailment.
  const ailment = node === servingNode(plan.state) || fence ? ailmentOf(verdictOf(view, node)) : undefined;
  const hasEnded = hasRecovered(plan, node) || hasWorkedUnrecorded(plan, node);
  if (ailment) {
    if (!breadcrumb.outage || hasEnded) {
      if (breadcrumb.outage && fence && !isCommitted(plan, fence)) fence.at = now;
      breadcrumb.outage = { node, phase: 'counting', since: now - thresholdOf(plan.spec, ailment) };
    }
    const { ailments = [] } = breadcrumb.outage;
    if (areProbesProven(plan, 'active') && !ailments.includes(ailment))
      breadcrumb.outage.ailments = [...ailments, ailment];
  } else if (works(view, node) || hasEnded) {
    if (breadcrumb.outage) forgetSpotNotice(plan, node);
    if (fence && isAilment(fence.cause)) breadcrumb.outage = { node, phase: 'ended' };
    else delete breadcrumb.outage;
  }
}

/**
 * Whether this watcher has seen the node work since its outage was recorded. No decision may have been recorded then,
 * as when the table was down or the group changed shards.
 */
function hasWorkedUnrecorded({ breadcrumb: { outage }, view, spec }: Plan, node: string): boolean {
  const [first] = outage?.ailments ?? [];
  if (!outage || !('since' in outage) || first === undefined) return false;
  // An outage is dated back by the threshold of its first ailment.
  return view.workedAt(node) > outage.since + thresholdOf(spec, first);
}

/** EC2 gives a Spot notice for an owner's stop too. If the notice still holds, the next look finds it again. */
export function forgetSpotNotice({ state }: Plan, node: string): void {
  delete state.inspections[node]?.interruption?.notice;
}

/** Whether the active has worked since it was to be fenced. A missed probe after that is no new failure yet. */
export function hasRecovered({ breadcrumb: { outage } }: Plan, node: string): boolean {
  return outage?.node === node && outage.phase === 'ended';
}

/** Whether the active has failed and has not been seen working since, whatever the watchers can say of it just now. */
export function isPresumedDown({ breadcrumb: { outage }, view }: Plan, node: string): boolean {
  return outage?.node === node && outage.phase !== 'ended' && !works(view, node);
}

/**
 * An outage is not counted while SSM vouches for the active, nor while no standby is fit, since all may have the same
 * trouble and recover together.
 */
export function suspendOutage({ breadcrumb }: Plan, node: string): void {
  breadcrumb.outage = { node, phase: 'no-standby' };
}

/**
 * Whether a standby has recovered during the outage and the active has not, which shows that the active has a trouble
 * of its own.
 */
export function hasOutlastedStandby({ breadcrumb }: Plan): boolean {
  return breadcrumb.outage?.phase === 'recounting';
}

/** How long the node has been failing while a standby was fit. The count begins now if none was. */
export function failingMs({ breadcrumb, now }: Plan, node: string): number {
  if (breadcrumb.outage?.node !== node || breadcrumb.outage.phase === 'ended') return -Infinity;
  if (breadcrumb.outage.phase === 'no-standby') breadcrumb.outage = { node, phase: 'recounting', since: now };
  return now - breadcrumb.outage.since;
}

/** If the node has not failed for that long yet, the group is decided again at the moment when it has. */
export function hasFailedFor(plan: Plan, node: string, waitMs: number): boolean {
  const leftMs = waitMs - failingMs(plan, node);
  if (leftMs > 0) plan.dueAt = Math.min(plan.dueAt, plan.now + leftMs);
  return leftMs <= 0;
}

/** What the active's replacement is still waiting for, as a clause. */
export function waitBeforeMove(plan: Plan, node: string, ailment: Ailment): string | undefined {
  const failedMs = failingMs(plan, node);
  if (mustSpareColdService(plan, node, ailment))
    return `its process may still be running, and a standby would have to start the service afresh, so it is given ${seconds(plan.spec.waitBefore.coldMove)} (waitBefore.coldMove) to recover`;
  return failedMs < thresholdOf(plan.spec, ailment)
    ? 'until just now the standbys were failing too, or SSM still reached it, so it is given a moment to recover'
    : undefined;
}

export function mustSpareColdService(plan: Plan, node: string, ailment: Ailment): boolean {
  const { spec } = plan;
  const isAlive =
    ailment === 'silent' ? verdictOf(plan.view, node).ssm === 'answers' : thresholdOf(spec, ailment) > 0;
  // If the probe's port is mistyped, it is closed although the service lives.
  const mayLive = isAlive || !areProbesProven(plan, 'active');
  return isCold(spec) && mayLive && !hasFailedFor(plan, node, spec.waitBefore.coldMove);
}

/** One watcher's word that a node is silent counts only once SSM cannot reach the node either. */
export function lacksSecondOpinion(spec: Settings, { health, accusers, ssm }: Verdict): boolean {
  return health === 'silent' && hasRoles(spec) && accusers < 2 && ssm !== 'mute';
}
