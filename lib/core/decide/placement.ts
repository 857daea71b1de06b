import type { Stamp } from '../state.ts';
import { SECOND } from '../time.ts';
import type { Plan } from './plan.ts';

const LOCATE_EVERY_MS = 10 * SECOND;

/** The node that holds the group's first address, as seen no earlier than `since`. */
export function addressHolder(plan: Plan, since: Stamp = 0): string | undefined {
  const [first] = plan.view.placements;
  return first && first.at >= since ? first.node : undefined;
}

/** Keeps each address's whereabouts fresh, which also spares a takeover the lookup. */
export function locateAddresses(plan: Plan): void {
  for (const address of plan.spec.addresses.keys()) {
    const seen = plan.view.placements[address];
    if (!seen || plan.now >= seen.at + LOCATE_EVERY_MS) locate(plan, address);
  }
}

/** Moves what is elsewhere. Returns true once every address has been seen on the node since `since`. */
export function placeAddresses(plan: Plan, node: string, since: Stamp): boolean {
  let placed = true;
  for (const address of plan.spec.addresses.keys()) {
    const seen = plan.view.placements[address];
    if (seen?.node === node && seen.at >= since) continue;
    placed = false;
    if (seen && seen.node !== node) plan.start({ kind: 'move', address, seen, node });
    else locate(plan, address);
  }
  return placed;
}

export function addressTrouble(plan: Plan): string | undefined {
  return plan.spec.addresses
    .map((_, address) => plan.setback({ kind: 'move', address }) ?? plan.setback({ kind: 'locate', address }))
    .find((setback) => setback !== undefined)?.message;
}

export function repairAddresses(plan: Plan, active: string): void {
  for (const [address, seen] of plan.view.placements.entries()) {
    if (!seen || seen.node === active) continue;
    // What was seen before the last takeover ended, by a watcher that did not drive it, is old news.
    if (seen.at < (plan.breadcrumb.settledAt ?? 0)) {
      locate(plan, address);
      continue;
    }
    const holder = seen.node ?? seen.stranger;
    const finding = `An address is ${holder ? `on ${holder}` : 'astray'} though ${active} is active`;
    if (!plan.mayAct(finding, 'move it')) return;
    const setback = plan.setback({ kind: 'move', address });
    if (setback) plan.hold(`${finding}, and moving it failed (${setback.message}).`);
    if (plan.start({ kind: 'move', address, seen, node: active }) && !setback) {
      plan.record('repair', `${finding}, so it is being moved there.`, { node: active });
    }
  }
}

function locate(plan: Plan, address: number): void {
  if (!plan.isRunning({ kind: 'move', address })) plan.start({ kind: 'locate', address });
}
