import type { FailureKind, InstanceFacts, InstanceState, Notice, Placement } from './cloud.ts';
import type { GuardReply } from './command.ts';
import type { Round } from './followers.ts';
import { NOTICE_KINDS } from './notices.ts';
import type { Member, Stamp } from './state.ts';
import { SECOND } from './time.ts';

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

/** Something that a decision wants done to, or learned about, the world. */
export type Effect =
  /** It names the active, if there is one. Nothing is waiting for a `routine` one. */
  | ({ kind: 'checkup'; active?: { ip: string; epoch: number }; urgency?: 'routine' } & Member)
  /** Asks only the guard, and a takeover is waiting for its answer. */
  | ({ kind: 'roll-call' } & Member)
  | ({ kind: 'maintenance' } & Member)
  | ({ kind: 'interruption'; spotRequestId: string } & Member)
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
    } & Member)
  | ({
      kind: 'fence-peer';
      fenceId: string;
      epoch: number;
      ticket: Ticket;
      /** The node that runs the command, and its boot. */
      on: Member;
      boot: string | undefined;
    } & Member)
  | ({ kind: 'restart'; members?: string[] } & Start & Member)
  | ({ kind: 'promote'; ticket?: Ticket; forced?: boolean } & Start & Member)
  | ({ kind: 'revive' } & Member)
  | ({ kind: 'restart-standby' } & Start & Member)
  | ({ kind: 'repoint'; epoch: number; activeIp: string } & Member)
  | ({ kind: 'unseat'; seat: string } & Member)
  | ({ kind: 'rejoin'; fenceId: string; epoch: number; activeIp: string } & Member)
  | ({ kind: 'recheck'; epoch: number } & Member)
  | ({
      kind: 'describe' | 'await-stop' | 'await-start' | 'await-termination' | 'verify';
      fenceId: string;
    } & Member)
  | ({ kind: 'isolate' | 'restore'; callId: string; groups: Record<string, string[]> } & Member)
  | ({ kind: 'stop' | 'start'; callId: string } & Member)
  /** `previous` is the bulletin to tally. */
  | { kind: 'follow'; node: string; ip: string; epoch: number; lead: number; previous?: string }
  | { kind: 'locate'; address: number }
  | { kind: 'move'; address: number; seen: Placement; node: string };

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
  /** Null when EC2 said that there is none. */
  notice?: Notice | null;
  seat?: string;
  round?: Round;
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

const LOOKS = new Set<Effect['kind']>([
  'checkup',
  'roll-call',
  ...NOTICE_KINDS,
  'recheck',
  'describe',
  'await-stop',
  'await-start',
  'await-termination',
  'verify',
  'locate',
]);

/** Such an effect starts only after a conditional write has shown that its decision still stands. */
export function changesTheWorld(effect: Effect): boolean {
  return !LOOKS.has(effect.kind);
}

/** One effect runs at a time under each key, and its setbacks delay the next. */
export function effectKey(effect: {
  kind: Effect['kind'];
  node?: string;
  address?: number;
  epoch?: number;
}): string {
  return `${effect.kind} ${effect.address ?? effect.node} ${effect.epoch ?? ''}`;
}
