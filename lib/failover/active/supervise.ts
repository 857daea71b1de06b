import { listed } from '../../base/words.ts';
import { reasonOf } from '../state/codes.ts';
import { inspectionOf } from '../state/inspection.ts';
import { ailmentOf, forgetSpotNotice, isPresumedDown } from '../state/outage.ts';
import type { Plan } from '../state/plan.ts';
import { areProbesProven, probeSettings } from '../state/roles.ts';
import { hasRoles } from '../state/settings.ts';
import { isCurrent, nodeNames, verdictOf } from '../state/view.ts';
import { beginTakeover } from '../takeover/begin.ts';
import { candidates, channelObstacle, obstacles } from '../takeover/candidates.ts';
import { resourceHolder, repairResources } from '../takeover/resources.ts';
import { fenceRivalStandIns, fenceRogues } from '../takeover/rogues.ts';
import { adopt, observedRole } from './first-contact.ts';
import { proposePlannedMove } from './planned-moves.ts';
import { replaceActive } from './replace.ts';

/** Looks after a group that has an active: leaves it alone, repairs what is around it, or replaces it. */
export function superviseActive(plan: Plan, active: string): void {
  const { view, breadcrumb } = plan;
  if (breadcrumb.active && !isCurrent(view, active, breadcrumb.active)) {
    return plan.askOperator(
      `The active ${active} is instance ${breadcrumb.active.instanceId}, which a deploy has taken out of the group; put it back, ` +
        `or shut it down and run \`understudy forget ${plan.group.name} ${active}\`.`,
      { code: 'restore-node', node: active },
    );
  }
  noteProvenProbes(plan, active);
  if (followMoveByHand(plan, active)) return;

  const { health, role } = verdictOf(view, active);
  const ailment = ailmentOf(verdictOf(view, active));
  if (ailment) replaceActive(plan, active, ailment);
  if (health !== 'healthy' || ailment) fenceRivalStandIns(plan, active);
  if (ailment) return;

  if (isPresumedDown(plan, active)) {
    plan.repeatAdviceOnFailure();
    plan.say('active-unjudged', `${active} has not been seen working since it failed.`);
  } else sayWhoCanTakeOver(plan, active);
  if (health !== 'healthy') return;
  noteQuarantine(plan, active);
  if (role === 'active') fenceRogues(plan, active);
  if (breadcrumb.takeover) return;
  repairResources(plan, active);
  if (!plan.needsOperator) proposePlannedMove(plan, active);
}

function sayWhoCanTakeOver(plan: Plan, active: string): void {
  const { view } = plan;
  const { health } = verdictOf(view, active);
  const ready = candidates(view, { overlookBlips: true });
  const cover =
    ready.length > 0
      ? `${listed(ready)} can take over`
      : `no standby can take over (${obstacles(view, { overlookBlips: true })})`;
  const caveat =
    health === 'unknown' ? reasonOf('active-unjudged', 'no watcher can judge it') : plan.restraint;
  plan.say(
    caveat?.code ?? (ready.length > 0 ? 'protected' : 'no-standby'),
    `${active} is active and ${cover}${caveat ? `, ${ready.length > 0 ? 'but' : 'and'} ${caveat.text}` : ''}.`,
  );
}

/** Watchers can reach a node in quarantine, so no probe would show that clients cannot. */
function noteQuarantine(plan: Plan, active: string): void {
  const { view } = plan;
  if (!inspectionOf(view, active)?.quarantined || view.neighbours(plan.nodeRef(active).instanceId).fencing)
    return;
  plan.askOperator(
    `${active} is active, but it is in the quarantine security group, so clients cannot reach it; give it back its security groups.`,
    { code: 'leave-quarantine', node: active },
  );
}

/** Remembers that the probes have told the truth, so that even a fresh watcher may act on them. */
function noteProvenProbes(plan: Plan, active: string): void {
  const settings = probeSettings(plan.spec);
  for (const node of nodeNames(plan.view)) {
    const { attested, role } = verdictOf(plan.view, node);
    const expected = node === active ? 'active' : 'standby';
    if (!attested || (role !== expected && hasRoles(plan.spec))) continue;
    // No outage is tracked under unproven probes, so this may be the end of one.
    if (node === active && plan.breadcrumb.proven.active !== settings) forgetSpotNotice(plan, node);
    plan.breadcrumb.proven[expected] = settings;
  }
}

/** Someone has moved the role without Understudy. The only active is never demoted to match the table. */
function followMoveByHand(plan: Plan, active: string): boolean {
  const { view, spec, breadcrumb } = plan;
  if (breadcrumb.takeover || observedRole(plan, active) !== 'standby') return false;
  // A role probe that a deploy has inverted looks just the same.
  if (hasRoles(spec) && !areProbesProven(plan, 'active')) return false;
  const [newActive, ...more] = nodeNames(view).filter((node) => observedRole(plan, node) === 'active');
  if (newActive === undefined || more.length > 0 || breadcrumb.fences[newActive]) return false;
  if (verdictOf(view, newActive).health !== 'healthy') return false;
  if (!hasRoles(spec) && resourceHolder(plan, breadcrumb.settledAt) !== newActive) return false;

  if (plan.restraint) adopt(plan, newActive);
  else if (!hasRoles(spec)) return false;
  else if (channelObstacle(view, newActive))
    plan.hold(
      'awaiting-ssm',
      `${newActive} acts as active instead of ${active}, but ${channelObstacle(view, newActive)}.`,
    );
  else
    beginTakeover(plan, {
      candidate: newActive,
      cause: 'repair',
      why: `${newActive} acts as active instead of ${active}`,
    });
  return true;
}
