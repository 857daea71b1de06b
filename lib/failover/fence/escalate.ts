/** The steps toward proof that a node is no longer active, cheapest first. */
import { SECOND } from '../../base/time.ts';
import {
  type Fence,
  hasTouchedInstance,
  isCommitted,
  isDemotionOver,
  isGentle,
  isProven,
  isStoppedByOthers,
  resumeFencing,
  triesDemotion,
} from '../state/fence.ts';
import { inspectionOf } from '../state/inspection.ts';
import { mayLand } from '../state/late-calls.ts';
import { ailmentOf, hasRecovered } from '../state/outage.ts';
import type { Plan } from '../state/plan.ts';
import { hasSigns, isAwake, isHostLost } from '../state/sleep.ts';
import { verdictOf } from '../state/view.ts';
import { seconds } from '../state/words.ts';
import { runFenceCommand } from './command.ts';
import { demote, hasComeBack } from './demote.ts';
import { fenceInstance, isInstanceFenceDue } from './instance.ts';
import { revokeLease } from './lease.ts';
import { mayBeCalledOff } from './open.ts';
import { shutOut } from './replication.ts';

/** A candidate is asked again after the first of these, and its answer counts until the second. */
const ANSWER_MS = { fresh: 8 * SECOND, good: 15 * SECOND };

/** Takes the next steps toward proof: the demotion, and then the group's other methods. */
export function escalate(plan: Plan, fence: Fence): void {
  const { spec } = plan;
  const { node } = fence;
  if (fence.proof === 'inactive') return;
  resumeFencing(fence);
  // A kill ends only a promotion that is already on its way to the process, so the fence waits until it is.
  if (mayLand(plan, 'promotion', node)) return plan.say('fencing', `Fencing ${node}.`);
  if (mayBeCalledOff(plan, fence) && hasRecovered(plan, node))
    return plan.say(
      'awaiting-late-call',
      `${node} works again, and stays active unless the demotion that was sent has reached it.`,
    );

  if (hasComeOrGone(plan, fence)) {
    const verdict = verdictOf(plan.view, node);
    const ailment = ailmentOf(verdict);
    if (verdict.health === 'healthy') fence.wasHealthy = true;
    else if (ailment) delete fence.wasHealthy;
    if (!ailment) return;
    // On a host that has just booted, a closed port may mean that the service has yet to start. It must not count as a
    // dead process, which is fenced without a wait.
    fence.cause = ailment === 'refused' ? 'demoted' : ailment;
    fence.at = plan.now;
    delete fence.attempts.demotion;
  }

  if (triesDemotion(spec, fence)) demote(plan, fence);
  const isForced = isDemotionOver(spec, fence) && !isGentle(fence);
  // A long step-down must not keep a second active within reach of clients.
  if (!isForced && hasComeBack(plan, fence) && plan.now > fence.at + spec.timeouts.demote)
    fenceInstance(plan, fence);
  // A stop by the instance's owner does not commit the fence, since the owner may start it again.
  const isBegun = isCommitted(plan, fence) && !(isStoppedByOthers(fence) && !fence.undo?.isolation);
  // One that is only shut out still runs, and may be needed again if its successor is lost.
  const mayStillServe =
    fence.proof === 'shut-out' ? !hasTouchedInstance(fence) : !isProven(spec, fence) && !isBegun;
  const needsCandidate = isForced && mayStillServe;
  const unheard = needsCandidate ? unheardCandidate(plan, fence) : undefined;
  if (unheard !== undefined)
    plan.say(
      'awaiting-standby',
      `${node} has not stepped down, but nothing more is done to it until ${unheard} answers, which shows that ${unheard} can be promoted.`,
    );
  else if (isForced) force(plan, fence);
  else if (!isProven(spec, fence)) plan.say('fencing', `Fencing ${node}.`);
}

/**
 * A node that was replaced while it was silent may answer again. Its waits begin afresh if it then fails in another way,
 * or was healthy and falls silent once more.
 */
function hasComeOrGone(plan: Plan, fence: Fence): boolean {
  const { health, seenActive } = verdictOf(plan.view, fence.node);
  if (fence.node === plan.breadcrumb.active?.node || isCommitted(plan, fence) || seenActive) return false;
  return health === 'silent' ? fence.wasHealthy === true : fence.cause === 'silent' && health !== 'unknown';
}

/** Tries the methods that do not need the node's help: replication, the lease, the user's command, isolation and the stop. */
function force(plan: Plan, fence: Fence): void {
  const { node, attempts } = fence;
  shutOut(plan, fence);
  const lease = revokeLease(plan, fence);
  const isInstanceNext = lease !== 'proven' && !runFenceCommand(plan, fence);
  const isDue = hasTouchedInstance(fence) || isInstanceFenceDue(plan, fence);
  const obstruction = isInstanceNext && isDue ? fenceInstance(plan, fence) : undefined;
  if (isProven(plan.spec, fence)) return;

  const isWaiting = isInstanceNext && !isDue;
  if (lease === 'pending') plan.say('fencing', `Fencing ${node}, whose lease is revoked.`);
  else if (isWaiting && attempts.revocation && attempts.demotion && hasRecovered(plan, node))
    plan.askOperator(
      `${node} works again, so its instance is left running, but its lease is revoked and it has not stepped down ` +
        `(${fence.trouble ?? 'it does not answer'}); repair that, or keep it active with \`understudy failover ${plan.group.name} --to ${node}\`.`,
      { code: 'repair-demote', node },
    );
  else if (isWaiting)
    plan.say(
      'awaiting-recovery',
      `${node} has not stepped down, and is given ${seconds(plan.spec.waitBefore.stop)} (waitBefore.stop) to recover before its instance is isolated or stopped.`,
    );
  else if (fence.undo?.stop === 'theirs' && isStoppedByOthers(fence))
    plan.say('fencing', `Waiting for the instance of ${node}, which someone is stopping, to shut down.`);
  else if (obstruction === undefined) plan.say('fencing', `Fencing ${node}.`);
  else {
    const obstructions = [
      obstruction,
      ...(typeof lease === 'object' ? [lease.obstruction] : []),
      ...(attempts.command?.trouble
        ? [`the fencing command gave no proof: ${attempts.command.trouble}`]
        : []),
    ].join('; ');
    plan.askOperator(
      `${node} may still be active and cannot be fenced (${obstructions}); once you know that it is down, ` +
        `run \`understudy confirm-fenced ${plan.group.name} ${node}\`.`,
      { code: 'confirm-fenced', node },
    );
  }
}

/** The candidate, unless it has just answered in the way that its promotion will have to reach it. */
function unheardCandidate(plan: Plan, { node, proof }: Fence): string | undefined {
  const { spec, view, now } = plan;
  const { takeover } = plan.breadcrumb;
  const isAwaited = takeover?.step === 'fencing' || (takeover?.step === 'placing' && proof === 'shut-out');
  if (!isAwaited) return undefined;
  const { candidate, startedAt } = takeover;
  const { health } = verdictOf(view, candidate.node);
  if (spec.traits.control !== 'guard') return health === 'healthy' ? undefined : candidate.node;

  // A lost host is stopped while its successor's SSM agent starts. A probe must first show that the network works.
  if (!isAwake(view, candidate.node))
    return isHostLost(view, node) && hasSigns(view, candidate.node) ? undefined : candidate.node;

  const answeredAt = inspectionOf(view, candidate.node)?.answeredAt ?? -Infinity;
  if (answeredAt < Math.max(startedAt, now - ANSWER_MS.fresh))
    plan.start({ kind: 'roll-call', ...candidate });
  const hasAnswered = answeredAt >= Math.max(startedAt, now - ANSWER_MS.good);
  // A service that stopped to step down will not answer until it has been started again.
  const isToBeStarted =
    takeover.cause === 'restart' || (takeover.cause === 'rollback' && health === 'refused');
  return hasAnswered && (health === 'healthy' || isToBeStarted) ? undefined : candidate.node;
}
