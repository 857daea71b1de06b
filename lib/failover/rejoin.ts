import {
  awaitsCommand,
  hasHardMethod,
  hasTouchedInstance,
  isInDoubt,
  isProven,
  isStoppedByOthers,
  stopObjection,
} from '../core/fence.ts';
import { DELIVERY_MS } from '../core/effects.ts';
import { heldUnit } from '../core/node-notes.ts';
import { traitsOf } from '../core/presets.ts';
import { servingNode } from '../core/roles.ts';
import { type Fence, isUntold, type Member, type Takeover } from '../core/state.ts';
import { MINUTE } from '../core/time.ts';
import { mayBeDemotedLate } from '../core/transitions.ts';
import { isCurrent, verdictOf } from '../core/view.ts';
import { isAnswering } from '../health/detector.ts';
import { ROLE_WAIT_MS } from '../health/role-tracker.ts';
import { isReprievable } from './call-off.ts';
import { checkupOf } from './candidates.ts';
import { commandsOf, copyOf, nodesAhead } from './data/copies.ts';
import { sourceOf } from './data/standbys.ts';
import { toPoint } from './data/succession.ts';
import { setCopy } from './data/track.ts';
import { dropFence } from './fences.ts';
import { outlivesKills, tighten } from './fencing.ts';
import { callEc2, learnGroups } from './hard-fence.ts';
import type { Plan } from './plan.ts';
import { mayYetBePromoted, startDemotion } from './transitions.ts';

const LATE_START_MS = 5 * MINUTE;

/** Outside a takeover, finishes each fence that is still wanted and lifts those that have done their job. */
export function tendFencedNodes(plan: Plan): void {
  const { table, takeover, fences } = plan.breadcrumb;
  // A restart in place may take many minutes, and a standby that returns meanwhile can take over if it fails.
  const isRestarting = takeover?.cause === 'restart' && !isUntold(takeover.step);
  const isChangingHands = takeover && !isRestarting && !(takeover.step === 'placing' && plan.spec.service);
  if (table === undefined || plan.spec.mode === 'observe') return;

  for (const [node, fence] of Object.entries(fences)) {
    if (isChangingHands && !mayHoldUpComparison(plan, node, fence)) continue;
    if (fence.isPrecaution) dropFence(plan, node, `${node} was only demoted.`);
    if (fence.isPrecaution || isReprievable(plan, node, fence)) continue;
    if (isStillWanted(plan, fence)) {
      tighten(plan, node, fence);
      continue;
    }
    delete fence.evicting;
    if (fence.request && fence.rejoin === 'held') {
      plan.answer(
        fence.request,
        'done',
        `${node} is fenced until \`understudy rejoin ${plan.group.name} ${node}\`.`,
      );
      delete fence.request;
    }
    if (!isCurrent(plan.view, node, fence)) continue;
    if (fence.terminated) giveUpOn(plan, node, fence);
    else if (mayRejoin(plan, fence)) lift(plan, { node, instanceId: fence.instanceId }, fence);
    else if (!plan.state.wishes.paused)
      plan.need({ code: actsUninvited(plan, node) && fence.proof === 'inactive' ? 'fence' : 'rejoin', node });
  }
}

/** Such a node must be fenced again before it rejoins. One that has won its service's own election need not be. */
export function actsUninvited({ spec, view, breadcrumb }: Plan, node: string): boolean {
  return verdictOf(view, node).seenActive && node !== breadcrumb.active?.node && !traitsOf(spec).electsItself;
}

/** A comparison waits for a node that holds more than the candidate, so that node's way back must stay open. */
function mayHoldUpComparison({ view, breadcrumb: { takeover } }: Plan, node: string, fence: Fence): boolean {
  if (takeover?.step !== 'comparing') return false;
  const isAhead = nodesAhead(view, takeover.candidate.node).includes(node);
  return fence.liftedAt !== undefined || (isAhead && fence.proof === 'inactive' && hasTouchedInstance(fence));
}

/** With nobody serving and nobody about to, no fence is tightened: that would only delay a node's return. */
function isStillWanted(plan: Plan, fence: Fence): boolean {
  const { spec } = plan;
  // A second active must be gone before the takeover's candidate serves.
  if (plan.breadcrumb.takeover && fence.cause === 'rogue' && !isProven(spec, fence)) return true;
  if (servingNode(plan.state) === undefined && fence.rejoin !== 'held') return false;
  if (!isProven(spec, fence)) return true;
  // Methods beyond the requirement were not waited for, and get a minute more.
  const strongest = stopObjection(spec, fence) === undefined ? 'inactive' : 'isolated';
  const isHardEnough = !hasHardMethod(spec) || fence.proof === 'inactive' || fence.proof === strongest;
  const isComplete = isHardEnough && !awaitsCommand(spec, fence);
  return !isComplete && fence.liftedAt === undefined && plan.now < fence.at + MINUTE;
}

function giveUpOn(plan: Plan, node: string, fence: Fence): void {
  plan.need({ code: 'replace-instance', node });
  if (fence.request)
    plan.answer(fence.request, 'failed', `The instance of ${node} is terminated; deploy a new one.`);
  delete fence.request;
}

function mayRejoin(plan: Plan, fence: Fence): boolean {
  if (fence.rejoin) return fence.rejoin === 'asked';
  if (fence.cause === 'planned' || fence.cause === 'gentle') return true;
  return plan.spec.rejoin !== 'manual' && !plan.state.wishes.paused;
}

/** Start, demote, see it stand by, give the network back, wait out late calls, read back, catch up. Each returns true when done. */
const STAGES = [startInstance, standDown, awaitStandby, restoreNetwork, readBack, catchUp];

function lift(plan: Plan, member: Member, fence: Fence): void {
  const { node } = member;
  fence.liftedAt ??= plan.now;
  delete fence.awaits;
  if (plan.isRunning({ kind: 'isolate', node }) || plan.isRunning({ kind: 'stop', node })) return;
  if (!STAGES.every((stage) => stage(plan, member, fence))) return;

  delete plan.breadcrumb.fences[node];
  if (fence.standing === 'rejoined' && copyOf(plan.view, node).is !== 'newest')
    setCopy(plan, node, toPoint(plan.spec));
  const reason = lifted(plan, node, fence);
  plan.record('rejoin', reason, { node, by: fence.request?.by });
  if (fence.request) plan.fulfil(fence.request, reason);
}

function lifted(plan: Plan, node: string, { standing }: Fence): string {
  if (plan.breadcrumb.active?.node === node) return `${node} has its network back.`;
  if (copyOf(plan.view, node).is === 'diverged')
    return `${node} is no longer fenced, and its data is left as it is.`;
  const after = standing === 'rejoined' ? ' after its rejoin command' : '';
  return verdictOf(plan.view, node).health === 'healthy'
    ? `${node} has rejoined as a standby${after}.`
    : `${node} is no longer fenced${after}, and will be a standby once it passes its probes.`;
}

function startInstance(plan: Plan, member: Member, fence: Fence): boolean {
  if (fence.stop === undefined || fence.stop === 'undone') return true;
  if (waitsFor(fence, plan.view.neighbours(member.instanceId).stopping)) return false;
  if (isStoppedByOthers(fence) && fence.rejoin !== 'asked') return awaitOwner(plan, member, fence);
  const isRetry = plan.setback({ kind: 'start', ...member }) !== undefined;
  if (callEc2(plan, fence, (callId) => ({ kind: 'start', ...member, callId })) && !isRetry) {
    plan.record('rejoin', `${member.node} is being started so that it can rejoin.`, { node: member.node });
  }
  return false;
}

/** Understudy starts only what it has stopped. */
function awaitOwner(plan: Plan, member: Member, fence: Fence): boolean {
  const { node } = member;
  const { health } = verdictOf(plan.view, node);
  if (health === 'silent') plan.need({ code: 'start-instance', node });
  if (health === 'silent' || health === 'pending' || health === 'suspect' || health === 'unknown')
    return false;
  // A machine that is still shutting down answers too, so EC2 is asked.
  plan.start({ kind: 'await-start', ...member, fenceId: fence.id });
  return false;
}

/** Another group's fence of the same instance is not ours to undo. */
function waitsFor(fence: Fence, group: string | undefined): boolean {
  fence.awaits = group;
  return group !== undefined;
}

function standDown(plan: Plan, member: Member, fence: Fence): boolean {
  const { spec, breadcrumb } = plan;
  if (!spec.service) return true;
  const needsFreshDemotion = owesRejoin(plan, member.node, fence) && sourceOf(plan) !== undefined;
  if (fence.standing && (!needsFreshDemotion || rejoinEpoch(plan, fence) !== undefined)) return true;

  const { health, role } = verdictOf(plan.view, member.node);
  if (health === 'silent' || health === 'pending') return false;
  if (mayYetBePromoted(plan, member.node)) return false;
  // One that elects itself is as good a standby as any, unless it hangs. If it kept the role, it is not
  // the active again while a demotion could still take that away.
  const { electsItself } = traitsOf(spec);
  if (electsItself && health !== 'hung')
    return breadcrumb.active?.node !== member.node || !mayBeDemotedLate(breadcrumb, member.node, plan.now);
  // A service that is still starting cannot step down, and must not be killed for that.
  const hasHadTime = fence.balkedAt !== undefined && plan.now > fence.balkedAt + spec.timeouts.start;
  const mayKill = hasHadTime || role === 'active' || fence.standing !== undefined || electsItself === true;
  startDemotion(plan, { ...demotionOf(plan, member, fence), mayKill }, fence);
  return false;
}

/** After a boot, a service may start late and in its old role. A `rejoin` or `restart` command would make it a standby first. */
function awaitStandby(plan: Plan, { node }: Member, fence: Fence): boolean {
  const { spec, view, state, now } = plan;
  const { commands } = spec.service ?? {};
  const isQuarantined = fence.stop === 'undone' && fence.isolation === 'done' && !fence.restoring;
  if (!isQuarantined || !spec.role || !commands || commands.restart || owesRejoin(plan, node, fence))
    return true;
  const isSafe = verdictOf(view, node).role === 'standby' || heldUnit(checkupOf(view, node)?.notes);
  // It may be unable to start without its network.
  if (isSafe || servingNode(state) === undefined || now > (fence.liftedAt ?? now) + LATE_START_MS)
    return true;
  fence.trouble = 'it stays in quarantine until its service shows that it is a standby';
  return false;
}

function demotionOf(plan: Plan, member: Member, fence: Fence) {
  const { timeouts } = plan.spec;
  const timeoutMs = outlivesKills(plan, member.node, fence) ? timeouts.switchover : timeouts.demote;
  return {
    kind: 'demote',
    ...member,
    fenceId: fence.id,
    epoch: plan.breadcrumb.epoch,
    timeoutMs,
    first: false,
  } as const;
}

function restoreNetwork(plan: Plan, member: Member, fence: Fence): boolean {
  if (!fence.before || fence.isolation === undefined || fence.isolation === 'undone') return true;
  learnGroups(plan, fence);
  if (waitsFor(fence, plan.view.neighbours(member.instanceId).holding)) return false;
  const groups = fence.before.groups;
  if (Object.values(groups).some((ids) => ids.length === 0)) {
    fence.trouble = 'its own security groups are not known; give them back by hand';
    plan.start({ kind: 'verify', ...member, fenceId: fence.id });
  } else if (callEc2(plan, fence, (callId) => ({ kind: 'restore', ...member, callId, groups }))) {
    fence.restoring = true;
    // Without a role to give up, a node that is still the last active is active again with its network.
    if (plan.breadcrumb.active?.node === member.node) delete fence.proof;
  }
  return false;
}

function readBack(plan: Plan, member: Member, fence: Fence): boolean {
  if (fence.before && !isInDoubt(fence, plan.now))
    plan.start({ kind: 'verify', ...member, fenceId: fence.id });
  return !fence.before;
}

/** A copy that may hold writes of its own is kept, until an operator asks for it to be overwritten. */
function owesRejoin({ spec, view }: Plan, node: string, fence: Fence): boolean {
  const isKept = copyOf(view, node).is === 'diverged';
  return commandsOf(spec).rejoin !== undefined && fence.standing !== 'rejoined' && !isKept;
}

/** A guard runs `rejoin` in the epoch of its last demotion. Another demotion would end the command, so only a new active calls for one. */
function rejoinEpoch({ breadcrumb: { active, epoch } }: Plan, { demotedIn }: Fence): number | undefined {
  return (demotedIn ?? -Infinity) >= (active?.epoch ?? epoch) ? demotedIn : undefined;
}

function catchUp(plan: Plan, member: Member, fence: Fence): boolean {
  if (!owesRejoin(plan, member.node, fence)) return true;
  // The command may throw the node's data away, so there must be a verified active to copy from.
  const activeIp = sourceOf(plan);
  const epoch = rejoinEpoch(plan, fence);
  if (activeIp === undefined || epoch === undefined) return false;
  if (!fence.rewriting && mayActAgain(plan, member.node, fence)) return false;
  plan.start({ kind: 'rejoin', ...member, fenceId: fence.id, epoch, activeIp });
  fence.rewriting = true;
  return false;
}

/** Someone may have promoted it since it was demoted, and then it holds writes of its own. */
function mayActAgain({ spec, view, now }: Plan, node: string, { liftedAt = now }: Fence): boolean {
  const { health, role, attested, seenActive } = verdictOf(view, node);
  // A dead service shows no role, and its supervisor might bring it back as active if `rejoin` waited.
  const isUnread = spec.service !== undefined && isAnswering(health) && !(role === 'standby' && attested);
  return seenActive || (isUnread && now < liftedAt + ROLE_WAIT_MS);
}

/** Ends the `rejoin` command of a node that an operator has chosen to promote. Returns true once that is done. */
export function endRejoin(plan: Plan, takeover: Takeover): boolean {
  const { breadcrumb, spec } = plan;
  const { candidate, stepAt } = takeover;
  const fence = breadcrumb.fences[candidate.node];
  if (!fence?.rewriting || fence.standing === 'rejoined') return true;
  // Only a demotion ends the command, and a guard takes no promotion in the epoch of a demotion.
  if (fence.demotedIn === breadcrumb.epoch) {
    delete fence.rewriting;
    setCopy(plan, candidate.node, { is: 'superseded' });
    breadcrumb.epoch += 1;
    return true;
  }
  const effect = { ...demotionOf(plan, candidate, fence), mayKill: false };
  if (plan.isOverdue(effect, stepAt + DELIVERY_MS + spec.timeouts.demote))
    takeover.failed = `The rejoin command on ${candidate.node} could not be ended`;
  else startDemotion(plan, effect, fence);
  plan.say(`Ending the rejoin command on ${candidate.node}.`);
  return false;
}
