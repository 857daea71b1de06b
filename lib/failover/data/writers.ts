/** Records the nodes that have acted as active unasked, and so may hold writes of their own. */
import type { Copy, Data } from '../state/copies.ts';
import { isRejoinRefused, isUninvited } from '../state/fence.ts';
import { noteSecondActive } from '../state/incident.ts';
import type { Plan } from '../state/plan.ts';
import { areProbesProven, roleSettings } from '../state/roles.ts';
import { hasRoles } from '../state/settings.ts';
import { nodeNames, verdictOf } from '../state/view.ts';
import { earlierActives, findsActiveByItself } from './copies.ts';
import { withUnknownWrites } from './succession.ts';
import { noteTried } from './tried.ts';

/** While the probes are unproven or no active is on record, what the role probe says is kept. It may prove to be right. */
export function noteSeenActive({ spec, view, breadcrumb: { data } }: Plan, acting: string[]): void {
  if (!data || !hasRoles(spec) || acting.length === 0) return;
  (data.seenActive ??= {})[roleSettings(spec)] = [...new Set([...earlierActives(view), ...acting])];
}

/** A node that has acted as active, by whoever's hand, has a history of its own. */
export function noteOtherWriters(plan: Plan): void {
  const { served, active, fences, data } = plan.breadcrumb;
  if (!data) return;
  for (const node of nodeNames(plan.view)) {
    const { role, seenActive, health } = verdictOf(plan.view, node);
    const fence = fences[node];
    if (node === active?.node) {
      if (fence && (seenActive || health === 'silent')) noteTried(plan, node);
      continue;
    }
    // A former active that is not yet proven inactive was accounted for when it was replaced. A second active may
    // have looked like a standby since it was found.
    const isAccountedFor = fence ? fence.proof !== 'inactive' && !isUninvited(fence) : node === served;
    if (role !== 'active' || isAccountedFor) continue;
    if (areProbesProven(plan, 'standby')) {
      noteWriter(plan, data, node);
      noteSecondActive(plan, node);
    } else if (served && node !== served) noteSeenActive(plan, [node]);
  }
}

export function noteWriter(plan: Plan, data: Data, node: string): void {
  const copy = { ...withUnknownWrites(plan.spec), instanceId: plan.nodeRef(node).instanceId };
  // The last active holds the newest copy until its successor has been verified.
  if (node !== plan.breadcrumb.served) noteOwnWrites(data.copies, node, copy);
  if (data.succession && data.succession.node !== node) noteOwnWrites(data.succession.copies, node, copy);
  keepSuperseded(plan, data.succession?.copies ?? data.copies);
}

/**
 * Nobody knows since when a second active has been one. The successor may have copied it before being promoted, so the
 * superseded copies are kept, unless their `rejoin` may have begun or an operator has asked for that.
 */
function keepSuperseded({ spec, breadcrumb: { fences } }: Plan, copies: Data['copies']): void {
  if (!findsActiveByItself(spec)) return;
  for (const [node, { is, instanceId }] of Object.entries(copies)) {
    const fence = fences[node];
    const isGivenUp =
      fence && (fence.rejoin === 'asked' || (fence.standby.isRewriting && !isRejoinRefused(fence)));
    if (is === 'superseded' && !isGivenUp) copies[node] = { ...withUnknownWrites(spec), instanceId };
  }
}

/** More writes of its own are no reason to stop keeping a copy. */
function noteOwnWrites(copies: Data['copies'], node: string, copy: Copy): void {
  const before = copies[node];
  const isMereStandby = copy.is === 'unpointed' || copy.is === 'following';
  if (before?.is === 'diverged' && copy.is !== 'diverged') delete before.seemingLead;
  else if (before?.is !== 'unchecked' || !isMereStandby) copies[node] = copy;
}
