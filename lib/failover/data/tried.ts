/** Records the nodes that may have taken writes during a promotion that did not finish. */
import type { Data } from '../state/copies.ts';
import type { Plan } from '../state/plan.ts';
import { verdictOf } from '../state/view.ts';
import { isIntactSinceTried, onlyTried } from './copies.ts';

/** Its promotion came to nothing, but clients may have reached it meanwhile. */
export function noteTried({ breadcrumb: { data, served } }: Plan, node: string): void {
  if (!data || node === served || data.tried?.includes(node)) return;
  if (!data.tried && data.succession?.node === node) data.triedAt = data.succession.position;
  (data.tried ??= []).push(node);
  // The node's own writes could hide that a standby which was passed over is ahead, so that is recorded now.
  for (const [other, copy] of Object.entries(data.succession?.copies ?? {}))
    if (other !== served && copy.is === 'diverged') data.copies[other] = copy;
}

/** A lead earns one more try, so that a broken standby does not keep the group down. A synchronous one has no rival. */
export function noteFailedAgain({ spec, breadcrumb: { data } }: Plan, node: string): void {
  if (data?.tried?.[0] === node && spec.traits.replication !== 'synchronous') delete data.triedAt;
}

/** Commits that it acknowledges between two probes must not be lost, so it counts as having some from the start. */
export function noteBeingPromoted(plan: Plan, node: string): void {
  const { data, served } = plan.breadcrumb;
  if (!data || node === served || plan.spec.traits.replication !== 'synchronous') return;
  if (!data.tried && !data.restarted?.[node]) data.wholeAt = data.succession?.position;
  noteTried(plan, node);
}

/** A synchronous standby that can no longer be promoted, and whose position has not moved, has written nothing. */
export function noteNeverPromoted({ spec, view, breadcrumb }: Plan, data: Data): void {
  if (spec.traits.replication !== 'synchronous') return;
  const node = onlyTried(view);
  if (node === undefined || breadcrumb.fences[node]?.proof !== 'inactive') return;
  const { position, health } = verdictOf(view, node);
  if (data.triedAt === undefined || position !== data.triedAt || health === 'refused') return;
  if (isIntactSinceTried(view, node)) delete data.restarted?.[node];
  delete data.tried;
  delete data.triedAt;
  delete data.wholeAt;
}
