import { traitsOf } from '../core/presets.ts';
import { areProbesProven, servingNode } from '../core/roles.ts';
import type { Fence } from '../core/state.ts';
import { doubled, MINUTE, SECOND } from '../core/time.ts';
import { mayBeDemotedLate } from '../core/transitions.ts';
import { nodeNames, verdictOf } from '../core/view.ts';
import { allowanceMs } from './allowance.ts';
import { channelObstacle, checkupOf } from './candidates.ts';
import { commandsOf, copyOf } from './data/copies.ts';
import type { Plan } from './plan.ts';

/** A `restart` command would cut short the start that a supervisor or a boot is about to make. */
const SUPERVISOR_MS = 5 * SECOND;
const LONGEST_WAIT_MS = 10 * MINUTE;

/** Starts dead services again. Each comes up as a standby, so no active is needed. */
export function reviveTheDead(plan: Plan): void {
  const { view, spec, breadcrumb, now } = plan;
  const { revives } = traitsOf(spec);
  if (!revives && commandsOf(spec).restart === undefined) return;
  for (const node of nodeNames(view)) {
    const checkup = checkupOf(view, node);
    const { health } = verdictOf(view, node);
    if (health === 'healthy') delete checkup?.revival;
    if (health !== 'refused' || !checkup || !mayRevive(plan, node)) continue;
    // A service may load for minutes before it listens, and one that cannot start is not tried for ever at once.
    const { count, at } = (checkup.revival ??= { count: 0, at: now });
    const timeoutMs = allowanceMs(plan, 'start');
    const firstMs = revives ? 0 : SUPERVISOR_MS;
    const waitMs =
      count === 0 ? firstMs : doubled(timeoutMs, count - 1, Math.max(LONGEST_WAIT_MS, timeoutMs));
    if (now < at + waitMs) continue;
    const member = plan.member(node);
    const start = { epoch: breadcrumb.epoch, boot: checkup.boot, timeoutMs };
    plan.start(revives ? { kind: 'revive', ...member } : { kind: 'restart-standby', ...member, ...start });
  }
}

function mayRevive(plan: Plan, node: string): boolean {
  const { breadcrumb, spec, state, view } = plan;
  const { takeover, fences, served } = breadcrumb;
  const { revives, electsItself } = traitsOf(spec);
  const isLeftToPeople =
    spec.rejoin === 'manual' || spec.mode === 'observe' || state.wishes.paused || state.wishes.drained[node];
  const fence = fences[node];
  if (isLeftToPeople || (fence && !isOnlyWaiting(plan, fence))) return false;
  if (takeover && takeover.step !== 'placing') return false;
  // A port that no active has ever answered on may be mistyped.
  if (served === undefined || !areProbesProven(plan, 'active')) return false;
  if (!revives && !mayRestartStandby(plan, node)) return false;
  // Nothing could keep it from winning just before a late kill.
  if (electsItself && mayBeDemotedLate(breadcrumb, node, plan.now)) return false;
  return channelObstacle(view, node) === undefined;
}

/** A `restart` command ends whatever runs there, so the port must be one that a standby has answered on. */
function mayRestartStandby(plan: Plan, node: string): boolean {
  const { breadcrumb, restraint, state, view } = plan;
  if (restraint || breadcrumb.table === undefined || !areProbesProven(plan, 'standby')) return false;
  // The active has restarts of its own, and a standby that comes up may overwrite a copy that is being kept.
  return node !== servingNode(state) && copyOf(view, node).is !== 'diverged';
}

/** A fence that waits only for an active to rejoin under must not keep its node from becoming that active. */
function isOnlyWaiting({ state }: Plan, { proof, liftedAt, before, rewriting, rejoin }: Fence): boolean {
  // A dead service cannot step down, so a fence that was given up may never get its proof.
  const isFenced = proof === 'inactive' || liftedAt !== undefined;
  return servingNode(state) === undefined && isFenced && !before && !rewriting && rejoin !== 'held';
}
