/** The steps of a takeover that send its candidate a command: a restart in place, and the promotion. */
import { isCold } from '../../health/settings.ts';
import { DELIVERY_MS, RECONNECT_MS } from '../state/effects.ts';
import { isProven } from '../state/fence.ts';
import { inspectionOf } from '../state/inspection.ts';
import { newTicket, promotionIdIn, recordLateCall, SEND_WINDOW_MS, SKEW_MS } from '../state/late-calls.ts';
import type { Plan } from '../state/plan.ts';
import { electsItself, hasRoles, managesReplication } from '../state/settings.ts';
import { enterStep, type Takeover } from '../state/takeover.ts';
import { verdictOf } from '../state/view.ts';
import { afterFencing } from './go-ahead.ts';
import { acquireResources } from './resources.ts';
import { fenceLatecomers, mayHideLatecomer } from './rogues.ts';
import { awaitWinner } from './self-electing.ts';
import { allowanceMs } from './start-time.ts';

export function restart(plan: Plan, takeover: Takeover): boolean {
  const { node } = takeover.candidate;
  plan.say('restarting', `Restarting the service on ${node}.`);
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
    return afterFencing(plan, takeover);
  enterStep(takeover, 'fencing', plan.now);
  return true;
}

export function promote(plan: Plan, takeover: Takeover): boolean {
  const { node } = takeover.candidate;
  if (!hasRoles(plan.spec)) return markPromoted(plan, takeover);
  if (electsItself(plan.spec)) return awaitWinner(plan, takeover) && markPromoted(plan, takeover);
  plan.say('promoting', `Promoting ${node}.`);
  for (const timing of ['before-promote', 'with-promote'] as const) acquireResources(plan, takeover, timing);
  return command(plan, takeover, 'promote');
}

/** Sends the command, and again after each error: the guard runs it once. */
function command(plan: Plan, takeover: Takeover, kind: 'restart' | 'promote'): boolean {
  const { node } = takeover.candidate;
  const effect = commandInEpoch(plan, takeover, kind);
  const { timeoutMs } = effect;
  const failure = plan.lastFailure(effect);
  const isUnanswered = failure?.kind === 'unanswered';
  const deadline = takeover.stepAt + DELIVERY_MS + (isUnanswered ? 0 : timeoutMs);

  if (plan.isOverdue(effect, deadline)) {
    const { health, role } = verdictOf(plan.view, node);
    if (kind === 'promote' && health === 'healthy' && role === 'active') return markPromoted(plan, takeover);
    // While SSM itself is out of reach, no other node could be promoted either.
    const isSilence = !failure || isUnanswered;
    if (failure?.kind === 'pending' || (isSilence && !mayReconnect(plan, takeover, effect))) {
      takeover.failed = `${node} did not answer the ${kind} command`;
      return false;
    }
  }
  if (failure && failure.kind !== 'pending')
    plan.hold(
      kind === 'promote' ? 'promoting' : 'restarting',
      `Cannot ${kind} ${node} yet (${failure.message}).`,
    );
  if (kind === 'restart') plan.start({ ...effect, kind, members: takeover.members });
  else sendPromotion(plan, takeover);
  return false;
}

/**
 * Whether to keep waiting for the node's SSM agent, which may be about to notice a broken connection. Giving up would
 * get a healthy node fenced.
 */
function mayReconnect(plan: Plan, { stepAt }: Takeover, effect: ReturnType<typeof commandInEpoch>): boolean {
  const runsForMs = plan.isRunning(effect) ? effect.timeoutMs : 0;
  return effect.kind === 'promote' && plan.now < stepAt + RECONNECT_MS + DELIVERY_MS + runsForMs;
}

function commandInEpoch<Kind extends 'restart' | 'promote'>(plan: Plan, { candidate }: Takeover, kind: Kind) {
  const { active, epoch } = plan.breadcrumb;
  if (active && active.epoch !== epoch)
    Object.assign(active, { epoch, boot: inspectionOf(plan.view, candidate.node)?.boot });
  const timeoutMs = allowanceMs(plan, kind === 'promote' ? 'promote' : 'start');
  return { kind, ...candidate, epoch, boot: active?.boot, timeoutMs };
}

/** Starts a promotion, and first records it as a late call wherever its lateness could do harm. */
export function sendPromotion(plan: Plan, takeover: Takeover): void {
  const { spec, breadcrumb, now } = plan;
  const effect = commandInEpoch(plan, takeover, 'promote');
  const { node: subject, instanceId, timeoutMs } = effect;
  if (!plan.canStart(effect)) return;
  const ticket = spec.traits.control === 'direct' ? newTicket(plan, SEND_WINDOW_MS) : undefined;
  const id = ticket?.id ?? promotionIdIn(effect.epoch);
  const sentBy = now + SEND_WINDOW_MS + SKEW_MS;
  if (spec.traits.latePromotion === 'obeyed' && !breadcrumb.lateCalls[id])
    recordLateCall(plan, { kind: 'promotion', subject, instanceId, until: sentBy }, id);
  // The guard may begin it until its deadline, and it may then run for its whole time.
  const endsBy = sentBy + DELIVERY_MS + 2 * timeoutMs;
  if (spec.fencing.command !== undefined)
    recordLateCall(plan, { kind: 'guarded-promotion', subject, until: endsBy });
  const position = managesReplication(spec) ? breadcrumb.data?.succession?.position : undefined;
  plan.start({ ...effect, ticket, forced: takeover.forced, position });
}

function markPromoted(plan: Plan, takeover: Takeover): true {
  enterStep(takeover, 'verifying', plan.now);
  return true;
}
