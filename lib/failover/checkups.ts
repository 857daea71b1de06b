import { channelObstacle, checkupOf } from './candidates.ts';
import { scatter } from '../core/digest.ts';
import type { Lookout } from '../core/notices.ts';
import { traitsOf } from '../core/presets.ts';
import { servingNode } from '../core/roles.ts';
import type { GroupState, Stamp } from '../core/state.ts';
import { MINUTE, SECOND } from '../core/time.ts';
import { nodeNames, verdictOf } from '../core/view.ts';
import type { Plan } from './plan.ts';

const ROUTINE_MS = MINUTE;
/** Many shards check less often, to leave most of SSM's rate to takeovers, yet often enough for a channel to be trusted. */
const CROWDED_MS = { perShard: 10 * SECOND, most: 4 * MINUTE };
const AFTER_TROUBLE_MS = 5 * SECOND;
/** A Spot notice gives two minutes, and a switchover needs most of them. */
const SPOT_ACTIVE_MS = 10 * SECOND;
const MAINTENANCE_MS = 5 * MINUTE;
const CHECKUP_TIMES = new Set(['at', 'answeredAt', 'triedAt']);

/** Tries each node's command channel ahead of need, so that no active is fenced for a node that cannot be promoted. */
export function scheduleCheckups(plan: Plan): void {
  const { view, state, breadcrumb } = plan;
  for (const node of Object.keys(state.checkups)) if (!checkupOf(view, node)) delete state.checkups[node];
  const dueAt = lastTurn(plan);

  for (const node of nodeNames(view)) {
    const checkup = checkupOf(view, node);
    const isUp = verdictOf(view, node).health === 'healthy';
    const lacksSeat = traitsOf(plan.spec).electsItself && checkup?.seat === undefined;
    const isUnsettled =
      lacksSeat || channelObstacle(view, node) !== undefined || breadcrumb.table === undefined;
    const isFenced = breadcrumb.fences[node]?.before !== undefined;
    const at = checkup?.at;
    if (!at || at < dueAt || (isUp && isUnsettled && !isFenced && plan.now >= at + AFTER_TROUBLE_MS))
      plan.start({ kind: 'checkup', ...plan.member(node) });
    if (!breadcrumb.takeover) lookForNotices(plan, node);
  }
}

/** Groups take turns, since checking all at once would starve the probes. A group's nodes share a turn, and a write. */
function lastTurn({ view, group, now }: Plan): Stamp {
  const routineMs = Math.max(ROUTINE_MS, Math.min(view.shards * CROWDED_MS.perShard, CROWDED_MS.most));
  return now - ((now + scatter(group.name, routineMs)) % routineMs);
}

/** Whether checkups have found everything as it was, so that only their times differ. */
export function isOnlyFresher(before: GroupState, after: GroupState): boolean {
  const timeless = (state: GroupState) =>
    JSON.stringify({ ...state, checkups: undefined }) +
    JSON.stringify(state.checkups, (key, value: unknown) => (value && CHECKUP_TIMES.has(key) ? 0 : value));
  return timeless(before) === timeless(after);
}

function lookForNotices(plan: Plan, node: string): void {
  const checkup = checkupOf(plan.view, node);
  if (!checkup) return;
  const isActive = node === servingNode(plan.state);
  const isDue = (last: Lookout | undefined, interval: number) =>
    !last ||
    plan.now >= last.triedAt + interval ||
    (isActive && last.notice !== undefined && last.triedAt < (plan.breadcrumb.settledAt ?? 0));
  const { spotRequestId, interruption, maintenance } = checkup;
  if (isDue(maintenance, MAINTENANCE_MS)) plan.start({ kind: 'maintenance', ...plan.member(node) });
  if (spotRequestId !== undefined && isDue(interruption, isActive ? SPOT_ACTIVE_MS : ROUTINE_MS))
    plan.start({ kind: 'interruption', ...plan.member(node), spotRequestId });
}
