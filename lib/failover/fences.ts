/** How the record of a fence begins and ends. */
import { hasHardMethod, isProven, isStoppedByOthers } from '../core/fence.ts';
import type { Fence, Member } from '../core/state.ts';
import { isCurrent, verdictOf } from '../core/view.ts';
import type { Answer } from '../core/wishes.ts';
import { checkupOf } from './candidates.ts';
import { commandsOf } from './data/copies.ts';
import type { Plan } from './plan.ts';

/** Records the intent to fence a node. What is needed to undo an earlier fence is kept; what it proved is not. */
export function openFence(
  plan: Plan,
  { node, instanceId }: Member,
  cause: Fence['cause'],
): Fence | undefined {
  if (!plan.spec.service && !hasHardMethod(plan.spec)) return undefined;
  const earlier = plan.breadcrumb.fences[node];
  const checkup = checkupOf(plan.view, node);
  const fence: Fence = {
    id: plan.view.newId(),
    instanceId,
    at: plan.now,
    cause,
    before: earlier?.before,
    isRecalled: earlier?.isRecalled,
    isolation: earlier?.isolation && 'sent',
    stop: earlier?.stop && (isStoppedByOthers(earlier) ? 'theirs' : 'sent'),
    restoring: earlier?.restoring,
    rewriting: earlier?.rewriting,
    calls: earlier?.calls ?? {},
    doubtUntil: earlier?.doubtUntil,
    rejoin: earlier?.rejoin,
    request: earlier?.request,
    seat: checkup?.seat ?? earlier?.seat,
  };
  delete checkup?.seat;
  plan.breadcrumb.fences[node] = fence;
  return fence;
}

/** Likewise, outside a takeover. */
export function openFenceBesideActive(plan: Plan, node: string, cause: Fence['cause']): Fence | undefined {
  // A late `rejoin` or `follow` would erase what a second active has written, unless its demotion outranks them.
  const { rejoin, follow } = commandsOf(plan.spec);
  if ((rejoin ?? follow) !== undefined && verdictOf(plan.view, node).seenActive) plan.breadcrumb.epoch += 1;
  return openFence(plan, plan.member(node), cause);
}

/** A deploy has given the node's name to another instance, or dropped it. */
export function dropReplacedFences(plan: Plan): void {
  const { breadcrumb } = plan;
  for (const [node, fence] of Object.entries(breadcrumb.fences)) {
    if (isCurrent(plan.view, node, fence) || !isProven(plan.spec, fence)) continue;
    if (breadcrumb.active?.node === node) delete breadcrumb.active;
    const leftAs = fence.before ? `; its security groups were ${JSON.stringify(fence.before.groups)}` : '';
    plan.record('notice', `${fence.instanceId} has left the group and stays fenced${leftAs}.`, { node });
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
  delete plan.breadcrumb.fences[node];
  if (request) plan.answer(request, outcome, reason);
}

/** Likewise, for a node that becomes or stays the active. That fulfils a request to rejoin, and thwarts one to fence. */
export function dropFenceOfActive(
  plan: Plan,
  node: string,
  reason = `${node} is no longer fenced, and is being made active.`,
): void {
  dropFence(plan, node, reason, plan.breadcrumb.fences[node]?.rejoin === 'asked' ? 'done' : 'failed');
}
