/** A rogue is a node that acts as active, though it was not told to. */
import { naming } from '../../base/words.ts';
import { ROLE_WAIT_MS } from '../../health/role-tracker.ts';
import { noteOtherWriters } from '../data/writers.ts';
import { escalate } from '../fence/escalate.ts';
import { openFence, openFenceBesideActive } from '../fence/open.ts';
import { isProven } from '../state/fence.ts';
import type { Plan } from '../state/plan.ts';
import { areProbesProven } from '../state/roles.ts';
import { electsItself, hasRoles } from '../state/settings.ts';
import { enterStep, type Takeover } from '../state/takeover.ts';
import { isCurrent, isRoleUnread, nodeNames, verdictOf } from '../state/view.ts';
import { resourceHolder } from './resources.ts';

/** A standby that acts as active beside the real one, or a fenced node that has come back. */
export function fenceRogues(plan: Plan, active: string): void {
  for (const node of roguesBeside(plan, active)) {
    const finding = `${node} acts as active${naming(verdictOf(plan.view, node).members)} beside ${active}`;
    if (!areProbesProven(plan, 'standby')) {
      plan.askOperator(
        `${finding}, but these probes have never shown any node as a standby and may be wrong, so it is left alone; ` +
          `check their settings, or run \`understudy fence ${plan.group.name} ${node}\`.`,
        { code: 'fence', node },
      );
    } else if (plan.mayAct(finding, 'demote it')) {
      // The probes may have proved themselves in this very decision, and once fenced it counts as accounted for.
      noteOtherWriters(plan);
      openFenceBesideActive(plan, node, 'rogue');
      plan.record('second-active', `${finding}, so it is being demoted.`, { node, alarm: 'two-actives' });
    }
  }
}

/**
 * While the active may have failed, one node that acts as active in its place is spared. If there are two, both are
 * fenced.
 */
export function fenceRivalStandIns(plan: Plan, active: string): void {
  if (!plan.breadcrumb.takeover && roguesBeside(plan, active).length > 1) fenceRogues(plan, active);
}

/**
 * While nobody can be promoted, one node that acts as active is spared. If possible it is one without a fence, and then
 * the one that clients reach.
 */
export function fenceAllButOne(plan: Plan): void {
  const { fences, served } = plan.breadcrumb;
  const acting = roguesBeside(plan, undefined);
  const ranked = [resourceHolder(plan), served, ...acting].flatMap((node) =>
    acting.filter((one) => one === node),
  );
  const spared = ranked.find((node) => !fences[node]) ?? ranked[0];
  if (spared !== undefined) fenceRogues(plan, spared);
}

/**
 * While a takeover waits, someone may promote a node, or one that remembers its role may come back. It is fenced first.
 */
export function fenceLatecomers(plan: Plan, takeover: Takeover): void {
  if (!areProbesProven(plan, 'standby')) return;
  for (const node of roguesBeside(plan, takeover.candidate.node)) {
    const fence = plan.breadcrumb.fences[node];
    if (fence && !isCurrent(plan.view, node, fence)) continue;
    // A new epoch would send the command that is under way again.
    const isCommanding =
      takeover.step === 'promoting' || (takeover.step === 'restarting' && takeover.restartedAt === undefined);
    if (isCommanding) openFence(plan, plan.nodeRef(node), 'rogue');
    else openFenceBesideActive(plan, node, 'rogue');
    plan.record('second-active', `${node} has begun to act as active, so it is being demoted.`, { node });
    if (takeover.step === 'comparing' || takeover.step === 'attaching')
      enterStep(takeover, 'fencing', plan.now);
  }
}

/**
 * A promotion or a restart may take minutes. If only one node acts as active meanwhile, it is spared in case the
 * takeover fails. If two do, the rogues are fenced.
 */
export function fenceAllButStandIn(plan: Plan, takeover: Takeover): void {
  const { view, breadcrumb } = plan;
  const acting = nodeNames(view).filter((node) => verdictOf(view, node).seenActive);
  if (acting.length > 1) fenceLatecomers(plan, takeover);
  // During a restart in place, `advanceFences` goes on with the fences.
  if (takeover.cause === 'restart') return;
  for (const fence of Object.values(breadcrumb.fences))
    if (fence.cause === 'rogue' && !isProven(plan.spec, fence)) escalate(plan, fence);
}

/**
 * Whether some node's role has yet to be read after a restart or a failed promotion. Those may take minutes, in which
 * it may have become active. So may the wait before a takeover, if that began before the roles had been read again.
 */
export function mayHideLatecomer(
  plan: Plan,
  { candidate, restartedAt, startedAt, beganBlind }: Takeover,
): boolean {
  const { breadcrumb, view, now } = plan;
  const failedAt = Object.values(breadcrumb.failedPromotions).map(({ at }) => at);
  const isFresh =
    now < Math.max(restartedAt ?? (beganBlind ? startedAt : -Infinity), ...failedAt) + ROLE_WAIT_MS;
  const isUnread = (node: string) => node !== candidate.node && isRoleUnread(view, node);
  return isFresh && hasRoles(plan.spec) && nodeNames(view).some(isUnread);
}

/** A node whose fence has not yet proved it inactive is being dealt with already. */
function roguesBeside({ breadcrumb: { fences }, spec, view }: Plan, rightful: string | undefined): string[] {
  if (electsItself(spec)) return [];
  return nodeNames(view).filter(
    (node) =>
      node !== rightful &&
      verdictOf(view, node).role === 'active' &&
      (!fences[node] || fences[node].proof === 'inactive'),
  );
}
