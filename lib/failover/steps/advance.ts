/** Carries a takeover through its steps, and gives it up if its candidate is lost. */
import { traitsOf } from '../../core/presets.ts';
import { isUntold, type Takeover } from '../../core/state.ts';
import { isCurrent, verdictOf } from '../../core/view.ts';
import { HEALTH_WORDS } from '../../core/words.ts';
import { isFailure } from '../../health/detector.ts';
import { checkupOf } from '../candidates.ts';
import type { Plan } from '../plan.ts';
import { fenceAllButStandIn, fenceLatecomers } from '../rogues.ts';
import { abandon } from '../takeover.ts';
import { isBeyondPromotion } from '../transitions.ts';
import { comparePositions } from './clear.ts';
import { promote, restart } from './command.ts';
import { fenceOthers } from './fence.ts';
import { place, verify } from './settle.ts';

/** Each step returns true if it has finished, so that the next can share its write. */
const STEPS: Record<Takeover['step'], (plan: Plan, takeover: Takeover) => boolean> = {
  fencing: fenceOthers,
  restarting: restart,
  comparing: comparePositions,
  promoting: promote,
  verifying: verify,
  placing: place,
};

export function advanceTakeover(plan: Plan): void {
  for (let takeover; (takeover = plan.breadcrumb.takeover);) {
    noteIfAlreadyActive(plan, takeover);
    if (isUntold(takeover.step)) fenceLatecomers(plan, takeover);
    else if (takeover.step !== 'placing') fenceAllButStandIn(plan, takeover);
    takeover.failed ??= candidateLoss(plan, takeover);
    if (takeover.failed !== undefined) abandon(plan, takeover, takeover.failed);
    else if (!STEPS[takeover.step](plan, takeover) && takeover.failed === undefined) return;
  }
}

/** Probes cannot show that a promotion has reached a node which acted as active before it was sent. */
function noteIfAlreadyActive({ spec, view }: Plan, takeover: Takeover): void {
  const { step, from, candidate } = takeover;
  const isNewActive = from !== candidate.node && verdictOf(view, candidate.node).seenActive;
  if (isUntold(step) && isNewActive && !traitsOf(spec).direct) takeover.needsReply = true;
}

function candidateLoss(plan: Plan, { candidate, step, cause }: Takeover): string | undefined {
  if (!isCurrent(plan.view, candidate.node, candidate)) return `${candidate.node} was replaced by a deploy`;
  const { fencing } = plan.view.neighbours(candidate.instanceId);
  if (fencing && isUntold(step)) return `Group ${fencing} is fencing the instance of ${candidate.node}`;
  const { health, ssm } = verdictOf(plan.view, candidate.node);
  // A service that was promoted is replaced as any active is, unless its instance is known to be down.
  const isPromoted =
    step === 'placing' && plan.spec.service && !checkupOf(plan.view, candidate.node)?.stopped;
  if (!isFailure(health) || isPromoted) return undefined;
  if (step === 'promoting' && isBeyondPromotion(plan, candidate.node))
    return `${candidate.node} ${HEALTH_WORDS[health]}`;
  // A service may well be down or busy while it changes role, but its host may not be gone.
  const mustBeWell = isUntold(step) && cause !== 'restart' && (cause !== 'rollback' || health === 'hung');
  const isGone =
    health === 'silent' && (ssm === 'mute' || isUntold(step) || step === 'placing' || !plan.spec.service);
  return mustBeWell || isGone ? `${candidate.node} ${HEALTH_WORDS[health]}` : undefined;
}
