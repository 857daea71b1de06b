import { traitsOf } from '../core/presets.ts';
import { servingNode } from '../core/roles.ts';
import type { View } from '../core/view.ts';
import { raiseAlarms } from './alarms.ts';
import { scheduleCheckups } from './checkups.ts';
import { elect, followElection } from './elect.ts';
import { callOffIfPointless, callOffNeedlessRestart } from './call-off.ts';
import { tendCopies } from './data/standbys.ts';
import { trackData } from './data/track.ts';
import { dropReplacedFences } from './fences.ts';
import { trackOutage } from './outage.ts';
import { informFollowers } from './followers.ts';
import { locateAddresses } from './placement.ts';
import { Plan } from './plan.ts';
import { tendFencedNodes } from './rejoin.ts';
import { serveRequests } from './requests.ts';
import { reviveTheDead } from './revive.ts';
import { callOffNeedlessElection, distrustRestoredBreadcrumb, survey } from './first-contact.ts';
import { advanceTakeover } from './steps/advance.ts';
import { tendActive } from './tend.ts';
import { dropSpentTransitions } from './transitions.ts';
import { clearTheWay } from './winner.ts';

/**
 * What the holder of a group's lock should do now. Does no I/O and reads no clock; `view.state` becomes the
 * plan's state. It is called again whenever anything changes, so each step need only name the next.
 */
export function decide(view: View): Plan {
  const plan = new Plan(view);
  distrustRestoredBreadcrumb(plan);
  dropSpentTransitions(plan);
  dropReplacedFences(plan);
  if (!plan.state.wishes.released) trackData(plan);
  serveRequests(plan);
  if (plan.state.wishes.released) {
    plan.say('The group is released: Understudy leaves it alone until it is resumed.');
    plan.state.alarms = [];
    return plan;
  }

  const { electsItself } = traitsOf(plan.spec);
  trackOutage(plan);
  callOffIfPointless(plan);
  callOffNeedlessRestart(plan);
  callOffNeedlessElection(plan);
  steer(plan);
  if (plan.breadcrumb.takeover) advanceTakeover(plan);
  if (electsItself) clearTheWay(plan);
  tendFencedNodes(plan);
  tendCopies(plan);
  reviveTheDead(plan);
  scheduleCheckups(plan);
  locateAddresses(plan);
  informFollowers(plan);
  raiseAlarms(plan);
  return plan;
}

/** Begins a takeover if one is called for. */
function steer(plan: Plan): void {
  const { table, takeover } = plan.breadcrumb;
  // An active whose addresses are slow to move must still be replaced if it fails.
  if (takeover && takeover.step !== 'placing') return;
  const serving = servingNode(plan.state);
  if (table === undefined) return survey(plan);
  if (traitsOf(plan.spec).electsItself && followElection(plan, serving)) return;
  if (serving === undefined) elect(plan);
  else tendActive(plan, serving);
}
