/** The `command` method: the user's own fencing command runs on another node. */
import { LATE_CALL_MS } from '../../base/cloud.ts';
import { SECOND } from '../../base/time.ts';
import { mayBeDown } from '../../health/report.ts';
import { DELIVERY_MS, type ResultOf } from '../state/effects.ts';
import {
  type CommandAttempt,
  type Fence,
  isUninvited,
  prove,
  targetOf,
  triesDemotion,
} from '../state/fence.ts';
import { inspectionOf } from '../state/inspection.ts';
import { mayLand, newTicket, recordLateCall, SEND_WINDOW_MS } from '../state/late-calls.ts';
import type { Draft, Plan } from '../state/plan.ts';
import { servingNode } from '../state/roles.ts';
import type { Settings } from '../state/settings.ts';
import type { NodeRef } from '../state/state.ts';
import { isCurrent, verdictOf } from '../state/view.ts';

/** How old a watcher's report of a role can be, on top of the time that an unanswered probe takes. */
const STALE_ROLE_MS = 4 * SECOND;

/** Whether the user's fencing command has yet to have its chance. */
export function awaitsCommand(spec: Settings, fence: Fence): boolean {
  return spec.fencing.command !== undefined && fence.proof !== 'inactive' && !fence.attempts.command?.trouble;
}

/** Returns true while isolation and the stop are to wait for it. */
export function runFenceCommand(plan: Plan, fence: Fence): boolean {
  const { spec, breadcrumb, now } = plan;
  const { node, instanceId } = fence;
  if (spec.fencing.command === undefined) return false;
  const command = (fence.attempts.command ??= { since: now });
  if (command.exitedAt !== undefined) judgeExit(plan, fence, command);
  if (fence.proof === 'inactive') return true;
  if (command.exitedAt !== undefined) return command.trouble === undefined;
  if (servingNode(plan.state) !== undefined && now < (command.retryAt ?? now)) return false;

  const on = executor(plan, node);
  if (!on || mayLand(plan, 'guarded-promotion', node)) {
    command.trouble = on
      ? 'it is not run while an earlier promotion could still reach that node'
      : 'no other node can run it';
    return false;
  }
  const effect = { kind: 'fence-peer', ...targetOf(fence), epoch: breadcrumb.epoch } as const;
  if (plan.canStart(effect)) {
    if (!command.isAnnounced)
      plan.record(
        'fence-command-began',
        `${node} has not stepped down, so ${on.node} is running the fencing command.`,
        {
          node,
        },
      );
    command.isAnnounced = true;
    const ticket = newTicket(plan, SEND_WINDOW_MS);
    recordLateCall(
      plan,
      { kind: 'demotion', subject: node, instanceId, until: now + LATE_CALL_MS },
      ticket.id,
    );
    plan.start({ ...effect, ticket, on, boot: inspectionOf(plan, on.node)?.boot });
  }

  const failure = plan.lastFailure(effect);
  const isUndeliverable = failure?.kind === 'unavailable' || failure?.kind === 'rejected';
  if (plan.isOverdue(effect, command.since + (isUndeliverable ? 0 : spec.timeouts.fence + DELIVERY_MS)))
    command.trouble ??= failure?.message ?? 'no answer came';
  return command.trouble === undefined;
}

function executor(plan: Plan, victim: string): NodeRef | undefined {
  const { takeover, active } = plan.breadcrumb;
  const on = takeover?.candidate ?? (servingNode(plan.state) === undefined ? undefined : active);
  return on && on.node !== victim && isCurrent(plan.view, on.node, on) ? plan.nodeRef(on.node) : undefined;
}

/**
 * An exit status of 0 is proof only once no watcher sees the node act as active, since the lock's holder may be the one
 * that cannot reach it.
 */
function judgeExit(plan: Plan, fence: Fence, command: CommandAttempt): void {
  const { fencing, failAfter } = plan.spec;
  const { node } = fence;
  const verdict = verdictOf(plan.view, node);
  const waitMs = Math.max(failAfter.hung, failAfter.silent) + STALE_ROLE_MS;
  if (fencing.commandAlwaysSucceeds) {
    command.trouble = 'commandAlwaysSucceeds is set, so its exit status proves nothing';
  } else if (mayBeDown(verdict)) {
    prove(fence, 'inactive');
    const inspection = inspectionOf(plan, node);
    if (inspection && isUninvited(fence)) inspection.killedAt = plan.now;
    plan.record('fence-proved-command', `The fencing command has made ${node} inactive.`, { node });
  } else if (plan.now > (command.exitedAt ?? 0) + waitMs) {
    if (verdict.seenActive) noteOutlived(plan, fence, command);
    command.trouble = `it exited with 0, but ${node} ${verdict.seenActive ? 'still acts as active' : 'still answers'}`;
    delete command.exitedAt;
  }
}

/**
 * A node that outlives the command twice may be rebooting into its old role. Another reboot would only cut its
 * step-down short.
 */
function noteOutlived({ spec, now }: Draft, fence: Fence, command: CommandAttempt): void {
  if (command.trouble !== undefined && triesDemotion(spec, fence))
    command.retryAt = now + spec.timeouts.switchover;
}

export function absorbFenceCommand(
  draft: Draft,
  fence: Fence,
  { reply, problem }: ResultOf<'fence-peer'>,
): void {
  const { node } = fence;
  const { command } = fence.attempts;
  if (!command) return;
  if (!problem) command.exitedAt = draft.now;
  // The next try names the new boot.
  if (reply?.outcome === 'rebooted' || (problem?.kind !== 'failed' && problem?.kind !== 'unanswered')) return;
  if (reply?.outcome === 'done') noteOutlived(draft, fence, command);
  if (command.trouble === undefined)
    draft.record('fence-command-failed', `The fencing command against ${node} failed (${problem.message}).`, {
      node,
    });
  command.trouble = problem.message;
}
