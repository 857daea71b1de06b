/** The record of a fence, the functions that move it from phase to phase, and what can be read from it. */
import type { InstanceFacts } from '../../base/cloud.ts';
import { mayLand, strikeLateCalls } from './late-calls.ts';
import type { Revocation } from './lease.ts';
import type { Requester } from './operator.ts';
import type { Ailment } from './outage.ts';
import { hasRoles, type Settings } from './settings.ts';
import type { Breadcrumb, NodeRef, Stamp } from './state.ts';
import type { Moment } from './view.ts';

/**
 * The weakest comes first. `isolated`: it can open no new connection. `shut-out`: it can commit nothing, since its
 * synchronous standby is promoted. `inactive`: its service has stepped down or is dead.
 */
export const PROOFS = ['isolated', 'shut-out', 'inactive'] as const;
export type Proof = (typeof PROOFS)[number];

/** What was sent to a node to make it harmless, what that proved, and how to undo it. */
export type Fence = FenceRecord & FencePhase;

export type FencePhase =
  /** The node may still be active. */
  | { readonly phase: 'fencing'; readonly proof?: undefined }
  /** A weaker proof may yet be followed by a stronger one. */
  | { readonly phase: 'fenced'; readonly proof: Proof }
  | Rejoining;

/** The fence is being lifted. One that was given up has no proof, and a takeover then sends it back to `fencing`. */
export interface Rejoining {
  readonly phase: 'rejoining';
  readonly proof?: Proof;
  readonly since: Stamp;
  /** When the node first failed to step down in this phase. */
  failedToStepDownAt?: Stamp;
  /** The group whose own fence of the instance holds this up. */
  awaits?: string;
  /** The last start or restore that this rejoin has sent. A call that is in doubt is taken to be that one. */
  sent?: 'start' | 'restore';
}

export interface FenceRecord extends NodeRef {
  id: string;
  at: Stamp;
  cause: FenceCause;
  attempts: Attempts;
  /** Present from just before the first change to the instance until that has been seen undone. */
  undo?: Undo;
  standby: StandbyProgress;
  /** An operator has asked that the node stay fenced, or that it rejoin. */
  rejoin?: 'held' | 'asked';
  request?: Requester & { failedTries?: number };
  /** The last error, for reasons. */
  trouble?: string;
  /** The seat of the process that ran when the fence was opened, until that has been cleared. */
  seat?: string;
  /** The instance is not touched until another group's active has left it. */
  isEvicting?: boolean;
  isTerminated?: boolean;
  /** Its proof rests on probes alone, which do not show that it has unmounted its volumes. */
  isPresumed?: boolean;
  /** It was replaced while it was silent, and has passed its health probe since. */
  wasHealthy?: boolean;
}

export type FenceCause =
  /** It was the active, and failed in this way. */
  | Ailment
  /** It works, so it is only asked to step down. */
  | 'gentle'
  /** It works, and is being moved on purpose in a group that cannot get proof by asking. */
  | 'planned'
  /** It looks like a standby to probes that may be wrong, so it gets one demotion, and needs no rejoin. */
  | 'precaution'
  /** It acts as active though it was not told to. */
  | 'rogue'
  /** Its host is lost and no standby can take over, so it is stopped, to be started again on another host. */
  | 'relocation'
  /** It might be active, as after a promotion that was given up. */
  | 'doubt'
  | 'operator';

/** How the methods that leave the instance alone have fared. */
export interface Attempts {
  demotion?: 'sent' | 'unsent' | 'unanswered' | 'skipped' | 'failed' | 'done';
  /** Its agent can no longer renew the lease. */
  revocation?: Revocation;
  command?: CommandAttempt;
}

/** How the user's fencing command has fared. */
export interface CommandAttempt {
  since: Stamp;
  isAnnounced?: boolean;
  /** It exited 0, which is proof once no watcher sees the node act as active. */
  exitedAt?: Stamp;
  /** Why it has given no proof. From then on isolation and the stop do not wait for it. */
  trouble?: string;
  /** The node has outlived it, and is given until then to step down. */
  retryAt?: Stamp;
}

/** What has been done to the instance. */
export interface Undo {
  /** The instance as it was. If it was not running, someone else had stopped it. */
  before: InstanceFacts;
  /** It was in quarantine already, so the security groups in `before` are from an earlier inspection. */
  isRecalled?: boolean;
  isolation?: 'sent' | 'done' | 'undone';
  /** `theirs`: someone else's stop is under way, and is left to finish. */
  stop?: 'theirs' | 'sent' | 'accepted' | 'seen' | 'done' | 'undone';
  /** Its security groups have been sent back, and that call could undo a new isolation. */
  isRestoring?: boolean;
}

/** How far the service has got on its way back to being a standby. */
export interface StandbyProgress {
  /** Set once the node's guard holds a demotion that came after any stop. */
  reached?: 'demoted' | 'rejoined';
  /** The epoch of that demotion, which is the only one in which the guard runs `rejoin`. */
  demotedIn?: number;
  /** Its `rejoin` command has been sent, so its data may be half replaced. */
  isRewriting?: boolean;
  /** How often in a row the guard has refused that command, since the service had opened its port. */
  refusals?: number;
}

/** The role of a service that has come back is usually read before the guard has refused its rejoin this often. */
const MOST_REFUSALS = 3;

/** Whether the `rejoin` command is no longer sent, since the guard keeps refusing it. */
export function isRejoinRefused({ standby }: Fence): boolean {
  return (standby.refusals ?? 0) >= MOST_REFUSALS;
}

function become(fence: Fence, phase: FencePhase): void {
  const cleared = {
    proof: undefined,
    since: undefined,
    failedToStepDownAt: undefined,
    awaits: undefined,
    sent: undefined,
  };
  Object.assign(fence, cleared, phase);
}

/** A proof never takes the place of a stronger one. */
export function prove(fence: Fence, found: Proof): void {
  const proof = PROOFS.findLast((one) => one === found || one === fence.proof) ?? found;
  if (found === 'inactive') delete fence.isPresumed;
  become(fence, fence.phase === 'rejoining' ? { ...fence, proof } : { phase: 'fenced', proof });
}

/** For a node that looks inactive, where the record of what was done to it is lost or cannot be trusted. */
export function presumeInactive(fence: Fence): void {
  if (fence.proof === 'inactive') return;
  prove(fence, 'inactive');
  fence.isPresumed = true;
}

export function hasUnmounted({ proof, isPresumed }: Fence): boolean {
  return proof === 'inactive' && !isPresumed;
}

export function withdrawProof(fence: Fence): void {
  become(fence, fence.phase === 'rejoining' ? { ...fence, proof: undefined } : { phase: 'fencing' });
}

export function beginRejoin(fence: Fence, now: Stamp): asserts fence is Fence & Rejoining {
  if (fence.phase !== 'rejoining') become(fence, { phase: 'rejoining', proof: fence.proof, since: now });
}

export function resumeFencing(fence: Fence): void {
  const { proof } = fence;
  become(fence, proof ? { phase: 'fenced', proof } : { phase: 'fencing' });
}

/** Calls about the instance stop mattering with the fence, since nothing waits for them any more. */
export function removeFence(breadcrumb: Breadcrumb, node: string): void {
  delete breadcrumb.fences[node];
  strikeLateCalls(breadcrumb, ({ kind, subject }) => kind === 'instance-change' && subject === node);
}

/** What an effect needs in order to name the node and its fence. */
export function targetOf({ node, instanceId, id }: Fence) {
  return { node, instanceId, fenceId: id };
}

export function hasProof({ fencing }: Settings, { proof }: Fence): boolean {
  return proof === 'inactive' || proof === 'shut-out' || proof === fencing.require;
}

/** Whether the node is fenced as strongly as its group requires. */
export function isProven(spec: Settings, fence: Fence): boolean {
  // Where nothing needs proof, a node that can step down still gets the chance to.
  return hasProof(spec, fence) || (spec.fencing.require === 'address' && isDemotionOver(spec, fence));
}

/** Whether a fence may act on the instance through EC2. */
export function hasHardMethod(spec: Settings): boolean {
  return spec.fencing.methods.some((method) => method === 'isolate' || method === 'stop');
}

/** Whether an EC2 change to the instance could still land. */
export function isInDoubt(moment: Moment, { node }: Fence): boolean {
  return mayLand(moment, 'instance-change', node);
}

/** Whether something has been done to the node, or may yet land, that its recovery would not undo. */
export function isCommitted(moment: Moment, fence: Fence): boolean {
  const { revocation, command } = fence.attempts;
  const { isolation, stop } = fence.undo ?? {};
  const isStopped = stop !== undefined && (stop !== 'sent' || isInDoubt(moment, fence));
  const isCommanded = command?.isAnnounced === true && command.trouble === undefined;
  return isStopped || isCommanded || (fence.proof ?? revocation ?? isolation) !== undefined;
}

/** Whether a stop or an isolation could still land on the instance. */
export function mayStrikeLate(moment: Moment, fence: Fence): boolean {
  const isUnaccepted = fence.undo?.stop === 'sent' || fence.undo?.isolation === 'sent';
  return isUnaccepted && isInDoubt(moment, fence) && !(fence.phase === 'rejoining' && fence.sent);
}

/** Whether its instance has been isolated or stopped, or may yet be, and that has not been undone and read back. */
export function hasTouchedInstance(fence: Fence | undefined): boolean {
  return (fence?.undo?.isolation ?? fence?.undo?.stop) !== undefined;
}

/** The fences that a release waits for. A terminated instance cannot be brought back. */
export function liftableFences({ fences }: Breadcrumb): Fence[] {
  return Object.values(fences).filter(({ isTerminated }) => !isTerminated);
}

/** Whether the instance was on its way down before any fence touched it. */
export function isStoppedByOthers({ undo }: Fence): boolean {
  return undo?.before.state === 'stopping' || undo?.before.state === 'stopped';
}

/** Whether the fence never goes beyond asking the node to step down. */
export function isGentle({ cause }: Fence): boolean {
  return cause === 'gentle' || cause === 'precaution';
}

/** Whether the node works as far as anyone knows, so that silence from SSM is no reason to do more to it. */
export function isPlanned(fence: Fence): boolean {
  return fence.cause === 'planned' || isGentle(fence);
}

/** Whether the node is fenced for acting as active where it should not, as the watchers or an operator have found. */
export function isUninvited({ cause }: Fence): boolean {
  return cause === 'rogue' || cause === 'operator';
}

export function triesDemotion(spec: Settings, fence: Fence): boolean {
  const works = isPlanned(fence) || fence.cause === 'rogue';
  return hasRoles(spec) && (works || spec.fencing.methods.includes('demote'));
}

/** Whether the node has had its chance to step down. */
export function isDemotionOver(spec: Settings, fence: Fence): boolean {
  const { demotion } = fence.attempts;
  return !triesDemotion(spec, fence) || demotion === 'skipped' || demotion === 'failed';
}

/** With no service to step down, nothing gentler can give the proof that the group requires. */
export function needsHardFence(spec: Settings): boolean {
  return !hasRoles(spec) && spec.fencing.require !== 'address';
}
