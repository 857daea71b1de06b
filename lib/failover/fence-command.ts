import { isAlwaysTrue } from '../core/rules/always-true.ts';
import { checkupOf } from './candidates.ts';
import { DELIVERY_MS } from '../core/effects.ts';
import { isUninvited, LATE_CALL_MS, triesDemotion } from '../core/fence.ts';
import { mayBeDown } from '../health/report.ts';
import { servingNode } from '../core/roles.ts';
import type { GroupSpec } from '../core/spec.ts';
import type { Fence, FenceCommand, Member, Stamp } from '../core/state.ts';
import { SECOND } from '../core/time.ts';
import { SEND_WINDOW_MS, SKEW_MS } from '../core/transitions.ts';
import { isCurrent, verdictOf } from '../core/view.ts';
import type { Plan } from './plan.ts';
import { recordLateDemotion } from './transitions.ts';

/** How old a watcher's word on a role can be, beyond a probe that gets no answer. */
const STALE_ROLE_MS = 4 * SECOND;

/** Runs the user's fencing command on another node. Returns true while the hard methods are to wait for it. */
export function runFenceCommand(plan: Plan, victim: Member, fence: Fence): boolean {
  const { spec, breadcrumb, now } = plan;
  if (spec.fencing.command === undefined) return false;
  const command = (fence.command ??= { since: now });
  if (command.exitedAt !== undefined) weighExit(plan, victim.node, fence, command);
  if (fence.proof === 'inactive') return true;
  if (command.exitedAt !== undefined) return command.trouble === undefined;
  if (servingNode(plan.state) !== undefined && now < (command.retryAt ?? now)) return false;

  const on = executor(plan, victim.node);
  if (!on || now < (breadcrumb.promotable?.[victim.node] ?? 0)) {
    command.trouble = on ? 'it must wait until no promotion can still arrive' : 'no other node can run it';
    return false;
  }
  const name = { kind: 'fence-peer', ...victim, epoch: breadcrumb.epoch } as const;
  if (plan.canStart(name)) {
    if (!command.isAnnounced) {
      const reason = `${victim.node} has not stood down, so ${on.node} is running the fencing command.`;
      plan.record('fence', reason, { node: victim.node });
    }
    command.isAnnounced = true;
    const ticket = recordLateDemotion(plan, victim, LATE_CALL_MS);
    plan.start({ ...name, fenceId: fence.id, ticket, on, boot: checkupOf(plan.view, on.node)?.boot });
  }

  const setback = plan.setback(name);
  const isUndeliverable = setback?.kind === 'unavailable' || setback?.kind === 'rejected';
  if (plan.isOverdue(name, command.since + (isUndeliverable ? 0 : spec.timeouts.fence + DELIVERY_MS)))
    command.trouble ??= setback?.message ?? 'no answer came';
  return command.trouble === undefined;
}

function executor(plan: Plan, victim: string): Member | undefined {
  const { takeover, active } = plan.breadcrumb;
  const on = takeover?.candidate ?? (servingNode(plan.state) === undefined ? undefined : active);
  return on && on.node !== victim && isCurrent(plan.view, on.node, on) ? plan.member(on.node) : undefined;
}

/** The holder has looked for itself, but may be the one watcher that cannot see the node. */
function weighExit(plan: Plan, node: string, fence: Fence, command: FenceCommand): void {
  const { fencing, failAfter } = plan.spec;
  const verdict = verdictOf(plan.view, node);
  const patienceMs = Math.max(failAfter.hung, failAfter.silent) + STALE_ROLE_MS;
  if (isAlwaysTrue(fencing.command ?? '')) {
    command.trouble = 'it exits 0 whatever happens';
  } else if (!verdict.seenActive && mayBeDown(verdict)) {
    fence.proof = 'inactive';
    const checkup = checkupOf(plan.view, node);
    if (checkup && isUninvited(fence.cause)) checkup.killedAt = plan.now;
    plan.record('fence', `The fencing command has made ${node} inactive.`, { node });
  } else if (plan.now > (command.exitedAt ?? 0) + patienceMs) {
    if (verdict.seenActive) noteOutlived(plan.spec, fence, command, plan.now);
    command.trouble = `it exited with 0, but ${node} ${verdict.seenActive ? 'still acts as active' : 'still answers'}`;
    delete command.exitedAt;
  }
}

/** A node that outlives the fencing command twice may be rebooting into its old role, and another reboot would only cut its step-down short. */
export function noteOutlived(spec: GroupSpec, fence: Fence, command: FenceCommand, now: Stamp): void {
  if (command.trouble !== undefined && triesDemotion(spec, fence))
    command.retryAt = now + spec.timeouts.switchover;
}

/** The command does not pass through its victim's guard, which would still obey a promotion on its way. */
export function notePromotionSent(plan: Plan, node: string, timeoutMs: number): void {
  if (plan.spec.fencing.command === undefined) return;
  const beginsWithinMs = SEND_WINDOW_MS + timeoutMs + DELIVERY_MS + SKEW_MS;
  (plan.breadcrumb.promotable ??= {})[node] = plan.now + beginsWithinMs + timeoutMs;
}
