import { candidates, checkupOf, obstacles } from './candidates.ts';
import { impediment } from '../core/landing.ts';
import { isFailure } from '../health/detector.ts';
import { recallHardFence } from '../core/fence.ts';
import { distrust } from '../core/state.ts';
import { nodeNames, verdictOf } from '../core/view.ts';
import { listed } from '../core/words.ts';
import { mayHideItsRole, outrankLostEpochs, unwitnessedStandbys } from './first-takeover.ts';
import { addressHolder, addressTrouble } from './placement.ts';
import type { Plan } from './plan.ts';
import { beginTakeover } from './takeover.ts';

export function distrustRestoredBreadcrumb(plan: Plan): void {
  const { table } = plan.breadcrumb;
  if (table === undefined || table === plan.view.table) return;
  distrust(plan.state);
  outrankLostEpochs(plan);
  plan.record('notice', 'The table was restored from a backup, so the nodes are being asked who is active.');
}

/** With no breadcrumb to go by, asks the world: adopts the one active, or elects if there is surely none. */
export function survey(plan: Plan): void {
  const { view, spec } = plan;
  const nodes = nodeNames(view);
  const unheard = nodes.filter(
    (node) => verdictOf(view, node).health === 'pending' || !checkupOf(view, node)?.at,
  );
  if (unheard.length > 0) return plan.say(`Taking a first look at ${listed(unheard)}.`);
  if (spec.addresses.some((_, index) => !view.placements[index])) {
    const trouble = addressTrouble(plan);
    return plan.say(`Looking up the addresses${trouble ? ` (${trouble})` : ''}.`);
  }

  const remedy = namingTheActive(plan);
  // Whatever has an address may be the real active.
  const [held] = spec.addresses.flatMap(
    (address, index) => impediment(address, { stranger: view.placements[index]?.stranger }) ?? [],
  );
  if (held) return plan.askOperator(`${held.problem}; ${held.remedy}.`);

  const unsure = nodes.filter((node) => observedRole(plan, node) === undefined);
  if (unsure.length > 0) {
    const reason = `Cannot tell whether ${unsure.join(' or ')} is active`;
    const justAsked = unsure.every((node) => verdictOf(view, node).health === 'healthy');
    return justAsked
      ? plan.say(`${reason}; check the role probe.`)
      : plan.askOperator(`${reason}; ${remedy}.`);
  }
  const actives = nodes.filter((node) => observedRole(plan, node) === 'active');
  if (actives.length > 1) return plan.askOperator(`${listed(actives)} all act as active; ${remedy}.`);

  const [active] = actives;
  if (active === undefined) return electFirst(plan);
  if (checkupOf(view, active)?.quarantined) {
    return plan.askOperator(
      `${active} is active but in quarantine, so it may have been replaced since; ` +
        'stop its service, and only then give it back its security groups.',
    );
  }
  trustSurvey(plan);
  adopt(plan, active);
}

function namingTheActive({ group }: Plan): string {
  return `name the active with \`understudy failover ${group.name} --to NODE\``;
}

/** The role that a node is known to have, going by the world alone. */
export function observedRole(plan: Plan, node: string): 'active' | 'standby' | undefined {
  if (!plan.spec.service) return addressHolder(plan) === node ? 'active' : 'standby';
  const { health, role } = verdictOf(plan.view, node);
  const checkup = checkupOf(plan.view, node);
  // Units that run behind a closed port suggest a mistyped probe, not a standby.
  if (role === 'standby') return checkup?.running ? undefined : role;
  const isDown = health === 'refused' || (health === 'silent' && checkup?.stopped);
  return role ?? (isDown ? 'standby' : undefined);
}

/** Records a node as the active without sending it anything. */
export function adopt(plan: Plan, node: string): void {
  const { breadcrumb } = plan;
  breadcrumb.epoch += 1;
  breadcrumb.active = { ...plan.member(node), since: plan.view.wallTime, epoch: breadcrumb.epoch };
  breadcrumb.served = node;
  breadcrumb.proven = {};
  delete breadcrumb.fences[node];
  plan.record('adopted', `${node} is already active, so it was adopted as it is.`, { node });
  plan.say(`${node} is active.`);
}

/** Without roles, an election rests on one read that said that the addresses were nowhere. It may have been stale. */
export function callOffNeedlessElection(plan: Plan): void {
  const { spec, breadcrumb, view } = plan;
  const { takeover } = breadcrumb;
  if (spec.service || takeover?.cause !== 'election' || takeover.from !== undefined) return;
  const holder = view.placements
    .map((seen) => seen?.node ?? seen?.partlyOn)
    .find((node) => node !== undefined && node !== takeover.candidate.node);
  if (holder === undefined || breadcrumb.fences[holder]) return;
  // A failed node is pending until every watcher has spoken in the new round.
  const { health } = verdictOf(view, holder);
  if (health === 'pending' || isFailure(health)) return;
  delete breadcrumb.takeover;
  adopt(plan, holder);
}

function electFirst(plan: Plan): void {
  const unasked = unwitnessedStandbys(plan);
  if (unasked.length > 0)
    return plan.hold(`No node looks active, but ${listed(unasked)} must first answer through SSM.`);
  const eligible = candidates(plan.view);
  const holder = addressHolder(plan);
  const candidate = eligible.find((node) => node === holder) ?? eligible[0];
  if (candidate === undefined) {
    // Fences are lifted only under a trusted breadcrumb, and they may be all that is in the way.
    if (Object.keys(plan.breadcrumb.fences).length > 0 && !plan.restraint) trustSurvey(plan);
    return plan.hold(`No node is active and none can be promoted (${obstacles(plan.view)}).`);
  }
  if (holder !== undefined && holder !== candidate && mayHideItsRole(plan, holder)) {
    return plan.askOperator(
      `No node looks active, but ${holder} has an address and the probes may be wrong; ${namingTheActive(plan)}.`,
    );
  }
  if (!plan.mayAct('No node is active', `promote ${candidate}`)) return;
  trustSurvey(plan);
  beginTakeover(plan, { candidate, cause: 'election', why: 'No node is active' });
}

/** Every node that is not adopted has just been seen inactive, which renews its fence's proof. */
function trustSurvey(plan: Plan): void {
  plan.breadcrumb.table = plan.view.table;
  for (const [node, fence] of Object.entries(plan.breadcrumb.fences)) {
    fence.proof = 'inactive';
    const checkup = checkupOf(plan.view, node);
    if (checkup && !fence.before) recallHardFence(fence, checkup);
  }
}
