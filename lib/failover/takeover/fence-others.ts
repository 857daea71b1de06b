/** The first step of a takeover: every other node that might be active is fenced. */
import { isFailure } from '../../health/detector.ts';
import { awaitsCommand } from '../fence/command.ts';
import { escalate } from '../fence/escalate.ts';
import { dropFence } from '../fence/open.ts';
import { reviewShutOut } from '../fence/replication.ts';
import { endRejoin } from '../rejoin/rejoin.ts';
import { type Fence, hasHardMethod, hasProof, isDemotionOver, isProven } from '../state/fence.ts';
import { mayLand } from '../state/late-calls.ts';
import { lacksSecondOpinion } from '../state/outage.ts';
import type { Plan } from '../state/plan.ts';
import { isAwake, sleepOf } from '../state/sleep.ts';
import { enterStep, type Takeover } from '../state/takeover.ts';
import { verdictOf } from '../state/view.ts';
import { volumeObstacle } from '../state/volumes.ts';
import { channelObstacle, unfitnessOf } from './candidates.ts';
import { afterFencing, doubtOfData, isAnyUnheard, recordAsActive } from './go-ahead.ts';
import { mayHideLatecomer } from './rogues.ts';
import { mustOutlastRivals } from './self-electing.ts';
import { awaitBoot } from './wake.ts';

export function fenceOthers(plan: Plan, takeover: Takeover & { step: 'fencing' }): boolean {
  const { breadcrumb, spec } = plan;
  const { candidate } = takeover;
  if (!endRejoin(plan, takeover)) return false;
  let fenced = true;
  for (const [node, fence] of Object.entries(breadcrumb.fences)) {
    if (node === candidate.node) continue;
    if (node === takeover.from && mustOutlastRivals(plan, takeover, fence)) {
      fenced = false;
      continue;
    }
    hardenIfFailed(plan, takeover, node, fence);
    reviewShutOut(plan, fence);
    if (fence.phase !== 'rejoining' || !isProven(spec, fence)) escalate(plan, fence);
    const isSpent = fence.cause === 'precaution' && (isProven(spec, fence) || isDemotionOver(spec, fence));
    if (isSpent) endPrecaution(plan, node, fence);
    else if (!hasProof(spec, fence)) takeover.failed ??= plannedFenceFailure(plan, takeover, node, fence);
    fenced &&= isSpent || isProven(spec, fence);
  }
  if (!fenced) takeover.failed ??= lostFitness(plan, takeover);
  // A candidate that has booted during the takeover is judged for the first time.
  if (fenced && sleepOf(plan, candidate.node)) takeover.failed ??= unfitnessAfterBoot(plan, takeover);
  if (!fenced || takeover.failed !== undefined || !awaitBoot(plan, candidate.node)) return false;
  if (mayLand(plan, 'demotion', candidate.node)) {
    plan.say(
      'awaiting-late-call',
      `Waiting until an earlier command to demote ${candidate.node} can no longer reach it.`,
    );
    return false;
  }
  if (takeover.cause !== 'restart' && mayHideLatecomer(plan, takeover)) {
    plan.say('checking-nodes', "Reading the other nodes' roles.");
    return false;
  }
  if (takeover.recheck) {
    const effect = { kind: 'recheck', ...candidate, epoch: breadcrumb.epoch } as const;
    takeover.recheck.since ??= plan.now;
    if (plan.isOverdue(effect, takeover.recheck.since + spec.timeouts.demote))
      takeover.failed = `${candidate.node} did not catch up`;
    else plan.start(effect);
    plan.say('awaiting-catch-up', `Waiting for ${candidate.node} to catch up before it is promoted.`);
    return false;
  }

  if (takeover.cause !== 'restart') return afterFencing(plan, takeover);
  recordAsActive(plan, takeover);
  enterStep(takeover, 'restarting', plan.now);
  return true;
}

/** Many `demote` commands fail on a standby, so a failure goes into the history and stops nothing. */
function endPrecaution(plan: Plan, node: string, { proof, trouble = 'it does not answer' }: Fence): void {
  if (proof !== 'inactive') {
    const reason = `Demoting ${node} as a precaution failed (${trouble}), so only its probes show that it is a standby.`;
    plan.record('fence-precaution-failed', reason, { node });
  }
  dropFence(plan, node, `${node} was demoted as a precaution, and is not fenced.`);
}

/** While a fence drags on, the candidate may lose its channel, or fall behind an active that still takes writes. */
function lostFitness(plan: Plan, takeover: Takeover): string | undefined {
  const { node } = takeover.candidate;
  if (
    verdictOf(plan.view, node).health !== 'healthy' ||
    takeover.cause === 'switchover' ||
    !isAwake(plan, node)
  )
    return undefined;
  const isJudged = node !== plan.breadcrumb.served && !isAnyUnheard(plan, takeover);
  const hindrance =
    channelObstacle(plan.view, node) ??
    volumeObstacle(plan, node) ??
    (isJudged ? doubtOfData(plan, takeover) : undefined);
  return hindrance && `${node} can no longer take over (${hindrance})`;
}

function unfitnessAfterBoot(plan: Plan, { candidate: { node }, startedAt }: Takeover): string | undefined {
  const hasBooted = isAwake(plan, node) && (sleepOf(plan, node)?.since ?? 0) > startedAt;
  const fault =
    hasBooted && verdictOf(plan.view, node).health === 'healthy'
      ? unfitnessOf(plan.view, node, {})?.text
      : undefined;
  return fault && `${node} cannot take over (${fault})`;
}

/** A planned move spares an active that works, but not one that has failed since. */
function hardenIfFailed({ spec, view }: Plan, { cause }: Takeover, node: string, fence: Fence): void {
  const verdict = verdictOf(view, node);
  const { health } = verdict;
  if (fence.cause !== 'gentle' || !isFailure(health)) return;
  // While it steps down, a service may well fail its probes, but its host may not fall silent.
  if (health === 'silent' ? !lacksSecondOpinion(spec, verdict) : cause !== 'switchover') fence.cause = health;
}

/** A planned move is called off, rather than forced, when it cannot reach an active that works. */
function plannedFenceFailure(plan: Plan, takeover: Takeover, node: string, fence: Fence): string | undefined {
  if (takeover.cause !== 'switchover' || node !== takeover.from || fence.undo) return undefined;
  const hasMore = hasHardMethod(plan.spec) || awaitsCommand(plan.spec, fence);
  const isDeadEnd = fence.attempts.demotion === 'failed' && (fence.cause === 'gentle' || !hasMore);
  // No demotion is awaited from a host that seems lost. If the host then comes back, only this deadline ends the
  // switchover.
  const isOverdue =
    fence.attempts.demotion === 'skipped' &&
    fence.cause === 'gentle' &&
    plan.now > fence.at + plan.spec.timeouts.switchover;
  const isUnreachable =
    isOverdue || fence.attempts.demotion === 'unsent' || fence.attempts.demotion === 'unanswered';
  return isDeadEnd || isUnreachable
    ? `${node} could not be demoted (${fence.trouble ?? 'no answer came'})`
    : undefined;
}
