/** What the steps of a fence, and of its lifting, have proved. */
import type { InstanceFacts } from '../../core/cloud.ts';
import type { GuardReply } from '../../core/command.ts';
import type { EffectOf, Result } from '../../core/effects.ts';
import { claimStop, isInDoubt, isUninvited, LATE_CALL_MS, mayBeUndone } from '../../core/fence.ts';
import { isQuarantined, ownGroups } from '../../core/quarantine.ts';
import type { Fence } from '../../core/state.ts';
import { noteInstance, noteStoppedAgain } from './checkups.ts';
import { noteRestart } from '../data/copies.ts';
import { noteOutlived } from '../fence-command.ts';
import { checkupFor, type Ledger, record } from './ledger.ts';

export function noteDemotion(
  ledger: Ledger,
  fence: Fence,
  { effect, reply, problem, how }: Result<EffectOf<'demote'>>,
): void {
  const { breadcrumb } = ledger.state;
  if (!problem) {
    if (fence.proof !== 'inactive') {
      record(
        ledger,
        'fence',
        effect.node,
        how ? `${effect.node} ${how}.` : demotionInWords(effect.node, fence, reply),
      );
    }
    fence.proof = 'inactive';
    fence.demotion = 'done';
    fence.standing ??= 'demoted';
    fence.demotedIn = Math.max(effect.epoch, fence.demotedIn ?? 0);
    delete fence.trouble;
    if (breadcrumb.active?.node === effect.node) delete breadcrumb.active;
    const checkup = checkupFor(ledger, effect);
    if (checkup && isUninvited(fence.cause) && reply?.outcome === 'killed') checkup.killedAt = ledger.now;
    const { spec } = ledger.group;
    const isVouchedFor = reply?.outcome === 'killed' && spec.restart.first;
    if (!hasSteppedDown(reply))
      noteRestart(breadcrumb, spec, effect.node, isVouchedFor ? 'vouched' : 'unasked');
    return;
  }
  if (problem.kind === 'pending' || reply?.outcome === 'stale') return;
  fence.trouble = problem.message;
  const checkup = checkupFor(ledger, effect);
  if (checkup && reply?.outcome === 'killed') checkup.killedAt = ledger.now;
  if ((reply ?? problem.kind === 'failed') && fence.liftedAt !== undefined) fence.balkedAt ??= ledger.now;
  if (fence.demotion !== 'sent') return;
  if (reply && reply.outcome !== 'expired') fence.demotion = 'failed';
  else if (reply ?? problem.kind === 'unanswered') fence.demotion = 'unanswered';
  else if (
    effect.first &&
    !fence.isPrecaution &&
    problem.kind !== 'unknown' &&
    (fence.cause === 'planned' || fence.cause === 'gentle')
  ) {
    fence.demotion = 'unsent';
  }
}

function hasSteppedDown(reply: GuardReply | undefined): boolean {
  return reply?.outcome === 'done' || reply?.outcome === 'done-before';
}

function demotionInWords(
  node: string,
  { cause, isPrecaution }: Fence,
  reply: GuardReply | undefined,
): string {
  if (!hasSteppedDown(reply)) return `${node} did not step down, and its service is now dead.`;
  // A service that had crashed, or was a standby, did no stepping down.
  return cause === 'refused' || isPrecaution
    ? `${node} is confirmed to be inactive.`
    : `${node} has stepped down.`;
}

export function noteFenceCommand(
  ledger: Ledger,
  fence: Fence,
  { effect: { node }, reply, problem }: Result<EffectOf<'fence-peer'>>,
): void {
  const { command } = fence;
  if (!command) return;
  if (!problem) command.exitedAt = ledger.now;
  // The next try names the new boot.
  if (reply?.outcome === 'rebooted' || (problem?.kind !== 'failed' && problem?.kind !== 'unanswered')) return;
  if (reply?.outcome === 'done') noteOutlived(ledger.group.spec, fence, command, ledger.now);
  if (command.trouble === undefined)
    record(ledger, 'fence', node, `The fencing command against ${node} failed (${problem.message}).`);
  command.trouble = problem.message;
}

export function noteUnseating(ledger: Ledger, seat: string, { problem }: Result): void {
  for (const [node, fence] of problem ? [] : Object.entries(ledger.state.breadcrumb.fences)) {
    if (fence.seat !== seat) continue;
    delete fence.seat;
    record(ledger, 'fence', node, `Any claim of the dead ${node} to the role has been cleared.`);
  }
}

export function noteRejoin(
  { state }: Ledger,
  fence: Fence,
  { effect: { node, instanceId }, reply, problem }: Result<EffectOf<'rejoin'>>,
): void {
  if (!problem && fence.standing) fence.standing = 'rejoined';
  if (reply?.outcome === 'busy') return;
  fence.trouble = problem?.message;
  // The guard remembers a rejoin's outcome until the next demotion, so another try begins with one.
  if (reply && problem) delete fence.demotedIn;
  const { data, served } = state.breadcrumb;
  if (reply?.outcome === 'failed' && data && node !== served && data.copies[node]?.is !== 'diverged')
    data.copies[node] = { is: 'superseded', trouble: problem?.message, instanceId };
}

export function noteRepointing(
  ledger: Ledger,
  { effect, problem, reply }: Result<EffectOf<'repoint'>>,
): void {
  const { data, epoch, served } = ledger.state.breadcrumb;
  const { node, instanceId } = effect;
  const copy = data?.copies[node];
  if (!data || copy?.is !== 'unpointed' || effect.activeIp !== ledger.group.hosts[served ?? '']?.privateIp)
    return;
  if (problem?.kind === 'failed' && reply?.outcome === 'failed') copy.trouble = problem.message;
  // Once a later takeover has begun, the node may have been told something else since.
  if (problem || effect.epoch !== epoch) return;
  data.copies[node] = { is: 'following', instanceId };
  record(ledger, 'rejoin', node, `${node} now follows ${served}.`);
}

export function noteEc2Call(
  ledger: Ledger,
  fence: Fence,
  result: Result<EffectOf<'isolate' | 'stop' | 'start' | 'restore'>>,
): void {
  const { effect, problem, facts } = result;
  delete fence.calls[effect.callId];
  if (problem?.kind === 'unknown') fence.doubtUntil = ledger.now + LATE_CALL_MS;
  if (effect.kind === 'start' || effect.kind === 'restore') fence.trouble = problem?.message;
  if (facts && fence.before) {
    // An interface that was attached meanwhile must be isolated too.
    fence.before.groups = { ...ownGroups(ledger.group, facts, undefined), ...fence.before.groups };
  }
  if (problem) return;

  if (effect.kind === 'isolate') {
    fence.isolation = 'done';
    if (!mayBeUndone(fence, ledger.now)) fence.proof ??= 'isolated';
  } else if (effect.kind === 'restore') {
    if (fence.liftedAt !== undefined) fence.isolation = 'undone';
  } else if (effect.kind === 'start') {
    noteStarted(fence);
  } else {
    delete fence.standing;
    // The read that showed it stopped was out of date, so this stop is Understudy's own.
    if (fence.stop === 'seen' && result.state !== 'stopped') claimStop(fence);
    fence.stop = result.state === 'stopped' ? 'done' : 'accepted';
    if (result.state === 'stopped') proveDown(ledger, fence, effect.node, 'stopped');
  }
}

export function noteFacts(
  ledger: Ledger,
  fence: Fence,
  effect: EffectOf<'describe' | 'await-stop' | 'await-start' | 'await-termination' | 'verify'>,
  facts: InstanceFacts,
): void {
  const checkup = checkupFor(ledger, effect);
  if (facts.state === 'terminated') {
    fence.terminated = true;
    proveDown(ledger, fence, effect.node, 'terminated');
  } else if (effect.kind === 'describe') {
    if (fence.proof === 'inactive' || fence.before) return;
    fence.before = { ...facts, groups: ownGroups(ledger.group, facts, checkup?.groups) };
    fence.isRecalled = isQuarantined(ledger.group, facts) || undefined;
  } else if (effect.kind === 'await-start') {
    if (facts.state === 'running') noteStarted(fence);
  } else if (effect.kind !== 'verify') {
    if (fence.stop !== 'accepted' && fence.stop !== 'theirs') return;
    if (facts.state === 'stopped') fence.stop = 'seen';
    if (facts.state !== 'running') return;
    // A start, an earlier rejoin's or anyone's, has overtaken the stop.
    fence.stop = 'sent';
    claimStop(fence);
  } else if (fence.liftedAt === undefined || isInDoubt(fence, ledger.now)) {
    return;
  } else if (facts.state === 'stopped' && fence.stop) {
    noteStoppedAgain(fence);
  } else if (isQuarantined(ledger.group, facts)) {
    fence.isolation = 'done';
  } else if (facts.state === 'running') {
    for (const field of ['before', 'isolation', 'stop', 'restoring', 'doubtUntil', 'trouble'] as const)
      delete fence[field];
    if (checkup) noteInstance(ledger, Object.assign(checkup, { freedAt: ledger.now }), facts);
  }
}

function noteStarted(fence: Fence): void {
  if (fence.liftedAt === undefined) return;
  fence.stop = 'undone';
  claimStop(fence);
}

function proveDown(ledger: Ledger, fence: Fence, node: string, state: 'stopped' | 'terminated'): void {
  if (fence.proof !== 'inactive') record(ledger, 'fence', node, `EC2 confirms that ${node} is ${state}.`);
  fence.proof = 'inactive';
}
