/** What becomes of each copy when a node takes over: which may be overwritten, and which is kept for an operator. */
import { highest } from '../../health/report.ts';
import type { Data, Standing } from '../state/copies.ts';
import type { Fence } from '../state/fence.ts';
import type { Plan } from '../state/plan.ts';
import { synchronousStandby, voidOrder } from '../state/replication.ts';
import { managesReplication, type Settings } from '../state/settings.ts';
import type { Takeover } from '../state/takeover.ts';
import { nodeNames, verdictOf } from '../state/view.ts';
import {
  copyOf,
  dataOf,
  earlierActives,
  findsActiveByItself,
  hasStartedAfresh,
  isComparable,
  isFollower,
  isIntact,
  keepsCopies,
  lagOf,
  mayHaveRefilled,
  nodesAhead,
  positionOf,
  readinessOf,
  strayActives,
  wasTried,
} from './copies.ts';
import { dataObstacle } from './obstacles.ts';

interface Successor {
  node: string;
  /** Its position as it is promoted. */
  fork: bigint | undefined;
  /** How far its history is known to be that of the nodes which cannot be compared with it now. */
  sharedUpTo: string | undefined;
  /** Whether it was shown to be caught up when the last active took its last write. */
  isShown: boolean;
  /** Whether it is the synchronous standby, so that whatever another copy has beyond it was never acknowledged. */
  isSynchronous?: boolean;
}

/** Weighs the evidence while it is there, just before the promotion. It takes effect only with `recordAsServed`. */
export function planSuccession(plan: Plan, takeover: Takeover): void {
  const { data } = plan.breadcrumb;
  const { node } = takeover.candidate;
  if (!data) return;
  // Any standby may have copied from a node that was tried, and then its position is in another history.
  const fork = data.tried ? undefined : positionOf(plan.view, node);
  const sharedUpTo = fork === undefined || isInLine(plan, node) ? fork?.toString() : '0';
  const isShown = isShownCaughtUp(plan, takeover);
  const isSynchronous = node === synchronousStandby(plan) && !dataObstacle(plan.view, node);
  const copies = copiesUnder(plan, { node, fork, sharedUpTo, isShown, isSynchronous });
  data.succession = { node, position: positionOf(plan.view, node)?.toString(), copies };
  // The last active is about to take writes again, perhaps unseen, so a standby's earlier `ready` no longer shows that
  // it has every write.
  for (const copy of node === plan.breadcrumb.served ? Object.values(data.copies) : [])
    if (copy.is === 'caught-up') Object.assign(copy, { is: 'was-caught-up' });
}

/** Whether all that it holds came from the last active. If not, it may have reached its position with other writes. */
function isInLine(plan: Plan, node: string): boolean {
  const { view, breadcrumb } = plan;
  if (node === breadcrumb.served) return true;
  return (
    !mayHaveCopiedRogue(plan) &&
    !verdictOf(view, node).seenActive &&
    earlierActives(view).length === 0 &&
    isComparable(view, node)
  );
}

/** A standby that has found a second active is caught up with that one. */
export function mayHaveCopiedRogue({ spec, view, breadcrumb: { fences, served } }: Plan): boolean {
  const isRogue = ([node, { cause, phase }]: [string, Fence]) =>
    (cause === 'rogue' && phase !== 'rejoining') || (node !== served && verdictOf(view, node).seenActive);
  return findsActiveByItself(spec) && (Object.entries(fences).some(isRogue) || strayActives(view).length > 0);
}

/**
 * Whether the candidate still holds what it was chosen for, since it may restart empty while its promotion is on the
 * way. Where Understudy manages replication, the promotion checks that itself.
 */
export function candidateCopy({ view, spec }: Plan, node: string): 'whole' | 'unread' | 'shrunk' | 'emptied' {
  const { succession } = dataOf(view);
  if (succession?.node !== node || succession.position === undefined || managesReplication(spec))
    return 'whole';
  const position = positionOf(view, node);
  if (position === undefined) return 'unread';
  if (position >= BigInt(succession.position)) return 'whole';
  return position === 0n ? 'emptied' : 'shrunk';
}

/** The others may hold what the candidate has lost, so they are treated as having writes of their own. */
export function keepOtherCopies({ view, spec }: Plan): void {
  const { copies = {} } = dataOf(view).succession ?? {};
  for (const [node, copy] of Object.entries(copies)) {
    const { is, instanceId } = copy;
    // Its fork was the candidate's position before the loss, and can clear nothing now.
    if (is === 'diverged') copies[node] = { is, fork: copy.fork && '0', instanceId };
    else if (is !== 'newest' && is !== 'new') copies[node] = { ...withUnknownWrites(spec, '0'), instanceId };
  }
}

/** The node has been seen acting as active, so from now on it holds the newest data. */
export function recordAsServed(plan: Plan, node: string): void {
  const { breadcrumb } = plan;
  const { succession } = dataOf(plan.view);
  if (succession?.node === node) breadcrumb.data = { copies: succession.copies };
  else if (keepsCopies(plan.spec) && breadcrumb.served !== node)
    breadcrumb.data = {
      copies: copiesUnder(plan, { node, fork: undefined, sharedUpTo: undefined, isShown: false }),
    };
  breadcrumb.served = node;
  if (breadcrumb.replication?.active.node !== node) voidOrder(breadcrumb);
}

/**
 * The same, for a node that is adopted on probes which may be wrong. No standby is pointed at it, since that standby
 * may be the real active, unless the `follow` command checks that for itself.
 */
export function recordAsAdopted(plan: Plan, node: string): void {
  // One that these probes have shown in both roles either has left the active's history, or is the real active.
  const strayed = earlierActives(plan.view);
  recordAsServed(plan, node);
  for (const [other, copy] of Object.entries(plan.breadcrumb.data?.copies ?? {})) {
    const isDueCommand = copy.is === 'unpointed' || copy.is === 'superseded';
    if (isDueCommand && strayed.includes(other)) Object.assign(copy, { is: 'diverged' });
    else if (copy.is === 'unpointed' && !managesReplication(plan.spec))
      Object.assign(copy, { is: 'following' });
  }
}

function isShownCaughtUp(plan: Plan, { candidate: { node }, cause }: Takeover): boolean {
  const { view, spec, breadcrumb } = plan;
  const copy = copyOf(view, node);
  const { is } = copy;
  if (is === 'newest') {
    const isWhole = isIntact(view, node) && !mayHaveRefilled(view, node);
    return (dataOf(view).restarted?.[node] ?? 'vouched') === 'vouched' || isWhole;
  }
  const lag = lagOf(view, node);
  if (!isFollower(copy) || lag || mayHaveCopiedRogue(plan)) return false;
  const { served = '' } = breadcrumb;
  const fence = breadcrumb.fences[served];
  const { reached, wasUnseen } = dataOf(view);
  // A standby still passes `ready` for a while after the active has been cut off, and that may have been writing. Its
  // position will tell when it comes back.
  if (wasUnseen && positionOf(view, served) === undefined) return false;
  // A standby that has restarted may have said that it was ready when it had nobody to copy from.
  const isYesSound = !dataOf(view).restarted?.[node];
  // A switchover has checked again since the old active stepped down.
  if (spec.ready && isYesSound && (cause === 'switchover' || is === 'caught-up')) return true;
  // Where the group requires no proof, the old active may go on writing.
  const isSilenced = !fence || fence.proof !== undefined;
  if (is === 'following' && isYesSound && isSilenced && readinessOf(view, node) === 'caught-up') return true;

  // The last position that was seen of the old active is final only if it has since died in plain sight, or has
  // answered once fenced.
  const ending = fence?.cause;
  const hasAnswered =
    isSilenced && positionOf(view, served) !== undefined && !dataOf(view).restarted?.[served];
  const hasDied = (ending === 'refused' || ending === 'demoted') && reached !== undefined && !wasUnseen;
  return (hasAnswered || hasDied) && !dataOf(view).tried && lag === 0;
}

function copiesUnder(plan: Plan, successor: Successor): Data['copies'] {
  const copies: Data['copies'] = {};
  for (const node of nodeNames(plan.view)) {
    const standing =
      node === successor.node ? ({ is: 'newest' } as const) : standingUnder(plan, successor, node);
    copies[node] = { ...standing, instanceId: plan.nodeRef(node).instanceId };
  }
  return copies;
}

function standingUnder(plan: Plan, successor: Successor, node: string): Standing {
  const { view, spec, breadcrumb } = plan;
  const copy = copyOf(view, node);
  const fence = breadcrumb.fences[node];
  // While no copy is on record, every instance is new, and that says nothing against it.
  const areCopiesKnown = Boolean(breadcrumb.served) || isFollower(copyOf(view, successor.node));
  if (copy.is === 'new' && areCopiesKnown) return copy;
  // A lead over the last active cannot be read again beside the next.
  if (copy.is === 'diverged')
    return { ...copy, fork: copy.fork && forkUnder(plan, successor, copy.fork), seemingLead: undefined };
  if (fence?.standby.isRewriting) return { is: 'superseded' };
  // Beside a copy from an earlier history, one with no record may be blank, or may be all that is left of the newest.
  const isUnknown = copy.is === 'new' && copyOf(view, successor.node).is !== 'new';
  if (isUnknown || wasTried(view, node) || earlierActives(view).includes(node))
    return withUnknownWrites(spec, spec.position && '0');

  if (successor.isSynchronous && (copy.is === 'newest' || isFollower(copy)))
    return besideSynchronous(plan, successor, node);
  // A switchover has shown the successor to be level with an active that was well.
  if (mayHaveParted(plan, successor.node, node) && breadcrumb.takeover?.cause !== 'switchover')
    return withUnknownWrites(spec, '0');

  // Only in the successor's own history does a position say that the node holds nothing more.
  const isOnSamePath = copy.is !== 'superseded' && copy.is !== 'unchecked';
  const fork = isOnSamePath ? successor.sharedUpTo : undefined;
  const usual = standingWithoutLead(plan, successor, node, fork);
  const position = positionOf(view, node);
  const isAhead =
    isOnSamePath && successor.fork !== undefined && position !== undefined && position > successor.fork;
  // If the position at the promotion is not known, a copy that is ahead is still kept, and only an operator can clear
  // it.
  const mayBeAhead =
    successor.fork === undefined &&
    positionOf(view, successor.node) !== undefined &&
    nodesAhead(view, successor.node).includes(node);
  if (!isAhead && !mayBeAhead) return usual;

  const kept = isAhead ? withUnknownWrites(spec, fork, position.toString()) : withUnknownWrites(spec, '0');
  // Positions are not read in one instant, so a standby can seem ahead of the very node that it copies.
  const mayCopySuccessor = usual.is === 'following' || (usual.is === 'unpointed' && !breadcrumb.served);
  const isCostly = kept.is === 'diverged' || kept.is === 'superseded';
  return mayCopySuccessor && verdictOf(view, successor.node).seenActive && isCostly
    ? { is: 'diverged', fork: '0', seemingLead: position?.toString(), awaitedSince: plan.now }
    : kept;
}

/** What a copy has up to its fork is spare only if the next active has that too. */
function forkUnder({ view, breadcrumb }: Plan, { node, sharedUpTo }: Successor, fork: string): string {
  const isUnchanged = node === breadcrumb.served && isIntact(view, node) && !dataOf(view).restarted?.[node];
  return isUnchanged || BigInt(sharedUpTo ?? 0) >= BigInt(fork) ? fork : '0';
}

/** Unless it is seen to hold no more, the old active may yet send its other standbys what it could not commit. */
function besideSynchronous(
  { view, spec, breadcrumb: { served = '', fences } }: Plan,
  { fork }: Successor,
  node: string,
): Standing {
  const isWithin = (one: string) => fork !== undefined && (positionOf(view, one) ?? fork + 1n) <= fork;
  const isLevel = !fences[node] && fences[served]?.proof === 'inactive' && isWithin(served) && isWithin(node);
  return isLevel ? toPoint(spec) : afterFork(spec);
}

function standingWithoutLead(
  plan: Plan,
  successor: Successor,
  node: string,
  fork: string | undefined,
): Standing {
  const { view, spec, breadcrumb } = plan;
  const copy = copyOf(view, node);
  const fence = breadcrumb.fences[node];
  const { canRejoin, canFollow } = spec.traits;
  const needsRejoin = canRejoin && (copy.is === 'newest' || copy.is === 'superseded' || fence);
  const reached = copy.is === 'newest' ? leastIfUnbroken(plan, fork) : undefined;
  if (needsRejoin && fence?.cause !== 'precaution')
    return successor.isShown ? afterFork(spec) : withUnknownWrites(spec, fork, reached);
  if (copy.is === 'unchecked') return { ...copy, fork: forkUnder(plan, successor, copy.fork) };
  if (isLeftToFollow(plan, successor)) return toPoint(spec);
  // A promotion that failed may well have cut the node loose from the active.
  const isUndisturbed = copy.is !== 'unpointed' && !fence && !breadcrumb.failedPromotions[node]?.wasSent;
  if (successor.node === breadcrumb.served && isUndisturbed && !managesReplication(spec))
    return { is: 'following' };
  const isVouchedFor = copy.is === 'newest' && successor.isShown && canFollow;
  // The successor's own writes would hide that the last active has others.
  if (
    copy.is === 'newest' &&
    !successor.isShown &&
    canFollow &&
    spec.position &&
    !isInLine(plan, successor.node)
  )
    return withUnknownWrites(spec, '0');
  // After a promotion that came to nothing there is no fork, and only an empty copy is known to hold no more.
  const clearedAt = fork ?? (spec.position && dataOf(view).tried && '0');
  const position = positionOf(view, node);
  const isInDoubt = position === undefined || hasStartedAfresh({ reached }, position);
  return clearedAt !== undefined && isInDoubt && !isVouchedFor
    ? { is: 'unchecked', fork: clearedAt, reached }
    : toPoint(spec);
}

/**
 * The least that the last active holds, unless it has come up empty and taken writes. Only a service that can come up as
 * active can do that.
 */
function leastIfUnbroken({ spec, view }: Plan, fork: string | undefined): string | undefined {
  return spec.traits.startsAs === 'standby' ? undefined : highest([dataOf(view).reached, fork])?.toString();
}

/**
 * Whether no standby can have more from the last active than the successor has. One that is out of sight then needs no
 * check by its position, which would pass the fork as soon as it copied the successor by itself.
 */
function isLeftToFollow(
  { spec, breadcrumb: { served, takeover } }: Plan,
  { node, isShown }: Successor,
): boolean {
  if (spec.traits.replication === 'synchronous') return true;
  return managesReplication(spec) && isShown && (node === served || takeover?.cause === 'switchover');
}

/**
 * A standby that has fallen back lacks what the others kept, and may hold what an active wrote after it came back
 * empty. Once the active has restarted, its standbys may be alone in having what a successor from another history lacks.
 */
function mayHaveParted(
  { view, breadcrumb: { served = '' } }: Plan,
  successor: string,
  node: string,
): boolean {
  const { restarted = {} } = dataOf(view);
  if (node === served) return false;
  const isOfOtherHistory = ['diverged', 'superseded'].includes(copyOf(view, successor).is);
  if (restarted[served] && isOfOtherHistory && isComparable(view, node)) return true;
  if (restarted[successor] === 'fell-back') return restarted[node] !== 'fell-back';
  return restarted[node] === 'fell-back' && successor !== served && restarted[served] !== undefined;
}

export function toPoint(spec: Settings): Standing {
  return { is: !spec.traits.canFollow ? 'following' : 'unpointed' };
}

/** For a node whose history has parted from the active's, and that holds nothing worth keeping. */
export function afterFork(spec: Settings): Standing {
  return !spec.traits.canRejoin ? toPoint(spec) : { is: 'superseded' };
}

/**
 * For a node that may hold writes which the active lacks. With a `fork`, a position has suggested so, or could deny it.
 */
export function withUnknownWrites(spec: Settings, fork?: string, reached?: string): Standing {
  const { canRejoin, canFollow } = spec.traits;
  if (spec.rejoin === 'always') return afterFork(spec);
  // A standby that is pointed at an active with less than it has may throw the rest away.
  if (canRejoin || (canFollow && fork !== undefined)) return { is: 'diverged', fork, reached };
  return spec.position && !canFollow ? { is: 'unchecked', fork: fork ?? '0' } : toPoint(spec);
}
