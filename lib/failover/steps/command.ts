/** The steps of a takeover that send its candidate a command: a restart in place, and the promotion. */
import { DELIVERY_MS, RECONNECT_MS } from '../../core/effects.ts';
import { isProven } from '../../core/fence.ts';
import { traitsOf } from '../../core/presets.ts';
import { isCold } from '../../core/spec.ts';
import { enterStep, type Takeover } from '../../core/state.ts';
import { verdictOf } from '../../core/view.ts';
import { allowanceMs } from '../allowance.ts';
import { checkupOf } from '../candidates.ts';
import { notePromotionSent } from '../fence-command.ts';
import { placeAddressesEarly } from '../placement.ts';
import type { Plan } from '../plan.ts';
import { fenceLatecomers, mayHideLatecomer } from '../rogues.ts';
import { startPromotion } from '../transitions.ts';
import { awaitWinner } from '../winner.ts';
import { choose } from './clear.ts';

export function restart(plan: Plan, takeover: Takeover): boolean {
  const { node } = takeover.candidate;
  plan.say(`Restarting the service on ${node}.`);
  if (takeover.restartedAt === undefined) return command(plan, takeover, 'restart');
  if (isCold(plan.spec) || verdictOf(plan.view, node).health === 'healthy') return endRestart(plan, takeover);
  if (plan.now > takeover.restartedAt + allowanceMs(plan, 'start'))
    takeover.failed = `${node} did not come up again`;
  return false;
}

/** Another node may have begun to act as active meanwhile. */
function endRestart(plan: Plan, takeover: Takeover): boolean {
  fenceLatecomers(plan, takeover);
  if (mayHideLatecomer(plan, takeover)) return false;
  if (Object.values(plan.breadcrumb.fences).every((fence) => isProven(plan.spec, fence)))
    return choose(plan, takeover);
  enterStep(takeover, 'fencing', plan.now);
  return true;
}

export function promote(plan: Plan, takeover: Takeover): boolean {
  const { node } = takeover.candidate;
  if (!plan.spec.service) return markPromoted(plan, takeover);
  if (traitsOf(plan.spec).electsItself) return awaitWinner(plan, takeover) && markPromoted(plan, takeover);
  plan.say(`Promoting ${node}.`);
  placeAddressesEarly(plan, node, takeover.startedAt);
  return command(plan, takeover, 'promote');
}

/** Sends the command, and again after each error: the guard runs it once. */
function command(plan: Plan, takeover: Takeover, kind: 'restart' | 'promote'): boolean {
  const { node } = takeover.candidate;
  const effect = commandInEpoch(plan, takeover, kind);
  const { timeoutMs } = effect;
  const setback = plan.setback(effect);
  const isUnanswered = setback?.kind === 'unanswered';
  const deadline = takeover.stepAt + DELIVERY_MS + (isUnanswered ? 0 : timeoutMs);

  if (plan.isOverdue(effect, deadline)) {
    const { health, role } = verdictOf(plan.view, node);
    if (kind === 'promote' && health === 'healthy' && role === 'active') return markPromoted(plan, takeover);
    // While SSM itself is out of reach, no other node could be promoted either.
    const isSilence = !setback || isUnanswered;
    if (setback?.kind === 'pending' || (isSilence && !mayReconnect(plan, takeover, effect))) {
      takeover.failed = `${node} did not answer the ${kind} command`;
      return false;
    }
  }
  if (setback && setback.kind !== 'pending') plan.hold(`Cannot ${kind} ${node} yet (${setback.message}).`);
  if (kind === 'restart') plan.start({ ...effect, kind, members: takeover.members });
  else sendPromotion(plan, takeover);
  return false;
}

/** Giving up would get a healthy node fenced, and its agent may only be waiting to notice a broken connection. */
function mayReconnect(plan: Plan, { stepAt }: Takeover, effect: ReturnType<typeof commandInEpoch>): boolean {
  const runsForMs = plan.isRunning(effect) ? effect.timeoutMs : 0;
  return effect.kind === 'promote' && plan.now < stepAt + RECONNECT_MS + DELIVERY_MS + runsForMs;
}

function commandInEpoch<Kind extends 'restart' | 'promote'>(plan: Plan, { candidate }: Takeover, kind: Kind) {
  const { active, epoch } = plan.breadcrumb;
  if (active && active.epoch !== epoch)
    Object.assign(active, { epoch, boot: checkupOf(plan.view, candidate.node)?.boot });
  const timeoutMs = allowanceMs(plan, kind === 'promote' ? 'promote' : 'start');
  return { kind, ...candidate, epoch, boot: active?.boot, timeoutMs };
}

export function sendPromotion(plan: Plan, takeover: Takeover): void {
  const effect = commandInEpoch(plan, takeover, 'promote');
  if (startPromotion(plan, effect, takeover)) notePromotionSent(plan, effect.node, effect.timeoutMs);
}

function markPromoted(plan: Plan, takeover: Takeover): true {
  enterStep(takeover, 'verifying', plan.now);
  return true;
}
