import { MINUTE } from '../core/time.ts';
import type { Request } from '../core/wishes.ts';
import { drain, failover, switchover } from './moves.ts';
import { confirmFenced, fenceNode, forget, rejoinNode, release } from './node-verbs.ts';
import type { Plan } from './plan.ts';

/** A scheduled switchover that no watcher was there for is not made up for later than this. */
const SCHEDULE_GRACE_MS = 2 * MINUTE;

/** Carries out what operators have asked. Whatever this begins, the automatic steps finish. */
export function serveRequests(plan: Plan): void {
  const { wishes } = plan.state;
  const { wallTime } = plan.view;
  if (wishes.paused?.until !== undefined && wallTime >= wishes.paused.until) {
    delete wishes.paused;
    plan.record('notice', 'The pause has run out.');
  }
  const dueAt = wishes.scheduled?.wish.verb === 'switchover' ? wishes.scheduled.wish.at : undefined;
  if (wishes.scheduled && dueAt !== undefined && wallTime >= dueAt && !wishes.request) {
    wishes.request = { ...wishes.scheduled, expiresAt: dueAt + SCHEDULE_GRACE_MS };
    delete wishes.scheduled;
  }

  const { request } = wishes;
  if (!request) return;
  const objection = objectionTo(plan, request);
  if (objection) return plan.answer(request, 'refused', objection);
  request.acceptedAt ??= plan.now;
  serve(plan, request);
}

function objectionTo(plan: Plan, { wish, why, expiresAt, acceptedAt }: Request): string | undefined {
  const isWaitingOnNodes = wish.verb === 'release' && acceptedAt !== undefined;
  if (plan.view.wallTime > expiresAt && !isWaitingOnNodes)
    return `No watcher could act on the ${wish.verb} in time.`;
  const isDryRun = wish.verb === 'switchover' && wish.dryRun;
  if (plan.spec.mode === 'observe' && wish.verb !== 'release' && !isDryRun) {
    return 'The group is in observe mode, in which Understudy touches nothing.';
  }
  if (plan.state.wishes.released && wish.verb !== 'release') return 'The group is released; resume it first.';
  const isUnattended = why !== undefined || (wish.verb === 'switchover' && wish.at !== undefined);
  return isUnattended && plan.state.wishes.paused
    ? 'The switchover is dropped, since the group is paused.'
    : undefined;
}

function serve(plan: Plan, request: Request): void {
  const { wish } = request;
  switch (wish.verb) {
    case 'switchover':
      return switchover(plan, request, wish);
    case 'failover':
      return failover(plan, request, wish);
    case 'drain':
      return drain(plan, request, wish.node);
    case 'fence':
      return fenceNode(plan, request, wish.node);
    case 'confirm-fenced':
      return confirmFenced(plan, request, wish.node);
    case 'rejoin':
      return rejoinNode(plan, request, wish.node);
    case 'forget':
      return forget(plan, request, wish.node);
    case 'release':
      return release(plan, request);
    default:
      return plan.answer(request, 'refused', `A watcher cannot carry out ${wish.verb}.`);
  }
}
