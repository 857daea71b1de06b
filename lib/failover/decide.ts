import { callOffIfPointless, callOffNeedlessRestart } from './active/call-off.ts';
import { elect, followElection, keepAskingDuringRetry } from './active/elect.ts';
import { callOffNeedlessElection, distrustRestoredBreadcrumb, survey } from './active/first-contact.ts';
import { superviseActive } from './active/supervise.ts';
import { trackData } from './data/track.ts';
import { dropReplacedFences } from './fence/open.ts';
import { alignCopies } from './rejoin/copies.ts';
import { advanceFences } from './rejoin/rejoin.ts';
import { serveRequests } from './requests/serve.ts';
import { trackIncident } from './state/incident.ts';
import { dropSpentRoleChanges } from './state/late-calls.ts';
import { trackOutage } from './state/outage.ts';
import { Plan } from './state/plan.ts';
import { servingNode } from './state/roles.ts';
import { electsItself } from './state/settings.ts';
import type { View } from './state/view.ts';
import { advanceTakeover } from './takeover/advance.ts';
import { locateResources } from './takeover/resources.ts';
import { unblockElection } from './takeover/self-electing.ts';
import { raiseAlarms } from './upkeep/alarms.ts';
import { informFollowers } from './upkeep/followers.ts';
import { runHooks } from './upkeep/hooks.ts';
import { scheduleInspections } from './upkeep/inspections.ts';
import { directReplication } from './upkeep/replication.ts';
import { startDeadServices } from './upkeep/revive.ts';
import { tendSleep } from './upkeep/sleep.ts';
import { watchVolumes } from './upkeep/volumes.ts';

/**
 * What the holder of a group's lock should do now. Does no I/O and reads no clock; `view.state` becomes the
 * plan's state. It is called again whenever anything changes, so each step need only name the next.
 */
export function decide(view: View): Plan {
  const plan = new Plan(view);
  distrustRestoredBreadcrumb(plan);
  dropSpentRoleChanges(plan);
  dropReplacedFences(plan);
  if (!plan.state.operator.released) trackData(plan);
  serveRequests(plan);
  if (plan.state.operator.released) {
    leaveAlone(plan);
    return plan;
  }

  trackOutage(plan);
  callOffIfPointless(plan);
  callOffNeedlessRestart(plan);
  callOffNeedlessElection(plan);
  trackIncident(plan);
  beginTakeoverIfNeeded(plan);
  if (plan.breadcrumb.takeover) advanceTakeover(plan);
  keepAskingDuringRetry(plan);
  if (electsItself(plan.spec)) unblockElection(plan);
  advanceFences(plan);
  directReplication(plan);
  alignCopies(plan);
  startDeadServices(plan);
  tendSleep(plan);
  scheduleInspections(plan);
  locateResources(plan);
  watchVolumes(plan);
  informFollowers(plan);
  runHooks(plan);
  raiseAlarms(plan);
  return plan;
}

/** Begins a takeover if one is called for. */
function beginTakeoverIfNeeded(plan: Plan): void {
  const { table, takeover } = plan.breadcrumb;
  // An active whose addresses are slow to move must still be replaced if it fails.
  if (takeover && takeover.step !== 'placing') return;
  const serving = servingNode(plan.state);
  if (table === undefined) return survey(plan);
  if (electsItself(plan.spec) && followElection(plan, serving)) return;
  if (serving === undefined) elect(plan);
  else superviseActive(plan, serving);
}

/** Nobody has asked for a halt, so such a group still raises every alarm. */
function leaveAlone(plan: Plan): void {
  const { halted } = plan.state.operator;
  plan.say(
    halted ? 'halted' : 'released',
    halted ?? 'The group is released: Understudy leaves it alone until it is resumed.',
  );
  if (halted === undefined) {
    plan.state.alarms = [];
    return;
  }
  plan.needsOperator = true;
  plan.need({ code: 'resume' });
  raiseAlarms(plan);
}
