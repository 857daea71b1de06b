/** The `stop` method: the instance is powered off. */
import type { InstanceFacts } from '../../base/cloud.ts';
import type { Result } from '../state/effects.ts';
import { type Fence, isStoppedByOthers, prove, targetOf, type Undo } from '../state/fence.ts';
import { noteStoppedByOthers } from '../state/incident.ts';
import { startInstanceChange } from '../state/late-calls.ts';
import type { Draft, Plan } from '../state/plan.ts';
import type { Settings } from '../state/settings.ts';

/** Why the instance may not be stopped, as a clause. */
export function stopObjection(
  spec: Settings,
  instance: { stopHazard?: string } | undefined,
): string | undefined {
  if (!spec.fencing.methods.includes('stop')) return 'stop is not among its fencing methods';
  return spec.fencing.allowDestructiveStop ? undefined : instance?.stopHazard;
}

/** Returns true while someone else's stop is left to finish, since forcing it would turn a shutdown into a crash. */
export function awaitOwnersStop(plan: Plan, fence: Fence, undo: Undo): boolean {
  const { spec, now } = plan;
  // Another group on the instance may have got there a moment sooner.
  if (plan.view.neighbours(fence.instanceId).poweredOffBy) claimStop(undo);
  if (isStoppedByOthers(fence) && stopObjection(spec, fence.undo?.before) === undefined)
    undo.stop ??= 'theirs';
  if (undo.stop !== 'theirs' || now >= fence.at + spec.timeouts.shutdown) return false;
  plan.start({ kind: 'await-stop', ...targetOf(fence) });
  return true;
}

/** EC2's reads can be stale, so only the reply to a repeated stop counts as proof that the instance is stopped. */
export function stop(plan: Plan, fence: Fence, undo: Undo): void {
  const { node } = fence;
  if (undo.stop === 'accepted') {
    plan.start({ kind: 'await-stop', ...targetOf(fence) });
  } else if (startInstanceChange(plan, fence, { kind: 'stop' }) && undo.stop !== 'seen') {
    if (undo.stop !== 'sent')
      plan.record('fence-stopping', `${node} has not stepped down, so its instance is being stopped.`, {
        node,
      });
    undo.stop = 'sent';
  }
}

export function absorbStop(draft: Draft, fence: Fence, undo: Undo, { problem, state }: Result): void {
  if (problem) return;
  delete fence.standby.reached;
  // The read that showed it stopped was out of date, so this stop is Understudy's own.
  if (undo.stop === 'seen' && state !== 'stopped') claimStop(undo);
  undo.stop = state === 'stopped' ? 'done' : 'accepted';
  if (state === 'stopped') proveDown(draft, fence, state);
}

/** Takes in a look at an instance that is on its way down. */
export function absorbStopping({ undo }: Fence, { state }: InstanceFacts): void {
  if (undo?.stop !== 'accepted' && undo?.stop !== 'theirs') return;
  if (state === 'stopped') undo.stop = 'seen';
  if (state !== 'running') return;
  // A start, an earlier rejoin's or anyone's, has overtaken the stop.
  undo.stop = 'sent';
  claimStop(undo);
}

export function absorbTermination(draft: Draft, fence: Fence): void {
  fence.isTerminated = true;
  proveDown(draft, fence, 'terminated');
}

/** From here on, any stop of the instance is Understudy's own to undo. */
export function claimStop({ before }: Undo): void {
  before.state = 'running';
}

/** A stop has landed after the start that was to undo it, so the rejoin begins again. */
export function noteStoppedAgain(fence: Fence): void {
  if (fence.undo) fence.undo.stop = 'done';
  if (fence.phase === 'rejoining') delete fence.sent;
  delete fence.standby.reached;
}

function proveDown(draft: Draft, fence: Fence, state: 'stopped' | 'terminated'): void {
  const { node } = fence;
  if (fence.proof !== 'inactive')
    draft.record('fence-proved-stop', `EC2 confirms that ${node} is ${state}.`, { node });
  if (state === 'terminated' || isStoppedByOthers(fence)) noteStoppedByOthers(draft, node, state);
  prove(fence, 'inactive');
}
