import { MINUTE } from '../../base/time.ts';
import { listed } from '../../base/words.ts';
import { isFailure } from '../../health/detector.ts';
import { offerToAcceptLoss } from '../active/replace.ts';
import { copyOf, setCopy } from '../data/copies.ts';
import { afterFork } from '../data/succession.ts';
import { dropFence, openFenceBesideActive, recallHardFence } from '../fence/open.ts';
import { openRejoin, sourceOf } from '../rejoin/copies.ts';
import { actsUninvited } from '../rejoin/rejoin.ts';
import type { Code } from '../state/codes.ts';
import { type Fence, isInDoubt, liftableFences, isUninvited, prove } from '../state/fence.ts';
import { inspectionOf } from '../state/inspection.ts';
import type { Request } from '../state/operator.ts';
import type { Plan } from '../state/plan.ts';
import { dependsOnUnderstudy } from '../state/replication.ts';
import { servingNode } from '../state/roles.ts';
import { managesReplication } from '../state/settings.ts';
import { isCurrent, verdictOf } from '../state/view.ts';
import { groupsInWords } from '../state/words.ts';
import { mayAwaitVerdict } from './fresh-verdict.ts';

export function fenceNode(plan: Plan, request: Request, node: string): void {
  const refuse = (code: Code, reason: string) => plan.answer(request, 'refused', code, reason);
  const { table, takeover, fences } = plan.breadcrumb;
  if (table === undefined) return refuse('name-active', `${unknownActive(plan)}, which fences the rest.`);
  if (takeover) return refuse('busy', 'A takeover is under way.');
  if (node === servingNode(plan.state))
    return refuse(
      'node-is-active',
      `${node} is active; move the role away with switchover or failover first.`,
    );
  if (!plan.spec.nodes[node]) return refuse('not-in-group', `${node} is not in the group.`);

  const earlier = fences[node];
  const isDisproved = earlier?.proof === 'inactive' && verdictOf(plan.view, node).seenActive;
  const isStanding = earlier !== undefined && earlier.phase !== 'rejoining' && !isDisproved;
  const fence = isStanding ? earlier : openFenceBesideActive(plan, node, 'operator');
  if (!fence) return refuse('not-applicable', 'The group has no fencing method; drain the node instead.');
  handOver(plan, request, fence, 'held');
  plan.record('fence-requested', `${request.by} asked to fence ${node}.`, { node, by: request.by });
}

function unknownActive({ group }: Plan): string {
  return `Understudy does not know yet which node is active; name one with \`understudy failover ${group.name} --to NODE\``;
}

/** The operator's word stands in for proof. */
export function confirmFenced(plan: Plan, request: Request, node: string): void {
  const fence = plan.breadcrumb.fences[node];
  if (!fence)
    return plan.answer(
      request,
      'refused',
      'not-applicable',
      `${node} is not being fenced${whyNotFenced(plan, node)}.`,
    );
  if (verdictOf(plan.view, node).seenActive && isCurrent(plan.view, node, fence)) {
    return plan.answer(
      request,
      'refused',
      'node-is-active',
      `${node} still answers as active, so it is not down.`,
    );
  }
  prove(fence, 'inactive');
  plan.answer(request, 'done', 'fence-proved-operator', `${request.by} confirmed that ${node} is down.`);
}

function whyNotFenced(plan: Plan, node: string): string {
  const offer = plan.breadcrumb.outage?.node === node ? offerToAcceptLoss(plan) : '';
  return offer && `, since no standby is known to be caught up${offer}, and then this is needed again`;
}

export function rejoinNode(plan: Plan, request: Request, node: string): void {
  const refuse = (code: Code, reason: string) => plan.answer(request, 'refused', code, reason);
  if (plan.breadcrumb.table === undefined) return refuse('name-active', `${unknownActive(plan)} first.`);
  const isKept = awaitsWord(plan, node) && node !== plan.breadcrumb.active?.node;
  const earlier = plan.breadcrumb.fences[node];
  const isLeftAlone = earlier ? earlier.proof === 'inactive' : isKept;
  if (isLeftAlone && actsUninvited(plan, node))
    return refuse(
      'node-is-active',
      `${node} acts as active; run \`understudy fence ${plan.group.name} ${node}\` first.`,
    );
  // Whatever it writes from now on would be kept, and the rejoin left undone.
  if (isKept && earlier && isUninvited(earlier) && verdictOf(plan.view, node).role === 'active')
    return refuse('node-is-active', `${node} acts as active; ask again once it has been fenced.`);
  const fence = earlier ?? recoverFence(plan, node, isKept);
  if (!fence) return answerUnfenced(plan, request, node);
  if (fence.isTerminated)
    return refuse('replace-instance', `The instance of ${node} is terminated; deploy a new one.`);
  // The operator's word stands in for proof that nothing there is worth keeping.
  if (isKept) setCopy(plan, node, afterFork(plan.spec));
  handOver(plan, request, fence, 'asked');
  plan.record('rejoin-requested', `${request.by} asked for ${node} to rejoin.`, { node, by: request.by });
}

function answerUnfenced(plan: Plan, request: Request, node: string): void {
  // The operator may know of a failure that the watchers have yet to agree on. But the request must not outlast a
  // takeover, since it would then overwrite a copy that the takeover has kept.
  if (isManagedStandby(plan, node) && !plan.breadcrumb.takeover && mayAwaitVerdict(plan, request)) return;
  const reason = `${node} can rejoin only by copying an active that works, and none does.`;
  if (mayNeedBuilding(plan, node)) plan.answer(request, 'refused', 'no-active', reason);
  else plan.answer(request, 'done', 'nothing-to-do', `${node} is not fenced.`);
}

function awaitsWord(plan: Plan, node: string): boolean {
  const isToBeBuilt = mayNeedBuilding(plan, node) && sourceOf(plan) !== undefined;
  return copyOf(plan.view, node).is === 'diverged' || isToBeBuilt;
}

/** Where Understudy manages replication, the `rejoin` command also builds a blank node, and mends one that is broken. */
function mayNeedBuilding(plan: Plan, node: string): boolean {
  const { ready, health } = verdictOf(plan.view, node);
  return isManagedStandby(plan, node) && (!ready || isFailure(health));
}

function isManagedStandby({ spec, breadcrumb }: Plan, node: string): boolean {
  return managesReplication(spec) && node in spec.nodes && node !== breadcrumb.active?.node;
}

/**
 * For a standby that has no fence on record. After a restore of the table, it may be isolated or stopped all the same.
 */
function recoverFence(plan: Plan, node: string, isKept: boolean): Fence | undefined {
  const inspection = inspectionOf(plan.view, node);
  if ((!isKept && !inspection?.quarantined) || node === plan.breadcrumb.active?.node) return undefined;
  const fence = openRejoin(plan, node);
  if (fence && inspection) recallHardFence(plan.spec, fence, inspection);
  return fence;
}

/** Drops the record of an instance that the operator has dealt with. */
export function forget(plan: Plan, request: Request, node: string): void {
  const refuse = (code: Code, reason: string) => plan.answer(request, 'refused', code, reason);
  const { breadcrumb, view } = plan;
  const fence = breadcrumb.fences[node];
  const record = fence ?? (breadcrumb.active?.node === node ? breadcrumb.active : undefined);
  if (!record) return plan.answer(request, 'done', 'nothing-to-do', `Nothing is on record about ${node}.`);
  if (isCurrent(view, node, record)) {
    const { health, seenActive } = verdictOf(view, node);
    if (breadcrumb.takeover?.candidate.node === node) return refuse('busy', `${node} is being made active.`);
    if (seenActive || (!fence && health !== 'silent'))
      return refuse('node-is-active', `${node} is still there and may be active.`);
    if (fence && isInDoubt(plan, fence))
      return refuse(
        'awaiting-late-call',
        `EC2 never answered a call about ${node}, which could still take effect; try again in five minutes.`,
      );
  }

  // The instance is left as it is, and must count as quarantined although no inspection may have seen that yet.
  const inspection = inspectionOf(view, node);
  if (inspection && fence?.undo?.isolation && fence.undo?.isolation !== 'undone')
    inspection.quarantined = true;
  dropFence(plan, node, `${node} was forgotten.`);
  if (breadcrumb.active?.node === node) delete breadcrumb.active;
  if (breadcrumb.served === node && !isCurrent(view, node, record)) breadcrumb.served = '';
  const groups = fence?.undo
    ? `; its own security groups were ${groupsInWords(fence.undo.before.groups)}`
    : '';
  plan.answer(
    request,
    'done',
    'forgotten',
    `${record.instanceId} (${node}) is forgotten and left as it is${groups}.`,
  );
}

/** Brings every isolated or stopped node back, and then lets go of the group. */
export function release(plan: Plan, request: Request): void {
  const { operator } = plan.state;
  if (plan.breadcrumb.takeover) return plan.answer(request, 'refused', 'busy', 'A takeover is under way.');
  operator.paused ??= { by: request.by };
  const held = liftableFences(plan.breadcrumb);
  for (const fence of held) fence.rejoin = 'asked';

  const active = servingNode(plan.state);
  const isAwaited = active !== undefined && dependsOnUnderstudy(plan.breadcrumb.replication);
  if (held.length === 0 && !isAwaited) {
    operator.released = true;
    // A pause that runs out would say that failover is back on.
    operator.paused = { by: request.by };
    if (operator.scheduled)
      plan.answer(operator.scheduled, 'refused', 'overtaken', `${request.by} released the group.`);
    delete operator.scheduled;
    plan.answer(request, 'done', 'released', 'No node is fenced, and Understudy has let go of the group.');
  } else if (plan.now > (request.acceptedAt ?? 0) + plan.spec.timeouts.start + MINUTE) {
    const nodes = listed(held.map(({ node }) => node));
    const reason =
      held.length > 0
        ? `${nodes} has not rejoined yet; the group stays paused, so release it again, or forget the node.`
        : `${active} has not been set up to do without Understudy; the group stays paused, so see its status, and release it again.`;
    plan.answer(request, 'failed', 'release-failed', reason);
  }
}

/** Moves the request into the fence, which answers it when it is done. The group can take other requests meanwhile. */
function handOver(plan: Plan, request: Request, fence: Fence, rejoin: Fence['rejoin']): void {
  if (fence.request) plan.answer(fence.request, 'failed', 'overtaken', 'A later request took its place.');
  fence.request = { id: request.id, by: request.by };
  fence.rejoin = rejoin;
  if (fence.cause === 'precaution') fence.cause = 'gentle';
  delete plan.state.operator.request;
}
