/** What becomes of the fences outside a takeover. */
import { MINUTE } from '../../base/time.ts';
import { copyOf, nodesAhead, setCopy } from '../data/copies.ts';
import { toPoint } from '../data/succession.ts';
import { awaitsCommand } from '../fence/command.ts';
import { startDemotion } from '../fence/demote.ts';
import { escalate } from '../fence/escalate.ts';
import { dropFence, mayBeCalledOff } from '../fence/open.ts';
import { stopObjection } from '../fence/stop.ts';
import { DELIVERY_MS } from '../state/effects.ts';
import {
  beginRejoin,
  type Fence,
  hasHardMethod,
  hasTouchedInstance,
  isPlanned,
  isProven,
  removeFence,
  targetOf,
} from '../state/fence.ts';
import type { Plan } from '../state/plan.ts';
import { areProbesProven, servingNode } from '../state/roles.ts';
import { electsItself, hasRoles } from '../state/settings.ts';
import { isBeforeCommand, type Takeover } from '../state/takeover.ts';
import { isCurrent, nodeNames, verdictOf } from '../state/view.ts';
import { advanceStage, demotionOf, stageOf } from './stages.ts';

/** Finishes each fence that is still wanted, and lifts those that have done their job. */
export function advanceFences(plan: Plan): void {
  const { table, takeover, fences } = plan.breadcrumb;
  // A restart in place may take many minutes, and a standby that returns meanwhile can take over if it fails.
  const isRestarting = takeover?.cause === 'restart' && !isBeforeCommand(takeover.step);
  const isChangingHands = takeover && !isRestarting && !(takeover.step === 'placing' && hasRoles(plan.spec));
  if (table === undefined || plan.spec.mode === 'observe') return;

  for (const fence of Object.values(fences)) {
    if (isChangingHands && !mayHoldUpComparison(plan, fence)) continue;
    if (fence.cause === 'precaution')
      dropFence(plan, fence.node, `${fence.node} was demoted as a precaution, and is not fenced.`);
    else if (mayBeCalledOff(plan, fence)) continue;
    else if (isStillWanted(plan, fence)) escalate(plan, fence);
    else liftOrAsk(plan, fence);
  }
}

function liftOrAsk(plan: Plan, fence: Fence): void {
  const { node } = fence;
  delete fence.isEvicting;
  if (fence.request && fence.rejoin === 'held') {
    plan.answer(
      fence.request,
      'done',
      'fenced',
      `${node} is fenced until \`understudy rejoin ${plan.group.name} ${node}\`.`,
    );
    delete fence.request;
  }
  if (!isCurrent(plan.view, node, fence)) return;
  if (fence.isTerminated) askForNewInstance(plan, fence);
  else if (fence.undo?.before.state === 'shutting-down')
    plan.start({ kind: 'await-termination', ...targetOf(fence) });
  else if (mayRejoin(plan, fence)) lift(plan, fence);
  else if (!plan.state.operator.paused)
    plan.need({ code: actsUninvited(plan, node) && fence.proof === 'inactive' ? 'fence' : 'rejoin', node });
}

/**
 * Whether the node acts as active unasked, and so must be fenced again before it rejoins. The winner of a service's own
 * election does not count.
 */
export function actsUninvited({ spec, view, breadcrumb }: Plan, node: string): boolean {
  return verdictOf(view, node).seenActive && node !== breadcrumb.active?.node && !electsItself(spec);
}

/** A comparison waits for a node that holds more than the candidate, so that node's way back must stay open. */
function mayHoldUpComparison({ view, breadcrumb: { takeover } }: Plan, fence: Fence): boolean {
  if (takeover?.step !== 'comparing') return false;
  const isAhead = nodesAhead(view, takeover.candidate.node).includes(fence.node);
  return fence.phase === 'rejoining' || (isAhead && fence.proof === 'inactive' && hasTouchedInstance(fence));
}

/**
 * Whether the fence must go further. With nobody serving and nobody about to, that would only delay the node's return.
 */
function isStillWanted(plan: Plan, fence: Fence): boolean {
  const { spec } = plan;
  if (hasRival(plan, fence) && !isProven(spec, fence)) return true;
  if (fence.cause === 'relocation' && fence.phase !== 'rejoining' && fence.proof !== 'inactive') return true;
  if (servingNode(plan.state) === undefined && fence.rejoin !== 'held') return false;
  if (!isProven(spec, fence)) return true;
  // Methods beyond the requirement were not waited for, and get a minute more.
  const strongest = stopObjection(spec, fence.undo?.before) === undefined ? 'inactive' : 'isolated';
  const isHardEnough = !hasHardMethod(spec) || fence.proof === 'inactive' || fence.proof === strongest;
  const isComplete = isHardEnough && !awaitsCommand(spec, fence);
  return !isComplete && fence.phase !== 'rejoining' && plan.now < fence.at + MINUTE;
}

/** Whether the fenced node is a second active beside one that acts, or is about to. */
function hasRival(plan: Plan, { node, cause }: Fence): boolean {
  const acts = (one: string) => verdictOf(plan.view, one).seenActive;
  const doesAnotherAct = nodeNames(plan.view).some((other) => other !== node && acts(other));
  if (cause === 'rogue') return doesAnotherAct || plan.breadcrumb.takeover !== undefined;
  return doesAnotherAct && acts(node) && areProbesProven(plan, 'standby') && !electsItself(plan.spec);
}

function askForNewInstance(plan: Plan, fence: Fence): void {
  const { node, request } = fence;
  plan.need({ code: 'replace-instance', node });
  if (request)
    plan.answer(
      request,
      'failed',
      'replace-instance',
      `The instance of ${node} is terminated; deploy a new one.`,
    );
  delete fence.request;
}

function mayRejoin(plan: Plan, fence: Fence): boolean {
  if (fence.rejoin) return fence.rejoin === 'asked';
  return (
    isPlanned(fence) ||
    fence.cause === 'relocation' ||
    (plan.spec.rejoin !== 'manual' && !plan.state.operator.paused)
  );
}

function lift(plan: Plan, fence: Fence): void {
  const { node } = fence;
  beginRejoin(fence, plan.now);
  delete fence.awaits;
  if (plan.isRunning({ kind: 'isolate', node }) || plan.isRunning({ kind: 'stop', node })) return;
  const stage = stageOf(plan, fence);
  if (stage.name !== 'done') return advanceStage(plan, fence, stage);

  removeFence(plan.breadcrumb, node);
  if (fence.standby.reached === 'rejoined' && copyOf(plan.view, node).is !== 'newest')
    setCopy(plan, node, toPoint(plan.spec));
  const reason = rejoinInWords(plan, fence);
  plan.record('rejoined', reason, { node, by: fence.request?.by });
  if (fence.request) plan.fulfil(fence.request, 'rejoined', reason);
}

function rejoinInWords(plan: Plan, { node, standby }: Fence): string {
  if (plan.breadcrumb.active?.node === node) return `${node} is out of quarantine.`;
  if (copyOf(plan.view, node).is === 'diverged')
    return `${node} is no longer fenced, and its data is left as it is.`;
  const after = standby.reached === 'rejoined' ? ' after its rejoin command' : '';
  return verdictOf(plan.view, node).health === 'healthy'
    ? `${node} has rejoined as a standby${after}.`
    : `${node} is no longer fenced${after}, and will be a standby once it passes its probes.`;
}

/** Ends the `rejoin` command of a node that an operator has chosen to promote. Returns true once that is done. */
export function endRejoin(plan: Plan, takeover: Takeover): boolean {
  const { breadcrumb, spec } = plan;
  const { candidate, stepAt } = takeover;
  const fence = breadcrumb.fences[candidate.node];
  if (!fence?.standby.isRewriting || fence.standby.reached === 'rejoined') return true;
  // Only a demotion ends the command, and a guard takes no promotion in the epoch of a demotion.
  if (fence.standby.demotedIn === breadcrumb.epoch) {
    delete fence.standby.isRewriting;
    setCopy(plan, candidate.node, { is: 'superseded' });
    breadcrumb.epoch += 1;
    return true;
  }
  const effect = { ...demotionOf(plan, fence), mayKill: false };
  if (plan.isOverdue(effect, stepAt + DELIVERY_MS + spec.timeouts.demote))
    takeover.failed = `The rejoin command on ${candidate.node} could not be ended`;
  else startDemotion(plan, effect, fence);
  plan.say('fencing', `Ending the rejoin command on ${candidate.node}.`);
  return false;
}
