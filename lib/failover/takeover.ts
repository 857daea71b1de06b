/** How a takeover begins, and how one is given up. */
import { readinessObstacle } from './candidates.ts';
import { traitsOf } from '../core/presets.ts';
import { probeSettings } from '../core/roles.ts';
import type { Cause, Fence, Takeover } from '../core/state.ts';
import { outstanding } from '../core/transitions.ts';
import { nodeNames, verdictOf } from '../core/view.ts';
import { naming } from '../core/words.ts';
import { openFence } from './fencing.ts';
import { demoteAsPrecaution, hasUnaskedGuard, outrankLostEpochs } from './first-takeover.ts';
import type { Plan } from './plan.ts';
import { stopRivals } from './winner.ts';

interface Opening {
  candidate: string;
  cause: Cause;
  /** The start of a sentence. */
  why: string;
  fenceCause?: Fence['cause'];
  request?: Takeover['request'];
  members?: string[];
}

/** Promises a new epoch, and records the intent to fence every other node that might be active. */
export function beginTakeover(
  plan: Plan,
  { candidate, cause, why, fenceCause = 'doubt', request, members }: Opening,
): void {
  const { breadcrumb, spec, view, now } = plan;
  const { active, takeover: superseded } = breadcrumb;
  if (superseded?.request) plan.answer(superseded.request, 'failed', `${why}, which overtook the request.`);

  const isFirst = !breadcrumb.served;
  if (isFirst && hasUnaskedGuard(plan)) outrankLostEpochs(plan);
  breadcrumb.epoch += 1;
  breadcrumb.takeover = {
    candidate: plan.member(candidate),
    from: active?.node,
    cause,
    step: 'fencing',
    stepAt: now,
    startedAt: now,
    took: {},
    request,
    members,
    recheck: cause === 'switchover' && spec.ready !== undefined,
    forced: (cause === 'failover' && readinessObstacle(view, candidate) !== undefined) || undefined,
  };
  delete breadcrumb.plannedMove;

  if (active && active.node !== candidate && !breadcrumb.fences[active.node])
    openFence(plan, active, fenceCause);
  if (traitsOf(spec).electsItself) stopRivals(plan, breadcrumb.takeover);
  else fenceTheDoubtful(plan, candidate);
  const action =
    cause === 'restart'
      ? `its service${naming(members)} is being restarted`
      : `${candidate} is being made active`;
  plan.record('takeover', `${why}, so ${action}.`, { node: candidate, by: request?.by });
  if (isFirst) demoteAsPrecaution(plan, candidate);
}

function fenceTheDoubtful(plan: Plan, candidate: string): void {
  const { breadcrumb, spec, view } = plan;
  // Where no standby has ever looked like one, the role probe may say "active" of anything.
  const rolesAreReliable = breadcrumb.proven.standby === probeSettings(spec);
  for (const node of nodeNames(view)) {
    const fence = breadcrumb.fences[node];
    const isAccountedFor =
      node === candidate || (fence !== undefined && fence.proof !== 'inactive' && !fence.isPrecaution);
    const { seenActive } = verdictOf(view, node);
    if (isAccountedFor || (!seenActive && outstanding(breadcrumb, node, 'active').length === 0)) continue;
    openFence(plan, plan.member(node), seenActive && rolesAreReliable ? 'rogue' : 'doubt');
  }
}

/** A candidate that was told to be active might be, so whoever comes next must fence it. */
export function abandon(plan: Plan, takeover: Takeover, failure: string): void {
  const { breadcrumb, now } = plan;
  const { candidate, cause, from, request, step } = takeover;
  delete breadcrumb.takeover;
  plan.record('abandoned', `${failure}, so making ${candidate.node} active is given up.`, {
    node: candidate.node,
  });
  plan.say(`${failure}.`);
  if (cause === 'restart' && step !== 'fencing') {
    // Restarts that are slow to fail would otherwise age out of their window, and never be used up.
    breadcrumb.restarts = breadcrumb.restarts.map(() => now);
    return;
  }

  const count = (breadcrumb.failedPromotions[candidate.node]?.count ?? 0) + 1;
  breadcrumb.failedPromotions[candidate.node] = { count, at: now };
  // A node that elects itself was told nothing, and cannot be given the role back either.
  const { electsItself } = traitsOf(plan.spec);
  if (step !== 'fencing' && electsItself) delete breadcrumb.active;
  else if (step !== 'fencing') openFence(plan, candidate, 'doubt');

  const fence = from === undefined ? undefined : breadcrumb.fences[from];
  if (from !== undefined && fence?.demotion === 'unsent') {
    delete breadcrumb.fences[from];
    if (request) plan.answer(request, 'failed', `${failure}, so it stays active.`);
  } else if (
    from !== undefined &&
    cause === 'switchover' &&
    !electsItself &&
    !fence?.before &&
    plan.spec.nodes[from]
  ) {
    const why = `The switchover to ${candidate.node} failed`;
    beginTakeover(plan, {
      candidate: from,
      cause: 'rollback',
      why,
      request: request && { ...request, failure },
    });
  } else if (request) {
    plan.answer(
      request,
      'failed',
      `${request.failure === undefined ? '' : `${request.failure}; then `}${failure}.`,
    );
  }
}
