import { type LeaseSighting, usesLease } from '../core/lease.ts';
import { mayBeDown } from '../health/report.ts';
import type { Fence } from '../core/state.ts';
import { SECOND } from '../core/time.ts';
import { verdictOf } from '../core/view.ts';
import { quoted } from '../core/words.ts';
import type { Plan } from './plan.ts';

/** A longer wait is recorded as it goes, since it may outlast the invocation that began it. */
const RECORDED = { fromMs: 10 * SECOND, stepMs: 2 * SECOND };

/** `obstruction` says, as a clause, why no proof will come of it. Undefined in a group without leases. */
type Prospect = 'proven' | 'pending' | { obstruction: string } | undefined;

/** Revokes a node's lease, and takes it as proof once the node must have stood down. */
export function revokeLease(plan: Plan, node: string, fence: Fence): Prospect {
  if (!usesLease(plan.spec)) return undefined;
  const { epoch, active } = plan.breadcrumb;
  const id = fence.revocation?.id ?? plan.view.newId();
  const revocation = (fence.revocation = { ...fence.revocation, id, epoch });
  const sighting = plan.view.leases.get(node);
  if (sighting?.revocation !== id) return 'pending';

  const { claim, lease } = sighting;
  if (lease && (revocation.lease ?? lease.leftMs > RECORDED.fromMs)) {
    const leftMs = Math.max(0, Math.ceil(lease.leftMs / RECORDED.stepMs) * RECORDED.stepMs);
    revocation.lease = { epoch: lease.epoch, leftMs };
  }
  const hasObeyed = claim?.obeyed === id;
  // A lease for an earlier epoch would not keep out a later promotion that is still on its way.
  const counts = active?.instanceId === fence.instanceId && lease?.epoch === active.epoch;
  if (!hasObeyed && !counts) return { obstruction: `its lease proves nothing, since ${whyNot(sighting)}` };
  if (!hasObeyed && (!lease || lease.leftMs > 0)) return 'pending';

  // The agent takes the commands' word, which stands only where no probe can tell.
  const verdict = verdictOf(plan.view, node);
  if (!mayBeDown(verdict)) {
    return verdict.role === 'active'
      ? { obstruction: 'it still answers as active without a lease' }
      : 'pending';
  }
  fence.proof = 'inactive';
  const reason = hasObeyed
    ? `The agent on ${node} has stood it down.`
    : `The lease of ${node} has run out, so it has stood down or its watchdog has reset it.`;
  plan.record('fence', reason, { node });
  return 'proven';
}

function whyNot({ claim }: LeaseSighting): string {
  if (!claim) return 'its agent has never run';
  return claim.trouble === undefined ? 'its agent was not holding it' : quoted(claim.trouble);
}
