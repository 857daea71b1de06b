import type { InstanceFacts } from './cloud.ts';
import type { Data } from './data.ts';
import type { Need } from './needs.ts';
import type { Failure } from '../health/detector.ts';
import type { Following } from './followers.ts';
import type { Revocation } from './lease.ts';
import type { Lookout } from './notices.ts';
import { addAnswer, type Request, type Wishes } from './wishes.ts';

/** A time on a group's clock, which its watchers share through their sessions. It never outruns real time. */
export type Stamp = number;

/**
 * A group's state item. Lock, breadcrumb and wishes share one item, so a single conditional write takes
 * the lock and records a step, and no step is recorded in ignorance of what an operator has asked.
 */
export interface GroupState {
  lock?: Lock;
  /** Absent while the group has never left shard 0. */
  custody?: Term;
  /** Groups on its instances that a reshard has parted from it. Only a watcher that has them all may decide. */
  sharers?: string[];
  breadcrumb: Breadcrumb;
  wishes: Wishes;
  /** Set by a deploy, for the agents, which cannot read the spec: the active is to hold a lease. */
  leased?: true;
  checkups: Record<string, Checkup>;
  following?: Following;
  /** What the lock's holder last did or declined to do, and why. */
  reason: string;
  /** What it is declining to do, so that each refusal enters the history once. */
  holds?: string[];
  /** What a pause alone is holding back, as a sentence. */
  onResume?: string;
  /** What it is waiting for an operator to do. */
  needs?: Need[];
  alarms: Alarm[];
  /** Events not yet known to be in the history partition. The newest always stays. */
  outbox: GroupEvent[];
}

/** The one shard whose watchers may write the state. */
export interface Term {
  shard: number;
  /** What the group's clock adds to that shard's. */
  clockOffset: number;
}

export function custodyOf({ custody }: GroupState): Term {
  return custody ?? { shard: 0, clockOffset: 0 };
}

/** ZooKeeper's ephemeral node: it counts only while its session lives. */
export interface Lock {
  session: string;
  /** The invocation that last acted under it. */
  invocation?: string;
}

/** ZooKeeper's persistent node: everything that safety rests on. */
export interface Breadcrumb {
  /** The table in which this was established. In any other, it is a restored backup and proves nothing. */
  table?: string;
  /** The highest epoch promised. */
  epoch: number;
  /** Raised whenever a node's expected role changes. Reports from an earlier round do not count. */
  round: number;
  /** The last node told to be active. Every other node is inactive, or has an entry in `fences`. */
  active?: Active;
  /** The last node whose promotion was verified. Empty if some node has served, and it is not known which. */
  served?: string;
  /** Only where each node has a copy of its own. */
  data?: Data;
  outage?: Outage;
  /** A command to the active that was called off, and may take effect until then all the same. */
  calledOff?: { command: 'demote' | 'restart'; until: Stamp };
  /** How many starts in a row have run out of time. Each doubles the time that the next is given. */
  slowStarts?: number;
  takeover?: Takeover;
  settledAt?: Stamp;
  /** When each address token, by its digest, was last named in a move. */
  spentTokens?: Record<string, Stamp>;
  /** Since when a failback or an evacuation has been possible, and when it was last tried. */
  plannedMove?: { since: Stamp; askedAt?: Stamp };
  fences: Record<string, Fence>;
  /** Changes of role that no guard keeps in order, and that may still land. By id. */
  transitions?: Record<string, Transition>;
  /** With a fencing command: by node, until when a promotion that gave no verdict could take effect. */
  promotable?: Record<string, Stamp>;
  /** The probe settings under which an active, and a standby, have been seen behaving as one. */
  proven: { active?: string; standby?: string };
  failovers: Stamp[];
  restarts: Stamp[];
  /** `wasSent` says that one of them got as far as the command. */
  failedPromotions: Record<string, { count: number; at: Stamp; wasSent?: boolean }>;
}

export interface Member {
  node: string;
  instanceId: string;
}

export interface Active extends Member {
  since: number;
  /** The highest epoch in which it was adopted, or may have been sent a promotion. */
  epoch: number;
  /** The one boot that commands of that epoch name, so that no promotion outlives a reset. */
  boot?: string;
}

/** The failure of the last node told to be active, from which the waits before each step are counted. */
export type Outage = {
  node: string;
  /** Each way in which it has failed probes that are known to be right. */
  ailments?: (Failure | 'demoted')[];
} & (
  | { phase: 'counting' | 'recounting'; since: Stamp }
  | { phase: 'no-standby' }
  /** It has worked again while it was being fenced, and has not failed since. */
  | { phase: 'ended' }
);

export interface Transition extends Member {
  to: 'active' | 'standby';
  /** A promotion may be sent until then, and land at any time after. A demotion may land until then. */
  until: Stamp;
  /** A step-down dies with its process, which leaves only a kill that may be on its way. */
  untilIfDead?: Stamp;
}

export type Cause = 'election' | 'failure' | 'repair' | 'restart' | 'switchover' | 'failover' | 'rollback';
export type Step = 'fencing' | 'restarting' | 'comparing' | 'promoting' | 'verifying' | 'placing';

export interface Takeover {
  candidate: Member;
  /** The node that was active when it began. */
  from?: string;
  cause: Cause;
  step: Step;
  stepAt: Stamp;
  startedAt: Stamp;
  /** Milliseconds that each finished step took. */
  took: Partial<Record<Step, number>>;
  /** Why it cannot succeed. */
  failed?: string;
  /** `to` is the node that it named, `drain` one to mark drained on success, and `failure` what a rollback undoes. */
  request?: Pick<Request, 'id' | 'by'> & { to?: string; drain?: string; failure?: string };
  restartedAt?: Stamp;
  /** The members of a service set that a restart is for. */
  members?: string[];
  /** Whether the candidate must say again that it is ready, once the old active has stepped down. */
  recheck?: boolean;
  recheckAt?: Stamp;
  /** The candidate acts as active already, or a demotion may be on its way to it, so the takeover lasts until the guard has shown that the promotion arrived. */
  needsReply?: true;
  /** An operator has chosen the candidate although it is not ready. */
  forced?: boolean;
}

/** What was sent to a node to make it harmless, what that proved, and how to undo it. */
export interface Fence {
  id: string;
  instanceId: string;
  at: Stamp;
  /**
   * `planned` and `gentle` fences are for a node that works, so silence from SSM does not harden them.
   * A `gentle` one never goes beyond the step-down.
   */
  cause: Failure | 'demoted' | 'planned' | 'gentle' | 'rogue' | 'doubt' | 'operator';
  /** The node looked like a standby, so the fence is one try at a demotion, and needs no rejoin. */
  isPrecaution?: true;
  proof?: 'isolated' | 'inactive';
  demotion?: 'sent' | 'unsent' | 'unanswered' | 'skipped' | 'failed' | 'done';
  /** Its agent can no longer renew the lease. */
  revocation?: Revocation;
  command?: FenceCommand;
  /** The seat of the process that ran when the fence was opened, until that has been cleared. */
  seat?: string;
  /** The last error, for reasons. */
  trouble?: string;
  /** A hard fence is waiting for another group's active to leave the instance. */
  evicting?: boolean;
  /** The group whose own fence of the instance holds up the rejoin. */
  awaits?: string;

  /**
   * The instance just before its first hard fence. Present until that has been seen undone. If it was not running,
   * someone else had stopped it.
   */
  before?: InstanceFacts;
  /** It was in quarantine already, so its security groups there are from an earlier checkup. */
  isRecalled?: boolean;
  isolation?: 'sent' | 'done' | 'undone';
  /** `theirs`: someone else's stop is under way, and is left to finish. */
  stop?: 'theirs' | 'sent' | 'accepted' | 'seen' | 'done' | 'undone';
  terminated?: boolean;
  /** EC2 changes that were recorded and have no verdict yet, by call id. */
  calls: Record<string, Stamp>;
  /** Until then, a call whose outcome is unknown may still land. */
  doubtUntil?: Stamp;

  /** Rejoin waits for an operator, or was asked for by one. */
  rejoin?: 'held' | 'asked';
  request?: Pick<Request, 'id' | 'by'>;
  /** From then on the fence is being lifted, not tightened. */
  liftedAt?: Stamp;
  /** When it first failed to step down while rejoining. */
  balkedAt?: Stamp;
  /** Set once the node's guard holds a demotion that came after any stop. */
  standing?: 'demoted' | 'rejoined';
  demotedIn?: number;
  /** Its security groups have been sent back, and that call could undo a new isolation. */
  restoring?: boolean;
  /** Its `rejoin` command has been sent, so its data may be half replaced. */
  rewriting?: boolean;
}

/** How the user's fencing command has fared. */
export interface FenceCommand {
  since: Stamp;
  isAnnounced?: boolean;
  /** It exited 0, which is proof once no watcher sees the node act as active. */
  exitedAt?: Stamp;
  /** Why it has given no proof. From then on the hard methods do not wait for it. */
  trouble?: string;
  /** The node has outlived it, and is given until then to step down. */
  retryAt?: Stamp;
}

/** The latest routine look at a node, through EC2 and SSM. */
export interface Checkup {
  instanceId: string;
  at: Stamp;
  /** When its guard last replied. Cleared when it fails to. */
  answeredAt?: Stamp;
  boot?: string;
  running?: boolean;
  /** Those of its guard's notes that a decision depends on. */
  notes?: string[];
  /** The epoch of the active that it was last told of, so that it has the group's addresses or not. */
  toldOf?: number;
  stopped?: boolean;
  quarantined?: boolean;
  /** When it was seen to be out of quarantine again. A checkup that began earlier may say otherwise. */
  freedAt?: Stamp;
  /** Where the nodes elect themselves: the name under which its present process would hold the role. */
  seat?: string;
  /** How often its dead service has been started since it was last healthy, and when last. */
  revival?: { count: number; at: Stamp };
  /** When its service last had to be killed for acting as a second active or on an operator's word, or outlived a kill. */
  killedAt?: Stamp;
  spotRequestId?: string;
  interruption?: Lookout;
  maintenance?: Lookout;
  /** Its own security groups as last seen, by interface. Never the quarantine group. */
  groups?: Record<string, string[]>;
}

export const ALARMS = ['no-active', 'no-standby', 'stuck', 'two-actives', 'flapping', 'paused'] as const;
export type Alarm = (typeof ALARMS)[number];

export interface GroupEvent {
  /** Milliseconds since 1970; rises strictly within a group. */
  at: number;
  kind:
    | 'adopted'
    | 'takeover'
    | 'fence'
    | 'promotion'
    | 'settled'
    | 'abandoned'
    | 'rejoin'
    | 'repair'
    | 'request'
    | 'refusal'
    | 'notice';
  reason: string;
  /** The operator who asked, or the watcher that decided. */
  by: string;
  epoch: number;
  node?: string;
  /** A condition that may be over before the next pulse could report it. */
  alarm?: Alarm;
  /** On `settled`: milliseconds spent in each step. */
  took?: Partial<Record<Step, number>>;
  /** On `promotion`, with a `position` probe: how far the node was behind the last active. */
  behind?: number;
}

export function emptyState(): GroupState {
  return {
    breadcrumb: {
      epoch: 0,
      round: 0,
      fences: {},
      proven: {},
      failovers: [],
      restarts: [],
      failedPromotions: {},
    },
    wishes: { drained: {}, answers: [] },
    checkups: {},
    reason: 'No watcher has looked at this group yet.',
    alarms: [],
    outbox: [],
  };
}

export function addEvent(state: GroupState, event: Omit<GroupEvent, 'epoch'>): void {
  const at = Math.max(Math.round(event.at), (state.outbox.at(-1)?.at ?? 0) + 1);
  state.outbox.push({ ...event, at, epoch: state.breadcrumb.epoch });
}

export function enterStep(takeover: Takeover, step: Step, now: Stamp): void {
  // A takeover that changes its candidate goes through some steps twice.
  takeover.took[takeover.step] = (takeover.took[takeover.step] ?? 0) + Math.max(0, now - takeover.stepAt);
  takeover.step = step;
  takeover.stepAt = now;
}

/** Forgets who is active and what was proved, but not how to undo a fence. The nodes must be asked again. */
export function distrust(state: GroupState): void {
  const { breadcrumb } = state;
  const request = breadcrumb.takeover?.request;
  if (request)
    addAnswer(state.wishes, { id: request.id, outcome: 'failed', reason: 'The table was out of date.' });
  delete breadcrumb.table;
  delete breadcrumb.active;
  delete breadcrumb.takeover;
  // Some node has served, but which is not known.
  if (breadcrumb.served !== undefined) breadcrumb.served = '';
  const kept = Object.entries(breadcrumb.data?.copies ?? {}).filter(([, copy]) => copy.is === 'diverged');
  breadcrumb.data = { copies: Object.fromEntries(kept) };
  delete breadcrumb.outage;
  for (const fence of Object.values(breadcrumb.fences)) {
    delete fence.proof;
    delete fence.standing;
    delete fence.revocation;
    delete fence.command;
  }
  for (const checkup of Object.values(state.checkups)) {
    checkup.at = 0;
    delete checkup.stopped;
  }
}

/** Whether the candidate has yet to be sent any command. */
export function isUntold(step: Takeover['step']): boolean {
  return step === 'fencing' || step === 'comparing';
}
