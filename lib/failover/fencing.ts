import { checkupOf } from './candidates.ts';
import type { Effect } from '../core/effects.ts';
import {
  hasHadItsChance,
  hasHardMethod,
  isProven,
  LATE_CALL_MS,
  mayBeUndone,
  stopObjection,
  triesDemotion,
} from '../core/fence.ts';
import type { Fence, Member } from '../core/state.ts';
import { SECOND } from '../core/time.ts';
import { isCurrent, verdictOf } from '../core/view.ts';
import { runFenceCommand } from './fence-command.ts';
import { revokeLease } from './lease.ts';
import type { Plan } from './plan.ts';
import { mayYetBePromoted, startDemotion } from './transitions.ts';

/** A service that does not answer probes will hardly answer its step-down command. */
const HUNG_STEP_DOWN_MS = SECOND;
/** What the kill, the check and SSM's delivery may add to the step-down. */
const DEMOTION_EXTRA_MS = 12 * SECOND;
/** How long another group's active may take to leave an instance before an operator is asked. */
const EVICTION_MS = 30 * SECOND;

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
    stop: earlier?.stop && 'sent',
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

/** A deploy has given the node's name to another instance, or dropped it. */
export function dropReplacedFences(plan: Plan): void {
  const { breadcrumb } = plan;
  for (const [node, fence] of Object.entries(breadcrumb.fences)) {
    if (isCurrent(plan.view, node, fence) || !isProven(plan.spec, fence)) continue;
    delete breadcrumb.fences[node];
    if (breadcrumb.active?.node === node) delete breadcrumb.active;
    const leftAs = fence.before ? `; its security groups were ${JSON.stringify(fence.before.groups)}` : '';
    plan.record('notice', `${fence.instanceId} has left the group and stays fenced${leftAs}.`, { node });
    if (fence.request) plan.answer(fence.request, 'failed', `${node} was replaced by a deploy.`);
  }
}

/** Takes the next steps toward proof: the demotion, the user's command, the hard methods, each in its turn. */
export function tighten(plan: Plan, node: string, fence: Fence): void {
  const { spec } = plan;
  if (fence.proof === 'inactive') return;
  delete fence.liftedAt;
  if (mayYetBePromoted(plan, node)) return plan.say(`Fencing ${node}.`);
  const member = { node, instanceId: fence.instanceId };
  if (triesDemotion(spec, fence)) demote(plan, member, fence);
  const isForced = hasHadItsChance(spec, fence) && fence.cause !== 'gentle';
  const lease = isForced ? revokeLease(plan, node, fence) : undefined;
  const isHard = isForced && lease !== 'proven' && !runFenceCommand(plan, member, fence);
  const obstruction = isHard ? fenceHard(plan, member, fence) : undefined;
  if (isProven(spec, fence)) return;

  if (lease === 'pending') plan.say(`Fencing ${node}, whose lease is revoked.`);
  else if (obstruction === undefined) plan.say(`Fencing ${node}.`);
  else {
    const obstructions = [
      obstruction,
      ...(typeof lease === 'object' ? [lease.obstruction] : []),
      ...(fence.command?.trouble ? [`the fencing command gave no proof: ${fence.command.trouble}`] : []),
    ].join('; ');
    plan.askOperator(
      `${node} may still be active and cannot be fenced (${obstructions}); once you know that it is down, ` +
        `run \`understudy confirm-fenced ${plan.group.name} ${node}\`.`,
    );
  }
}

function demote(plan: Plan, member: Member, fence: Fence): void {
  const { demote: usualMs } = plan.spec.timeouts;
  const effect = {
    kind: 'demote',
    ...member,
    fenceId: fence.id,
    epoch: plan.breadcrumb.epoch,
    timeoutMs: fence.cause === 'hung' ? Math.min(usualMs, HUNG_STEP_DOWN_MS) : usualMs,
    mayKill: fence.cause !== 'gentle',
    first: fence.demotion === undefined,
  } as const;
  if (fence.demotion === 'unsent' || fence.demotion === 'unanswered') {
    // Only a switchover gives up on that; see plannedFenceFailure.
    if (plan.breadcrumb.takeover?.cause === 'switchover' && plan.breadcrumb.takeover.from === member.node)
      return;
    fence.demotion = 'failed';
  }
  if (startDemotion(plan, effect, fence)) fence.demotion ??= 'sent';
  if (fence.demotion !== 'sent' && fence.demotion !== undefined) return;

  const { health, ssm } = verdictOf(plan.view, member.node);
  const isUndeliverable =
    plan.setback(effect)?.kind === 'unavailable' || plan.setback(effect)?.kind === 'rejected';
  const deadline = fence.at + (isUndeliverable ? 0 : effect.timeoutMs + DEMOTION_EXTRA_MS);
  // A host that dies with a probe unanswered stays `hung`. SSM is asked only once it has fallen silent.
  const isGone = health === 'silent' ? ssm !== 'answers' : health === 'hung' && ssm === 'mute';
  // Nothing follows a precaution, and while SSM is out of reach nobody could be promoted either.
  const isPutOff = fence.isPrecaution && plan.setback(effect)?.kind === 'unavailable';
  if (isGone) fence.demotion = 'skipped';
  else if (!isPutOff && plan.isOverdue(effect, deadline)) fence.demotion = 'unanswered';
}

/** Returns what stands in the way of the required proof, if anything does. */
function fenceHard(plan: Plan, member: Member, fence: Fence): string | undefined {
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

  // An isolation that has been or may be undone proves nothing, and is repeated once no call can still land.
  const isUnsure = fence.isolation === 'done' && !fence.proof;
  const isWaiting = isUnsure && mayBeUndone(fence, plan.now);
  // An active that works is not cut off for a planned move that may never get its proof.
  const isStopUnderWay = fence.stop !== undefined && fence.stop !== 'sent';
  const isSpared = fence.cause === 'planned' && spec.fencing.require === 'inactive' && !isStopUnderWay;
  if (!isSpared && (fence.isolation !== 'done' || (isUnsure && !isWaiting)))
    isolate(plan, member, fence, fence.before.groups);
  const objection = stopObjection(spec, fence);
  if (objection === undefined) stop(plan, member, fence);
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
    if (plan.now > at + LATE_CALL_MS) delete fence.calls[id];
  fence.calls[callId] = plan.now;
  return plan.start(effectWith(callId));
}
