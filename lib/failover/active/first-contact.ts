/** With no breadcrumb to go by, the nodes are asked. No probe is trusted yet, since any may be mistyped. */
import { listed } from '../../base/words.ts';
import { isFailure } from '../../health/detector.ts';
import { brokenProbes } from '../../health/probe-errors.ts';
import { keepsCopies, nodesAhead, positionOf } from '../data/copies.ts';
import { recordAsAdopted, recordAsServed } from '../data/succession.ts';
import { noteSeenActive } from '../data/writers.ts';
import { dropFenceOfActive, recallHardFence } from '../fence/open.ts';
import { awaitsChecks } from '../state/checks.ts';
import { presumeInactive } from '../state/fence.ts';
import { inspectionOf } from '../state/inspection.ts';
import type { Plan } from '../state/plan.ts';
import { probeSettings } from '../state/roles.ts';
import { hasRoles, impediment } from '../state/settings.ts';
import { isAwake } from '../state/sleep.ts';
import { distrust } from '../state/state.ts';
import { nodeNames, verdictOf } from '../state/view.ts';
import { volumeHolder, volumeIds } from '../state/volumes.ts';
import { verdicts } from '../state/votes.ts';
import { beginTakeover } from '../takeover/begin.ts';
import { candidates, obstacle, obstacles } from '../takeover/candidates.ts';
import { mayHideItsRole, outrankLostEpochs, unconfirmedStandbys } from '../takeover/first-takeover.ts';
import { resourceHolder, resourceTrouble } from '../takeover/resources.ts';
import { awaitBoot, wake } from '../takeover/wake.ts';
import { offerToAcceptLoss } from './replace.ts';

export function distrustRestoredBreadcrumb(plan: Plan): void {
  const { table } = plan.breadcrumb;
  if (table === undefined || table === plan.view.table) return;
  distrust(plan.state);
  // A watcher that reported nothing was taken to agree with the restored record, so every verdict is pending again.
  plan.view.nodes = verdicts(plan.group, plan.state, ['absent']);
  outrankLostEpochs(plan);
  plan.record(
    'record-outdated',
    'The table was restored from a backup, so the nodes are being asked who is active.',
  );
}

/** Adopts the active that probes and addresses agree on, or elects if there is surely none. */
export function survey(plan: Plan): void {
  const { view } = plan;
  const nodes = nodeNames(view);
  const actives = nodes.filter((node) => observedRole(plan, node) === 'active');
  noteSeenActive(plan, actives);
  const unheard = nodes.filter(
    (node) =>
      verdictOf(view, node).health === 'pending' || !inspectionOf(view, node)?.at || awaitsChecks(view, node),
  );
  if (unheard.length > 0) return plan.say('first-look', `Taking a first look at ${listed(unheard)}.`);
  if (plan.group.resources.some((_, index) => !view.placements[index])) {
    const trouble = resourceTrouble(plan);
    return plan.say('first-look', `Looking up the addresses${trouble ? ` (${trouble})` : ''}.`);
  }

  plan.breadcrumb.holders = addressHolders(plan);

  const unseen = volumeIds(plan).find((volumeId) => !plan.state.volumes?.[volumeId]);
  if (unseen !== undefined) {
    const trouble = plan.lastFailure({ kind: 'describe-volume', volumeId: unseen })?.message;
    return plan.say('first-look', `Looking ${unseen} up${trouble ? ` (${trouble})` : ''}.`);
  }

  const remedy = namingTheActive(plan);
  // Whatever has an address may be the real active.
  const [held] = plan.group.resources.flatMap(
    (resource, index) => impediment(resource, { stranger: view.placements[index]?.stranger }) ?? [],
  );
  if (held) return plan.askOperator(`${held.problem}; ${held.remedy}.`, { code: 'free-address' });

  const unsure = nodes.filter((node) => observedRole(plan, node) === undefined);
  if (unsure.length > 0) {
    const reason = `Cannot tell whether ${unsure.join(' or ')} is active`;
    const justAsked = unsure
      .map((node) => verdictOf(view, node))
      .every(({ health, role }) => health === 'healthy' && !role);
    if (justAsked) return plan.say('first-look', `${reason} yet; if this lasts, check the role probe.`);
    // Naming the active would not help while the health probe cannot run.
    return unsure.every((node) => brokenProbes(verdictOf(view, node), ['health']).length > 0)
      ? plan.askOperator(
          `${reason}, since the health probe cannot run; \`understudy doctor ${plan.group.name}\` says how to mend that.`,
          { code: 'check-probes' },
        )
      : plan.askOperator(`${reason}; ${remedy}.`, NAME_ACTIVE);
  }
  if (actives.length > 1)
    return plan.askOperator(
      `${listed(actives)} ${actives.length > 2 ? 'all' : 'both'} act as active; ${remedy}.`,
      NAME_ACTIVE,
    );

  const [active] = actives;
  if (active === undefined) return electFirst(plan);
  if (inspectionOf(view, active)?.quarantined) {
    return plan.askOperator(
      `${active} is active but in quarantine, so it may have been replaced since; ` +
        'stop its service, and only then give it back its security groups.',
      { code: 'leave-quarantine', node: active },
    );
  }
  const dissent = resourceElsewhere(plan, active);
  if (dissent) {
    return plan.askOperator(
      `${active} looks active, but ${dissent}, so the probes may be wrong and nothing is moved; ` +
        `correct the probes or move the address, or else ${remedy}.`,
      NAME_ACTIVE,
    );
  }
  const successor = possibleSuccessor(plan, active);
  if (successor) {
    const failover = `understudy failover ${plan.group.name} --to`;
    return plan.askOperator(
      `${active} looks active, but ${successor} does not follow it, and may have replaced it and hold later commits. ` +
        `If so, start ${successor} and run \`${failover} ${successor} --allow-not-ready\`; if not, run \`${failover} ${active}\`.`,
      NAME_ACTIVE,
    );
  }
  trustSurvey(plan);
  if (!haveProbesShownBothRoles(plan)) recordAsAdopted(plan, active);
  adopt(plan, active);
}

const NAME_ACTIVE = { code: 'name-active' } as const;

function addressHolders({ view }: Plan): string[] {
  return view.placements.flatMap((seen) => seen?.node ?? seen?.partlyOn ?? []);
}

/** Whether the probes have been seen to tell an active from a standby. */
function haveProbesShownBothRoles({ spec, breadcrumb: { proven } }: Plan): boolean {
  return proven.active === probeSettings(spec) && proven.standby === proven.active;
}

/** An address on another node that is running, as a clause. Probes that have proved themselves outweigh it. */
function resourceElsewhere(plan: Plan, active: string): string | undefined {
  const { spec, view } = plan;
  if (!hasRoles(spec) || haveProbesShownBothRoles(plan)) return undefined;
  for (const [index, { name }] of plan.group.resources.entries()) {
    const holder = view.placements[index]?.node ?? view.placements[index]?.partlyOn;
    if (holder === undefined || holder === active || inspectionOf(view, holder)?.stopped) continue;
    return `${name} is on ${holder}`;
  }
  return undefined;
}

/**
 * The `replication` method replaces an active and leaves it running, so its probes do not show that it is the last one.
 * The addresses do, and so do standbys that all follow it.
 */
function possibleSuccessor(plan: Plan, active: string): string | undefined {
  const { spec, view, breadcrumb } = plan;
  const holders = addressHolders(plan);
  const hasAll = holders.length > 0 && view.placements.every((seen) => seen?.node === active);
  if (!spec.fencing.methods.includes('replication') || hasAll) return undefined;
  // With no sign of an earlier takeover, only an address casts doubt.
  const suspects = [...holders, ...(breadcrumb.epoch > 0 ? nodeNames(view) : [])];
  return suspects.find((node) => node !== active && !verdictOf(view, node).ready);
}

function namingTheActive({ group }: Plan): string {
  return `name the active with \`understudy failover ${group.name} --to NODE\``;
}

/** The role that a node is known to have, going by the world alone. */
export function observedRole(plan: Plan, node: string): 'active' | 'standby' | undefined {
  if (!hasRoles(plan.spec)) return resourceHolder(plan) === node ? 'active' : 'standby';
  const { health, role } = verdictOf(plan.view, node);
  const inspection = inspectionOf(plan.view, node);
  // Units that run behind a closed port suggest a mistyped probe, not a standby.
  if (role === 'standby') return inspection?.running ? undefined : role;
  const isDown =
    health === 'refused' || (health === 'silent' && (inspection?.stopped ?? !isAwake(plan, node)));
  return role ?? (isDown ? 'standby' : undefined);
}

/** Records a node as the active without sending it anything. */
export function adopt(plan: Plan, node: string): void {
  const { breadcrumb } = plan;
  breadcrumb.epoch += 1;
  breadcrumb.active = { ...plan.nodeRef(node), since: plan.view.wallTime, epoch: breadcrumb.epoch };
  recordAsServed(plan, node);
  breadcrumb.proven = {};
  delete breadcrumb.failedPromotions[node];
  // A Spot notice may be from a stop that its owner has since undone, so it is read again.
  delete inspectionOf(plan.view, node)?.interruption;
  dropFenceOfActive(plan, node);
  plan.record('adopted', `${node} is already active, so it was adopted as it is.`, { node });
  plan.say('adopted', `${node} is active.`);
}

/** Without roles, an election rests on one read that said that the addresses were nowhere. It may have been stale. */
export function callOffNeedlessElection(plan: Plan): void {
  const { spec, breadcrumb, view } = plan;
  const { takeover } = breadcrumb;
  if (hasRoles(spec) || takeover?.cause !== 'election' || takeover.from !== undefined) return;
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
  const unasked = unconfirmedStandbys(plan);
  if (unasked.length > 0)
    return plan.hold(
      'awaiting-ssm',
      `No node looks active, but nobody is promoted until SSM has reached ${listed(unasked)} to confirm that.`,
    );
  const candidate = chooseFirst(plan);
  if (candidate === undefined) {
    // Fences are lifted only under a trusted breadcrumb, and they may be all that is in the way.
    const isNobodyFit = candidates(plan.view, { allowNotReady: true }).length === 0;
    if (isNobodyFit && Object.keys(plan.breadcrumb.fences).length > 0 && !plan.restraint) trustSurvey(plan);
    return;
  }
  if (!mayElect(plan, candidate)) return;
  trustSurvey(plan);
  beginTakeover(plan, { candidate, cause: 'election', why: 'No node is active' });
}

/** A stopped standby is started first, and elected only once it answers, in case another node is back sooner. */
export function mayElect(plan: Plan, candidate: string): boolean {
  if (!plan.mayAct('No node is active', `promote ${candidate}`)) return false;
  wake(plan, candidate, 'No node is active');
  return awaitBoot(plan, candidate);
}

/** Who is promoted while no node is known to have served. If nobody is, says why. */
export function chooseFirst(plan: Plan): string | undefined {
  const { view, spec } = plan;
  const doubt = doubtOfFirstElection(plan);
  if (doubt) {
    plan.askOperator(`No node looks active, but ${doubt}, or ${namingTheActive(plan)}.`, NAME_ACTIVE);
    return undefined;
  }
  const eligible = candidates(view);
  const wanted = spec.firstActive ?? resourceHolder(plan);
  const chosen = eligible.find((node) => node === wanted) ?? (spec.firstActive ? undefined : eligible[0]);
  if (chosen !== undefined) return chosen;

  if (spec.firstActive === undefined) {
    plan.hold(
      'no-standby',
      `No node is active and none can be promoted (${obstacles(view)})${offerToAcceptLoss(plan)}.`,
    );
  } else {
    if (eligible.length > 0) plan.need(NAME_ACTIVE);
    const hindrance = obstacle(view, spec.firstActive);
    plan.hold(
      'no-standby',
      `No node is active, and ${spec.firstActive}, which firstActive names, cannot be promoted: ${hindrance}.`,
    );
  }
  return undefined;
}

/** Why the first promotion is left to an operator. That is so only where nothing but the user's probes shows a role. */
function doubtOfFirstElection(plan: Plan): string | undefined {
  const { view, spec, breadcrumb } = plan;
  const { firstActive } = spec;
  if (spec.traits.roleEvidence !== 'probes') return undefined;
  // `firstActive` is about the very first promotion. Since then, any node may have taken writes.
  const hasServed =
    breadcrumb.served !== undefined || (breadcrumb.table === undefined && breadcrumb.epoch > 0);
  if (hasServed && keepsCopies(spec))
    return 'some node has served before, and nothing shows which holds the newest data; promote that one by hand';
  if (firstActive === undefined)
    return 'only the probes say so, and they may be wrong; if they are right, set firstActive';
  const holder = resourceHolder(plan);
  if (holder !== undefined && holder !== firstActive && mayHideItsRole(plan, holder))
    return `${holder} has ${holder === volumeHolder(view) ? 'a volume' : 'an address'}, so the probes may be wrong; correct them`;
  const [ahead] = positionOf(view, firstActive) === undefined ? [] : nodesAhead(view, firstActive);
  return ahead && `${ahead} holds more than ${firstActive}, which firstActive names; correct that`;
}

/** Every node that is not adopted has just been seen inactive, which renews its fence's proof. */
function trustSurvey(plan: Plan): void {
  plan.breadcrumb.table = plan.view.table;
  delete plan.breadcrumb.holders;
  for (const [node, fence] of Object.entries(plan.breadcrumb.fences)) {
    presumeInactive(fence);
    const inspection = inspectionOf(plan.view, node);
    if (inspection) recallHardFence(plan.spec, fence, inspection);
  }
}
