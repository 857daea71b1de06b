import type { GroupSpec } from './spec.ts';
import type { Checkup, Fence, Stamp } from './state.ts';
import { MINUTE, SECOND } from './time.ts';

/** AWS accepts a signed request for this long, which is the only bound on a late call. */
export const LATE_CALL_MS = 5 * MINUTE;
/** A call is signed this soon after it is recorded, or not at all. It may first have to wait for its turn. */
export const SIGNED_WITHIN_MS = 30 * SECOND;

/** Whether an EC2 change about the node could still land. */
export function isInDoubt(fence: Fence, now: Stamp): boolean {
  const mayLand = (recordedAt: Stamp) => now < recordedAt + SIGNED_WITHIN_MS + LATE_CALL_MS;
  return now < (fence.doubtUntil ?? 0) || Object.values(fence.calls).some(mayLand);
}

/** Whether a call that gives the node its network back could still land, and undo an isolation. */
export function mayBeUndone(fence: Fence, now: Stamp): boolean {
  return fence.restoring === true && isInDoubt(fence, now);
}

export function hasProof({ fencing }: GroupSpec, { proof }: Fence): boolean {
  return proof === 'inactive' || proof === fencing.require;
}

/** Whether the node is fenced as strongly as its group requires. */
export function isProven(spec: GroupSpec, fence: Fence): boolean {
  // Where nothing needs proof, a node that can step down still gets the chance to.
  return hasProof(spec, fence) || (spec.fencing.require === 'address' && hasHadItsChance(spec, fence));
}

/** Whether something has been done to the node, or may yet land, that its recovery would not undo. */
export function isCommitted(fence: Fence, now: Stamp): boolean {
  const { proof, revocation, command, isolation, stop } = fence;
  const isStopped = stop !== undefined && (stop !== 'sent' || isInDoubt(fence, now));
  const isCommanded = command?.isAnnounced === true && command.trouble === undefined;
  return isStopped || isCommanded || (proof ?? revocation ?? isolation) !== undefined;
}

/** Whether its instance has been isolated or stopped, or may yet be, and that has not been undone and read back. */
export function hasTouchedInstance(fence: Fence | undefined): boolean {
  return fence?.before !== undefined && (fence.isolation ?? fence.stop) !== undefined;
}

/** Whether the instance was on its way down before any fence touched it. */
export function isStoppedByOthers({ before }: Fence): boolean {
  return before?.state === 'stopping' || before?.state === 'stopped';
}

/** From here on, any stop of the instance is Understudy's own to undo. */
export function claimStop({ before }: Fence): void {
  if (before) before.state = 'running';
}

/** Whether the node is fenced for acting as active where it should not, as the watchers or an operator have found. */
export function isUninvited(cause: Fence['cause']): boolean {
  return cause === 'rogue' || cause === 'operator';
}

export function triesDemotion(spec: GroupSpec, fence: Fence): boolean {
  const works = fence.cause === 'planned' || fence.cause === 'gentle' || fence.cause === 'rogue';
  return spec.service !== undefined && (works || spec.fencing.methods.includes('demote'));
}

export function hasHadItsChance(spec: GroupSpec, fence: Fence): boolean {
  return !triesDemotion(spec, fence) || fence.demotion === 'skipped' || fence.demotion === 'failed';
}

/** Whether the user's fencing command has yet to have its chance. */
export function awaitsCommand(spec: GroupSpec, fence: Fence): boolean {
  return spec.fencing.command !== undefined && fence.proof !== 'inactive' && !fence.command?.trouble;
}

/** Whether a fence may act on the instance through EC2. */
export function hasHardMethod(spec: GroupSpec): boolean {
  return spec.fencing.methods.some((method) => method === 'isolate' || method === 'stop');
}

/** Why the instance may not be stopped, as a clause. */
export function stopObjection(spec: GroupSpec, fence: Fence): string | undefined {
  if (!spec.fencing.methods.includes('stop')) return 'stop is not among its fencing methods';
  return spec.fencing.allowDestructiveStop ? undefined : fence.before?.stopHazard;
}

/** Takes an isolation or a stop whose record was lost from what is seen, so that a rejoin undoes it. */
export function recallHardFence(fence: Fence, { quarantined, stopped, groups = {} }: Checkup): void {
  if (!quarantined && !stopped) return;
  fence.before ??= { state: 'running', groups };
  if (quarantined) fence.isolation = 'done';
  if (stopped) fence.stop = 'done';
}
