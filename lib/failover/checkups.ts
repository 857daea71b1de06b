import { channelObstacle, checkupOf } from './candidates.ts';
import { guestAddresses } from '../core/address-spec.ts';
import { scatter } from '../core/digest.ts';
import { LATE_CALL_MS } from '../core/fence.ts';
import { isSameJson } from '../core/json.ts';
import { unfitness } from '../core/node-notes.ts';
import type { Lookout } from '../core/notices.ts';
import { traitsOf } from '../core/presets.ts';
import { servingNode } from '../core/roles.ts';
import type { GroupState, Stamp } from '../core/state.ts';
import { MINUTE, SECOND } from '../core/time.ts';
import { nodeNames, verdictOf } from '../core/view.ts';
import { isFailure } from '../health/detector.ts';
import type { Plan } from './plan.ts';

/** Every call is an event in CloudTrail, so a node is looked at seldom while all is well. */
const AT_REST_MS = 5 * MINUTE;
const UNSETTLED_MS = MINUTE;
/** Many shards check less often, to leave most of SSM's rate to takeovers. */
const CROWDED_MS = { perShard: 10 * SECOND, most: 4 * MINUTE };
const AFTER_TROUBLE_MS = 5 * SECOND;
/** For so long, a takeover has SSM and the watcher's CPU to itself. */
const URGENT_MS = 30 * SECOND;
/** A Spot notice gives two minutes, and a switchover needs most of them. */
const SPOT_ACTIVE_MS = 10 * SECOND;
const MAINTENANCE_MS = 5 * MINUTE;
const CHECKUP_TIMES = new Set(['at', 'answeredAt', 'triedAt']);

/** Tries each node's command channel ahead of need, so that no active is fenced for a node that cannot be promoted. */
export function scheduleCheckups(plan: Plan): void {
  const { view, state, breadcrumb } = plan;
  for (const node of Object.keys(state.checkups)) if (!checkupOf(view, node)) delete state.checkups[node];

  const active = activeToTell(plan);
  for (const node of nodeNames(view)) {
    const checkup = checkupOf(view, node);
    const isUp = verdictOf(view, node).health === 'healthy';
    const lacksSeat = traitsOf(plan.spec).electsItself && checkup?.seat === undefined;
    const isTroubled =
      lacksSeat ||
      channelObstacle(view, node) !== undefined ||
      (unfitness(plan.spec, checkup?.notes) !== undefined && isRecent(plan)) ||
      breadcrumb.table === undefined;
    const isFenced = breadcrumb.fences[node]?.before !== undefined;
    const at = checkup?.at ?? 0;
    const effect = { kind: 'checkup', ...plan.member(node), active } as const;
    const isUntold = active && checkup?.toldOf !== active.epoch && isUp;
    if (!at || isUntold || (isUp && isTroubled && !isFenced && plan.now >= at + AFTER_TROUBLE_MS))
      plan.start(effect);
    else if (!isAtRest(plan, node) && at < lastTurn(plan, unsettledMs(plan))) plan.start(effect);
    else if (at < lastTurn(plan, AT_REST_MS)) plan.start({ ...effect, urgency: 'routine' });
    if (!breadcrumb.takeover) lookForNotices(plan, node);
  }
}

/** Only a node that has addresses to configure needs to know, and the `promote` command sees to them itself. */
function activeToTell({ spec, group, state, breadcrumb }: Plan) {
  const { direct, electsItself } = traitsOf(spec);
  const ip = group.hosts[servingNode(state) ?? '']?.privateIp;
  const isWanted = spec.service && guestAddresses(spec.addresses).length > 0;
  if (!isWanted || !ip || !breadcrumb.active || (breadcrumb.takeover && !direct && !electsItself))
    return undefined;
  return { ip, epoch: breadcrumb.active.epoch };
}

function isAtRest(plan: Plan, node: string): boolean {
  const { breadcrumb, state, view, now } = plan;
  if (breadcrumb.takeover) return now < breadcrumb.takeover.startedAt + URGENT_MS;
  const isWell = !isFailure(verdictOf(view, node).health) && !breadcrumb.fences[node];
  return isWell && state.alarms.length === 0 && !checkupOf(view, node)?.notes && !isRecent(plan);
}

/** Whether a node may still be coming back from the last takeover, or a call from then still land. */
function isRecent({ breadcrumb: { settledAt }, now }: Plan): boolean {
  return settledAt !== undefined && now < settledAt + 2 * LATE_CALL_MS;
}

function unsettledMs({ view }: Plan): number {
  return Math.max(UNSETTLED_MS, Math.min(view.shards * CROWDED_MS.perShard, CROWDED_MS.most));
}

/** Groups take turns, since checking all at once would starve the probes. A group's nodes share a turn, and a write. */
function lastTurn({ group, now }: Plan, everyMs: number): Stamp {
  return now - ((now + scatter(group.name, everyMs)) % everyMs);
}

/** Whether checkups have found everything as it was, so that only their times differ. */
export function isOnlyFresher(before: GroupState, after: GroupState): boolean {
  const withoutTime = (key: string, value: unknown) => (value && CHECKUP_TIMES.has(key) ? 0 : value);
  const timeless = (state: GroupState) =>
    JSON.stringify({
      ...state,
      checkups: JSON.parse(JSON.stringify(state.checkups, withoutTime)) as unknown,
    });
  return isSameJson(timeless(before), timeless(after));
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
  if (spotRequestId !== undefined && isDue(interruption, isActive ? SPOT_ACTIVE_MS : MINUTE))
    plan.start({ kind: 'interruption', ...plan.member(node), spotRequestId });
}
