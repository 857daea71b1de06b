import { checkupOf } from './candidates.ts';
import { isFailure } from '../health/detector.ts';
import { DELIVERY_MS, type EffectOf, KILL_MS, type Ticket } from '../core/effects.ts';
import { LATE_CALL_MS } from '../core/fence.ts';
import { traitsOf } from '../core/presets.ts';
import type { Fence, Member, Takeover, Transition } from '../core/state.ts';
import { guardedPromotionId, outstanding, SEND_WINDOW_MS, SKEW_MS } from '../core/transitions.ts';
import { isCurrent, verdictOf } from '../core/view.ts';
import type { Plan } from './plan.ts';

/** Starts a promotion, and records it first if nothing would refuse it when late. */
export function startPromotion(plan: Plan, effect: EffectOf<'promote'>, takeover: Takeover): boolean {
  const { epochless, direct } = traitsOf(plan.spec);
  if (!plan.canStart(effect)) return false;
  const ticket = direct && newTicket(plan, SEND_WINDOW_MS);
  if (epochless) {
    const id = ticket?.id ?? guardedPromotionId(effect.epoch);
    record(plan, id, effect, 'active', SEND_WINDOW_MS + SKEW_MS);
  }
  return plan.start({ ...effect, ticket, forced: takeover.forced });
}

/** Starts a demotion, and records it first if the guard will not hear of the node's next promotion. */
export function startDemotion(plan: Plan, effect: EffectOf<'demote'>, fence: Fence): boolean {
  const { direct, electsItself } = traitsOf(plan.spec);
  if (!plan.canStart(effect)) return false;
  const sendMs = SEND_WINDOW_MS + 2 * effect.timeoutMs + (direct ? 0 : DELIVERY_MS);
  const ticket = direct || electsItself ? newTicket(plan, sendMs) : undefined;
  const sent = ticket && record(plan, ticket.id, effect, 'standby', sendMs + KILL_MS + DELIVERY_MS + SKEW_MS);
  if (sent && direct) Object.assign(sent, { untilIfDead: sent.until, until: sent.until + LATE_CALL_MS });
  const isPlanned = fence.cause === 'planned' || fence.cause === 'gentle';
  return plan.start({
    ...effect,
    ticket,
    boot: checkupOf(plan.view, effect.node)?.boot,
    mustKill: outstanding(plan.breadcrumb, effect.node, 'active').length > 0,
    works: isPlanned && !isFailure(verdictOf(plan.view, effect.node).health),
  });
}

/** Keeps a node from being promoted until a verdict comes under the ticket, or the time has passed. */
export function recordLateDemotion(plan: Plan, member: Member, forMs: number): Ticket {
  const ticket = newTicket(plan, SEND_WINDOW_MS);
  record(plan, ticket.id, member, 'standby', forMs);
  return ticket;
}

function newTicket({ view }: Plan, validMs: number): Ticket {
  return { id: view.newId(), sendBy: view.wallTime + validMs };
}

function record(
  plan: Plan,
  id: string,
  { node, instanceId }: Member,
  to: Transition['to'],
  forMs: number,
): Transition {
  return ((plan.breadcrumb.transitions ??= {})[id] ??= { node, instanceId, to, until: plan.now + forMs });
}

/** A kill ends only a promotion that is already on its way to the process, so fencing waits for that. */
export function mayYetBePromoted(plan: Plan, node: string): boolean {
  return outstanding(plan.breadcrumb, node, 'active').some(({ until }) => plan.now < until);
}

/** A transition holds up its server's probes, but only while there is one. */
export function isBeyondPromotion(plan: Plan, node: string): boolean {
  const { health } = verdictOf(plan.view, node);
  const isBusy = health === 'hung' && outstanding(plan.breadcrumb, node, 'active').length > 0;
  return traitsOf(plan.spec).direct !== undefined && isFailure(health) && !isBusy;
}

/** Where a promotion is outstanding, only a kill or a hard fence gives proof. */
export function dropSpentTransitions(plan: Plan): void {
  const { transitions, fences } = plan.breadcrumb;
  if (!transitions) return;
  for (const [id, transition] of Object.entries(transitions)) {
    const { node, to, until } = transition;
    const fence = fences[node];
    const isSpent = to === 'standby' ? plan.now >= until : fence?.proof === 'inactive';
    const isGone = !fence && plan.breadcrumb.active?.node !== node && !isCurrent(plan.view, node, transition);
    if (isSpent || isGone) delete transitions[id];
  }
  if (Object.keys(transitions).length === 0) delete plan.breadcrumb.transitions;
}
