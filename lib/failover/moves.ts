import {
  candidates,
  channelObstacle,
  checkupOf,
  type Leniency,
  NOT_READY,
  obstacle,
  obstacles,
} from './candidates.ts';
import { isFailure } from '../health/detector.ts';
import { servingNode } from '../core/roles.ts';
import { SECOND } from '../core/time.ts';
import { nodeNames, verdictOf } from '../core/view.ts';
import type { Request, Wish } from '../core/wishes.ts';
import { HEALTH_WORDS } from '../core/words.ts';
import { openFence } from './fencing.ts';
import type { Plan } from './plan.ts';
import { observedRole } from './survey.ts';
import { beginTakeover } from './takeover.ts';

type WishOf<Verb> = Omit<Extract<Wish, { verb: Verb }>, 'verb'>;

/** How long a request waits for a node that has only just changed role, or missed a probe, to be judged afresh. */
const PATIENCE_MS = 3 * SECOND;

/** A planned move: everything is checked before anything is touched. */
export function switchover(plan: Plan, request: Request, wish: WishOf<'switchover'>, drained?: string): void {
  const refuse = (reason: string) => plan.answer(request, 'refused', reason);
  const active = servingNode(plan.state);
  if (plan.breadcrumb.takeover) return refuse('A takeover is already under way.');
  if (active === undefined)
    return refuse('No node is active, so there is nothing to switch over; use failover.');
  const mismatch = mismatchWith(active, wish);
  if (mismatch) return refuse(mismatch);

  const { health } = verdictOf(plan.view, active);
  if (isFailure(health))
    return refuse(`${active} ${HEALTH_WORDS[health]}, so it cannot step down; use failover.`);
  const candidate = choose(plan, request, wish.to, { asked: true });
  if (candidate === undefined || !areCheckedAfresh(plan, request, [active, candidate])) return;
  const unreachable = channelObstacle(plan.view, active);
  if (unreachable) return refuse(`${active} cannot be asked to step down: ${unreachable}.`);
  if (wish.dryRun)
    return plan.answer(request, 'done', `A switchover from ${active} to ${candidate} would go ahead.`);

  const when = wish.at === undefined ? '' : ' at this time';
  const asked = drained ? `to drain ${drained}` : `for a switchover${when}`;
  delete plan.state.wishes.request;
  beginTakeover(plan, {
    candidate,
    cause: 'switchover',
    why: request.why ?? `${request.by} asked ${asked}`,
    fenceCause: request.why === undefined || needsHardFence(plan.spec) ? 'planned' : 'gentle',
    request: { id: request.id, by: request.by, drain: drained },
  });
}

/** With no service to step down, nothing gentler can give the proof that the group requires. */
function needsHardFence({ service, fencing }: Plan['spec']): boolean {
  return !service && fencing.require !== 'address';
}

/** A forced move: the old active is fenced by whatever it takes. It also names the active when nothing else can. */
export function failover(plan: Plan, request: Request, wish: WishOf<'failover'>): void {
  const { breadcrumb, view } = plan;
  const refuse = (reason: string) => plan.answer(request, 'refused', reason);
  const { takeover } = breadcrumb;
  if (takeover && (wish.to === undefined || wish.to === takeover.candidate.node)) {
    return refuse(`A takeover by ${takeover.candidate.node} is already under way.`);
  }
  const active = servingNode(plan.state);
  const mismatch = mismatchWith(active, wish);
  if (mismatch) return refuse(mismatch);
  if (breadcrumb.table === undefined && wish.to === undefined)
    return refuse('No active is on record; name one with --to.');

  const isActing =
    wish.to !== undefined && verdictOf(view, wish.to).role === 'active' && active === undefined;
  const candidate = choose(plan, request, wish.to, {
    asked: true,
    allowNotReady: wish.allowNotReady ?? isActing,
  });
  if (candidate === undefined) return;

  if (breadcrumb.table === undefined) {
    breadcrumb.table = view.table;
    for (const node of nodeNames(view)) {
      const fence = breadcrumb.fences[node];
      if (node === candidate) continue;
      if (observedRole(plan, node) !== 'standby') openFence(plan, plan.member(node), 'doubt');
      else if (fence) fence.proof = 'inactive';
    }
  }
  delete plan.state.wishes.request;
  breadcrumb.failovers = [];
  const health = active === undefined ? 'unknown' : verdictOf(view, active).health;
  beginTakeover(plan, {
    candidate,
    cause: 'failover',
    why: `${request.by} asked for a failover`,
    fenceCause: isFailure(health) ? health : 'operator',
    request: { id: request.id, by: request.by },
  });
}

export function drain(plan: Plan, request: Request, node: string): void {
  const { active, takeover } = plan.breadcrumb;
  if (node === servingNode(plan.state)) return switchover(plan, request, {}, node);
  if (takeover && [takeover.candidate.node, takeover.from, active?.node].includes(node)) {
    return plan.answer(request, 'refused', `${node} is part of a takeover that is under way.`);
  }
  if (verdictOf(plan.view, node).seenActive)
    return plan.answer(request, 'refused', `${node} acts as active.`);
  plan.state.wishes.drained[node] = request.by;
  plan.answer(request, 'done', `${node} is drained and will not be promoted.`);
}

function mismatchWith(
  active: string | undefined,
  { from, to }: { from?: string; to?: string },
): string | undefined {
  if (from !== undefined && from !== active)
    return `${from} is no longer active${active ? `; ${active} is` : ''}.`;
  return to !== undefined && to === active ? `${to} is already active.` : undefined;
}

/** Returns the node to move to. Otherwise the request has been refused, or is to wait a moment. */
function choose(
  plan: Plan,
  request: Request,
  to: string | undefined,
  leniency: Leniency,
): string | undefined {
  const { view } = plan;
  const candidate = candidates(view, leniency).find((node) => to === undefined || node === to);
  if (candidate !== undefined || plan.now < (request.acceptedAt ?? 0) + PATIENCE_MS) return candidate;

  const reason =
    to === undefined
      ? `No standby can take over (${obstacles(view, leniency)})`
      : `${to} cannot take over: ${obstacle(view, to, leniency)}`;
  const override = reason.includes(NOT_READY)
    ? '; `failover --allow-not-ready` accepts the loss of data'
    : '';
  plan.answer(request, 'refused', `${reason}${override}.`);
  return undefined;
}

function areCheckedAfresh(plan: Plan, request: Request, nodes: string[]): boolean {
  if (!plan.spec.service) return true;
  const unchecked = nodes.filter(
    (node) => (checkupOf(plan.view, node)?.at ?? -1) < (request.acceptedAt ?? 0),
  );
  for (const node of unchecked) plan.start({ kind: 'checkup', ...plan.member(node) });
  return unchecked.length === 0;
}
