import { areProbesProven, probeSettings } from '../core/roles.ts';
import { isCurrent, nodeNames, verdictOf } from '../core/view.ts';
import { listed } from '../core/words.ts';
import { candidates, channelObstacle, checkupOf, obstacles } from './candidates.ts';
import { adopt, observedRole } from './first-contact.ts';
import { ailmentOf } from './outage.ts';
import { addressHolder, repairAddresses } from './placement.ts';
import type { Plan } from './plan.ts';
import { proposePlannedMove } from './planned.ts';
import { replaceActive } from './replace.ts';
import { fenceRivalStandIns, fenceRogues } from './rogues.ts';
import { beginTakeover } from './takeover.ts';

/** Looks after a group that has an active: leaves it alone, repairs what is around it, or replaces it. */
export function tendActive(plan: Plan, active: string): void {
  const { view, breadcrumb } = plan;
  if (breadcrumb.active && !isCurrent(view, active, breadcrumb.active)) {
    return plan.askOperator(
      `The active ${active} is instance ${breadcrumb.active.instanceId}, which is no longer in the spec; put it back, ` +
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

  const ready = candidates(view, { overlookBlips: true });
  const cover =
    ready.length > 0
      ? `${listed(ready)} can take over`
      : `no standby can take over (${obstacles(view, { overlookBlips: true })})`;
  const caveat = health === 'unknown' ? 'no watcher can judge it' : plan.restraint;
  plan.say(
    `${active} is active and ${cover}${caveat ? `, ${ready.length > 0 ? 'but' : 'and'} ${caveat}` : ''}.`,
  );
  if (health !== 'healthy') return;
  noteQuarantine(plan, active);
  if (role === 'active') fenceRogues(plan, active);
  if (breadcrumb.takeover) return;
  repairAddresses(plan, active);
  if (!plan.needsOperator) proposePlannedMove(plan, active);
}

/** Watchers can reach a node in quarantine, so no probe would show that clients cannot. */
function noteQuarantine(plan: Plan, active: string): void {
  const { view } = plan;
  if (!checkupOf(view, active)?.quarantined || view.neighbours(plan.member(active).instanceId).fencing)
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
    if (attested && (role === expected || !plan.spec.service)) plan.breadcrumb.proven[expected] = settings;
  }
}

/** Someone has moved the role without Understudy. The only active is never demoted to match the table. */
function followMoveByHand(plan: Plan, active: string): boolean {
  const { view, spec, breadcrumb } = plan;
  if (breadcrumb.takeover || observedRole(plan, active) !== 'standby') return false;
  // A role probe that a deploy has inverted looks just the same.
  if (spec.service && !areProbesProven(plan, 'active')) return false;
  const [usurper, ...more] = nodeNames(view).filter((node) => observedRole(plan, node) === 'active');
  if (usurper === undefined || more.length > 0 || breadcrumb.fences[usurper]) return false;
  if (verdictOf(view, usurper).health !== 'healthy') return false;
  if (!spec.service && addressHolder(plan, breadcrumb.settledAt) !== usurper) return false;

  if (plan.restraint) adopt(plan, usurper);
  else if (!spec.service) return false;
  else if (channelObstacle(view, usurper))
    plan.hold(`${usurper} acts as active instead of ${active}, but ${channelObstacle(view, usurper)}.`);
  else
    beginTakeover(plan, {
      candidate: usurper,
      cause: 'repair',
      why: `${usurper} acts as active instead of ${active}`,
    });
  return true;
}
