import { candidates, obstacles } from '../candidates.ts';
import type { Plan } from './plan.ts';
import { beginTakeover } from './takeover.ts';

/** Nobody serves, since a takeover came to nothing. The limit on flapping does not apply to finishing it. */
export function elect(plan: Plan): void {
  const [candidate] = candidates(plan.view);
  if (candidate === undefined) {
    plan.hold(`No node is active and none can be promoted (${obstacles(plan.view)}).`);
  } else if (plan.mayAct('No node is active', `promote ${candidate}`)) {
    beginTakeover(plan, { candidate, cause: 'election', why: 'No node is active' });
  }
}
