import { channelObstacle, checkupOf } from './candidates.ts';
import { traitsOf } from '../core/presets.ts';
import { probeSettings } from '../core/roles.ts';
import { MINUTE } from '../core/time.ts';
import { mayBeDemotedLate } from '../core/transitions.ts';
import { nodeNames, verdictOf } from '../core/view.ts';
import type { Plan } from './plan.ts';

const LONGEST_WAIT_MS = 10 * MINUTE;

/** Starts dead daemons again. Each comes up as a standby with its data as it was, so no active is needed. */
export function reviveTheDead(plan: Plan): void {
  const { view, spec, now } = plan;
  for (const node of nodeNames(view)) {
    const checkup = checkupOf(view, node);
    const { health } = verdictOf(view, node);
    if (health === 'healthy') delete checkup?.revival;
    if (health !== 'refused' || !checkup || !mayRevive(plan, node)) continue;
    // A daemon may load for minutes before it listens, and one that cannot start is not tried for ever at once.
    const { count = 0, at = -Infinity } = checkup.revival ?? {};
    if (now >= at + Math.min(spec.timeouts.start * 2 ** (count - 1), LONGEST_WAIT_MS))
      plan.start({ kind: 'revive', ...plan.member(node) });
  }
}

function mayRevive(plan: Plan, node: string): boolean {
  const { breadcrumb, spec, state } = plan;
  const { takeover, fences, proven, served } = breadcrumb;
  const isLeftToPeople =
    spec.rejoin === 'manual' || spec.mode === 'observe' || state.wishes.paused || state.wishes.drained[node];
  if (isLeftToPeople || fences[node] || (takeover && takeover.step !== 'placing')) return false;
  // A port that no active has ever answered on may be mistyped.
  if (served === undefined || proven.active !== probeSettings(spec)) return false;
  // Nothing could keep it from winning just before a late kill.
  if (traitsOf(spec).electsItself && mayBeDemotedLate(breadcrumb, node, plan.now)) return false;
  return channelObstacle(plan.view, node) === undefined;
}
