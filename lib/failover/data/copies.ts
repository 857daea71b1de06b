/** What the record and the probes together say of each node's copy of the data. */
import { SECOND } from '../../base/time.ts';
import { listed } from '../../base/words.ts';
import { highest } from '../../health/report.ts';
import type { Copy, Data, Restart, Standing } from '../state/copies.ts';
import type { Fence } from '../state/fence.ts';
import { ailmentOf } from '../state/outage.ts';
import { synchronousStandby } from '../state/replication.ts';
import { roleSettings, servingNode } from '../state/roles.ts';
import { electsItself, type Settings } from '../state/settings.ts';
import type { Breadcrumb } from '../state/state.ts';
import { isCurrent, nodeNames, type Situation, verdictOf } from '../state/view.ts';

/**
 * For how long an active may go on writing after a standby's last yes, and that still show the standby to be caught up.
 */
const FEW_WRITES_MS = 3 * SECOND;

export const NOT_READY = 'it is not known to be caught up';

/** Whether each node may have data of its own. Other services share their storage, or look after it themselves. */
export function keepsCopies(spec: Settings): boolean {
  const { readiness, canRejoin } = spec.traits;
  const showsCopies = (spec.role ?? spec.ready) !== undefined || canRejoin;
  return showsCopies && readiness === 'replicated' && !electsItself(spec);
}

/** Whether no command tells a standby whom to copy from, so that it may choose a second active. */
export function findsActiveByItself(spec: Settings): boolean {
  return keepsCopies(spec) && !spec.traits.canFollow;
}

/** The record, or what follows from the rest of the breadcrumb if that was written without one. */
export function dataOf(situation: Situation): Data {
  const { data, served, active, fences } = situation.state.breadcrumb;
  if (data && (!served || data.copies[served]?.is === 'newest')) return data;
  const { spec } = situation.group;
  const copies: Data['copies'] = {};
  for (const [node, target] of Object.entries(served === undefined ? {} : spec.nodes)) {
    const fence = fences[node];
    // The same deploy may have put a blank instance under the name.
    const { instanceId } =
      fence ?? (active?.node === node ? active : (situation.state.inspections[node] ?? target));
    copies[node] = { instanceId, is: node === served ? 'newest' : presumedStanding(spec, fence) };
  }
  return { copies };
}

function presumedStanding(spec: Settings, fence: Fence | undefined) {
  if (!fence || !spec.traits.canRejoin) return 'following';
  const isAllowed = spec.ready ?? fence.standby.isRewriting ?? fence.rejoin === 'asked';
  return isAllowed ? 'superseded' : 'diverged';
}

export function copyOf(situation: Situation, node: string): Copy | { is: 'new' } {
  const copy = dataOf(situation).copies[node];
  return copy && isCurrent(situation, node, copy) ? copy : { is: 'new' };
}

export function positionOf(situation: Situation, node: string): bigint | undefined {
  const { position } = verdictOf(situation, node);
  return position === undefined ? undefined : BigInt(position);
}

/** Whether the copy is that of a standby of the newest. */
export function isFollower({ is }: Standing): boolean {
  return is === 'following' || is === 'caught-up' || is === 'was-caught-up' || is === 'behind';
}

/** Whether the copy has parted from the last active's history, or may never have had any of it. */
export function isOutOfLine(situation: Situation, node: string): boolean {
  const { is } = copyOf(situation, node);
  return keepsCopies(situation.group.spec) && ['superseded', 'diverged', 'unpointed', 'new'].includes(is);
}

/** Whether its position may be compared with others'. After a fork, the same number means different data. */
export function isComparable(situation: Situation, node: string): boolean {
  if (situation.state.breadcrumb.served === undefined) return true;
  const copy = copyOf(situation, node);
  return (copy.is === 'newest' || copy.is === 'unpointed' || isFollower(copy)) && !wasTried(situation, node);
}

/** Whether the position shows that a copy holds nothing from after its history parted from the active's. */
export function isWithinFork(
  { fork, reached }: { fork?: string; reached?: string },
  position: bigint,
): boolean {
  // One that has lost its data and has some again may have written that itself.
  const hasStartedAfresh = position > 0n && position < BigInt(reached ?? 0);
  return fork !== undefined && position <= BigInt(fork) && !hasStartedAfresh;
}

/** The nodes that the present role probe showed as active while no active was on record. */
export function earlierActives(situation: Situation): string[] {
  return dataOf(situation).seenActive?.[roleSettings(situation.group.spec)] ?? [];
}

export function wasTried(situation: Situation, node: string): boolean {
  return dataOf(situation).tried?.includes(node) === true;
}

/** The first sign of a restart says whether it was asked for. A cold service's data is known to outlast one. */
export function noteRestart({ data }: Breadcrumb, spec: Settings, node: string, how: Restart): void {
  if (data && spec.role) (data.restarted ??= {})[node] ??= how;
}

/** The nodes that are seen to hold more than this one, furthest first. */
export function nodesAhead(situation: Situation, node: string): string[] {
  const at = (one: string) => positionOf(situation, one) ?? -1n;
  return nodeNames(situation)
    .filter((other) => at(other) > at(node) && isComparable(situation, other))
    .sort((left, right) => Number(at(right) - at(left)));
}

/** How far the node is behind the newest copy, as far as that was last seen. */
export function lagOf(situation: Situation, node: string): number | undefined {
  const { served } = situation.state.breadcrumb;
  const own = positionOf(situation, node);
  if (!served || own === undefined || !isComparable(situation, node)) return undefined;
  const newest = highestSeen(situation, served);
  return newest === undefined ? undefined : Math.max(0, Number(newest - own));
}

/** The highest position that the newest copy is known to have reached. */
export function highestSeen(situation: Situation, served: string): bigint | undefined {
  const { reached, position } = verdictOf(situation, served);
  return highest([dataOf(situation).reached, reached, position]);
}

/** How well the `ready` probe vouches for a standby just now. */
export function readinessOf(situation: Situation, node: string): 'caught-up' | 'was-caught-up' | undefined {
  const { ready, unconfirmedMs = 0 } = verdictOf(situation, node);
  if (!ready) return undefined;
  // An active that does not answer may be writing still, so a report is already some seconds short when it is read.
  const { fences, served = '' } = situation.state.breadcrumb;
  const cause = fences[served]?.cause;
  const allowedMs = cause === 'silent' || cause === 'hung' ? 0 : FEW_WRITES_MS;
  // A node that may have acted as active no longer copies the last active, so its being ready says nothing about that
  // one.
  return unconfirmedMs <= allowedMs && !wasTried(situation, node) ? 'caught-up' : 'was-caught-up';
}

/** Whether a position shows that the newest copy has come through its restart. */
export function isIntact(situation: Situation, node: string): boolean {
  const { reached } = dataOf(situation);
  const position = positionOf(situation, node);
  return reached !== undefined && position !== undefined && position >= BigInt(reached);
}

/** Whether it has restarted, and may have regained its position by copying a node that was tried, with other writes. */
export function mayHaveRefilled(situation: Situation, node: string): boolean {
  const { restarted, tried } = dataOf(situation);
  return (
    (restarted?.[node] ?? 'vouched') !== 'vouched' &&
    tried !== undefined &&
    findsActiveByItself(situation.group.spec)
  );
}

/** Whether a position shows that the newest copy holds less than it did, whether or not a restart was seen. */
export function hasLostData(situation: Situation, node: string): boolean {
  const isShown = dataOf(situation).reached !== undefined && positionOf(situation, node) !== undefined;
  return isShown && !isIntact(situation, node);
}

/** Why promoting the node might lose data, as a clause; undefined if nothing suggests that. */
export function dataObstacle(situation: Situation, node: string): string | undefined {
  const { spec } = situation.group;
  const { ready } = verdictOf(situation, node);
  if (spec.traits.readiness === 'own')
    return ready ? undefined : 'it is not ready, as in safe mode or as an observer';
  // Before anyone has served, there is nothing to catch up with.
  if (!keepsCopies(spec) || situation.state.breadcrumb.served === undefined) return undefined;

  const copy = copyOf(situation, node);
  // It holds every commit, however long ago it last said that it was ready.
  const isSynchronous = isFollower(copy) && node === synchronousStandby(situation);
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
      return restartedStandbyObstacle(situation, node);
    case 'following':
      if (spec.ready) return ready ? restartedStandbyObstacle(situation, node) : NOT_READY;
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
  if (situation.group.spec.traits.replication !== 'synchronous' || tried.includes(node)) return undefined;
  if (tried.length > 0) return `${listed(tried)} may have acknowledged commits while it was being promoted`;
  const standby = synchronousStandby(situation);
  if (node === served || node === standby) return undefined;
  if (standby === undefined) return 'it is not the synchronous standby, so it may lack commits';
  // An active that works can hand everything over to any standby, in a switchover.
  const active = servingNode(situation.state);
  const mayHandOver = active !== undefined && !takeover && !ailmentOf(verdictOf(situation, active));
  return mayHandOver ? undefined : onlySynchronous(standby);
}

export function onlySynchronous(standby: string): string {
  return `only ${standby}, the synchronous standby, is sure to hold every commit`;
}

/** For how long a standby has not been ready beside a working active. */
export function adriftMs(situation: Situation, node: string): number {
  const copy = copyOf(situation, node);
  return situation.now - ((copy.is === 'following' ? copy.adriftSince : undefined) ?? situation.now);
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

/** A standby that has restarted may be empty, and still say that it is ready if the active has nothing to give it. */
function restartedStandbyObstacle(situation: Situation, node: string): string | undefined {
  const restart = dataOf(situation).restarted?.[node];
  if (!restart) return undefined;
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

export function isKnownCaughtUp(situation: Situation, node: string): boolean {
  const { is } = copyOf(situation, node);
  return (
    is === 'caught-up' ||
    is === 'was-caught-up' ||
    (is === 'following' && verdictOf(situation, node).ready === true)
  );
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
