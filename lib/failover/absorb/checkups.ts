/** What was learned about a node, whatever was being done to it. */
import type { InstanceFacts } from '../../core/cloud.ts';
import type { GuardReply } from '../../core/command.ts';
import type { EffectOf, Result } from '../../core/effects.ts';
import { decisive, heldUnit } from '../../core/node-notes.ts';
import type { NoticeKind } from '../../core/notices.ts';
import { isQuarantined, ownGroups } from '../../core/quarantine.ts';
import { type Checkup, distrust, type Fence, isUntold, type Member, type Stamp } from '../../core/state.ts';
import { noteRestart } from '../data/copies.ts';
import { checkupFor, type Ledger, record } from './ledger.ts';

export function noteReply(ledger: Ledger, member: Member, reply: GuardReply, askedAt: Stamp): void {
  const { state } = ledger;
  const checkup = checkupFor(ledger, member);
  if (checkup && askedAt >= (checkup.answeredAt ?? 0)) {
    const hasRebooted = (checkup.boot ?? reply.boot) !== reply.boot;
    // A standby's reboot may be noticed long after it has caught up again.
    if (hasRebooted && member.node === state.breadcrumb.served)
      noteRestart(
        state.breadcrumb,
        ledger.group.spec,
        member.node,
        state.wishes.paused ? 'asked' : 'unasked',
      );
    // It may have come up without its mounts.
    if (hasRebooted) checkup.at = 0;
    checkup.answeredAt = askedAt;
    checkup.boot = reply.boot;
    checkup.running = reply.running;
    noteHold(ledger, checkup, member.node, heldUnit(reply.notes));
  }
  // A promotion may outlast every watcher that waits for it, so any reply that names its epoch will do.
  const { takeover, epoch } = state.breadcrumb;
  const isTold = takeover && !isUntold(takeover.step) && takeover.step !== 'restarting';
  if (isTold && takeover.candidate.instanceId === member.instanceId && reply.epoch === epoch)
    delete takeover.needsReply;
  if (reply.epoch <= epoch) return;
  // Only a table that has lost writes can be behind a guard, and then it may be wrong about the active too.
  state.breadcrumb.epoch = reply.epoch;
  if (state.breadcrumb.table === undefined) return;
  distrust(state);
  record(
    ledger,
    'notice',
    member.node,
    `${member.node} has seen a later epoch than the table, so the nodes are being asked who is active.`,
  );
}

function noteHold(ledger: Ledger, checkup: Checkup, node: string, unit: string | undefined): void {
  if (unit === undefined || heldUnit(checkup.notes) !== undefined) return;
  checkup.notes = [...(checkup.notes ?? []), `held ${unit}`];
  record(ledger, 'fence', node, `${unit} is kept stopped on ${node}, since it might come back as active.`);
}

export function noteCheckup(ledger: Ledger, result: Result<EffectOf<'checkup'>>): void {
  const { effect, startedAt, reply, facts, seat } = result;
  const { group, state } = ledger;
  if (group.spec.nodes[effect.node]?.instanceId !== effect.instanceId) return;
  const checkup = (state.checkups[effect.node] = checkupFor(ledger, effect) ?? {
    instanceId: effect.instanceId,
    at: 0,
  });
  checkup.seat = seat ?? checkup.seat;
  checkup.toldOf = effect.active?.epoch;
  const isNews = startedAt >= (checkup.answeredAt ?? 0);
  if (reply) noteReply(ledger, effect, reply, startedAt);
  if (reply && (isNews || !checkup.notes)) checkup.notes = decisive(group.spec, reply.notes);
  checkup.at = Math.max(checkup.at, startedAt);
  noteSilence(ledger, effect, result);
  if (facts && startedAt >= (checkup.freedAt ?? 0)) {
    delete checkup.freedAt;
    noteInstance(ledger, checkup, facts);
  }
  // A stop that landed after the start leaves the node silent, and so stuck short of its read-back.
  const fence = state.breadcrumb.fences[effect.node];
  if (facts?.state === 'stopped' && fence?.stop === 'undone') noteStoppedAgain(fence);
}

/** Throttling says nothing about the node, so an earlier answer stands until it is too old. */
export function noteSilence(ledger: Ledger, member: Member, { reply, problem, startedAt }: Result): void {
  const checkup = checkupFor(ledger, member);
  const isUnfit = reply
    ? reply.outcome !== 'done'
    : problem?.kind === 'unanswered' || problem?.kind === 'rejected';
  if (checkup && isUnfit && startedAt >= (checkup.answeredAt ?? 0)) delete checkup.answeredAt;
}

export function noteInstance({ group }: Ledger, checkup: Checkup, facts: InstanceFacts): void {
  checkup.stopped = facts.state === 'stopped' || facts.state === 'terminated' || undefined;
  checkup.quarantined = isQuarantined(group, facts) || undefined;
  checkup.groups = ownGroups(group, facts, checkup.groups);
  checkup.spotRequestId = facts.spotRequestId;
}

export function noteStoppedAgain(fence: Fence): void {
  fence.stop = 'done';
  delete fence.standing;
}

export function noteRevival(ledger: Ledger, member: Member, { reply, problem }: Result): void {
  const checkup = checkupFor(ledger, member);
  if (!checkup || !reply || problem?.kind === 'pending' || reply.outcome === 'rebooted') return;
  checkup.revival = { count: (checkup.revival?.count ?? 0) + 1, at: ledger.now };
  delete checkup.seat;
  const outcome = problem ? `starting it failed (${problem.message})` : 'has been started again';
  record(ledger, 'rejoin', member.node, `The service on ${member.node} was not running, and ${outcome}.`);
}

export function noteLookout(
  ledger: Ledger,
  kind: NoticeKind,
  member: Member,
  { startedAt, notice }: Result,
): void {
  const checkup = checkupFor(ledger, member);
  const earlier = checkup?.[kind];
  if (!checkup || startedAt < (earlier?.triedAt ?? 0)) return;
  const latest = notice ? { ...notice, seenAt: startedAt } : undefined;
  checkup[kind] = { triedAt: startedAt, notice: notice === undefined ? earlier?.notice : latest };
  if (notice && notice.words !== earlier?.notice?.words)
    record(ledger, 'notice', member.node, `${member.node} ${notice.words}.`);
}
