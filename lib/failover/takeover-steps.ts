import { allowanceMs, noteStart } from './allowance.ts';
import { channelObstacle, checkupOf } from './candidates.ts';
import { compare } from './data/compare.ts';
import { dataObstacle, keepsCopies, lagOf } from './data/copies.ts';
import { credit, planSuccession } from './data/succession.ts';
import { dropFence, dropFenceOfActive, openFenceBesideActive } from './fences.ts';
import { isFailure } from '../health/detector.ts';
import { DELIVERY_MS } from '../core/effects.ts';
import { awaitsCommand, hasHadItsChance, hasHardMethod, hasProof, isProven } from '../core/fence.ts';
import { traitsOf } from '../core/presets.ts';
import { probeSettings } from '../core/roles.ts';
import { isCold } from '../core/spec.ts';
import { enterStep, type Fence, isUntold, type Takeover } from '../core/state.ts';
import { mayBeDemotedLate } from '../core/transitions.ts';
import { isCurrent, nodeNames, verdictOf, works } from '../core/view.ts';
import { HEALTH_WORDS, healthInWords } from '../core/words.ts';
import { notePromotionSent } from './fence-command.ts';
import { tighten } from './fencing.ts';
import { addressOutOfReach, addressTrouble, placeAddresses, placeAddressesEarly } from './placement.ts';
import type { Plan } from './plan.ts';
import { endRejoin } from './rejoin.ts';
import { abandon, redirect } from './takeover.ts';
import { isBeyondPromotion, startPromotion } from './transitions.ts';
import { awaitWinner, mustOutlastRivals } from './winner.ts';

/** Each step returns true if it has finished, so that the next can share its write. */
const STEPS: Record<Takeover['step'], (plan: Plan, takeover: Takeover) => boolean> = {
  fencing: fenceOthers,
  restarting: restart,
  comparing: comparePositions,
  promoting: promote,
  verifying: verify,
  placing: place,
};

export function advanceTakeover(plan: Plan): void {
  for (let takeover; (takeover = plan.breadcrumb.takeover);) {
    noteIfAlreadyActive(plan, takeover);
    takeover.failed ??= candidateLoss(plan, takeover);
    if (takeover.failed !== undefined) abandon(plan, takeover, takeover.failed);
    else if (!STEPS[takeover.step](plan, takeover) && takeover.failed === undefined) return;
  }
}

/** Probes cannot show that a promotion has reached a node which acted as active before it was sent. */
function noteIfAlreadyActive({ spec, view }: Plan, takeover: Takeover): void {
  const { step, from, candidate } = takeover;
  const isNewActive = from !== candidate.node && verdictOf(view, candidate.node).seenActive;
  if (isUntold(step) && isNewActive && !traitsOf(spec).direct) takeover.needsReply = true;
}

function candidateLoss(plan: Plan, { candidate, step, cause }: Takeover): string | undefined {
  if (!isCurrent(plan.view, candidate.node, candidate)) return `${candidate.node} was replaced by a deploy`;
  const { fencing } = plan.view.neighbours(candidate.instanceId);
  if (fencing && isUntold(step)) return `Group ${fencing} is fencing the instance of ${candidate.node}`;
  const { health, ssm } = verdictOf(plan.view, candidate.node);
  // A service that was promoted is replaced as any active is, unless its instance is known to be down.
  const isPromoted =
    step === 'placing' && plan.spec.service && !checkupOf(plan.view, candidate.node)?.stopped;
  if (!isFailure(health) || isPromoted) return undefined;
  if (step === 'promoting' && isBeyondPromotion(plan, candidate.node))
    return `${candidate.node} ${HEALTH_WORDS[health]}`;
  // A service may well be down or busy while it changes role, but its host may not be gone.
  const mustBeWell = isUntold(step) && cause !== 'restart' && (cause !== 'rollback' || health === 'hung');
  const isGone =
    health === 'silent' && (ssm === 'mute' || isUntold(step) || step === 'placing' || !plan.spec.service);
  return mustBeWell || isGone ? `${candidate.node} ${HEALTH_WORDS[health]}` : undefined;
}

function fenceOthers(plan: Plan, takeover: Takeover): boolean {
  const { breadcrumb, spec } = plan;
  const { candidate } = takeover;
  if (!endRejoin(plan, takeover)) return false;
  fenceReturners(plan, takeover);
  let fenced = true;
  for (const [node, fence] of Object.entries(breadcrumb.fences)) {
    if (node === candidate.node) continue;
    if (node === takeover.from && mustOutlastRivals(plan, takeover, fence)) {
      fenced = false;
      continue;
    }
    dropGentleness(plan, takeover, node, fence);
    if (fence.liftedAt === undefined || !isProven(spec, fence)) tighten(plan, node, fence);
    const isSpent = fence.isPrecaution && (isProven(spec, fence) || hasHadItsChance(spec, fence));
    if (isSpent) dropFence(plan, node, `${node} was only demoted.`);
    else if (!hasProof(spec, fence)) takeover.failed ??= plannedFenceFailure(plan, takeover, node, fence);
    fenced &&= isSpent === true || isProven(spec, fence);
  }
  if (!fenced) takeover.failed ??= lostFitness(plan, takeover);
  if (!fenced || takeover.failed !== undefined) return false;
  if (mayBeDemotedLate(breadcrumb, candidate.node, plan.now)) {
    plan.say(`Waiting until no command to end its role can still reach ${candidate.node}.`);
    return false;
  }
  if (takeover.recheck) {
    const effect = { kind: 'recheck', ...candidate, epoch: breadcrumb.epoch } as const;
    takeover.recheckAt ??= plan.now;
    if (plan.isOverdue(effect, takeover.recheckAt + spec.timeouts.demote))
      takeover.failed = `${candidate.node} did not catch up`;
    else plan.start(effect);
    plan.say(`Waiting for ${candidate.node} to catch up before it is promoted.`);
    return false;
  }

  if (takeover.cause !== 'restart') return choose(plan, takeover);
  tell(plan, takeover);
  enterStep(takeover, 'restarting', plan.now);
  return true;
}

/** A node that remembers its role may come back as active while the takeover waits, and then its proof is void. */
function fenceReturners(plan: Plan, { candidate }: Takeover): void {
  const { breadcrumb, spec, view } = plan;
  if (traitsOf(spec).electsItself || breadcrumb.proven.standby !== probeSettings(spec)) return;
  for (const [node, fence] of Object.entries(breadcrumb.fences)) {
    const isBack = fence.proof === 'inactive' && verdictOf(view, node).role === 'active';
    if (node === candidate.node || !isBack || !isCurrent(view, node, fence)) continue;
    openFenceBesideActive(plan, node, 'rogue');
    plan.record('repair', `${node} acts as active again, so it is being demoted.`, { node });
  }
}

/** While a fence drags on, the candidate may lose its channel, or fall behind an active that still takes writes. */
function lostFitness(plan: Plan, takeover: Takeover): string | undefined {
  const { node } = takeover.candidate;
  if (verdictOf(plan.view, node).health !== 'healthy' || takeover.cause === 'switchover') return undefined;
  const isJudged = node !== plan.breadcrumb.served && !isAnyUnheard(plan, takeover);
  const hindrance = channelObstacle(plan.view, node) ?? (isJudged ? doubtOfData(plan, takeover) : undefined);
  return hindrance && `${node} can no longer take over (${hindrance})`;
}

/** A new round begins with no watcher's word on any node, and one watcher may know what another does not. A candidate that has restarted is weighed against the rest. */
function isAnyUnheard({ view, breadcrumb }: Plan, { candidate: { node } }: Takeover): boolean {
  const nodes = breadcrumb.data?.restarted?.[node] ? nodeNames(view) : [node];
  return nodes.some((one) => verdictOf(view, one).awaited);
}

/** An operator may have accepted the doubt, a switchover has asked afresh, and a node that already acts is past it. */
function doubtOfData(
  { view, spec }: Plan,
  { candidate: { node }, cause, forced, from }: Takeover,
): string | undefined {
  const isSettled = forced === true || cause === 'switchover' || (cause === 'repair' && node !== from);
  return isSettled || !keepsCopies(spec) ? undefined : dataObstacle(view, node);
}

/** Nothing more can reach any node now, so this is when the data decides. */
function choose(plan: Plan, takeover: Takeover): boolean {
  const isActing = takeover.cause === 'repair' && takeover.candidate.node !== takeover.from;
  if (!plan.spec.position || isActing) return clearForPromotion(plan, takeover);
  // That begins a round, whose positions come with the next decision.
  enterStep(takeover, 'comparing', plan.now);
  plan.say("Comparing the nodes' positions.");
  return false;
}

function comparePositions(plan: Plan, takeover: Takeover): boolean {
  const outcome = compare(plan, takeover);
  if (typeof outcome === 'string') return outcome === 'cleared' && clearForPromotion(plan, takeover);
  redirect(plan, takeover, outcome.instead, outcome.why);
  return true;
}

function clearForPromotion(plan: Plan, takeover: Takeover): boolean {
  const { spec, view, breadcrumb } = plan;
  const { node } = takeover.candidate;
  const doubt = doubtOfData(plan, takeover);
  if (doubt && !isAnyUnheard(plan, takeover)) takeover.failed = `${node} cannot take over (${doubt})`;
  if (doubt) return false;

  const behind = node === breadcrumb.served ? undefined : lagOf(view, node);
  planSuccession(plan, takeover);
  tell(plan, takeover);
  enterStep(takeover, 'promoting', plan.now);
  if (spec.service && takeover.cause !== 'restart' && !traitsOf(spec).electsItself) {
    const lag =
      behind === undefined ? '' : `, ${behind} behind the last position seen of ${breadcrumb.served}`;
    plan.record('promotion', `${clearance(plan, takeover)}, so ${node} is being promoted${lag}.`, {
      node,
      behind,
    });
  }
  return true;
}

/** Records the candidate as the last node told to be active, before it is. */
function tell(plan: Plan, takeover: Takeover): void {
  const { breadcrumb, spec, view } = plan;
  const { candidate } = takeover;
  const boot = checkupOf(view, candidate.node)?.boot;
  breadcrumb.active = { ...candidate, since: view.wallTime, epoch: breadcrumb.epoch, boot };
  delete breadcrumb.outage;
  // Its epoch outranks any demotion that is still on its way.
  delete breadcrumb.calledOff;
  const own = breadcrumb.fences[candidate.node];
  if (own?.demotion && own.proof !== 'inactive' && !traitsOf(spec).direct) takeover.needsReply = true;
  dropFenceOfActive(plan, candidate.node);
}

/** A planned move spares an active that works, but not one that has failed since. */
function dropGentleness({ view }: Plan, { cause }: Takeover, node: string, fence: Fence): void {
  const { health, accusers, ssm } = verdictOf(view, node);
  if (fence.cause !== 'gentle' || fence.isPrecaution || !isFailure(health)) return;
  // While it steps down, a service may well fail its probes, but its host may not fall silent.
  if (health === 'silent' ? accusers >= 2 || ssm === 'mute' : cause !== 'switchover') fence.cause = health;
}

/** What makes a promotion safe, and no more than was proved. */
function clearance({ breadcrumb }: Plan, { from }: Takeover): string {
  const fences = Object.entries(breadcrumb.fences);
  const doubtful = fences.find(([, { proof }]) => proof !== 'inactive');
  if (doubtful?.[1].proof === 'isolated') return `${doubtful[0]} is isolated`;
  if (doubtful) return `${doubtful[0]} may still be active, but the group's fencing allows that`;
  return fences.some(([node]) => node === from) ? `${from} is no longer active` : 'No other node is active';
}

/** A planned move is called off, rather than forced, when it cannot reach an active that works. */
function plannedFenceFailure(plan: Plan, takeover: Takeover, node: string, fence: Fence): string | undefined {
  if (takeover.cause !== 'switchover' || node !== takeover.from || fence.before) return undefined;
  const hasMore = hasHardMethod(plan.spec) || awaitsCommand(plan.spec, fence);
  const isDeadEnd = fence.demotion === 'failed' && (fence.cause === 'gentle' || !hasMore);
  // A demotion is given up on a host that seems lost. If the host is back, only this ends the wait.
  const isOverdue =
    fence.demotion === 'skipped' &&
    fence.cause === 'gentle' &&
    plan.now > fence.at + plan.spec.timeouts.switchover;
  const isUnreachable = isOverdue || fence.demotion === 'unsent' || fence.demotion === 'unanswered';
  return isDeadEnd || isUnreachable
    ? `${node} could not be demoted (${fence.trouble ?? 'no answer came'})`
    : undefined;
}

function restart(plan: Plan, takeover: Takeover): boolean {
  const { node } = takeover.candidate;
  plan.say(`Restarting the service on ${node}.`);
  if (takeover.restartedAt === undefined) return command(plan, takeover, 'restart');
  if (isCold(plan.spec) || verdictOf(plan.view, node).health === 'healthy') return choose(plan, takeover);
  if (plan.now > takeover.restartedAt + allowanceMs(plan, 'start'))
    takeover.failed = `${node} did not come up again`;
  return false;
}

function promote(plan: Plan, takeover: Takeover): boolean {
  const { node } = takeover.candidate;
  if (!plan.spec.service) return markPromoted(plan, takeover);
  if (traitsOf(plan.spec).electsItself) return awaitWinner(plan, takeover) && markPromoted(plan, takeover);
  plan.say(`Promoting ${node}.`);
  placeAddressesEarly(plan, node, takeover.startedAt);
  return command(plan, takeover, 'promote');
}

/** Sends the command, and again after each error: the guard runs it once. */
function command(plan: Plan, takeover: Takeover, kind: 'restart' | 'promote'): boolean {
  const { node } = takeover.candidate;
  const effect = commandInEpoch(plan, takeover, kind);
  const { timeoutMs } = effect;
  const setback = plan.setback(effect);
  const isUnanswered = setback?.kind === 'unanswered';
  const deadline = takeover.stepAt + DELIVERY_MS + (isUnanswered ? 0 : timeoutMs);

  if (plan.isOverdue(effect, deadline)) {
    const { health, role } = verdictOf(plan.view, node);
    if (kind === 'promote' && health === 'healthy' && role === 'active') return markPromoted(plan, takeover);
    // While SSM itself is out of reach, no other node could be promoted either.
    if (!setback || isUnanswered || setback.kind === 'pending') {
      takeover.failed = `${node} did not answer the ${kind} command`;
      return false;
    }
  }
  if (setback && setback.kind !== 'pending') plan.hold(`Cannot ${kind} ${node} yet (${setback.message}).`);
  if (kind === 'restart') plan.start({ ...effect, kind, members: takeover.members });
  else sendPromotion(plan, takeover);
  return false;
}

function commandInEpoch<Kind extends 'restart' | 'promote'>(plan: Plan, { candidate }: Takeover, kind: Kind) {
  const { active, epoch } = plan.breadcrumb;
  if (active && active.epoch !== epoch)
    Object.assign(active, { epoch, boot: checkupOf(plan.view, candidate.node)?.boot });
  const timeoutMs = allowanceMs(plan, kind === 'promote' ? 'promote' : 'start');
  return { kind, ...candidate, epoch, boot: active?.boot, timeoutMs };
}

function sendPromotion(plan: Plan, takeover: Takeover): void {
  const effect = commandInEpoch(plan, takeover, 'promote');
  if (startPromotion(plan, effect, takeover)) notePromotionSent(plan, effect.node, effect.timeoutMs);
}

function markPromoted(plan: Plan, takeover: Takeover): true {
  enterStep(takeover, 'verifying', plan.now);
  return true;
}

function verify(plan: Plan, takeover: Takeover): boolean {
  const { spec, breadcrumb } = plan;
  const { node } = takeover.candidate;
  const verdict = verdictOf(plan.view, node);
  const { health, role, attested, seenActive } = verdict;
  // An exit status is no proof that a promotion did anything.
  if (seenActive || !spec.service) credit(plan, node);
  placeAddresses(plan, node, takeover.startedAt);
  if (attested && (role === 'active' || !spec.service)) {
    breadcrumb.proven.active = probeSettings(spec);
    enterStep(takeover, 'placing', plan.now);
    return true;
  }

  plan.say(`Waiting for ${node} to show that it is active and healthy.`);
  const allowance = spec.service ? allowanceMs(plan, 'start') : 0;
  if (plan.now < takeover.stepAt + allowance || (!isFailure(health) && role !== 'standby')) return false;
  const finding = `${node} was promoted but ${isFailure(health) ? healthInWords(verdict) : 'does not act as active'}`;
  if (breadcrumb.proven.active === probeSettings(spec) || !spec.service) {
    takeover.failed = finding;
    return false;
  }
  // The probes may be what is wrong. It stays the active, with an alarm, so that the others can rejoin.
  const reason = `${finding}; no node has ever passed these probes, so it is left alone; check their settings.`;
  if (takeover.request) plan.answer(takeover.request, 'failed', reason);
  else plan.hold(reason);
  delete takeover.request;
  credit(plan, node);
  enterStep(takeover, 'placing', plan.now);
  return true;
}

function place(plan: Plan, takeover: Takeover): boolean {
  const { breadcrumb, now } = plan;
  const { node } = takeover.candidate;
  if (!placeAddresses(plan, node, takeover.startedAt)) {
    const trouble = addressTrouble(plan);
    if (trouble) plan.hold(`${node} is active, but an address has not moved there yet (${trouble}).`);
    else plan.say(`Moving the addresses to ${node}.`);
    return false;
  }
  if (takeover.needsReply) return awaitReply(plan, takeover);

  enterStep(takeover, 'placing', now);
  delete breadcrumb.takeover;
  delete breadcrumb.failedPromotions[node];
  breadcrumb.settledAt = now;
  noteStart(plan, takeover);
  const { request, took } = takeover;
  const drained = request?.failure === undefined ? request?.drain : undefined;
  if (request && drained !== undefined) plan.state.wishes.drained[drained] = request.by;
  const reason = `${node} is active${drained === undefined ? '' : `, and ${drained} is drained`}.`;
  plan.record('settled', reason, { node, took, by: request?.by });
  plan.say(reason);
  const stranded = addressOutOfReach(plan);
  if (request?.failure !== undefined)
    plan.answer(request, 'failed', `${request.failure}, so ${node} is active again.`);
  else if (request && stranded) plan.answer(request, 'failed', `${node} is active, but ${stranded}.`);
  else if (request) plan.fulfil(request, reason);
  return true;
}

/** The promotion is sent again only while the node works. Whether one that has lost the role may have it back is decided afresh. */
function awaitReply(plan: Plan, takeover: Takeover): false {
  const { node } = takeover.candidate;
  if (verdictOf(plan.view, node).role === 'standby') {
    const reason = `${node} has stopped acting as active.`;
    delete plan.breadcrumb.takeover;
    plan.record('abandoned', reason, { node });
    if (takeover.request) plan.answer(takeover.request, 'failed', reason);
    return false;
  }
  if (works(plan.view, node)) sendPromotion(plan, takeover);
  plan.askOperator(
    `${node} is active, but has not answered the promotion that gives it its epoch; check its SSM agent.`,
    { code: 'repair-agent', node },
  );
  return false;
}
