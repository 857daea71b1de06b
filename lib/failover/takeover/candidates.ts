import { backoffMs } from '../../base/pacing.ts';
import { MINUTE, SECOND } from '../../base/time.ts';
import { unfitness } from '../../guard/notes.ts';
import { HEALTH_WORDS } from '../../health/report.ts';
import { isOutOfLine } from '../data/copies.ts';
import { dataObstacle, dataRank } from '../data/obstacles.ts';
import { type Reason, reasonOf } from '../state/codes.ts';
import { type Fence, hasProof, hasTouchedInstance, isInDoubt, isStoppedByOthers } from '../state/fence.ts';
import { imminentNotice, inspectionOf, needsStart } from '../state/inspection.ts';
import { mayLand, mayLoseVolumeLater } from '../state/late-calls.ts';
import { ailmentOf } from '../state/outage.ts';
import { servingNode } from '../state/roles.ts';
import { hasRoles } from '../state/settings.ts';
import { isAwake, phaseOf, sleepOf } from '../state/sleep.ts';
import { isCurrent, nodeNames, type Situation, verdictOf } from '../state/view.ts';
import { volumeObstacle } from '../state/volumes.ts';
import { conditionOf } from '../state/words.ts';

/** Two inspections may be lost to SSM's throttling. */
const CHANNEL_TRUSTED_MS = 16 * MINUTE;

export interface Leniency {
  /** An operator is asking, so an earlier failed promotion is no bar. */
  asked?: boolean;
  allowNotReady?: boolean;
  /** The operator has named this very node. */
  named?: boolean;
  /** For reasons and alarms, which one missed probe should not change. */
  overlookBlips?: boolean;
}

/** Why a node could not take over now, as a clause; undefined if it could. */
export function obstacle(situation: Situation, node: string, leniency: Leniency = {}): string | undefined {
  return codedObstacle(situation, node, leniency)?.text;
}

export function codedObstacle(
  situation: Situation,
  node: string,
  leniency: Leniency = {},
): Reason | undefined {
  const { group, state } = situation;
  const target = group.spec.nodes[node];
  if (!target) return reasonOf('not-in-group', 'it is not in the group');
  if (target.priority === 0) return reasonOf('priority-zero', 'its priority is 0');
  if (state.operator.drained[node] !== undefined) return reasonOf('drained', 'it is drained');

  const fence = state.breadcrumb.fences[node];
  if (fence && !mayReturnAtOnce(situation, node, fence, leniency)) return fenceObstacle(situation, fence);
  if (mayLand(situation, 'demotion', node)) return LATE_DEMOTION;
  const { zone = '' } = group.hosts[node] ?? {};
  if (mayLoseVolumeLater(situation, [target.instanceId, zone])) return LATE_DETACH;
  const { fencing, evicting } = situation.neighbours(target.instanceId);
  if (fencing ?? evicting)
    return reasonOf('shared-instance', `group ${fencing ?? evicting} is fencing its instance`);

  // It is on record for a moment each time that a standby is stopped.
  if (!leniency.overlookBlips && mayLand(situation, 'shutdown', node)) return LATE_SHUTDOWN;
  const doubtOfData = () =>
    acceptsLoss(situation, node, leniency) ? undefined : dataObstacle(situation, node);
  return (
    (isAwake(situation, node)
      ? unfitnessOf(situation, node, leniency)
      : reasonOf('cannot-start', startObstacle(situation, node, leniency))) ??
    reasonOf('volume-unavailable', volumeObstacle(situation, node)) ??
    reasonOf('data-in-doubt', doubtOfData()) ??
    (leniency.asked || !isBackingOff(situation, node)
      ? undefined
      : reasonOf('promotion-failed', lastFailure(situation, node)))
  );
}

/** What the probes and the inspections of a running node hold against it, as a clause. */
export function unfitnessOf(
  situation: Situation,
  node: string,
  { overlookBlips }: Leniency,
): Reason | undefined {
  const { group, state } = situation;
  const { health, role } = verdictOf(situation, node);
  const overlooked = health === 'suspect' && overlookBlips;
  if (health !== 'healthy' && !overlooked)
    return reasonOf(
      health === 'pending' ? 'checking-nodes' : 'unhealthy',
      `it ${conditionOf(situation, node)}`,
    );
  // Only its role can show whether a fenced node has restarted.
  if (state.breadcrumb.fences[node] && group.spec.role && role === undefined)
    return reasonOf('checking-nodes', `it ${HEALTH_WORDS.pending}`);
  return reasonOf(
    'unprepared',
    channelObstacle(situation, node) ??
      (hasRoles(group.spec) ? unfitness(inspectionOf(situation, node)?.notes)?.fact : undefined),
  );
}

/** A stopped standby is taken to be as it was when it last ran. After a failed start it is not counted on. */
function startObstacle(
  situation: Situation,
  node: string,
  { asked, overlookBlips }: Leniency,
): string | undefined {
  if (inspectionOf(situation, node)?.quarantined) return channelObstacle(situation, node);
  const { phase, failedStarts } = sleepOf(situation, node) ?? {};
  // An alarm should not end at each new try, but only once one has worked.
  const isTried = asked === true || (phase === 'booting' && !overlookBlips);
  return failedStarts && !isTried ? `it could not be started (${failedStarts.why})` : undefined;
}

/**
 * An operator who names no node expects a standby that is somewhat behind, not one that is blank or in another history.
 */
function acceptsLoss(situation: Situation, node: string, { allowNotReady, named }: Leniency): boolean {
  return allowNotReady === true && (named === true || !isOutOfLine(situation, node));
}

/** Whether its owner has said that it is not to be promoted. */
export function isBarred({ group, state }: Situation, node: string): boolean {
  return group.spec.nodes[node]?.priority === 0 || state.operator.drained[node] !== undefined;
}

const LATE_DEMOTION = reasonOf('awaiting-late-call', 'an earlier command to demote it could still reach it');
const LATE_SHUTDOWN = reasonOf('awaiting-late-call', unansweredCall('to stop it'));
const LATE_DETACH = reasonOf('awaiting-late-call', unansweredCall('to take a volume from it'));

function unansweredCall(purpose: string): string {
  return `EC2 has not answered a call ${purpose}, which could take effect for up to five minutes`;
}

/** Why commands and clients might not reach a node. */
export function channelObstacle(situation: Situation, node: string): string | undefined {
  const inspection = inspectionOf(situation, node);
  if (inspection?.quarantined) return 'it is in the quarantine security group';
  if (!hasRoles(situation.group.spec)) return undefined;
  if (!inspection) return 'its SSM agent has not been tried yet';
  const answered =
    inspection.answeredAt !== undefined && situation.now < inspection.answeredAt + CHANNEL_TRUSTED_MS;
  return answered ? undefined : 'it has not answered through SSM lately';
}

/** The nodes that could take over, best first. */
export function candidates(situation: Situation, leniency: Leniency = {}): string[] {
  const { group, state } = situation;
  const { failedPromotions } = state.breadcrumb;
  const rank = (node: string) => [
    Number(verdictOf(situation, node).role === 'active'),
    -(failedPromotions[node]?.count ?? 0),
    dataRank(situation, node),
    Number(imminentNotice(inspectionOf(situation, node), situation.wallTime) === undefined),
    // The one that would serve soonest.
    ['stopping', 'asleep', 'booting', 'awake'].indexOf(phaseOf(situation, node)),
    -(sleepOf(situation, node)?.failedStarts?.count ?? 0),
    group.spec.nodes[node]?.priority ?? 0,
  ];
  return standbys(situation)
    .filter((node) => obstacle(situation, node, leniency) === undefined)
    .sort(byRank(rank));
}

/** Sorts the highest first. Each number of a rank decides only where those before it are equal. */
export function byRank(rank: (node: string) => number[]) {
  return (left: string, right: string): number => {
    const ofRight = rank(right);
    return rank(left).reduce((order, value, index) => order || (ofRight[index] ?? 0) - value, 0);
  };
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

/**
 * Whether a fenced node may be promoted at once. One that was only sent commands may be, since a new epoch outranks them,
 * if nobody serves or if its rejoin would wait for an active that has failed.
 */
function mayReturnAtOnce(situation: Situation, node: string, fence: Fence, leniency: Leniency): boolean {
  const { group, state } = situation;
  const awaitsActive = fence.phase === 'rejoining' && fence.standby.reached !== undefined;
  const isNeeded = servingNode(state) === undefined || (awaitsActive && !isActiveWell(situation));
  if (!isNeeded && !leniency.allowNotReady) return false;
  if (hasTouchedInstance(fence) || fence.isTerminated) return false;
  // Its data may be half overwritten, so an operator must name this very node, and the active must have failed.
  if (fence.standby.isRewriting && !(leniency.allowNotReady && leniency.named && !isActiveWell(situation)))
    return false;
  if (!isCurrent(situation, node, fence) || fence.rejoin === 'held') return false;
  const { served = node } = state.breadcrumb;
  const mayRejoin = group.spec.rejoin !== 'manual' || fence.rejoin === 'asked';
  return mayRejoin || served === node || leniency.allowNotReady === true;
}

function isActiveWell(situation: Situation): boolean {
  const serving = servingNode(situation.state);
  return serving !== undefined && !ailmentOf(verdictOf(situation, serving));
}

function fenceObstacle(situation: Situation, fence: Fence): Reason {
  if (fence.isTerminated) return reasonOf('replace-instance', 'its instance is terminated');
  if (fence.phase !== 'rejoining')
    return reasonOf('fenced', hasProof(situation.group.spec, fence) ? 'it is fenced' : 'it is being fenced');
  if (isStoppedByOthers(fence) && fence.rejoin !== 'asked')
    return reasonOf('start-instance', 'someone else has stopped its instance');
  if (needsStart(situation, fence)) return reasonOf('start-instance', 'its instance is stopped');
  const keeper = fence.awaits ?? situation.neighbours(fence.instanceId).stopping;
  if (keeper) return reasonOf('shared-instance', `group ${keeper} is keeping its instance fenced`);
  if (fence.undo?.isolation === 'undone' && isInDoubt(situation, fence))
    return reasonOf('awaiting-late-call', unansweredCall('about it'));
  return reasonOf('fenced', fence.trouble ? `its rejoin is held up (${fence.trouble})` : 'it is rejoining');
}

function lastFailure({ state }: Situation, node: string): string {
  const { wasSent } = state.breadcrumb.failedPromotions[node] ?? {};
  return wasSent ? 'its last promotion failed' : 'a move to it has just been given up';
}

function isBackingOff({ state, now }: Situation, node: string): boolean {
  const failed = state.breadcrumb.failedPromotions[node];
  return failed !== undefined && now < failed.at + backoffMs(SECOND, failed.count - 1, MINUTE);
}
