import { servingNode } from '../core/roles.ts';
import { SECOND } from '../core/time.ts';
import type { Plan } from './plan.ts';

const RETRY_MS = 10 * SECOND;
/** An address that will not move is no reason to keep the workers from the new active. */
const PLACING_PATIENCE_MS = 10 * SECOND;

/** Tells the followers of each new epoch, and again in each round, for those that were away. */
export function informFollowers(plan: Plan): void {
  const { spec, state, breadcrumb, now } = plan;
  const { epoch, takeover, active } = breadcrumb;
  const node = servingNode(state);
  if (!spec.followers || spec.mode === 'observe' || node === undefined) return;
  if (takeover && (takeover.step !== 'placing' || now < takeover.stepAt + PLACING_PATIENCE_MS)) return;
  const host = plan.group.hosts[node];
  const last = state.following;
  if (!host || host.instanceId !== active?.instanceId || (last?.epoch === epoch && now < last.dueAt)) return;

  const lead = last?.lead ?? 0;
  const following = last?.epoch === epoch ? last : { epoch, node, lead, dueAt: 0 };
  const previous = following.commandId;
  if (!plan.start({ kind: 'follow', node, ip: host.privateIp, epoch, lead, previous })) return;
  state.following = {
    ...following,
    dueAt: now + RETRY_MS,
    reported: last?.node === node ? last.reported : undefined,
  };
}
