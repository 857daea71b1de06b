/** The steps toward proof that a node is no longer active, cheapest first. */
import {
  hasHadItsChance,
  hasHardMethod,
  isCommitted,
  isProven,
  isStoppedByOthers,
  isUninvited,
  triesDemotion,
} from '../core/fence.ts';
import { traitsOf } from '../core/presets.ts';
import type { Fence, Member } from '../core/state.ts';
import { MINUTE, SECOND } from '../core/time.ts';
import { verdictOf } from '../core/view.ts';
import { isLostMidProbe } from '../health/report.ts';
import { isReprievable } from './call-off.ts';
import { checkupOf } from './candidates.ts';
import { runFenceCommand } from './fence-command.ts';
import { fenceHard } from './hard-fence.ts';
import { revokeLease } from './lease.ts';
import { ailmentOf, hasRecovered, isHardFenceDue, mustSpareColdService } from './outage.ts';
import type { Plan } from './plan.ts';
import { mayYetBePromoted, startDemotion } from './transitions.ts';

/** A service that does not answer probes will hardly answer its step-down command. */
const HUNG_STEP_DOWN_MS = SECOND;
/** What the kill, the check and SSM's delivery may add to the step-down. */
const DEMOTION_EXTRA_MS = 12 * SECOND;
/** A second active that returns within this time of being killed was brought back by its supervisor. */
const COMEBACK_MS = MINUTE;
/** A candidate is asked again after the first of these, and its answer counts until the second. */
const ANSWER_MS = { fresh: 8 * SECOND, good: 15 * SECOND };

/** Takes the next steps toward proof: the demotion, the user's command, the hard methods, each in its turn. */
export function tighten(plan: Plan, node: string, fence: Fence): void {
  const { spec } = plan;
  if (fence.proof === 'inactive') return;
  delete fence.liftedAt;
  if (mayYetBePromoted(plan, node)) return plan.say(`Fencing ${node}.`);
  if (isReprievable(plan, node, fence) && hasRecovered(plan, node))
    return plan.say(
      `${node} works again, and stays active unless the demotion that was sent has reached it.`,
    );

  if (isBackAfterSilence(plan, node, fence)) {
    const ailment = ailmentOf(verdictOf(plan.view, node));
    if (!ailment) return;
    // A closed port on a host that has just booted is no sign of a dead process, which would wait for nothing.
    Object.assign(fence, {
      cause: ailment === 'refused' ? 'demoted' : ailment,
      at: plan.now,
      demotion: undefined,
    });
  }

  const member = { node, instanceId: fence.instanceId };
  if (triesDemotion(spec, fence)) demote(plan, member, fence);
  const isForced = hasHadItsChance(spec, fence) && fence.cause !== 'gentle';
  // A long step-down must not keep a second active within reach of clients.
  if (!isForced && hasComeBack(plan, node, fence) && plan.now > fence.at + spec.timeouts.demote)
    fenceHard(plan, member, fence);
  // Its owner's stop is no reason to press on, since the owner may start it again.
  const isBegun = isCommitted(fence, plan.now) && !(isStoppedByOthers(fence) && !fence.isolation);
  const needsCandidate = isForced && !isProven(spec, fence) && !isBegun;
  const unheard = needsCandidate ? unheardCandidate(plan) : undefined;
  if (unheard !== undefined)
    plan.say(`${node} is fenced no further until ${unheard} has shown that it can be promoted.`);
  else if (isForced) force(plan, member, fence);
  else if (!isProven(spec, fence)) plan.say(`Fencing ${node}.`);
}

/** A node that was replaced while it was silent may answer again. If it then fails in another way, its waits begin afresh. */
function isBackAfterSilence({ view, breadcrumb, now }: Plan, node: string, fence: Fence): boolean {
  const { health, seenActive } = verdictOf(view, node);
  const isReplaced = node !== breadcrumb.active?.node && fence.cause === 'silent' && !isCommitted(fence, now);
  return isReplaced && health !== 'silent' && health !== 'unknown' && !seenActive;
}

function force(plan: Plan, member: Member, fence: Fence): void {
  const { node } = member;
  const lease = revokeLease(plan, node, fence);
  const isHard = lease !== 'proven' && !runFenceCommand(plan, member, fence);
  const isDue = (fence.isolation ?? fence.stop) !== undefined || isHardFenceDue(plan, node, fence);
  const obstruction = isHard && isDue ? fenceHard(plan, member, fence) : undefined;
  if (isProven(plan.spec, fence)) return;

  if (lease === 'pending') plan.say(`Fencing ${node}, whose lease is revoked.`);
  else if (isHard && !isDue && fence.revocation && fence.demotion && hasRecovered(plan, node))
    plan.askOperator(
      `${node} works again, so its instance is left running, but its lease is revoked and it has not stepped down ` +
        `(${fence.trouble ?? 'it does not answer'}); repair that, or keep it active with \`understudy failover ${plan.group.name} --to ${node}\`.`,
      { code: 'repair-demote', node },
    );
  else if (isHard && !isDue)
    plan.say(
      `${node} has not stood down, and is given until waitBefore.stop before its instance is touched.`,
    );
  else if (fence.stop === 'theirs')
    plan.say(`Waiting for the instance of ${node}, which someone is stopping, to shut down.`);
  else if (obstruction === undefined) plan.say(`Fencing ${node}.`);
  else {
    const obstructions = [
      obstruction,
      ...(typeof lease === 'object' ? [lease.obstruction] : []),
      ...(fence.command?.trouble ? [`the fencing command gave no proof: ${fence.command.trouble}`] : []),
    ].join('; ');
    plan.askOperator(
      `${node} may still be active and cannot be fenced (${obstructions}); once you know that it is down, ` +
        `run \`understudy confirm-fenced ${plan.group.name} ${node}\`.`,
      { code: 'confirm-fenced', node },
    );
  }
}

/** The candidate, unless it has just answered in the way that its promotion will have to reach it. */
function unheardCandidate(plan: Plan): string | undefined {
  const { spec, view, now } = plan;
  const { takeover } = plan.breadcrumb;
  if (takeover?.step !== 'fencing') return undefined;
  const { candidate, startedAt } = takeover;
  const { direct, electsItself } = traitsOf(spec);
  const { health } = verdictOf(view, candidate.node);
  if (!spec.service || direct || electsItself) return health === 'healthy' ? undefined : candidate.node;

  const answeredAt = checkupOf(view, candidate.node)?.answeredAt ?? -Infinity;
  if (answeredAt < Math.max(startedAt, now - ANSWER_MS.fresh))
    plan.start({ kind: 'roll-call', ...candidate });
  const hasAnswered = answeredAt >= Math.max(startedAt, now - ANSWER_MS.good);
  return hasAnswered && (health === 'healthy' || takeover.cause === 'restart') ? undefined : candidate.node;
}

function demote(plan: Plan, member: Member, fence: Fence): void {
  const { breadcrumb, spec } = plan;
  const { node } = member;
  const effect = {
    kind: 'demote',
    ...member,
    fenceId: fence.id,
    epoch: breadcrumb.epoch,
    timeoutMs: stepDownMs(plan, node, fence),
    mayKill: fence.cause !== 'gentle',
    first: fence.demotion === undefined,
  } as const;
  const verdict = verdictOf(plan.view, node);
  const { health, ssm, seenActive } = verdict;
  const isGone =
    health === 'silent'
      ? ssm !== 'answers' && !(seenActive && fence.cause === 'rogue')
      : isLostMidProbe(verdict);

  // SSM would keep the demotion, and deliver it the moment that a node which was only cut off comes back.
  const isUnsent = fence.demotion === undefined || fence.demotion === 'skipped';
  const isAwaited = node === breadcrumb.active?.node && spec.fencing.require !== 'address';
  if (isUnsent && isAwaited && fence.cause === 'silent') {
    const ailment = ailmentOf(verdict);
    const isSpared =
      isReprievable(plan, node, fence) && (!ailment || mustSpareColdService(plan, node, ailment));
    if (ailment && !isCommitted(fence, plan.now)) fence.demotion = undefined;
    if (isGone) fence.demotion = 'skipped';
    if (isGone || isSpared) return;
  }

  if (fence.demotion === 'unsent' || fence.demotion === 'unanswered') {
    // Only a switchover gives up on that; see plannedFenceFailure.
    if (breadcrumb.takeover?.cause === 'switchover' && breadcrumb.takeover.from === node && !fence.before)
      return;
    fence.demotion = 'failed';
  }
  if (startDemotion(plan, effect, fence)) fence.demotion ??= 'sent';
  if (fence.demotion !== 'sent' && fence.demotion !== undefined) return;

  const isUndeliverable =
    plan.setback(effect)?.kind === 'unavailable' || plan.setback(effect)?.kind === 'rejected';
  const deadline = fence.at + (isUndeliverable ? 0 : effect.timeoutMs + DEMOTION_EXTRA_MS);
  // Nothing follows a precaution, and while SSM is out of reach nobody could be promoted either.
  const isPutOff = fence.isPrecaution && plan.setback(effect)?.kind === 'unavailable';
  if (isGone) fence.demotion = 'skipped';
  else if (!isPutOff && plan.isOverdue(effect, deadline)) fence.demotion = 'unanswered';
}

function stepDownMs(plan: Plan, node: string, fence: Fence): number {
  const { timeouts } = plan.spec;
  if (fence.cause === 'hung') return Math.min(timeouts.demote, HUNG_STEP_DOWN_MS);
  const { takeover } = plan.breadcrumb;
  const isPlanned = fence.cause === 'gentle' && takeover?.cause === 'switchover';
  // While a takeover waits for the proof, nobody serves, so a hard fence is better if there is one.
  const isUrgent = takeover?.step === 'fencing' && hasHardMethod(plan.spec);
  const isLong = isPlanned || (outlivesKills(plan, node, fence) && !isUrgent);
  return isLong ? timeouts.switchover : timeouts.demote;
}

/** A service that remembers its role comes back as active after every kill or stop, until it has finished stepping down. */
export function outlivesKills(plan: Plan, node: string, fence: Fence): boolean {
  const { commands } = plan.spec.service ?? {};
  // Its supervisor may be so quick that the kill is not even seen to work.
  const wasKilled = (checkupOf(plan.view, node)?.killedAt ?? -Infinity) > fence.at;
  const cannotBeKilled = commands && !commands.kill && fence.cause === 'rogue' && fence.demotion === 'failed';
  const hasOutlived = wasKilled || cannotBeKilled === true || fence.command?.retryAt !== undefined;
  return hasComeBack(plan, node, fence) || (hasOutlived && verdictOf(plan.view, node).seenActive);
}

function hasComeBack({ view }: Plan, node: string, { cause, at, stop }: Fence): boolean {
  if (cause === 'rogue' && stop !== undefined) return true;
  const killedAt = checkupOf(view, node)?.killedAt ?? Infinity;
  return isUninvited(cause) && killedAt <= at && at < killedAt + COMEBACK_MS;
}
