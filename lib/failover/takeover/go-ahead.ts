/** Between the fence and the promotion, the data decides whether the candidate may go ahead. */
import { keepsCopies, lagOf } from '../data/copies.ts';
import { dataObstacle } from '../data/obstacles.ts';
import { lossOf } from '../data/loss.ts';
import { planSuccession } from '../data/succession.ts';
import { noteBeingPromoted } from '../data/tried.ts';
import { dropFenceOfActive } from '../fence/open.ts';
import { hasProof } from '../state/fence.ts';
import { noteLoss } from '../state/incident.ts';
import { inspectionOf } from '../state/inspection.ts';
import { strikeLateCalls } from '../state/late-calls.ts';
import type { Plan } from '../state/plan.ts';
import { electsItself, hasRoles } from '../state/settings.ts';
import { enterStep, type Takeover } from '../state/takeover.ts';
import { nodeNames, verdictOf } from '../state/view.ts';
import { redirect } from './begin.ts';
import { compare } from './compare.ts';
import { acquireBeforePromotion } from './resources.ts';
import { acquireVolumes, needsVolumes } from './volumes.ts';

/** Nothing more can reach any node now, so this is when the data decides. */
export function afterFencing(plan: Plan, takeover: Takeover): boolean {
  if (needsVolumes(plan, takeover)) {
    enterStep(takeover, 'attaching', plan.now);
    return true;
  }
  const isActing = takeover.cause === 'repair' && takeover.candidate.node !== takeover.from;
  if (!plan.spec.position || isActing) return clearForPromotion(plan, takeover);
  // Entering this step makes the watchers read every position afresh, in time for the next decision.
  enterStep(takeover, 'comparing', plan.now);
  plan.say('comparing', "Comparing the nodes' positions.");
  return false;
}

/** A holder of a volume that has yet to be fenced sends the takeover back to that step. */
export function attachVolumes(plan: Plan, takeover: Takeover): boolean {
  return acquireVolumes(plan, takeover) ? clearForPromotion(plan, takeover) : takeover.step !== 'attaching';
}

export function comparePositions(plan: Plan, takeover: Takeover): boolean {
  const { spec, breadcrumb } = plan;
  const others = Object.values(breadcrumb.fences).filter(({ node }) => node !== takeover.candidate.node);
  // A comparison may wait for an operator, and a deploy may raise `fencing.require` meanwhile.
  if (spec.fencing.require !== 'address' && !others.every((fence) => hasProof(spec, fence))) {
    enterStep(takeover, 'fencing', plan.now);
    return true;
  }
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
  if (doubt || !acquireBeforePromotion(plan, takeover)) return false;

  const behind = node === breadcrumb.served ? undefined : lagOf(view, node);
  noteLoss(plan, lossOf(plan, takeover));
  planSuccession(plan, takeover);
  noteBeingPromoted(plan, node);
  recordAsActive(plan, takeover);
  enterStep(takeover, 'promoting', plan.now);
  if (hasRoles(spec) && takeover.cause !== 'restart' && !electsItself(spec)) {
    const gap = behind === 0 ? 'level with' : `${behind} behind`;
    const lag = behind === undefined ? '' : `, ${gap} the last position seen of ${breadcrumb.served}`;
    plan.record('promotion-began', `${whySafe(plan, takeover)}, so ${node} is being promoted${lag}.`, {
      node,
      behind,
    });
  }
  return true;
}

/**
 * Why the candidate's data is in doubt. There is no doubt if an operator has accepted the loss, a switchover has
 * checked afresh, or the node is active already.
 */
export function doubtOfData(
  { view, spec }: Plan,
  { candidate: { node }, cause, forced, from }: Takeover,
): string | undefined {
  const isSettled = forced === true || cause === 'switchover' || (cause === 'repair' && node !== from);
  return isSettled || !keepsCopies(spec) ? undefined : dataObstacle(view, node);
}

/**
 * Whether some watcher has yet to report on the candidate in this round, and may know what the others do not. If the
 * candidate has restarted, every node counts.
 */
export function isAnyUnheard({ view, breadcrumb }: Plan, { candidate: { node } }: Takeover): boolean {
  const nodes = breadcrumb.data?.restarted?.[node] ? nodeNames(view) : [node];
  return nodes.some((one) => verdictOf(view, one).awaited);
}

/** Records the candidate as the last node told to be active, before it is. */
export function recordAsActive(plan: Plan, takeover: Takeover): void {
  const { breadcrumb, spec, view } = plan;
  const { candidate } = takeover;
  const boot = inspectionOf(view, candidate.node)?.boot;
  breadcrumb.active = { ...candidate, since: view.wallTime, epoch: breadcrumb.epoch, boot };
  delete breadcrumb.outage;
  // Its epoch outranks any demotion that is still on its way.
  strikeLateCalls(breadcrumb, ({ kind }) => kind === 'called-off');
  const own = breadcrumb.fences[candidate.node];
  if (own?.attempts.demotion && own.proof !== 'inactive' && spec.traits.control !== 'direct')
    takeover.needsReply = true;
  dropFenceOfActive(plan, candidate.node);
}

/** Says why the promotion is safe, claiming no more than was proved. */
function whySafe({ breadcrumb }: Plan, { from }: Takeover): string {
  const fences = Object.entries(breadcrumb.fences);
  const doubtful = fences.find(([, { proof }]) => proof !== 'inactive');
  if (doubtful?.[1].proof === 'isolated') return `${doubtful[0]} is in quarantine`;
  if (doubtful?.[1].proof === 'shut-out') return `${doubtful[0]} can commit nothing more`;
  if (doubtful) return `${doubtful[0]} may still be active, but the group's fencing allows that`;
  return fences.some(([node]) => node === from) ? `${from} is no longer active` : 'No other node is active';
}
