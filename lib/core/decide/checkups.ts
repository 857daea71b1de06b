import { channelObstacle, checkupOf } from '../candidates.ts';
import { MINUTE, SECOND } from '../time.ts';
import { nodeNames, verdictOf } from '../view.ts';
import type { Plan } from './plan.ts';

const ROUTINE_MS = MINUTE;
const AFTER_TROUBLE_MS = 5 * SECOND;

/** Tries each node's command channel ahead of need, so that no active is fenced for a node that cannot be promoted. */
export function scheduleCheckups(plan: Plan): void {
  const { view, state, breadcrumb } = plan;
  for (const node of Object.keys(state.checkups)) if (!checkupOf(view, node)) delete state.checkups[node];

  for (const node of nodeNames(view)) {
    const checkup = checkupOf(view, node);
    const isUp = verdictOf(view, node).health === 'healthy';
    const isUnsettled = channelObstacle(view, node) !== undefined || breadcrumb.table === undefined;
    const isFenced = breadcrumb.fences[node]?.before !== undefined;
    const interval = isUp && isUnsettled && !isFenced ? AFTER_TROUBLE_MS : ROUTINE_MS;
    if (!checkup?.at || plan.now >= checkup.at + interval)
      plan.start({ kind: 'checkup', ...plan.member(node) });
  }
}
