import { backoffMs } from '../../base/pacing.ts';
import { SECOND } from '../../base/time.ts';
import type { Plan } from '../state/plan.ts';
import type { Stamp } from '../state/state.ts';

const FIRST_DELAY_MS = 5 * SECOND;
const DELAYED_FAILOVERS = 5;

type History = Pick<Plan, 'group' | 'spec' | 'breadcrumb' | 'now'>;

export function recent(plan: History, stamps: Stamp[]): Stamp[] {
  return stamps.filter((at) => plan.now < at + plan.spec.flapping.within);
}

export function isFlapping(plan: Plan): boolean {
  return recent(plan, plan.breadcrumb.failovers).length > plan.spec.flapping.after;
}

export function haveFailoversStopped(plan: History): boolean {
  return recent(plan, plan.breadcrumb.failovers).length >= plan.spec.flapping.after + DELAYED_FAILOVERS;
}

/** Why another automatic failover must wait, as a clause. The delay doubles, and then they stop. */
export function flappingObjection(plan: History): string | undefined {
  const failovers = recent(plan, plan.breadcrumb.failovers);
  const excess = failovers.length - plan.spec.flapping.after;
  if (excess < 0) return undefined;
  if (haveFailoversStopped(plan)) {
    return `failovers have stopped for now after ${failovers.length} in a row; \`understudy resume ${plan.group.name}\` allows more`;
  }
  const allowedAt = (failovers.at(-1) ?? 0) + backoffMs(FIRST_DELAY_MS, excess);
  return plan.now < allowedAt
    ? `the next failover is held back after ${failovers.length} in a row`
    : undefined;
}
