import { MINUTE, SECOND } from '../../base/time.ts';
import { isFailure } from '../../health/detector.ts';
import { isProven } from '../state/fence.ts';
import { isPresumedDown } from '../state/outage.ts';
import type { Plan } from '../state/plan.ts';
import { servingNode } from '../state/roles.ts';
import { type Alarm, ALARMS } from '../state/state.ts';
import { nodeNames, verdictOf } from '../state/view.ts';
import { candidates } from '../takeover/candidates.ts';
import { isFlapping } from '../takeover/flapping.ts';

const UNPROVEN_FENCE_MS = 30 * SECOND;
const QUICK_TAKEOVER_MS = 10 * SECOND;
const SLOW_TAKEOVER_MS = 2 * MINUTE;

const CONDITIONS: Record<Alarm, (plan: Plan) => boolean> = {
  'no-active': (plan) => {
    const { view, state, breadcrumb } = plan;
    const serving = servingNode(state);
    if (serving === undefined || breadcrumb.takeover) return true;
    const { health, role } = verdictOf(view, serving);
    return isFailure(health) || role === 'standby' || isPresumedDown(plan, serving);
  },
  // Each step of a takeover has the nodes judged afresh, and an alarm that flickers costs writes between the steps.
  'no-standby': ({ view, state, breadcrumb: { takeover }, now }) =>
    takeover && now < takeover.startedAt + QUICK_TAKEOVER_MS
      ? state.alarms.includes('no-standby')
      : candidates(view, { overlookBlips: true }).length === 0,
  stuck: ({ needsOperator, breadcrumb: { takeover, fences }, spec, now }) =>
    needsOperator ||
    (takeover !== undefined && now > takeover.startedAt + SLOW_TAKEOVER_MS) ||
    Object.values(fences).some((fence) => !isProven(spec, fence) && now > fence.at + UNPROVEN_FENCE_MS),
  'two-actives': ({ view, spec, breadcrumb }) =>
    nodeNames(view).filter((node) => {
      const fence = breadcrumb.fences[node];
      const isTolerated = fence && fence.proof !== 'inactive' && isProven(spec, fence);
      return verdictOf(view, node).role === 'active' && !isTolerated;
    }).length > 1,
  flapping: isFlapping,
  paused: ({ state }) => state.operator.paused !== undefined,
};

export function raiseAlarms(plan: Plan): void {
  plan.state.alarms = ALARMS.filter((alarm) => CONDITIONS[alarm](plan));
}
