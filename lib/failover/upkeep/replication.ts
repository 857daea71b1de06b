/** Tells the active which standby to wait for, if any. It does so in a pause too, or a lost standby would stop all writes. */
import { isSameJson } from '../../base/json.ts';
import { SECOND } from '../../base/time.ts';
import { isFailure } from '../../health/detector.ts';
import { leisurelyMs } from '../../health/settings.ts';
import { adriftMs, copyOf, isFollower } from '../data/copies.ts';
import { sourceOf } from '../rejoin/copies.ts';
import type { ResultOf } from '../state/effects.ts';
import type { Draft, Plan } from '../state/plan.ts';
import { dependsOnUnderstudy, type Order, type Replication } from '../state/replication.ts';
import { areProbesProven } from '../state/roles.ts';
import { managesReplication } from '../state/settings.ts';
import { isCurrent, nodeNames, verdictOf } from '../state/view.ts';
import { isBarred } from '../takeover/candidates.ts';

/** How long an order that has failed is left before it is tried again, and one that goes unanswered before an alarm. */
const RETRY_MS = 10 * SECOND;

export function directReplication(plan: Plan): void {
  const { spec, breadcrumb } = plan;
  const { active, takeover } = breadcrumb;
  if (!managesReplication(spec)) {
    delete breadcrumb.replication;
    return;
  }
  const isSettled = sourceOf(plan) !== undefined && (!takeover || takeover.step === 'placing');
  if (!active || !isSettled || !areProbesProven(plan, 'active')) return;
  const order = wantedOrder(plan, active.node);
  const last = breadcrumb.replication;
  if (order.is === 'released' && !dependsOnUnderstudy(last)) return;

  const isSameActive = last?.epoch === active.epoch && last.active.instanceId === active.instanceId;
  const isStanding = last?.phase === 'failed' ? hasJustFailed(plan, order) : last?.phase !== 'void';
  const isGiven = isSameActive && isSame(last.order, order) && isStanding;
  const replication: Replication = isGiven
    ? last
    : {
        ...(isSameActive && last),
        active: plan.nodeRef(active.node),
        epoch: active.epoch,
        serial: (last?.serial ?? 0) + 1,
        order,
        phase: 'sent',
      };
  breadcrumb.replication = replication;
  if (!isGiven && last?.order.is === 'paired' && isSameActive && last.phase === 'confirmed') {
    const { node } = last.order.standby;
    plan.record('notice', `${node} is no longer the synchronous standby${whyNot(plan, node)}.`, { node });
  }
  send(plan, replication);
}

function wantedOrder(plan: Plan, active: string): Order {
  const { spec, state, view, group } = plan;
  if (spec.mode === 'observe' || state.operator.request?.operation.verb === 'release')
    return { is: 'released' };
  if (spec.traits.replication !== 'synchronous') return { is: 'alone' };

  // Each change leaves the group without a synchronous standby for a moment, so the present one stays while it can.
  const { order, active: told, phase } = plan.breadcrumb.replication ?? {};
  const present =
    order?.is === 'paired' && told?.node === active && (phase === 'sent' || phase === 'confirmed')
      ? order
      : undefined;
  if (
    present &&
    isCurrent(view, present.standby.node, present.standby) &&
    !unfitness(plan, present.standby.node)
  )
    return present;

  const isElsewhere = (node: string) => Number(group.hosts[node]?.zone !== group.hosts[active]?.zone);
  const priority = (node: string) => spec.nodes[node]?.priority ?? 0;
  const orders = nodeNames(view)
    .filter((node) => node !== active && verdictOf(view, node).ready && !unfitness(plan, node))
    .sort((left, right) => isElsewhere(right) - isElsewhere(left) || priority(right) - priority(left))
    .map((node): Order => ({ is: 'paired', standby: plan.nodeRef(node) }));
  return orders.find((one) => !hasJustFailed(plan, one)) ?? { is: 'alone' };
}

/** Why the active should not wait for the node, as a clause. */
function unfitness({ view, spec, breadcrumb }: Plan, node: string): string | undefined {
  const { health, role } = verdictOf(view, node);
  if (isFailure(health)) return 'it has failed';
  if (isBarred(view, node)) return 'it may not be promoted';
  const isAway =
    breadcrumb.fences[node] !== undefined || role === 'active' || !isFollower(copyOf(view, node));
  return isAway || adriftMs(view, node) >= 2 * leisurelyMs(spec)
    ? 'it does not follow the active'
    : undefined;
}

function whyNot(plan: Plan, node: string): string {
  const reason = plan.spec.nodes[node] ? unfitness(plan, node) : 'it has left the group';
  return reason === undefined ? '' : `, since ${reason}`;
}

function hasJustFailed({ breadcrumb, now }: Plan, order: Order): boolean {
  const { failure } = breadcrumb.replication ?? {};
  return failure !== undefined && isSame(failure.order, order) && now < failure.at + RETRY_MS;
}

function isSame(one: Order, other: Order): boolean {
  return isSameJson(JSON.stringify(one), JSON.stringify(other));
}

function send(plan: Plan, { active, serial, order, phase, failure }: Replication): void {
  const { node } = active;
  const effect = { kind: 'replicate', ...active, epoch: plan.breadcrumb.epoch, serial, order } as const;
  if (phase === 'sent') plan.start(effect);
  const unsent = phase === 'sent' ? plan.lastFailure(effect) : undefined;
  if (unsent && unsent.kind !== 'pending' && plan.now > unsent.since + RETRY_MS) {
    plan.askOperator(
      `${node} cannot be told to ${inWords(order)} (${unsent.message}); check its SSM agent.`,
      {
        code: 'repair-agent',
        node,
      },
    );
  } else if (failure && (failure.order.is !== 'paired' || order.is !== 'paired' || phase !== 'confirmed')) {
    // A standby that has failed since is reason enough, and has an alarm of its own.
    if (failure.order.is === 'paired' && whyNot(plan, failure.order.standby.node)) return;
    plan.askOperator(
      `${node} could not ${inWords(failure.order)} (${failure.trouble}); Understudy keeps trying.`,
      {
        code: 'repair-replication',
        node,
      },
    );
  }
}

/** Completes "node a is told to …". */
function inWords(order: Order): string {
  if (order.is === 'released') return 'do without Understudy';
  return order.is === 'alone' ? 'write without waiting for a standby' : `wait for ${order.standby.node}`;
}

export function absorbReplication(draft: Draft, { effect, reply, problem }: ResultOf<'replicate'>): void {
  const { replication } = draft.breadcrumb;
  const isAwaited = replication?.serial === effect.serial && replication.phase === 'sent';
  if (!isAwaited || !reply || problem?.kind === 'pending' || effect.epoch < replication.epoch) return;
  const { order, active } = replication;
  if (problem) {
    replication.phase = 'failed';
    replication.failure = { order, at: draft.now, trouble: problem.message };
    return;
  }
  replication.phase = 'confirmed';
  replication.confirmedIn = replication.epoch;
  if (order.is !== 'alone' || replication.failure?.order.is !== 'paired') delete replication.failure;
  if (order.is === 'paired') {
    const { node } = order.standby;
    draft.record('notice', `${node} is the synchronous standby, and holds every commit of ${active.node}.`, {
      node,
    });
  }
}
