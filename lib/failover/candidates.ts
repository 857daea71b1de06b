import { isInDoubt } from '../core/fence.ts';
import { imminentNotice } from '../core/notices.ts';
import { traitsOf } from '../core/presets.ts';
import { servingNode } from '../core/roles.ts';
import type { Checkup, Fence } from '../core/state.ts';
import { MINUTE, SECOND } from '../core/time.ts';
import { mayBeDemotedLate } from '../core/transitions.ts';
import { isCurrent, nodeNames, type Situation, verdictOf } from '../core/view.ts';
import { healthInWords } from '../core/words.ts';

const CHANNEL_TRUSTED_MS = 5 * MINUTE;

export interface Leniency {
  /** An operator is asking, so an earlier failed promotion is no bar. */
  asked?: boolean;
  allowNotReady?: boolean;
  /** For reasons and alarms, which one missed probe should not change. */
  overlookBlips?: boolean;
}

/** Why a node could not take over now, as a clause; undefined if it could. */
export function obstacle(situation: Situation, node: string, leniency: Leniency = {}): string | undefined {
  const { group, state } = situation;
  const member = group.spec.nodes[node];
  if (!member) return 'it is not in the group';
  if (member.priority === 0) return 'its priority is 0';
  if (state.wishes.drained[node] !== undefined) return 'it is drained';

  const fence = state.breadcrumb.fences[node];
  if (fence && !isHarmless(situation, node, fence, leniency)) {
    return servingNode(state) === undefined && isHarmless(situation, node, fence, { allowNotReady: true })
      ? NOT_READY
      : fenceObstacle(situation, fence);
  }
  if (mayBeDemotedLate(state.breadcrumb, node, situation.now)) return LATE_DEMOTION;
  const { fencing, evicting } = situation.neighbours(member.instanceId);
  if (fencing ?? evicting) return `group ${fencing ?? evicting} is fencing its instance`;

  const { health, members } = verdictOf(situation, node);
  const overlooked = health === 'suspect' && leniency.overlookBlips;
  if (health !== 'healthy' && !overlooked) return `it ${healthInWords({ health, members })}`;
  return (
    channelObstacle(situation, node) ??
    (leniency.allowNotReady ? undefined : readinessObstacle(situation, node)) ??
    (leniency.asked || !isBackingOff(situation, node) ? undefined : 'its last promotion failed')
  );
}

export const NOT_READY = 'it is not known to be caught up';

const LATE_DEMOTION = 'a command to end its role could still reach it';

export function readinessObstacle(situation: Situation, node: string): string | undefined {
  if (!traitsOf(situation.group.spec).ownReadiness)
    return isCaughtUp(situation, node) ? undefined : NOT_READY;
  return verdictOf(situation, node).ready ? undefined : 'it is not ready, as in safe mode or as an observer';
}

/** Why commands and clients might not reach a node. */
export function channelObstacle(situation: Situation, node: string): string | undefined {
  const checkup = checkupOf(situation, node);
  if (checkup?.quarantined) return 'it is in the quarantine security group';
  if (!situation.group.spec.service) return undefined;
  if (!checkup) return 'its SSM agent has not been tried yet';
  const answered =
    checkup.answeredAt !== undefined && situation.now < checkup.answeredAt + CHANNEL_TRUSTED_MS;
  return answered ? undefined : 'it has not answered through SSM lately';
}

export function checkupOf(situation: Situation, node: string): Checkup | undefined {
  const checkup = situation.state.checkups[node];
  return checkup && isCurrent(situation, node, checkup) ? checkup : undefined;
}

/** The nodes that could take over, best first. */
export function candidates(situation: Situation, leniency: Leniency = {}): string[] {
  const { group, state } = situation;
  const { served, failedPromotions } = state.breadcrumb;
  const rank = (node: string) => [
    Number(verdictOf(situation, node).role === 'active'),
    -(failedPromotions[node]?.count ?? 0),
    Number(node === served),
    Number(imminentNotice(checkupOf(situation, node), situation.wallTime) === undefined),
    group.spec.nodes[node]?.priority ?? 0,
  ];
  return standbys(situation)
    .filter((node) => obstacle(situation, node, leniency) === undefined)
    .sort((left, right) => {
      const ofRight = rank(right);
      return rank(left).reduce((order, value, index) => order || (ofRight[index] ?? 0) - value, 0);
    });
}

/** Why nobody can take over, as a clause. */
export function obstacles(situation: Situation, leniency: Leniency = {}): string {
  return standbys(situation)
    .map((node) => `${node}: ${obstacle(situation, node, leniency) ?? 'it is ready'}`)
    .join('; ');
}

function standbys(situation: Situation): string[] {
  const serving = servingNode(situation.state);
  return nodeNames(situation).filter((node) => node !== serving);
}

/** With nobody serving, a node that was only ever sent commands may return at once: a new epoch outranks them. */
function isHarmless(situation: Situation, node: string, fence: Fence, leniency: Leniency): boolean {
  const { group, state } = situation;
  if (servingNode(state) !== undefined && !leniency.allowNotReady) return false;
  if (fence.before || fence.terminated || fence.rewriting) return false;
  if (!isCurrent(situation, node, fence) || fence.rejoin === 'held') return false;
  const needsRejoin = group.spec.service?.commands?.rejoin !== undefined || group.spec.rejoin === 'manual';
  return !needsRejoin || hasNewestData(situation, node) || leniency.allowNotReady === true;
}

function fenceObstacle(situation: Situation, fence: Fence): string {
  if (fence.terminated) return 'its instance is terminated';
  if (fence.liftedAt === undefined) return 'it is fenced';
  if (fence.awaits) return `group ${fence.awaits} is keeping its instance fenced`;
  if (fence.isolation === 'undone' && isInDoubt(fence, situation.now)) {
    return 'an EC2 call about it has an unknown outcome and could land for up to five minutes';
  }
  return fence.trouble ? `its rejoin is held up (${fence.trouble})` : 'it is rejoining';
}

function isCaughtUp(situation: Situation, node: string): boolean {
  return !situation.group.spec.ready || hasNewestData(situation, node) || !!verdictOf(situation, node).ready;
}

/** Before anyone has served there is nothing to catch up with, and whoever served last has it all. */
function hasNewestData({ state: { breadcrumb } }: Situation, node: string): boolean {
  return breadcrumb.served === undefined || breadcrumb.served === node;
}

function isBackingOff({ state, now }: Situation, node: string): boolean {
  const failed = state.breadcrumb.failedPromotions[node];
  return failed !== undefined && now < failed.at + Math.min(SECOND * 2 ** (failed.count - 1), MINUTE);
}
