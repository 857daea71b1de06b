import { backoffMs } from '../../base/pacing.ts';
import { HOUR, MINUTE, SECOND } from '../../base/time.ts';
import { inspectionOf, imminentNotice } from '../state/inspection.ts';
import type { Plan } from '../state/plan.ts';
import { candidates } from '../takeover/candidates.ts';

const RETRY_MS = 15 * SECOND;
const NOTICE_TRUSTED_MS = 6 * MINUTE;

/** Asks for a switchover, as an operator would, when the active's host is about to go or a better node is back. */
export function proposePlannedMove(plan: Plan, active: string): void {
  const { breadcrumb, spec, now, view } = plan;
  const eviction = evictionNotice(plan, active);
  const priority = (node: string) => spec.nodes[node]?.priority ?? 0;
  const to =
    (eviction ?? spec.failback)
      ? candidates(view, { overlookBlips: true }).find((node) =>
          eviction === undefined
            ? priority(node) > priority(active) && isDependable(plan, node, HOUR)
            : isDependable(plan, node, MINUTE),
        )
      : undefined;
  if (to === undefined) {
    delete breadcrumb.plannedMove;
    return;
  }

  const planned = (breadcrumb.plannedMove ??= { since: now });
  const isDue = eviction !== undefined || now >= planned.since + (spec.failback?.after ?? 0);
  if (
    !isDue ||
    plan.state.operator.request ||
    (planned.askedAt !== undefined && now < planned.askedAt + RETRY_MS)
  )
    return;
  const why = eviction ?? `${to} is preferred and has been ready long enough`;
  if (!plan.mayAct(why, `switch over to ${to}`)) return;

  planned.askedAt = now;
  plan.state.operator.request = {
    id: view.newId(),
    by: `watcher ${view.watcher}`,
    operation: { verb: 'switchover', from: active, to },
    why,
    expiresAt: view.wallTime + MINUTE,
  };
}

function evictionNotice(plan: Plan, active: string): string | undefined {
  const { evicting } = plan.view.neighbours(plan.nodeRef(active).instanceId);
  if (evicting) return `Group ${evicting} needs to fence the instance of ${active}`;
  // Until an outage is seen to have ended, no notice is acted on, since it may be about the stop that caused it.
  if (plan.breadcrumb.outage) return undefined;
  const notice = imminentNotice(inspectionOf(plan.view, active), plan.view.wallTime);
  // One that EC2 has not repeated lately, or since the node became active, may have been withdrawn.
  const since = Math.max(plan.breadcrumb.settledAt ?? 0, plan.now - NOTICE_TRUSTED_MS);
  return notice && notice.seenAt >= since ? `${active} ${notice.words}` : undefined;
}

/**
 * A move that nobody asked for must not cost an outage again and again, so the wait doubles with each failure, up to an
 * hour.
 */
function isDependable(plan: Plan, node: string, firstWaitMs: number): boolean {
  const failed = plan.breadcrumb.failedPromotions[node];
  return (
    (!failed || plan.now > failed.at + backoffMs(firstWaitMs, failed.count - 1, HOUR)) &&
    !imminentNotice(inspectionOf(plan.view, node), plan.view.wallTime)
  );
}
