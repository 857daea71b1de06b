/**
 * The stages by which a fenced node becomes a standby again. The stage is not stored but read from the fence each
 * time, since a call that lands late can send a rejoin back to an earlier one.
 */
import { hasStartedSince, type InstanceFacts } from '../../base/cloud.ts';
import { MINUTE } from '../../base/time.ts';
import { heldUnit, isBlank, rejoinNews } from '../../guard/notes.ts';
import { isAnswering } from '../../health/detector.ts';
import { ROLE_WAIT_MS } from '../../health/role-tracker.ts';
import { copyOf, findsActiveByItself } from '../data/copies.ts';
import { outlivesKills, startDemotion } from '../fence/demote.ts';
import { learnGroups } from '../fence/isolate.ts';
import { claimStop, noteStoppedAgain } from '../fence/stop.ts';
import type { Result } from '../state/effects.ts';
import {
  type Fence,
  isInDoubt,
  isRejoinRefused,
  isStoppedByOthers,
  type Rejoining,
  targetOf,
  type Undo,
  withdrawProof,
} from '../state/fence.ts';
import {
  inspectionAbout,
  inspectionOf,
  isQuarantined,
  needsStart,
  noteInstance,
} from '../state/inspection.ts';
import { mayLand, startInstanceChange } from '../state/late-calls.ts';
import type { Draft, Plan } from '../state/plan.ts';
import { servingNode } from '../state/roles.ts';
import { electsItself, hasRoles } from '../state/settings.ts';
import { isRoleUnread, nodeNames, verdictOf } from '../state/view.ts';
import { sourceOf } from './copies.ts';

const LATE_START_MS = 5 * MINUTE;
/** An operator who has asked for a rejoin is kept waiting through this many failures of its command. */
const TRIES_FOR_REQUEST = 3;

type RejoiningFence = Fence & Rejoining;

export type Stage =
  | { name: 'starting' }
  | { name: 'standing-down' }
  /** It keeps its quarantine until its service shows that it has not come up as active. */
  | { name: 'awaiting-standby' }
  | { name: 'restoring-network'; undo: Undo }
  /** It waits until no EC2 call about it can still land, and is then seen to be running and out of quarantine. */
  | { name: 'reading-back' }
  /** Its `rejoin` command runs. */
  | { name: 'catching-up' }
  | { name: 'done' };

export function stageOf(plan: Plan, fence: RejoiningFence): Stage {
  const { undo } = fence;
  if (undo?.stop && undo.stop !== 'undone') return { name: 'starting' };
  if (!hasStoodDown(plan, fence)) return { name: 'standing-down' };
  if (mayStartAsActive(plan, fence)) return { name: 'awaiting-standby' };
  if (undo?.isolation && undo.isolation !== 'undone') return { name: 'restoring-network', undo };
  if (undo) return { name: 'reading-back' };
  return { name: owesRejoin(plan, fence) ? 'catching-up' : 'done' };
}

export function advanceStage(plan: Plan, fence: RejoiningFence, stage: Stage): void {
  if (needsStart(plan.view, fence)) plan.need({ code: 'start-instance', node: fence.node });
  switch (stage.name) {
    case 'starting':
      return startInstance(plan, fence);
    case 'standing-down':
      return standDown(plan, fence);
    case 'awaiting-standby':
      fence.trouble = 'it stays in quarantine until its service shows that it is a standby';
      return;
    case 'restoring-network':
      return restoreNetwork(plan, fence, stage.undo);
    case 'reading-back':
      if (!isInDoubt(plan, fence)) plan.start({ kind: 'verify', ...targetOf(fence) });
      return;
    case 'catching-up':
      return catchUp(plan, fence);
    case 'done':
      return;
  }
}

function startInstance(plan: Plan, fence: RejoiningFence): void {
  const { node } = fence;
  // Another group's fence of the same instance is not ours to undo.
  fence.awaits = plan.view.neighbours(fence.instanceId).stopping;
  if (fence.awaits !== undefined) return;
  if (isStoppedByOthers(fence) && fence.rejoin !== 'asked') return awaitOwner(plan, fence);
  const isRetry = fence.sent === 'start';
  if (!isRetry && waitForNeighbour(plan, fence)) return;
  if (!startInstanceChange(plan, fence, { kind: 'start' })) return;
  fence.sent = 'start';
  if (!isRetry) plan.record('rejoin-starting', `${node} is being started so that it can rejoin.`, { node });
}

/**
 * Keeps the instance out, and returns true, while a late call could strike another group's active there. Callers ask only
 * before their first try, since their own call is then in doubt too.
 */
function waitForNeighbour(plan: Plan, fence: Fence): boolean {
  const { relying, inDoubt } = plan.view.neighbours(fence.instanceId);
  if (relying === undefined || (inDoubt === undefined && !isInDoubt(plan, fence))) return false;
  fence.trouble = `a call that EC2 never answered could still strike the active of group ${relying} there`;
  return true;
}

/** Understudy starts only what it has stopped. */
function awaitOwner(plan: Plan, fence: Fence): void {
  const { health } = verdictOf(plan.view, fence.node);
  if (health === 'silent') plan.need({ code: 'start-instance', node: fence.node });
  const mayRun = !['silent', 'pending', 'suspect', 'unknown'].includes(health);
  // A machine that is still shutting down answers too, and a late stop may undo a start unseen. So EC2 is asked.
  if (mayRun || isInDoubt(plan, fence))
    plan.start({ kind: 'await-start', ...targetOf(fence), lastStart: fence.undo?.before.startedAt });
}

export function absorbOwnersStart(fence: Fence, facts: InstanceFacts): void {
  if (hasStartedSince(facts, fence.undo?.before.startedAt)) noteStarted(fence);
}

export function absorbStart(fence: Fence, { problem }: Result): void {
  fence.trouble = problem?.message;
  if (!problem) noteStarted(fence);
}

function noteStarted({ phase, undo, standby }: Fence): void {
  if (phase !== 'rejoining' || !undo) return;
  // A demotion from before the power-off says nothing of how the service will come up.
  if (standby.reached === 'demoted') delete standby.reached;
  undo.stop = 'undone';
  claimStop(undo);
}

function hasStoodDown(plan: Plan, fence: Fence): boolean {
  const { spec, breadcrumb } = plan;
  const { node } = fence;
  if (!hasRoles(spec)) return true;
  const needsFreshDemotion = owesRejoin(plan, fence) && sourceOf(plan) !== undefined;
  if (fence.standby.reached && (!needsFreshDemotion || rejoinEpoch(plan, fence) !== undefined)) return true;
  if (!takesNoDemotion(plan, fence) || !canBeDemoted(plan, fence)) return false;
  // A node that has kept the role must not be the active again while a late demotion could still take the role away.
  return breadcrumb.active?.node !== node || !mayLand(plan, 'demotion', node);
}

/** Where the nodes elect themselves, any running node is a standby already, so only one that hangs is demoted. */
function takesNoDemotion({ spec, view }: Plan, { node }: Fence): boolean {
  return electsItself(spec) && verdictOf(view, node).health !== 'hung';
}

function canBeDemoted(plan: Plan, { node }: Fence): boolean {
  const { health } = verdictOf(plan.view, node);
  return health !== 'silent' && health !== 'pending' && !mayLand(plan, 'promotion', node);
}

function standDown(plan: Plan, fence: RejoiningFence): void {
  const { spec, now } = plan;
  if (takesNoDemotion(plan, fence) || !canBeDemoted(plan, fence)) return;
  // A service that is still starting cannot step down, and must not be killed for that.
  const hasHadTime = now > (fence.failedToStepDownAt ?? Infinity) + spec.timeouts.start;
  const isActing = verdictOf(plan.view, fence.node).role === 'active';
  const mayKill = hasHadTime || isActing || fence.standby.reached !== undefined || electsItself(spec);
  startDemotion(plan, { ...demotionOf(plan, fence), mayKill }, fence);
}

export function demotionOf(plan: Plan, fence: Fence) {
  const { timeouts } = plan.spec;
  const timeoutMs = outlivesKills(plan, fence) ? timeouts.switchover : timeouts.demote;
  return {
    kind: 'demote',
    ...targetOf(fence),
    epoch: plan.breadcrumb.epoch,
    timeoutMs,
    first: false,
  } as const;
}

/**
 * After a boot, a service may start late and in its old role. A `rejoin` or `restart` command would make it a standby
 * first.
 */
function mayStartAsActive(plan: Plan, fence: RejoiningFence): boolean {
  const { spec, view, state, now } = plan;
  const { node, undo } = fence;
  const { startsAs, canRestart } = spec.traits;
  const hasBootedInQuarantine = undo?.stop === 'undone' && undo.isolation === 'done' && !undo.isRestoring;
  if (!hasBootedInQuarantine || startsAs === 'standby' || canRestart || owesRejoin(plan, fence)) return false;
  const isSafe = verdictOf(view, node).role === 'standby' || heldUnit(inspectionOf(view, node)?.notes);
  // The wait ends in time, since the service may be unable to start without its network.
  return !isSafe && servingNode(state) !== undefined && now <= fence.since + LATE_START_MS;
}

function restoreNetwork(plan: Plan, fence: RejoiningFence, undo: Undo): void {
  learnGroups(plan, fence, undo);
  fence.awaits = plan.view.neighbours(fence.instanceId).holding;
  if (fence.awaits !== undefined || (fence.sent !== 'restore' && waitForNeighbour(plan, fence))) return;
  const { groups } = undo.before;
  if (Object.values(groups).some((ids) => ids.length === 0)) {
    askForGroups(plan, fence);
    plan.start({ kind: 'verify', ...targetOf(fence) });
  } else if (startInstanceChange(plan, fence, { kind: 'restore', groups })) {
    fence.sent = 'restore';
    undo.isRestoring = true;
    // Without a role to give up, a node that is still the last active is active again with its network.
    if (plan.breadcrumb.active?.node === fence.node) withdrawProof(fence);
  }
}

function askForGroups(plan: Plan, fence: Fence): void {
  const { node } = fence;
  const need = { code: 'leave-quarantine', node } as const;
  const active = servingNode(plan.state);
  fence.trouble = 'its own security groups are not known; give them back by hand';
  // While nobody serves, that is the reason to give, and it has an alarm of its own.
  if (active === undefined) plan.need(need);
  else
    plan.askOperator(
      `${active} is active, but ${node} cannot leave quarantine, since ${fence.trouble}.`,
      need,
    );
}

export function absorbRestore(fence: Fence, undo: Undo, { problem }: Result): void {
  fence.trouble = problem?.message;
  if (!problem && fence.phase === 'rejoining') undo.isolation = 'undone';
}

export function absorbReadBack(draft: Draft, fence: Fence, facts: InstanceFacts): void {
  if (fence.phase !== 'rejoining' || isInDoubt(draft, fence)) return;
  delete fence.sent;
  if (facts.state === 'stopped' && fence.undo?.stop) {
    noteStoppedAgain(fence);
  } else if (isQuarantined(draft.group, facts)) {
    if (fence.undo) fence.undo.isolation = 'done';
  } else if (facts.state === 'running' || facts.state === 'stopped') {
    // A stop that this fence did not make is not its to undo.
    delete fence.undo;
    delete fence.trouble;
    const inspection = inspectionAbout(draft, fence);
    if (inspection) noteInstance(draft, Object.assign(inspection, { freedAt: draft.now }), facts);
  }
}

/** A copy that may hold writes of its own is kept, until an operator asks for it to be overwritten. */
function owesRejoin({ spec, view }: Plan, { node, standby }: Fence): boolean {
  return spec.traits.canRejoin && standby.reached !== 'rejoined' && copyOf(view, node).is !== 'diverged';
}

/**
 * A guard runs `rejoin` in the epoch of its last demotion. Another demotion would end the command, so only a new active
 * calls for one.
 */
function rejoinEpoch(
  { breadcrumb: { active, epoch } }: Plan,
  { standby: { demotedIn } }: Fence,
): number | undefined {
  return (demotedIn ?? -Infinity) >= (active?.epoch ?? epoch) ? demotedIn : undefined;
}

function catchUp(plan: Plan, fence: RejoiningFence): void {
  // The command may throw the node's data away, so there must be a verified active to copy from.
  const activeIp = sourceOf(plan);
  const epoch = rejoinEpoch(plan, fence);
  if (activeIp === undefined || epoch === undefined) return;
  if (!fence.standby.isRewriting && (mayActAgain(plan, fence) || mayHideRogue(plan, fence))) return;
  const ifClosed = unansweredProbe(plan, fence);
  // A node that is out of sight shows its role when it is back.
  const mayShowRole = verdictOf(plan.view, fence.node).health === 'silent' && !isRejoinRefused(fence);
  if (!ifClosed || mayShowRole) delete fence.standby.refusals;
  if (isRejoinRefused(fence)) return askAboutUnreadRole(plan, fence);
  plan.start({ kind: 'rejoin', ...targetOf(fence), epoch, activeIp, ifClosed });
  fence.standby.isRewriting = true;
}

function askAboutUnreadRole(plan: Plan, { node }: Fence): void {
  plan.askOperator(
    `${plan.breadcrumb.served} is active, but ${node} has run without showing its role, so its data is kept as it is; ` +
      `mend its probes, or overwrite it with \`understudy rejoin ${plan.group.name} ${node}\`.`,
    { code: 'rejoin', node },
  );
}

/**
 * A dead service may come back as active while the command waits in SSM. So the guard checks that a probe which has had no
 * answer still has its port closed, unless an operator has given the copy up.
 */
function unansweredProbe({ spec, view }: Plan, fence: Fence): 'health' | 'role' | undefined {
  const { health, role } = verdictOf(view, fence.node);
  if (spec.traits.startsAs === 'standby' || fence.rejoin === 'asked') return undefined;
  if (health === 'hung') return isRejoinRefused(fence) ? 'health' : undefined;
  if (!isAnswering(health)) return 'health';
  return role === 'standby' ? undefined : 'role';
}

/** Whether someone may have promoted the node since its demotion. It would then hold writes of its own. */
function mayActAgain({ view, now }: Plan, { node, since }: RejoiningFence): boolean {
  const { health, role, attested, seenActive } = verdictOf(view, node);
  // The role is awaited only of a service that answers. A dead one shows none, and its supervisor might bring it back
  // as active during the wait.
  const isUnread = isAnswering(health) && !(role === 'standby' && attested);
  return seenActive || (isUnread && now < since + ROLE_WAIT_MS);
}

/** Whether another node may yet prove to be a second active, which the active may have copied before its promotion. */
function mayHideRogue({ spec, view, now }: Plan, { node, since }: RejoiningFence): boolean {
  const isDue = findsActiveByItself(spec) && hasRoles(spec) && now < since + ROLE_WAIT_MS;
  return isDue && nodeNames(view).some((other) => other !== node && isRoleUnread(view, other));
}

export function absorbRejoin(draft: Draft, fence: Fence, { reply, problem }: Result): void {
  const { breadcrumb } = draft;
  const { node, instanceId, standby } = fence;
  if (!problem && standby.reached) standby.reached = 'rejoined';
  const inspection = inspectionAbout(draft, fence);
  if (!problem && inspection && isBlank(inspection.notes))
    Object.assign(inspection, { at: 0, notes: undefined });
  if (reply?.outcome === 'started-again') {
    // Nothing has run, and a demotion now would hide the role in which the service has come back.
    standby.refusals = (standby.refusals ?? 0) + 1;
    fence.trouble = problem?.message;
    return;
  }
  if (reply) delete standby.refusals;
  if (reply?.outcome === 'busy') return;
  for (const news of rejoinNews(node, reply?.notes)) draft.record('rejoin-news', news, { node });
  fence.trouble = problem?.message;
  // The guard remembers a rejoin's outcome until the next demotion, so another try begins with one.
  if (reply && problem) delete standby.demotedIn;
  if (reply?.outcome === 'failed') countFailedTry(draft, fence);
  const { data, served } = breadcrumb;
  if (reply?.outcome === 'failed' && data && node !== served && data.copies[node]?.is !== 'diverged')
    data.copies[node] = { is: 'superseded', trouble: problem?.message, instanceId };
}

function countFailedTry(draft: Draft, fence: Fence): void {
  const { node, request, trouble } = fence;
  if (!request || fence.rejoin !== 'asked') return;
  request.failedTries = (request.failedTries ?? 0) + 1;
  if (request.failedTries < TRIES_FOR_REQUEST) return;
  draft.answer(
    request,
    'failed',
    'repair-rejoin',
    `The rejoin command keeps failing on ${node} (${trouble}); Understudy goes on trying.`,
  );
  delete fence.request;
}
