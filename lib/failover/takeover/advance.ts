/** Carries a takeover through its steps, and gives it up if its candidate is lost. */
import { isFailure } from '../../health/detector.ts';
import { candidateCopy } from '../data/succession.ts';
import type { ResultOf } from '../state/effects.ts';
import { inspectionOf } from '../state/inspection.ts';
import { hasUnansweredPromotion, lateCallId } from '../state/late-calls.ts';
import type { Draft, Plan } from '../state/plan.ts';
import { hasRoles } from '../state/settings.ts';
import { isAwake } from '../state/sleep.ts';
import { enterStep, isBeforeCommand, type Takeover } from '../state/takeover.ts';
import { isCurrent, verdictOf } from '../state/view.ts';
import { conditionOf } from '../state/words.ts';
import { abandon } from './begin.ts';
import { fenceOthers } from './fence-others.ts';
import { attachVolumes, comparePositions } from './go-ahead.ts';
import { moveAhead } from './move-ahead.ts';
import { promote, restart } from './promote.ts';
import { fenceAllButStandIn, fenceLatecomers } from './rogues.ts';
import { place, verify } from './settle.ts';
import { failureToBoot } from './wake.ts';

/** Returns true if the step has finished, so that the next can share its write. */
function advanceStep(plan: Plan, takeover: Takeover): boolean {
  switch (takeover.step) {
    case 'fencing':
      return fenceOthers(plan, takeover);
    case 'restarting':
      return restart(plan, takeover);
    case 'comparing':
      return comparePositions(plan, takeover);
    case 'attaching':
      return attachVolumes(plan, takeover);
    case 'promoting':
      return promote(plan, takeover);
    case 'verifying':
      return verify(plan, takeover);
    case 'placing':
      return place(plan, takeover);
  }
}

export function advanceTakeover(plan: Plan): void {
  for (let takeover; (takeover = plan.breadcrumb.takeover);) {
    noteIfAlreadyActive(plan, takeover);
    if (isBeforeCommand(takeover.step)) fenceLatecomers(plan, takeover);
    else if (takeover.step !== 'placing') fenceAllButStandIn(plan, takeover);
    takeover.failed ??= candidateLoss(plan, takeover);
    if (takeover.failed !== undefined) abandon(plan, takeover, takeover.failed);
    else if (!advanceStep(plan, takeover) && takeover.failed === undefined) {
      if (isBeforeCommand(takeover.step)) moveAhead(plan, takeover);
      return;
    }
  }
}

/** Probes cannot show that a promotion has reached a node which acted as active before it was sent. */
function noteIfAlreadyActive({ spec, view }: Plan, takeover: Takeover): void {
  const { step, from, candidate } = takeover;
  const isNewActive = from !== candidate.node && verdictOf(view, candidate.node).seenActive;
  if (isBeforeCommand(step) && isNewActive && spec.traits.control !== 'direct') takeover.needsReply = true;
}

function candidateLoss(plan: Plan, { candidate, step, cause }: Takeover): string | undefined {
  if (!isCurrent(plan.view, candidate.node, candidate)) return `${candidate.node} was replaced by a deploy`;
  const { fencing } = plan.view.neighbours(candidate.instanceId);
  if (fencing && isBeforeCommand(step))
    return `Group ${fencing} is fencing the instance of ${candidate.node}`;
  if (!isAwake(plan, candidate.node)) return failureToBoot(plan, candidate.node);
  // A position that is merely lower may be that of a sound node, which drops a half-received write as it is promoted.
  if (candidateCopy(plan, candidate.node) === 'emptied')
    return `${candidate.node} has lost its data since it was chosen`;
  const { health, ssm } = verdictOf(plan.view, candidate.node);
  // Once the candidate is promoted, its failure is that of any active, and the takeover is not given up unless its
  // instance is known to be stopped.
  const isPromoted =
    step === 'placing' && hasRoles(plan.spec) && !inspectionOf(plan.view, candidate.node)?.stopped;
  if (!isFailure(health) || isPromoted) return undefined;
  if (step === 'promoting' && isBeyondPromotion(plan, candidate.node))
    return `${candidate.node} ${conditionOf(plan.view, candidate.node)}`;
  // A service may well be down or busy while it changes role, but its host may not be gone.
  const mustBeWell =
    isBeforeCommand(step) && cause !== 'restart' && (cause !== 'rollback' || health === 'hung');
  const isGone =
    health === 'silent' &&
    (ssm === 'mute' || isBeforeCommand(step) || step === 'placing' || !hasRoles(plan.spec));
  return mustBeWell || isGone ? `${candidate.node} ${conditionOf(plan.view, candidate.node)}` : undefined;
}

export function absorbTakeoverStep(draft: Draft, result: ResultOf<'restart' | 'promote' | 'recheck'>): void {
  const { breadcrumb } = draft.state;
  const { takeover } = breadcrumb;
  const { effect, reply, problem } = result;
  if (!takeover || breadcrumb.epoch !== effect.epoch) return;

  const isCurrentStep = takeover.step === (effect.kind === 'promote' ? 'promoting' : 'restarting');
  const isRefused = reply?.outcome === 'rebooted' || reply?.outcome === 'stale';
  if (effect.kind === 'recheck') {
    if (!problem && takeover.step === 'fencing') delete takeover.recheck;
    else if (problem?.kind === 'failed') takeover.failed = `${effect.node} did not catch up`;
  } else if (isRefused && (isCurrentStep || takeover.needsReply)) {
    // The guard will refuse this epoch for good.
    breadcrumb.epoch += 1;
  } else if (!isCurrentStep) {
    return;
  } else if (problem?.kind === 'failed') {
    takeover.failed = `The ${effect.kind} command on ${effect.node} failed (${problem.message})`;
  } else if (!problem && effect.kind === 'restart') {
    takeover.restartedAt ??= draft.now;
  } else if (!problem) {
    delete breadcrumb.lateCalls[lateCallId({ kind: 'guarded-promotion', subject: effect.node })];
    enterStep(takeover, 'verifying', draft.now);
  }
}

/** A change of role holds up the probes of a service that is told directly, but only while the change lasts. */
function isBeyondPromotion(plan: Plan, node: string): boolean {
  const { health } = verdictOf(plan.view, node);
  const isBusy = health === 'hung' && hasUnansweredPromotion(plan.breadcrumb, node);
  return plan.spec.traits.control === 'direct' && isFailure(health) && !isBusy;
}
