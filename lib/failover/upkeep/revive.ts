import { backoffMs } from '../../base/pacing.ts';
import { MINUTE, SECOND } from '../../base/time.ts';
import { refusalToFollow } from '../../guard/notes.ts';
import { copyOf } from '../data/copies.ts';
import { afterFork } from '../data/succession.ts';
import type { Result } from '../state/effects.ts';
import type { Fence } from '../state/fence.ts';
import { inspectionOf, inspectionAbout } from '../state/inspection.ts';
import { mayLand } from '../state/late-calls.ts';
import type { Draft, Plan } from '../state/plan.ts';
import { areProbesProven, servingNode } from '../state/roles.ts';
import { electsItself } from '../state/settings.ts';
import type { NodeRef } from '../state/state.ts';
import { nodeNames, verdictOf } from '../state/view.ts';
import { channelObstacle } from '../takeover/candidates.ts';
import { allowanceMs } from '../takeover/start-time.ts';

/** A `restart` command would cut short the start that a supervisor or a boot is about to make. */
const SUPERVISOR_MS = 5 * SECOND;
const LONGEST_WAIT_MS = 10 * MINUTE;

/** Starts dead services again. Each comes up as a standby, so no active is needed. */
export function startDeadServices(plan: Plan): void {
  const { view, spec, breadcrumb, now } = plan;
  const { canRevive } = spec.traits;
  if (!canRevive && !spec.traits.canRestart) return;
  for (const node of nodeNames(view)) {
    const inspection = inspectionOf(view, node);
    const { health } = verdictOf(view, node);
    if (health === 'healthy') delete inspection?.revival;
    if (health !== 'refused' || !inspection || !mayRevive(plan, node)) continue;
    // A service may load for minutes before it listens, and one that cannot start is tried less and less often.
    const { count, at } = (inspection.revival ??= { count: 0, at: now });
    const timeoutMs = allowanceMs(plan, 'start');
    const firstMs = canRevive ? 0 : SUPERVISOR_MS;
    const waitMs =
      count === 0 ? firstMs : backoffMs(timeoutMs, count - 1, Math.max(LONGEST_WAIT_MS, timeoutMs));
    if (now < at + waitMs) continue;
    const target = plan.nodeRef(node);
    const start = { epoch: breadcrumb.epoch, boot: inspection.boot, timeoutMs };
    plan.start(canRevive ? { kind: 'revive', ...target } : { kind: 'restart-standby', ...target, ...start });
  }
}

function mayRevive(plan: Plan, node: string): boolean {
  const { breadcrumb, spec, state, view } = plan;
  const { takeover, fences, served } = breadcrumb;
  const isLeftToPeople =
    spec.rejoin === 'manual' ||
    spec.mode === 'observe' ||
    state.operator.paused ||
    state.operator.drained[node];
  const fence = fences[node];
  if (isLeftToPeople || (fence && !isOnlyWaiting(plan, fence))) return false;
  if (takeover && takeover.step !== 'placing') return false;
  // A port that no active has ever answered on may be mistyped.
  if (served === undefined || !areProbesProven(plan, 'active')) return false;
  if (!spec.traits.canRevive && !mayRestartStandby(plan, node)) return false;
  // It could win the election just before a late kill arrived.
  if (electsItself(spec) && mayLand(plan, 'demotion', node)) return false;
  return channelObstacle(view, node) === undefined;
}

/** A `restart` command ends whatever runs there, so the port must be one that a standby has answered on. */
function mayRestartStandby(plan: Plan, node: string): boolean {
  const { breadcrumb, restraint, state, view } = plan;
  if (restraint || breadcrumb.table === undefined || !areProbesProven(plan, 'standby')) return false;
  // The active has restarts of its own, and a standby that comes up may overwrite a copy that is being kept.
  return node !== servingNode(state) && copyOf(view, node).is !== 'diverged';
}

/**
 * Whether the fence only waits for there to be an active. Such a fence must not keep its node from being started, and
 * becoming that active.
 */
function isOnlyWaiting({ state }: Plan, { proof, phase, undo, standby, rejoin }: Fence): boolean {
  // A dead service cannot step down, so a fence that was given up may never get its proof.
  const isFenced = proof === 'inactive' || phase === 'rejoining';
  return servingNode(state) === undefined && isFenced && !undo && !standby.isRewriting && rejoin !== 'held';
}

export function absorbRevival(draft: Draft, target: NodeRef, { effect, reply, problem }: Result): void {
  const inspection = inspectionAbout(draft, target);
  if (!inspection || !reply || problem?.kind === 'pending' || reply.outcome === 'rebooted') return;
  // A start that a later command, such as a demotion, has cut short is no failed try, and earns no wait.
  if (effect.kind === 'revive' && reply.outcome === 'stale') return;
  inspection.revival = { count: (inspection.revival?.count ?? 0) + 1, at: draft.now };
  delete inspection.seat;
  // A `rejoin` that the record has lost left its data half replaced, so only another can mend it.
  const { active, data, served } = draft.state.breadcrumb;
  const isKept = !active || target.node === served || data?.copies[target.node]?.is === 'diverged';
  if (data && !isKept && refusalToFollow(reply.notes) === 'too-far-behind')
    data.copies[target.node] = { ...afterFork(draft.spec), instanceId: target.instanceId };
  const outcome = problem ? `starting it failed (${problem.message})` : 'has been started again';
  draft.record(
    problem ? 'service-start-failed' : 'service-started',
    `The service on ${target.node} was not running, and ${outcome}.`,
    {
      node: target.node,
    },
  );
}
