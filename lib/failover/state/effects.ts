import type { InstanceFacts, InstanceState, Notice, Placement, VolumeFacts } from '../../base/cloud.ts';
import type { FailureKind } from '../../base/errors.ts';
import { SECOND } from '../../base/time.ts';
import type { Tally } from '../../guard/followers.ts';
import type { GuardReply } from '../../guard/protocol.ts';
import { NOTICE_KINDS } from './inspection.ts';
import type { Order } from './replication.ts';
import type { HookRun, NodeRef, Stamp } from './state.ts';

/** What SSM may add to a command's own running time. */
export const DELIVERY_MS = 10 * SECOND;

/** An SSM agent notices a broken connection only when its pings have gone unanswered for this long. */
export const RECONNECT_MS = 60 * SECOND;

/** How long the guard lets a kill run. */
export const KILL_MS = 5 * SECOND;

/** Names a recorded transition, and the time on the watcher's own wall clock after which it is not sent. */
export interface Ticket {
  id: string;
  sendBy: number;
}

/** A command that starts a service, in one boot of its node. */
interface Start {
  epoch: number;
  boot: string | undefined;
  timeoutMs: number;
}

export type InstanceChange =
  { kind: 'isolate' | 'restore'; groups: Record<string, string[]> } | { kind: 'stop' | 'start' };

export type VolumeChange =
  | ({ kind: 'attach' } & NodeRef)
  | ({ kind: 'detach'; how: 'gently' | 'by-force' } & NodeRef)
  /** From the zone in which the volume is active now. */
  | { kind: 'fail-over-volume'; from: string; to: string };

/** Something that a decision wants done to, or learned about, the world. */
export type Effect =
  /** It names the active, if there is one. Nothing is waiting for a `routine` one. `checks` is the version that it installs. */
  | ({
      kind: 'inspect';
      active?: { ip: string; epoch: number };
      urgency?: 'routine';
      checks?: string;
    } & NodeRef)
  /** Asks only the guard, and a takeover is waiting for its answer. */
  | ({ kind: 'roll-call' } & NodeRef)
  | ({ kind: 'maintenance' } & NodeRef)
  | ({ kind: 'interruption'; spotRequestId: string } & NodeRef)
  | ({
      kind: 'demote';
      fenceId: string;
      epoch: number;
      timeoutMs: number;
      mayKill: boolean;
      first: boolean;
      /** As last heard. Nothing is killed in any other. */
      boot?: string;
      ticket?: Ticket;
      /** A promotion is outstanding, so stepping down proves nothing. */
      mustKill?: boolean;
      /** The move is planned, and the node has not failed. */
      works?: boolean;
    } & NodeRef)
  | ({
      kind: 'fence-peer';
      fenceId: string;
      epoch: number;
      ticket: Ticket;
      /** The node that runs the command, and its boot. */
      on: NodeRef;
      boot: string | undefined;
    } & NodeRef)
  | ({ kind: 'restart'; members?: string[] } & Start & NodeRef)
  | ({ kind: 'promote'; ticket?: Ticket; forced?: boolean; position?: string } & Start & NodeRef)
  | ({ kind: 'revive' } & NodeRef)
  | ({ kind: 'restart-standby' } & Start & NodeRef)
  | ({ kind: 'repoint'; epoch: number; activeIp: string } & NodeRef)
  | ({ kind: 'replicate'; epoch: number; serial: number; order: Order } & NodeRef)
  | ({ kind: 'unseat'; seat: string } & NodeRef)
  /** With `ifClosed`, the guard refuses it while that probe's port is open. */
  | ({
      kind: 'rejoin';
      fenceId: string;
      epoch: number;
      activeIp: string;
      ifClosed?: 'health' | 'role';
    } & NodeRef)
  | ({ kind: 'hook'; epoch: number; boot?: string; activeIp?: string } & Pick<HookRun, 'hook' | 'failures'> &
      NodeRef)
  | ({ kind: 'recheck'; epoch: number } & NodeRef)
  | ({
      kind: 'describe' | 'await-stop' | 'await-termination' | 'verify';
      fenceId: string;
    } & NodeRef)
  /** `lastStart` is the instance's start time from before it was stopped. */
  | ({ kind: 'await-start'; fenceId: string; lastStart?: number } & NodeRef)
  | (InstanceChange & { callId: string } & NodeRef)
  /** `previous` is the id of the last message, whose replies are to be counted. */
  | { kind: 'follow'; node: string; ip: string; epoch: number; lead: number; previous?: string }
  /** For a standby that is kept stopped. `why` is the start of a sentence. */
  | ({ kind: 'wake'; why: string } & NodeRef)
  | ({ kind: 'shut-down'; callId: string } & NodeRef)
  | ({ kind: 'describe-sleeper' } & NodeRef)
  /** With `unlike`, it waits a few seconds for the volume to differ from that. */
  | { kind: 'describe-volume'; volumeId: string; unlike?: VolumeFacts }
  /** Dry runs of its move, and a look at its key. */
  | { kind: 'rehearse-volume'; volumeId: string }
  | (VolumeChange & { volumeId: string; callId: string })
  | { kind: 'locate'; resource: number }
  /** `soleCall` is its record as a late call, if that stands for no earlier move and a promotion waits on it. */
  | {
      kind: 'move';
      resource: number;
      seen: Placement;
      node: string;
      soleCall?: { subject: string; until: number };
    };

export type EffectOf<Kind extends Effect['kind']> = Effect & { kind: Kind };

/** `failed` and `pending`: the call worked, and what it reports is not, or not yet, what was wanted. */
export interface Problem {
  kind: FailureKind | 'failed' | 'pending';
  message: string;
  isThrottled?: boolean;
}

export interface Findings {
  problem?: Problem;
  reply?: GuardReply;
  facts?: InstanceFacts;
  state?: InstanceState;
  placement?: Placement;
  volume?: VolumeFacts;
  /** Why a rehearsal says that the volume, once detached, could not be attached again. A sentence. */
  objection?: string;
  /** How long after the effect began that look at the volume did. */
  lookedAfterMs?: number;
  /** Null when EC2 said that there is none. */
  notice?: Notice | null;
  seat?: string;
  round?: Round;
  /** Why a hook has not run. The kernel paces its tries itself. */
  setback?: Problem;
  /** For how long what was sent under the effect's ticket may still land. Absent if nobody can say. */
  lingersMs?: number;
  /** The daemon's process has ended, and with it any call that was on its way there. */
  isDead?: boolean;
  /** How a demotion ended, where no guard's reply says. Completes "node a …". */
  how?: string;
}

export interface Result<Of extends Effect = Effect> extends Findings {
  effect: Of;
  startedAt: Stamp;
}

export type ResultOf<Kind extends Effect['kind']> = Result<EffectOf<Kind>>;

const LOOKS = new Set<Effect['kind']>([
  'inspect',
  'roll-call',
  ...NOTICE_KINDS,
  'recheck',
  'describe',
  'await-stop',
  'await-start',
  'describe-sleeper',
  'await-termination',
  'verify',
  'locate',
  'describe-volume',
  'rehearse-volume',
]);

/** An effect that changes the world starts only after a conditional write has shown that its decision still stands. */
export function changesTheWorld(effect: Effect): boolean {
  return !LOOKS.has(effect.kind);
}

/** One effect runs at a time under each key, and its failures delay the next. */
export function effectKey(effect: {
  kind: Effect['kind'];
  node?: string;
  resource?: number;
  volumeId?: string;
  epoch?: number;
  serial?: number;
}): string {
  return `${effect.kind} ${effect.resource ?? effect.volumeId ?? effect.node} ${effect.serial ?? effect.epoch ?? ''}`;
}

/** What came of one round: the replies to the last message, and the sending of the next. */
export interface Round {
  tally?: Tally;
  commandId?: string;
  trouble?: string;
}
