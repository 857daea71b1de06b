/** Why promoting a node might lose data, and which of several nodes is likeliest to hold it all. */
import { listed } from '../../base/words.ts';
import { ailmentOf } from '../state/outage.ts';
import { synchronousStandby } from '../state/replication.ts';
import { servingNode } from '../state/roles.ts';
import { nodeNames, type Situation, verdictOf } from '../state/view.ts';
import {
  copyOf,
  dataOf,
  hasLostData,
  isComparable,
  isFollower,
  isIntact,
  isIntactSinceTried,
  isKnownCaughtUp,
  keepsCopies,
  mayHaveRefilled,
  nodesAhead,
  onlyTried,
  positionOf,
  strayActives,
} from './copies.ts';

export const NOT_READY = 'it is not known to be caught up';

/** Why promoting the node might lose data, as a clause; undefined if nothing suggests that. */
export function dataObstacle(situation: Situation, node: string): string | undefined {
  const { spec } = situation.group;
  const { ready } = verdictOf(situation, node);
  if (spec.traits.readiness === 'own')
    return ready ? undefined : 'it is not ready, as in safe mode or as an observer';
  // Before anyone has served, there is nothing to catch up with.
  if (!keepsCopies(spec) || situation.state.breadcrumb.served === undefined) return undefined;

  if (strayActives(situation).includes(node)) return 'it has been seen acting as a second active';

  const copy = copyOf(situation, node);
  // It holds every commit, or was cleared for a promotion and alone may hold later ones. An old `ready` adds nothing.
  const isTriedAlone = spec.traits.replication === 'synchronous' && onlyTried(situation) === node;
  const isSynchronous = isFollower(copy) && (node === synchronousStandby(situation) || isTriedAlone);
  return (
    (isSynchronous ? restartedStandbyObstacle(situation, node) : copyObstacle(situation, node)) ??
    synchronyObstacle(situation, node)
  );
}

function copyObstacle(situation: Situation, node: string): string | undefined {
  const { spec } = situation.group;
  const { ready } = verdictOf(situation, node);
  const copy = copyOf(situation, node);
  const { restarted = {}, wentDown } = dataOf(situation);
  switch (copy.is) {
    case 'newest':
      return (restarted[node] ?? wentDown ?? hasLostData(situation, node))
        ? restartObstacle(situation, node)
        : undefined;
    case 'caught-up':
    case 'was-caught-up':
      return readyStandbyObstacle(situation, node);
    case 'following':
      if (spec.ready) return ready ? readyStandbyObstacle(situation, node) : NOT_READY;
      if (spec.position)
        return plannedLossObstacle(situation, node) ?? restartedStandbyObstacle(situation, node);
      return restarted[node] ? restartObstacle(situation, node) : undefined;
    case 'behind':
      return NOT_READY;
    case 'unpointed':
      return `it does not follow the active yet${copy.trouble ? ` (${copy.trouble})` : ''}`;
    case 'unchecked':
      return 'its position has not shown yet that it follows the active';
    case 'superseded':
      return 'it has not rejoined since it was replaced';
    case 'diverged':
      return 'it may hold writes that the active never had, so it waits for an operator to rejoin it';
    case 'new':
      return 'its instance has not been seen beside a working active, so it may hold nothing';
  }
}

/** With synchronous replication, only a node that is sure to hold every acknowledged commit may be promoted. */
function synchronyObstacle(situation: Situation, node: string): string | undefined {
  const { served, takeover } = situation.state.breadcrumb;
  const { tried = [] } = dataOf(situation);
  if (situation.group.spec.traits.replication !== 'synchronous') return undefined;
  if (tried.includes(node)) return node === tried[0] ? shrunkObstacle(situation, node) : undefined;
  if (tried.length > 0) return `${listed(tried)} may have acknowledged commits while it was being promoted`;
  const standby = synchronousStandby(situation);
  if (node === served || node === standby) return undefined;
  if (standby === undefined) return 'it is not the synchronous standby, so it may lack commits';
  // An active that works can hand everything over to any standby, in a switchover.
  const active = servingNode(situation.state);
  const mayHandOver = active !== undefined && !takeover && !ailmentOf(verdictOf(situation, active));
  return mayHandOver ? undefined : onlySynchronous(standby);
}

function shrunkObstacle(situation: Situation, node: string): string | undefined {
  const { triedAt } = dataOf(situation);
  const position = positionOf(situation, node);
  return position !== undefined && position < BigInt(triedAt ?? 0)
    ? 'it holds less than it did when its promotion was first tried'
    : undefined;
}

export function onlySynchronous(standby: string): string {
  return `only ${standby}, the synchronous standby, is sure to hold every commit`;
}

/** After a switchover that failed, only an operator may give up the writes that the old active alone holds. */
function plannedLossObstacle(situation: Situation, node: string): string | undefined {
  const { owed } = dataOf(situation);
  const { takeover } = situation.state.breadcrumb;
  const position = positionOf(situation, node);
  // The switchover itself waits for it to catch up, and any takeover reads the positions afresh.
  if (owed === undefined || takeover?.cause === 'switchover' || (takeover && position === undefined))
    return undefined;
  return (position ?? -1n) < BigInt(owed)
    ? 'it has not reached the position at which the active stepped down for a switchover'
    : undefined;
}

/**
 * A node that has restarted may have come back empty, and the others would copy it. So it is not promoted beside a node
 * that has kept running.
 */
function restartObstacle(situation: Situation, node: string): string | undefined {
  const { restarted = {}, reached } = dataOf(situation);
  // A node that has yet to follow may have its lead from an earlier active. Its copy will be kept, so it does not
  // count.
  const countsAgainst = (other: string) =>
    copyOf(situation, other).is !== 'unpointed' || !isIntact(situation, node);
  const ahead =
    positionOf(situation, node) === undefined ? undefined : nodesAhead(situation, node).find(countsAgainst);
  if (ahead !== undefined) return `its service has restarted, and holds less than ${ahead}`;
  // An empty node holds less than any node that holds something, whichever history that is from.
  const filled = nodeNames(situation).find((other) => (positionOf(situation, other) ?? 0n) > 0n);
  if (positionOf(situation, node) === 0n && filled !== undefined)
    return `its service has restarted, and holds nothing while ${filled} holds something`;

  const rivals = survivorsBeside(situation, node);
  if (isIntact(situation, node)) {
    const kept = rivals.filter((one) => copyOf(situation, one).is === 'diverged');
    return mayHaveRefilled(situation, node) ? mayHoldLessThan(kept) : undefined;
  }
  if (positionOf(situation, node) !== undefined) {
    const isFurthest = rivals.every(
      (one) => isComparable(situation, one) && positionOf(situation, one) !== undefined,
    );
    if (rivals.length > 0 && isFurthest) return undefined;
    if (nodeNames(situation).every((one) => one === node || showsWhatItHolds(situation, one)))
      return undefined;
    if (reached !== undefined) return 'its service has restarted, and holds less than it did';
  } else if (situation.group.spec.position) {
    return 'its service has restarted, and its position is not known';
  }
  const isOwnRestart = restarted[node] === 'asked' && situation.group.spec.restart.first;
  if (restarted[node] === 'vouched' || isOwnRestart) return undefined;
  // After a restart that was asked for, only a standby that is known to be caught up casts doubt.
  const isPreferred = (one: string) => restarted[node] !== 'asked' || isKnownCaughtUp(situation, one);
  return mayHoldLessThan(rivals.filter(isPreferred));
}

/** Whether its position shows all that the node could hold of the newest copy. */
function showsWhatItHolds(situation: Situation, node: string): boolean {
  const position = positionOf(situation, node);
  return position === 0n || (position !== undefined && isComparable(situation, node));
}

/**
 * If the active came back empty, the ready standbys may have copied that, and only a lagging one still has data. If it
 * came back whole, the ready ones hold more. Nothing shows which it was.
 */
function readyStandbyObstacle(situation: Situation, node: string): string | undefined {
  const { outOfStep = [] } = dataOf(situation);
  const { served } = situation.state.breadcrumb;
  const lags = (one: string) => outOfStep.includes(one) && copyOf(situation, one).is !== 'caught-up';
  const others = survivorsBeside(situation, node);
  const rivals = lags(node)
    ? others.filter((one) => !lags(one) && isKnownCaughtUp(situation, one))
    : others.filter(lags);
  if (rivals.length === 0) return restartedStandbyObstacle(situation, node);
  return lags(node)
    ? `it lagged when ${served} restarted, so it may hold less than ${listed(rivals)}`
    : `it may have copied ${served} after that restarted, and so hold less than ${listed(rivals)}`;
}

/** A standby that has restarted may be empty, and still say that it is ready if the active has nothing to give it. */
function restartedStandbyObstacle(situation: Situation, node: string): string | undefined {
  const restart = dataOf(situation).restarted?.[node];
  if (!restart || isIntactSinceTried(situation, node)) return undefined;
  const own = positionOf(situation, node);
  const mayHoldMore = (other: string) =>
    (other !== situation.state.breadcrumb.served ||
      (restart === 'fell-back' && !verdictOf(situation, other).seenActive)) &&
    (own === undefined || (positionOf(situation, other) ?? 0n) > own);
  return mayHoldLessThan(survivorsBeside(situation, node).filter(mayHoldMore));
}

/** The other nodes that have run on through the active's failure, and so still have what they had. */
function survivorsBeside(situation: Situation, node: string): string[] {
  const { restarted = {} } = dataOf(situation);
  return nodeNames(situation).filter((other) => {
    const { health } = verdictOf(situation, other);
    const isDown = health === 'refused' || health === 'silent';
    // When the active has restarted, a standby that came back before it counts as having kept running.
    const hasRunOn =
      !restarted[other] || (restarted[other] === 'returned' && node === situation.state.breadcrumb.served);
    return other !== node && !isDown && hasRunOn && copyOf(situation, other).is !== 'new';
  });
}

function mayHoldLessThan(others: string[]): string | undefined {
  return others.length === 0
    ? undefined
    : `its service has restarted, so it may hold less than ${listed(others)}`;
}

/** Higher for a node that is likelier to hold all the data. */
export function dataRank(situation: Situation, node: string): number {
  const { spec } = situation.group;
  if (!keepsCopies(spec)) return Number(node === situation.state.breadcrumb.served);
  const restart = dataOf(situation).restarted?.[node];
  if (copyOf(situation, node).is === 'newest') {
    if (!restart || restart === 'vouched' || isIntact(situation, node)) return 6;
    return restart === 'asked' ? 3 : 1;
  }
  if (restart) return 0;
  if (!isKnownCaughtUp(situation, node)) return 2;
  // Where there are positions, they tell two ready standbys apart after the fence.
  return !spec.position && verdictOf(situation, node).catchingUp ? 4 : 5;
}
