/** The fencing methods that act on the instance through EC2: isolation and the stop. */
import type { Effect } from '../core/effects.ts';
import {
  hasHadItsChance,
  hasHardMethod,
  isStoppedByOthers,
  LATE_CALL_MS,
  SIGNED_WITHIN_MS,
  mayBeUndone,
  stopObjection,
} from '../core/fence.ts';
import type { Fence, Member } from '../core/state.ts';
import { SECOND } from '../core/time.ts';
import { isAilment } from './outage.ts';
import type { Plan } from './plan.ts';

/** How long another group's active may take to leave an instance before an operator is asked. */
const EVICTION_MS = 30 * SECOND;

/** Returns what stands in the way of the required proof, if anything does. */
export function fenceHard(plan: Plan, member: Member, fence: Fence): string | undefined {
  const { spec } = plan;
  const softTrouble = `demoting it failed: ${fence.trouble ?? 'it does not answer'}`;
  if (!hasHardMethod(spec)) return softTrouble;

  const { serving } = plan.view.neighbours(member.instanceId);
  fence.evicting = serving !== undefined && !fence.isolation && !fence.stop ? true : undefined;
  // If the host is lost, the other group is about to see that; if not, it is about to move away.
  if (fence.evicting && plan.now < fence.at + spec.timeouts.demote + EVICTION_MS) return undefined;
  if (fence.evicting) return `${softTrouble}, and group ${serving} is active on the same instance`;
  learnGroups(plan, fence);

  const describe = { kind: 'describe', ...member, fenceId: fence.id } as const;
  if (!fence.before) {
    plan.start(describe);
    return plan.setback(describe)?.message;
  }

  const isLeftToStop = isShuttingDown(plan, member, fence);
  if (isLeftToStop && spec.fencing.require !== 'isolated') return undefined;

  // An isolation that has been or may be undone proves nothing, and is repeated once no call can still land.
  const isUnsure = fence.isolation === 'done' && !fence.proof;
  const isWaiting = isUnsure && mayBeUndone(fence, plan.now);
  // Where only a stop gives proof, an active that cannot be stopped is not cut off for nothing: it may recover.
  const isStopUnderWay = fence.stop !== undefined && fence.stop !== 'sent';
  const wasActive = fence.cause === 'planned' || isAilment(fence.cause);
  const isSpared = wasActive && spec.fencing.require === 'inactive' && !isStopUnderWay && !fence.isolation;
  if (!isSpared && (fence.isolation !== 'done' || (isUnsure && !isWaiting)))
    isolate(plan, member, fence, fence.before.groups);
  // A stop would cut short a step-down that is still being waited for.
  if (!hasHadItsChance(spec, fence)) return undefined;
  const objection = stopObjection(spec, fence);
  if (objection === undefined && !isLeftToStop) stop(plan, member, fence);
  const stopTrouble = objection
    ? `it is not stopped, since ${objection}`
    : plan.setback({ kind: 'stop', ...member })?.message;
  // An instance that cannot be stopped may turn out to be terminated.
  if (stopTrouble && fence.stop !== 'accepted')
    plan.start({ kind: 'await-termination', ...member, fenceId: fence.id });
  if (spec.fencing.require === 'inactive') return stopTrouble;
  if (stopTrouble && isWaiting) return 'a call to give its network back could land for up to five minutes';
  return stopTrouble && plan.setback({ kind: 'isolate', ...member })?.message;
}

/** A stop that someone else has begun is left to finish, since forcing it would turn a shutdown into a crash. */
function isShuttingDown(plan: Plan, member: Member, fence: Fence): boolean {
  const { spec, now } = plan;
  if (isStoppedByOthers(fence) && stopObjection(spec, fence) === undefined) fence.stop ??= 'theirs';
  if (fence.stop !== 'theirs' || now >= fence.at + spec.timeouts.shutdown) return false;
  plan.start({ kind: 'await-stop', ...member, fenceId: fence.id });
  return true;
}

/** The group that isolated a shared instance first knows best what its security groups were. */
export function learnGroups(plan: Plan, fence: Fence): void {
  const groups = fence.isRecalled && plan.view.neighbours(fence.instanceId).groups;
  if (!groups || !fence.before) return;
  for (const id of Object.keys(fence.before.groups))
    fence.before.groups[id] = groups[id] ?? fence.before.groups[id] ?? [];
  delete fence.isRecalled;
}

function isolate(plan: Plan, member: Member, fence: Fence, original: Record<string, string[]>): void {
  const groups = Object.fromEntries(Object.keys(original).map((id) => [id, [plan.group.quarantineGroupId]]));
  if (plan.isRunning({ kind: 'restore', ...member })) return;
  if (!callEc2(plan, fence, (callId) => ({ kind: 'isolate', ...member, callId, groups }))) return;
  if (fence.isolation !== 'sent') {
    plan.record('fence', `${member.node} has not stood down, so it is being isolated.`, {
      node: member.node,
    });
  }
  fence.isolation = 'sent';
}

/** EC2's reads can be stale, so only the reply to a repeated stop counts as proof that the instance is stopped. */
function stop(plan: Plan, member: Member, fence: Fence): void {
  if (fence.stop === 'accepted') {
    plan.start({ kind: 'await-stop', ...member, fenceId: fence.id });
  } else if (
    callEc2(plan, fence, (callId) => ({ kind: 'stop', ...member, callId })) &&
    fence.stop !== 'seen'
  ) {
    if (fence.stop !== 'sent') {
      plan.record('fence', `${member.node} has not stood down, so its instance is being stopped.`, {
        node: member.node,
      });
    }
    fence.stop = 'sent';
  }
}

/** Records an EC2 change before it is sent, so that one with no verdict is never forgotten. */
export function callEc2(plan: Plan, fence: Fence, effectWith: (callId: string) => Effect): boolean {
  if (!plan.canStart(effectWith(''))) return false;
  const callId = plan.view.newId();
  for (const [id, at] of Object.entries(fence.calls))
    if (plan.now > at + SIGNED_WITHIN_MS + LATE_CALL_MS) delete fence.calls[id];
  fence.calls[callId] = plan.now;
  return plan.start(effectWith(callId));
}
