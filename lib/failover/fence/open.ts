/** How the record of a fence begins and ends. */
import {
  type Fence,
  type FenceCause,
  hasHardMethod,
  isCommitted,
  isProven,
  isStoppedByOthers,
  removeFence,
} from '../state/fence.ts';
import { type Inspection, inspectionOf } from '../state/inspection.ts';
import { hasMovedSince } from '../state/late-calls.ts';
import type { Answer } from '../state/operator.ts';
import { isAilment } from '../state/outage.ts';
import type { Plan } from '../state/plan.ts';
import { hasRoles, type Settings } from '../state/settings.ts';
import type { NodeRef } from '../state/state.ts';
import { isCurrent, verdictOf } from '../state/view.ts';
import { groupsInWords } from '../state/words.ts';
import { stopObjection } from './stop.ts';

/** Records the intent to fence a node. What is needed to undo an earlier fence is kept, and what it proved is not. */
export function openFence(plan: Plan, { node, instanceId }: NodeRef, cause: FenceCause): Fence | undefined {
  if (!hasRoles(plan.spec) && !hasHardMethod(plan.spec)) return undefined;
  const earlier = plan.breadcrumb.fences[node];
  const inspection = inspectionOf(plan, node);
  const fence: Fence = {
    phase: 'fencing',
    id: plan.view.newId(),
    node,
    instanceId,
    at: plan.now,
    cause,
    attempts: {},
    undo: earlier?.undo && {
      ...earlier.undo,
      isolation: earlier.undo.isolation && 'sent',
      stop: earlier.undo.stop && (isStoppedByOthers(earlier) ? 'theirs' : 'sent'),
    },
    standby: { isRewriting: earlier?.standby.isRewriting, refusals: earlier?.standby.refusals },
    rejoin: earlier?.rejoin,
    request: earlier?.request,
    seat: inspection?.seat ?? earlier?.seat,
  };
  delete inspection?.seat;
  plan.breadcrumb.fences[node] = fence;
  return fence;
}

/** Opens a fence outside a takeover. */
export function openFenceBesideActive(plan: Plan, node: string, cause: FenceCause): Fence | undefined {
  // A late `rejoin` or `follow` would erase what a second active has written, unless its demotion outranks them.
  const { canRejoin, canFollow } = plan.spec.traits;
  if ((canRejoin || canFollow) && verdictOf(plan.view, node).seenActive) plan.breadcrumb.epoch += 1;
  return openFence(plan, plan.nodeRef(node), cause);
}

/** Takes an isolation or a stop whose record was lost from what an inspection saw, so that a rejoin undoes it. */
export function recallHardFence(spec: Settings, fence: Fence, inspection: Inspection): void {
  const { quarantined, groups = {} } = inspection;
  // A stop that the group could not have made is someone else's.
  const stopped = inspection.stopped && stopObjection(spec, fence.undo?.before) === undefined;
  if (!quarantined && !stopped) return;
  const undo = (fence.undo ??= { before: { state: 'running', groups } });
  if (quarantined) undo.isolation ??= 'done';
  if (stopped) undo.stop ??= 'done';
}

/** Whether the node is a failed active whose fence could still be dropped as if it had never been opened. */
export function mayBeCalledOff(plan: Plan, fence: Fence): boolean {
  const { active, takeover } = plan.breadcrumb;
  const isAutomatic = !takeover || (takeover.step === 'fencing' && takeover.cause !== 'failover');
  return (
    isAutomatic &&
    fence.node === active?.node &&
    isAilment(fence.cause) &&
    (!fence.rejoin || (fence.rejoin === 'asked' && takeover !== undefined)) &&
    !isCommitted(plan, fence) &&
    // What its service cannot run without is moved while the takeover is still fencing.
    !hasMovedSince(plan.breadcrumb, fence.at)
  );
}

/** A deploy has given the node's name to another instance, or dropped it. */
export function dropReplacedFences(plan: Plan): void {
  const { breadcrumb } = plan;
  for (const [node, fence] of Object.entries(breadcrumb.fences)) {
    if (isCurrent(plan.view, node, fence) || !isProven(plan.spec, fence)) continue;
    if (breadcrumb.active?.node === node) delete breadcrumb.active;
    const leftAs = fence.undo ? `; its security groups were ${groupsInWords(fence.undo.before.groups)}` : '';
    plan.record('instance-left', `${fence.instanceId} has left the group and stays fenced${leftAs}.`, {
      node,
    });
    dropFence(plan, node, `${node} was replaced by a deploy.`);
  }
}

/** Ends the record, and answers whoever was waiting for the node to be fenced or to rejoin. */
export function dropFence(
  plan: Plan,
  node: string,
  reason: string,
  outcome: Answer['outcome'] = 'failed',
): void {
  const request = plan.breadcrumb.fences[node]?.request;
  removeFence(plan.breadcrumb, node);
  if (request) plan.answer(request, outcome, outcome === 'done' ? 'rejoined' : 'overtaken', reason);
}

/**
 * Ends the fence of a node that becomes or stays the active. That fulfils a request to rejoin, and thwarts one to
 * fence.
 */
export function dropFenceOfActive(
  plan: Plan,
  node: string,
  reason = `${node} is no longer fenced, and is being made active.`,
): void {
  dropFence(plan, node, reason, plan.breadcrumb.fences[node]?.rejoin === 'asked' ? 'done' : 'failed');
}
