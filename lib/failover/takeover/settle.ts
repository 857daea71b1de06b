/** The last steps of a takeover: the new active is seen to work, and the addresses to have reached it. */
import { isFailure } from '../../health/detector.ts';
import { dataOf } from '../data/copies.ts';
import { lossInPromotion } from '../data/loss.ts';
import { candidateCopy, keepOtherCopies, recordAsServed } from '../data/succession.ts';
import { endIncident, noteLoss, noteServing } from '../state/incident.ts';
import type { Plan } from '../state/plan.ts';
import { areProbesProven, probeSettings } from '../state/roles.ts';
import { hasRoles } from '../state/settings.ts';
import { enterStep, type Takeover } from '../state/takeover.ts';
import { verdictOf, works } from '../state/view.ts';
import { conditionOf } from '../state/words.ts';
import { ANSWER_MS } from './compare.ts';
import { sendPromotion } from './promote.ts';
import { resourceOutOfReach, resourceTrouble, placeResources } from './resources.ts';
import { allowanceMs, noteStart } from './start-time.ts';

export function verify(plan: Plan, takeover: Takeover): boolean {
  const { spec, breadcrumb } = plan;
  const { node } = takeover.candidate;
  const { health, role, attested, seenActive } = verdictOf(plan.view, node);
  if (!seenActive) delete takeover.positionDueAt;
  const isWeighed = seenActive && weighCopy(plan, takeover);
  // An exit status is no proof that a promotion did anything.
  if (isWeighed || !hasRoles(spec)) recordAsServed(plan, node);
  placeResources(plan, node, takeover.startedAt);
  if (attested && ((role === 'active' && isWeighed) || !hasRoles(spec))) {
    breadcrumb.proven.active = probeSettings(spec);
    enterStep(takeover, 'placing', plan.now);
    return true;
  }

  plan.say('verifying', `Waiting for ${node} to show that it is active and healthy.`);
  const allowance = hasRoles(spec) ? allowanceMs(plan, 'start') : 0;
  if (plan.now < takeover.stepAt + allowance || (!isFailure(health) && role !== 'standby')) return false;
  const finding = `${node} was promoted but ${isFailure(health) ? conditionOf(plan.view, node) : 'does not act as active'}`;
  if (areProbesProven(plan, 'active') || !hasRoles(spec)) {
    takeover.failed = finding;
    return false;
  }
  // The probes may be what is wrong. It stays the active, with an alarm, so that the others can rejoin.
  const reason = `${finding}; no node has ever passed these probes, so it is left alone; check their settings.`;
  if (takeover.request) plan.answer(takeover.request, 'failed', 'check-probes', reason);
  else plan.hold('check-probes', reason);
  delete takeover.request;
  recordAsServed(plan, node);
  enterStep(takeover, 'placing', plan.now);
  return true;
}

/** Reads the new active's position before any node is told to copy it. Returns false while that is awaited. */
function weighCopy(plan: Plan, takeover: Takeover): boolean {
  const { node } = takeover.candidate;
  const copy = candidateCopy(plan, node);
  if (copy === 'unread') {
    takeover.positionDueAt ??= plan.now + ANSWER_MS + plan.spec.failAfter.hung;
    if (plan.now < takeover.positionDueAt) return false;
    if (dataOf(plan.view).restarted?.[node]) keepOtherCopies(plan);
  } else if (copy === 'shrunk') {
    keepOtherCopies(plan);
    noteLoss(plan, lossInPromotion(node));
  }
  return true;
}

export function place(plan: Plan, takeover: Takeover): boolean {
  const { breadcrumb, now } = plan;
  const { node } = takeover.candidate;
  if (!placeResources(plan, node, takeover.startedAt)) {
    const trouble = resourceTrouble(plan);
    if (trouble)
      plan.hold(
        'moving-addresses',
        `${node} is active, but an address has not moved there yet (${trouble}).`,
      );
    else plan.say('moving-addresses', `Moving the addresses to ${node}.`);
    return false;
  }
  if (works(plan.view, node)) noteServing(plan);
  if (takeover.needsReply) return awaitReply(plan, takeover);

  enterStep(takeover, 'placing', now);
  delete breadcrumb.takeover;
  delete breadcrumb.failedPromotions[node];
  breadcrumb.settledAt = now;
  noteStart(plan, takeover);
  const { request, took } = takeover;
  const outage = endIncident(plan, node, {
    is: 'unknown',
    reason: 'Understudy cannot tell whether data was lost.',
  });
  const drained = request?.failure === undefined ? request?.drain : undefined;
  if (request && drained !== undefined) plan.state.operator.drained[drained] = request.by;
  const reason = `${node} is active${drained === undefined ? '' : `, and ${drained} is drained`}.`;
  plan.record('takeover-complete', reason, { node, took, by: request?.by, outage });
  plan.say('takeover-complete', reason);
  const stranded = resourceOutOfReach(plan);
  if (request?.failure !== undefined)
    plan.answer(request, 'failed', 'takeover-failed', `${request.failure}, so ${node} is active again.`);
  else if (request && stranded)
    plan.answer(request, 'failed', 'free-address', `${node} is active, but ${stranded}.`);
  else if (request) plan.fulfil(request, 'takeover-complete', reason);
  return true;
}

/**
 * Waits for the guard to confirm the promotion, which is sent again only while the node works. If the node has lost the
 * role, a new takeover decides whether it gets it back.
 */
function awaitReply(plan: Plan, takeover: Takeover): false {
  const { node } = takeover.candidate;
  if (verdictOf(plan.view, node).role === 'standby') {
    const reason = `${node} has stopped acting as active.`;
    delete plan.breadcrumb.takeover;
    plan.record('takeover-failed', reason, { node });
    if (takeover.request) plan.answer(takeover.request, 'failed', 'takeover-failed', reason);
    return false;
  }
  if (works(plan.view, node)) sendPromotion(plan, takeover);
  plan.askOperator(
    `${node} is active, but has not confirmed that its promotion arrived; check its SSM agent.`,
    { code: 'repair-agent', node },
  );
  return false;
}
