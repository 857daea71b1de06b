import { type AddressSpec, addressName } from '../core/address-spec.ts';
import { digest, scatter } from '../core/digest.ts';
import { LATE_CALL_MS } from '../core/fence.ts';
import { impediment, mayCutAgent } from '../core/landing.ts';
import type { Stamp } from '../core/state.ts';
import { MINUTE, SECOND } from '../core/time.ts';
import type { View } from '../core/view.ts';
import type { Plan } from './plan.ts';

type Seen = NonNullable<View['placements'][number]>;

/** Every call is an event in CloudTrail. A watcher looks as each invocation begins, which is sooner than this. */
const LOCATE_EVERY_MS = 1.5 * MINUTE;
const LOCATE_IN_DOUBT_EVERY_MS = 2 * SECOND;
/** A move is sent a little after it is recorded. */
const DOUBT_MS = LATE_CALL_MS + 10 * SECOND;
/** Well within an invocation, since setbacks do not outlive one. */
const REPAIR_PATIENCE_MS = 10 * SECOND;

/** The node that has the first of the group's addresses that any has, as seen no earlier than `since`. */
export function addressHolder(plan: Plan, since: Stamp = 0): string | undefined {
  for (const seen of plan.view.placements) {
    if (!seen || seen.at < since) return undefined;
    const holder = seen.node ?? seen.partlyOn;
    if (holder !== undefined) return holder;
  }
  return undefined;
}

/** Keeps each address's whereabouts fresh, which also spares a takeover the lookup. */
export function locateAddresses(plan: Plan): void {
  for (const [index, address] of plan.spec.addresses.entries()) {
    const seen = plan.view.placements[index];
    // All of a watcher's groups look at the same moment, and so in one call.
    const phase = scatter(plan.view.watcher, LOCATE_IN_DOUBT_EVERY_MS);
    const maxAgeMs = isInDoubt(plan, address)
      ? (plan.view.wallTime + phase) % LOCATE_IN_DOUBT_EVERY_MS
      : LOCATE_EVERY_MS;
    if (!seen || seen.at < plan.now - maxAgeMs) locate(plan, index);
  }
}

/** Whether a call from before the last takeover could still land, and AWS has no way to turn it away. */
function isInDoubt({ breadcrumb: { settledAt, takeover }, now }: Plan, address: AddressSpec): boolean {
  const isRecent = takeover !== undefined || (settledAt !== undefined && now < settledAt + DOUBT_MS);
  return isRecent && (address.route ?? address.privateIp) !== undefined;
}

/** Moves what is elsewhere. Returns true once all that may be moved has been seen on the node since `since`. */
export function placeAddresses(plan: Plan, node: string, since: Stamp): boolean {
  return plan.spec.addresses.map((_, index) => place(plan, index, node, since)).every(Boolean);
}

/** Moves those that need not wait for the node's promotion. */
export function placeAddressesEarly(plan: Plan, node: string, since: Stamp): void {
  const host = plan.group.hosts[node];
  for (const [index, address] of plan.spec.addresses.entries()) {
    if (host && !mayCutAgent(address, host)) place(plan, index, node, since);
  }
}

function place(plan: Plan, address: number, node: string, since: Stamp): boolean {
  const seen = plan.view.placements[address];
  if (seen && needsMove(seen, node)) move(plan, address, seen, node);
  else if (seen && isDoomed(plan, seen))
    plan.start({ kind: 'move', address, seen: { ...seen, isDoomed: true }, node });
  else if (seen && seen.at >= since) return true;
  else locate(plan, address);
  return false;
}

/** A guarded move spends its token. Should the move be late and the role come back, the token must not. */
function move(plan: Plan, address: number, seen: Seen, node: string): boolean {
  if (!plan.start({ kind: 'move', address, seen, node })) return false;
  const { elasticIp, dns } = plan.spec.addresses[address] ?? {};
  if ((elasticIp ?? dns) && seen.node !== undefined && seen.token !== undefined) {
    const live = Object.entries(plan.breadcrumb.spentTokens ?? {}).filter(
      ([, at]) => plan.now < at + DOUBT_MS,
    );
    plan.breadcrumb.spentTokens = { ...Object.fromEntries(live), [digest(seen.token)]: plan.now };
  }
  return true;
}

function isDoomed({ breadcrumb: { spentTokens }, now }: Plan, { token }: Seen): boolean {
  const spentAt = token === undefined ? undefined : spentTokens?.[digest(token)];
  return spentAt !== undefined && now < spentAt + DOUBT_MS;
}

function needsMove(seen: Seen, node: string): boolean {
  return seen.node !== node && !seen.isOutOfReach;
}

/** Why some address cannot follow the role, as a clause, going by the last look at each. */
export function addressOutOfReach({ spec, view }: Plan): string | undefined {
  for (const [index, address] of spec.addresses.entries()) {
    const seen = view.placements[index];
    const held = seen?.isOutOfReach ? impediment(address, seen) : undefined;
    if (held) return `${held.problem}; ${held.remedy}`;
  }
  return undefined;
}

/** Looks up each address that has not been seen since then. Returns true once all have been. */
export function areLocatedSince(plan: Plan, since: Stamp): boolean {
  const unseen = [...plan.spec.addresses.keys()].filter(
    (index) => (plan.view.placements[index]?.at ?? -1) < since,
  );
  for (const index of unseen) locate(plan, index);
  return unseen.length === 0;
}

export function addressTrouble(plan: Plan): string | undefined {
  return plan.spec.addresses
    .map((_, address) => plan.setback({ kind: 'move', address }) ?? plan.setback({ kind: 'locate', address }))
    .find((setback) => setback !== undefined)?.message;
}

export function repairAddresses(plan: Plan, active: string): void {
  for (const [index, address] of plan.spec.addresses.entries()) {
    const seen = plan.view.placements[index];
    if (!seen) {
      reportSetback(plan, 'locate', index, `${addressName(address)} may be astray, and looking it up failed`);
      continue;
    }
    const held = impediment(address, seen);
    if (!held && !needsMove(seen, active)) continue;
    // What was seen before the last takeover ended, by a watcher that did not drive it, is old news.
    if (needsMove(seen, active) && seen.at < (plan.breadcrumb.settledAt ?? 0)) locate(plan, index);
    else if (needsMove(seen, active)) repair(plan, index, address, seen, active);
    if (held) plan.askOperator(`${held.problem}; ${held.remedy}.`, { code: 'free-address' });
  }
}

function repair(plan: Plan, index: number, address: AddressSpec, seen: Seen, active: string): void {
  const finding = `${addressName(address)} is ${seen.node ? `on ${seen.node}` : 'astray'} though ${active} is active`;
  // Undoing a late call is part of the move that an operator asked for.
  const isAskedFor = plan.spec.mode === 'manual' && !plan.state.wishes.paused && isInDoubt(plan, address);
  if (!isAskedFor && !plan.mayAct(finding, 'move it')) return;
  const hasFailed = reportSetback(plan, 'move', index, `${finding}, and moving it failed`);
  if (move(plan, index, seen, active) && !hasFailed) {
    plan.record('repair', `${finding}, so it is being moved there.`, { node: active });
  }
}

/** Raises the alarm once AWS has kept refusing. */
function reportSetback(plan: Plan, kind: 'move' | 'locate', address: number, lead: string): boolean {
  const setback = plan.setback({ kind, address });
  if (!setback) return false;
  const reason = `${lead} (${setback.message}).`;
  if (setback.kind === 'rejected' && plan.now > setback.since + REPAIR_PATIENCE_MS)
    plan.askOperator(reason, { code: 'check-address' });
  else if (kind === 'move') plan.hold(reason);
  return true;
}

function locate(plan: Plan, address: number): void {
  if (!plan.isRunning({ kind: 'move', address })) plan.start({ kind: 'locate', address });
}
