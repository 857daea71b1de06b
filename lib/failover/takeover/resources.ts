/** Moves the resources that follow the active, and keeps them there. */
import { digest, scatter } from '../../base/digest.ts';
import { MINUTE, SECOND } from '../../base/time.ts';
import type { ResultOf } from '../state/effects.ts';
import { hasMovedSince, lateCallId, mayLand, MOVE_MS, recordLateCall } from '../state/late-calls.ts';
import type { Draft, Plan } from '../state/plan.ts';
import { hasRoles, impediment, type Resource, type Timing } from '../state/settings.ts';
import type { Stamp } from '../state/state.ts';
import { isFirstTime, type Takeover } from '../state/takeover.ts';
import type { View } from '../state/view.ts';
import { volumeHolder } from '../state/volumes.ts';

type Seen = NonNullable<View['placements'][number]>;

/** Every call is an event in CloudTrail. A watcher looks as each invocation begins, which is sooner than this. */
const LOCATE_EVERY_MS = 1.5 * MINUTE;
const LOCATE_IN_DOUBT_EVERY_MS = 2 * SECOND;
/**
 * How long a repair may fail before an operator is asked. It is well within an invocation, since the next one starts
 * counting again.
 */
const REPAIR_WAIT_MS = 10 * SECOND;

/** The node that has a volume, or else the first of the addresses that any has, as seen no earlier than `since`. */
export function resourceHolder(plan: Plan, since: Stamp = 0): string | undefined {
  const user = volumeHolder(plan.view);
  if (user !== undefined) return user;
  for (const seen of plan.view.placements) {
    if (!seen || seen.at < since) return undefined;
    const holder = seen.node ?? seen.partlyOn;
    if (holder !== undefined) return holder;
  }
  return undefined;
}

/** Keeps each address's whereabouts fresh, which also spares a takeover the lookup. */
export function locateResources(plan: Plan): void {
  for (const [index, resource] of plan.group.resources.entries()) {
    const seen = plan.view.placements[index];
    // All of a watcher's groups look at the same moment, and so in one call.
    const phase = scatter(plan.view.watcher, LOCATE_IN_DOUBT_EVERY_MS);
    const maxAgeMs =
      mayBeMovedLate(plan, resource) || (seen?.node && isDoomed(plan, seen))
        ? (plan.view.wallTime + phase) % LOCATE_IN_DOUBT_EVERY_MS
        : LOCATE_EVERY_MS;
    if (!seen || seen.at < plan.now - maxAgeMs) locate(plan, index);
  }
}

/** Whether a call from before the last takeover could still land, and AWS has no way to turn it away. */
function mayBeMovedLate({ breadcrumb: { settledAt, takeover }, now }: Plan, resource: Resource): boolean {
  const isRecent = takeover !== undefined || (settledAt !== undefined && now < settledAt + MOVE_MS);
  return isRecent && resource.lateMove === 'obeyed';
}

/** Moves what is elsewhere. Returns true once all that may be moved has been seen on the node since `since`. */
export function placeResources(plan: Plan, node: string, since: Stamp): boolean {
  return plan.group.resources.map((_, index) => place(plan, index, node, since)).every(Boolean);
}

/** Moves those that are due at this point of a takeover, and returns the indexes of any that have yet to arrive. */
export function acquireResources(
  plan: Plan,
  { candidate: { node }, startedAt }: Takeover,
  timing: Timing,
): number[] {
  const due = [...plan.group.resources.entries()].filter(([, { when }]) => when[node] === timing);
  return due
    .map(([index]) => index)
    .filter((index) => !place(plan, index, node, startedAt) || plan.view.placements[index]?.node !== node);
}

/** Returns true once the candidate has what its service cannot run without. If it cannot get that, the takeover fails. */
export function acquireBeforePromotion(plan: Plan, takeover: Takeover): boolean {
  const { node } = takeover.candidate;
  // A restart in place does not wait to hear from EC2 that nothing has moved. The guard waits for what is missing.
  const awaited = acquireResources(plan, takeover, 'before-promote').filter(
    (index) => takeover.cause !== 'restart' || (plan.view.placements[index] ?? { node }).node !== node,
  );
  for (const [index, resource] of plan.group.resources.entries()) {
    if (!awaited.includes(index)) continue;
    const seen = plan.view.placements[index];
    const failure = lastFailureOf(plan, index);
    // The failures may be those of an earlier takeover's move, to another node.
    const isRefused =
      failure?.kind === 'rejected' && plan.now > Math.max(failure.since, takeover.startedAt) + REPAIR_WAIT_MS;
    const held = seen?.isOutOfReach ? impediment(resource, seen) : undefined;
    // No other candidate could get it either, so only a request is given up, since somebody awaits its answer.
    if (held && !takeover.request) {
      plan.askOperator(`${held.problem}; ${held.remedy}.`, { code: 'free-address' });
      if (!seen || seen.at < plan.now - LOCATE_IN_DOUBT_EVERY_MS) locate(plan, index);
      continue;
    }
    const why = held?.problem ?? (isRefused && !mayOweUndo(plan, index) ? failure.message : undefined);
    if (why !== undefined) takeover.failed ??= `${node} cannot get ${resource.name} (${why})`;
    plan.say(
      'moving-addresses',
      `${node} is promoted once it has ${resource.name}${failure ? ` (${failure.message})` : ''}.`,
    );
  }
  return awaited.length === 0;
}

/** An arrival that hangs must be recorded as one to undo, or the next takeover would wait for it all over again. */
function mayOweUndo(plan: Plan, index: number): boolean {
  const seen = plan.view.placements[index];
  if (!seen) return plan.lastFailure({ kind: 'locate', resource: index }) === undefined;
  return seen.transit === 'arriving' && !isDoomed(plan, seen);
}

/** Returns whether it is known to be elsewhere. */
export function moveIfElsewhere(plan: Plan, index: number, node: string): boolean {
  const seen = plan.view.placements[index];
  if (!seen || !needsMove(seen, node)) return false;
  move(plan, index, seen, node);
  return true;
}

function place(plan: Plan, index: number, node: string, since: Stamp): boolean {
  if (moveIfElsewhere(plan, index, node)) return false;
  const seen = plan.view.placements[index];
  if (seen && isDoomed(plan, seen))
    plan.start({ kind: 'move', resource: index, seen: { ...seen, isDoomed: true }, node });
  else if (seen && seen.at >= since) return noteArrival(plan, index, node);
  else locate(plan, index);
  return false;
}

function noteArrival(plan: Plan, index: number, node: string): true {
  const { takeover } = plan.breadcrumb;
  const deed = `${plan.group.resources[index]?.name} is on ${node}`;
  const hasMoved = plan.view.placements[index]?.node === node && node !== plan.state.incident?.from;
  if (takeover && hasMoved && isFirstTime(takeover, deed, plan.now))
    plan.record('address-moved', `${deed}.`, { node });
  return true;
}

/**
 * A move that names a token is recorded, so that the token is replaced if the role comes back before the move has
 * landed.
 */
function move(plan: Plan, index: number, seen: Seen, node: string): boolean {
  const resource = plan.group.resources[index];
  const wasDoomed = isDoomed(plan, seen);
  // An arrival that AWS has failed to finish is undone, and then begun again.
  const isStuck =
    seen.transit === 'arriving' && (wasDoomed || lastFailureOf(plan, index)?.kind === 'rejected');
  const isTaken = isStuck || (seen.transit ? seen.partlyOn !== node : seen.node !== undefined);
  const call =
    resource?.lateMove === 'refused' && isTaken && seen.token !== undefined
      ? ({ kind: 'move', subject: digest(seen.token), until: plan.now + MOVE_MS } as const)
      : undefined;
  const soleCall = !wasDoomed && resource?.when[node] === 'before-promote' ? call : undefined;
  const effect = { kind: 'move', resource: index, node, soleCall } as const;
  if (!plan.start({ ...effect, seen: isStuck ? { ...seen, isDoomed: true } : seen })) return false;
  if (call) recordLateCall(plan, call);
  return true;
}

/**
 * A move that AWS turned away cannot land. Its record would keep the holder from being promoted again, since the
 * token could no more be replaced than the resource moved.
 */
export function absorbMove(
  { breadcrumb: { lateCalls } }: Draft,
  { effect, problem }: ResultOf<'move'>,
): void {
  const { soleCall } = effect;
  if (!soleCall || (problem?.kind !== 'rejected' && problem?.kind !== 'unavailable')) return;
  const id = lateCallId({ ...soleCall, kind: 'move' });
  // Another watcher may have sent a later one since. The table's form of the time may differ by a rounding.
  if ((lateCalls[id]?.until ?? 0) < soleCall.until + 1) delete lateCalls[id];
}

function isDoomed(plan: Plan, { token }: Seen): boolean {
  return token !== undefined && mayLand(plan, 'move', digest(token));
}

/**
 * Without roles, a takeover that is given up may leave no fence, and the old active then carries on. Its interface is
 * attached afresh, so that a detach which is still on its way misses.
 */
function forestallLateMove(plan: Plan, index: number, seen: Seen, active: string): void {
  const { spec, state, breadcrumb, group, now } = plan;
  const resource = group.resources[index];
  if (resource?.when[active] !== 'before-promote' || seen.node !== active || !isDoomed(plan, seen)) return;
  if (hasRoles(spec) || spec.mode === 'observe' || state.operator.paused) return;
  // A rollback has just tried the same.
  if (now < (breadcrumb.failedPromotions[active]?.at ?? -Infinity) + MOVE_MS) return;
  const isFirstTry = !lastFailureOf(plan, index);
  if (
    plan.start({ kind: 'move', resource: index, seen: { ...seen, isDoomed: true }, node: active }) &&
    isFirstTry
  )
    plan.record(
      'address-repair',
      `A late call may take ${resource.name} from ${active}, so it is being attached there afresh.`,
      { node: active },
    );
}

function needsMove(seen: Seen, node: string): boolean {
  return seen.node !== node && !seen.isOutOfReach;
}

/** Why some address cannot follow the role, as a clause, going by the last look at each. */
export function resourceOutOfReach({ group, view }: Plan): string | undefined {
  for (const [index, resource] of group.resources.entries()) {
    const seen = view.placements[index];
    const held = seen?.isOutOfReach ? impediment(resource, seen) : undefined;
    if (held) return `${held.problem}; ${held.remedy}`;
  }
  return undefined;
}

/** Looks up each address that has not been seen since then. Returns true once all have been. */
export function areLocatedSince(plan: Plan, since: Stamp): boolean {
  const unseen = [...plan.group.resources.keys()].filter(
    (index) => (plan.view.placements[index]?.at ?? -1) < since,
  );
  for (const index of unseen) locate(plan, index);
  return unseen.length === 0;
}

export function resourceTrouble(plan: Plan): string | undefined {
  return plan.group.resources
    .map((_, index) => lastFailureOf(plan, index))
    .find((failure) => failure !== undefined)?.message;
}

function lastFailureOf(plan: Plan, resource: number) {
  return plan.lastFailure({ kind: 'move', resource }) ?? plan.lastFailure({ kind: 'locate', resource });
}

export function repairResources(plan: Plan, active: string): void {
  for (const [index, resource] of plan.group.resources.entries()) {
    const seen = plan.view.placements[index];
    if (!seen) {
      reportFailure(
        plan,
        'locate',
        index,
        `Understudy cannot tell where ${resource.name} is, since looking it up failed`,
      );
      continue;
    }
    forestallLateMove(plan, index, seen, active);
    const held = impediment(resource, seen);
    if (!held && !needsMove(seen, active)) continue;
    // What was seen before the last takeover ended, by a watcher that did not drive it, is old news.
    if (needsMove(seen, active) && seen.at < (plan.breadcrumb.settledAt ?? 0)) locate(plan, index);
    else if (needsMove(seen, active)) repair(plan, index, resource, seen, active);
    if (held) plan.askOperator(`${held.problem}; ${held.remedy}.`, { code: 'free-address' });
  }
}

function repair(plan: Plan, index: number, resource: Resource, seen: Seen, active: string): void {
  const finding = `${resource.name} is ${seen.node ? `on ${seen.node}` : 'on no node'}, and ${active} is active`;
  // Undoing or forestalling a late call is part of the move that an operator asked for.
  const mayHaveForestalled =
    !hasRoles(plan.spec) &&
    resource.when[active] === 'before-promote' &&
    hasMovedSince(plan.breadcrumb, plan.now - 2 * MOVE_MS);
  const isOwnDoing = mayBeMovedLate(plan, resource) || mayHaveForestalled;
  const isAskedFor = plan.spec.mode === 'manual' && !plan.state.operator.paused && isOwnDoing;
  if (!isAskedFor && !plan.mayAct(finding, 'move it')) return;
  const hasFailed = reportFailure(plan, 'move', index, `${finding}, and moving it failed`);
  if (move(plan, index, seen, active) && !hasFailed) {
    plan.record('address-repair', `${finding}, so it is being moved there.`, { node: active });
  }
}

/** Raises the alarm once AWS has kept refusing. */
function reportFailure(plan: Plan, kind: 'move' | 'locate', index: number, lead: string): boolean {
  const failure = plan.lastFailure({ kind, resource: index });
  if (!failure) return false;
  const reason = `${lead} (${failure.message}).`;
  if (failure.kind === 'rejected' && plan.now > failure.since + REPAIR_WAIT_MS)
    plan.askOperator(reason, { code: 'check-address' });
  else if (kind === 'move') plan.hold('moving-addresses', reason);
  return true;
}

function locate(plan: Plan, index: number): void {
  if (!plan.isRunning({ kind: 'move', resource: index })) plan.start({ kind: 'locate', resource: index });
}
