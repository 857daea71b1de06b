/** What the record and the probes together say of each node's copy of the data. */
import { SECOND } from '../../base/time.ts';
import { highest } from '../../health/report.ts';
import type { Copy, Data, Restart, Standing } from '../state/copies.ts';
import type { Fence } from '../state/fence.ts';
import type { Plan } from '../state/plan.ts';
import { roleSettings } from '../state/roles.ts';
import { electsItself, type Settings } from '../state/settings.ts';
import type { Breadcrumb } from '../state/state.ts';
import { isCurrent, nodeNames, type Situation, verdictOf } from '../state/view.ts';

/**
 * For how long an active may go on writing after a standby's last yes, and that still show the standby to be caught up.
 */
const FEW_WRITES_MS = 3 * SECOND;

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
  const hasParted = ['superseded', 'diverged', 'unpointed', 'new'].includes(is);
  return keepsCopies(situation.group.spec) && (hasParted || strayActives(situation).includes(node));
}

/** Whether its position may be compared with others'. After a fork, the same number means different data. */
export function isComparable(situation: Situation, node: string): boolean {
  if (situation.state.breadcrumb.served === undefined) return true;
  const copy = copyOf(situation, node);
  const mayHaveOwnWrites = wasTried(situation, node) || strayActives(situation).includes(node);
  return (copy.is === 'newest' || copy.is === 'unpointed' || isFollower(copy)) && !mayHaveOwnWrites;
}

/** Whether the position shows that a copy holds nothing from after its history parted from the active's. */
export function isWithinFork(copy: { fork?: string; reached?: string }, position: bigint): boolean {
  return copy.fork !== undefined && position <= BigInt(copy.fork) && !hasStartedAfresh(copy, position);
}

/** Whether a former active has lost its data and has some again, which it may have written itself. */
export function hasStartedAfresh({ reached }: { reached?: string }, position: bigint): boolean {
  return position > 0n && position < BigInt(reached ?? 0);
}

/** The nodes that the present role probe showed as active while it could not be believed yet. */
export function earlierActives(situation: Situation): string[] {
  return dataOf(situation).seenActive?.[roleSettings(situation.group.spec)] ?? [];
}

/** Those of them that were seen beside the last active, and that are not yet on record as having writes of their own. */
export function strayActives(situation: Situation): string[] {
  const { served, table } = situation.state.breadcrumb;
  return served && table !== undefined ? earlierActives(situation).filter((node) => node !== served) : [];
}

export function wasTried(situation: Situation, node: string): boolean {
  return dataOf(situation).tried?.includes(node) === true;
}

export function onlyTried(situation: Situation): string | undefined {
  const { tried = [] } = dataOf(situation);
  return tried.length === 1 ? tried[0] : undefined;
}

/** The first sign of a restart says whether it was asked for. A cold service's data is known to outlast one. */
export function noteRestart({ data }: Breadcrumb, spec: Settings, node: string, how: Restart): void {
  if (data && spec.role) (data.restarted ??= {})[node] ??= how;
}

/** The nodes that are seen to hold more than this one, furthest first. */
export function nodesAhead(situation: Situation, node: string): string[] {
  // The others may have their lead from a second active, and then it says nothing against a last active that is whole.
  const mayHaveStrayed = findsActiveByItself(situation.group.spec) && strayActives(situation).length > 0;
  if (mayHaveStrayed && node === situation.state.breadcrumb.served && isIntact(situation, node)) return [];
  const at = (one: string) => positionOf(situation, one) ?? -1n;
  return nodeNames(situation)
    .filter((other) => at(other) > at(node) && isComparable(situation, other))
    .sort((left, right) => Number(at(right) - at(left)));
}

/** The first standby that was tried, if it held more than this node even before it could have written anything. */
export function triedAhead(situation: Situation, node: string): string[] {
  const { tried: [first] = [], triedAt } = dataOf(situation);
  if (first === undefined || triedAt === undefined || !isFollower(copyOf(situation, first))) return [];
  const at = (one: string) => positionOf(situation, one) ?? -1n;
  return at(first) >= BigInt(triedAt) && BigInt(triedAt) > at(node) ? [first] : [];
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
  const { ready, catchingUp, unconfirmedMs = 0 } = verdictOf(situation, node);
  if (!ready) return undefined;
  if (catchingUp) return 'was-caught-up';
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

/** Whether a position shows that the only node to be tried has come through a later restart. */
export function isIntactSinceTried(situation: Situation, node: string): boolean {
  const { wholeAt, restarted } = dataOf(situation);
  if (onlyTried(situation) !== node || restarted?.[node] === 'fell-back') return false;
  return wholeAt !== undefined && (positionOf(situation, node) ?? -1n) >= BigInt(wholeAt);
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

/** For how long a standby has not been ready beside a working active. */
export function adriftMs(situation: Situation, node: string): number {
  const copy = copyOf(situation, node);
  return situation.now - ((copy.is === 'following' ? copy.adriftSince : undefined) ?? situation.now);
}

export function isKnownCaughtUp(situation: Situation, node: string): boolean {
  const { is } = copyOf(situation, node);
  return (
    is === 'caught-up' ||
    is === 'was-caught-up' ||
    (is === 'following' && verdictOf(situation, node).ready === true)
  );
}

export function setCopy(plan: Plan, node: string, standing: Standing): void {
  const { data } = plan.breadcrumb;
  if (data) data.copies[node] = { ...standing, instanceId: plan.nodeRef(node).instanceId };
}
