import type { Code, NeedCode } from './codes.ts';
import type { Data } from './copies.ts';
import type { GroupEvent } from './events.ts';
import { type Fence, withdrawProof } from './fence.ts';
import type { Incident } from './incident.ts';
import type { Inspection } from './inspection.ts';
import type { LateCall } from './late-calls.ts';
import { addAnswer, type OperatorState } from './operator.ts';
import type { Outage } from './outage.ts';
import { type Replication, voidOrder } from './replication.ts';
import type { Sleep } from './sleep.ts';
import type { Takeover } from './takeover.ts';
import type { VolumeSighting } from './volumes.ts';

/** A time on a group's clock, which its watchers share through their sessions. It never outruns real time. */
export type Stamp = number;

/**
 * A group's state item. The lock, the breadcrumb and operators' requests share one item, so a single conditional write takes
 * the lock and records a step, and no step is recorded in ignorance of what an operator has asked.
 */
export interface GroupState {
  lock?: Lock;
  /** Absent while the group has never left shard 0. */
  custody?: Custody;
  /** Groups on its instances that a reshard has parted from it. Only a watcher that has them all may decide. */
  sharers?: string[];
  breadcrumb: Breadcrumb;
  operator: OperatorState;
  /** Set by a deploy, for the agents, which cannot read the spec: the active is to hold a lease. */
  leased?: true;
  inspections: Record<string, Inspection>;
  /** By id. */
  volumes?: Record<string, VolumeSighting>;
  following?: Following;
  /** By node. Only in a group with hooks. */
  hooks?: Record<string, HookRun>;
  /** What the lock's holder last did or declined to do, and why. */
  reason: string;
  /** The reason's code. Release 0.2.0 stored none. */
  code?: string;
  incident?: Incident;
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
export interface Custody {
  shard: number;
  /** What the group's clock adds to that shard's. */
  clockOffset: number;
}

export function custodyOf({ custody }: GroupState): Custody {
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
  replication?: Replication;
  /** By node. Only in a group with `standby: stopped`. */
  sleep?: Record<string, Sleep>;
  outage?: Outage;
  /** How many starts in a row have run out of time. Each doubles the time that the next is given. */
  slowStarts?: number;
  takeover?: Takeover;
  /** The nodes on which the survey found an address. In a group without roles, only they can be serving. */
  holders?: string[];
  settledAt?: Stamp;
  /** When the role last finished moving to another node, in milliseconds since 1970. */
  movedAt?: number;
  /** Since when a failback or an evacuation has been possible, and when it was last tried. */
  plannedMove?: { since: Stamp; askedAt?: Stamp };
  fences: Record<string, Fence>;
  /** By id. */
  lateCalls: Record<string, LateCall>;
  /** The probe settings under which an active, and a standby, have been seen behaving as one. */
  proven: { active?: string; standby?: string };
  failovers: Stamp[];
  restarts: Stamp[];
  /** `wasSent` says that one of them got as far as the command. */
  failedPromotions: Record<string, { count: number; at: Stamp; wasSent?: boolean }>;
}

export interface NodeRef {
  node: string;
  instanceId: string;
}

export interface Active extends NodeRef {
  since: number;
  /** The highest epoch in which it was adopted, or may have been sent a promotion. */
  epoch: number;
  /** The one boot that commands of that epoch name, so that no promotion outlives a reset. */
  boot?: string;
}

export const ALARMS = ['no-active', 'no-standby', 'stuck', 'two-actives', 'flapping', 'paused'] as const;
export type Alarm = (typeof ALARMS)[number];

export function emptyState(): GroupState {
  return {
    breadcrumb: {
      epoch: 0,
      round: 0,
      fences: {},
      lateCalls: {},
      proven: {},
      failovers: [],
      restarts: [],
      failedPromotions: {},
    },
    operator: { drained: {}, answers: [] },
    inspections: {},
    reason: 'No watcher has looked at this group yet.',
    code: 'not-watched',
    alarms: [],
    outbox: [],
  };
}

export function addEvent(state: GroupState, event: Omit<GroupEvent, 'epoch'> & { code: Code }): void {
  const at = Math.max(Math.round(event.at), (state.outbox.at(-1)?.at ?? 0) + 1);
  state.outbox.push({ ...event, at, epoch: state.breadcrumb.epoch });
}

export type FollowersFinding = 'informed' | 'failed' | 'unreached' | 'none' | 'unsent';

/** The part of a group's state that is about its followers. */
export interface Following {
  /** The group's epoch, and its active, when they were last told. */
  epoch: number;
  node: string;
  /** How far their epochs run ahead of the group's, after a table has lost writes. */
  lead: number;
  dueAt: Stamp;
  commandId?: string;
  unsentSince?: Stamp;
  /** What the history last said of them under this active. */
  reported?: { finding: FollowersFinding; at: Stamp };
}

/** The last hook that was called for on a node. */
export interface HookRun {
  instanceId: string;
  hook: 'gained' | 'lost';
  /** After `done`, a holder that fails is `away`, and then `back` until it has said whether it rebooted. */
  phase: 'due' | 'done' | 'away' | 'back';
  /** When it fell due, was last tried, or its node came back. */
  at: Stamp;
  /** How often it has run and failed, and how often it has not got to run since. */
  failures: number;
  misses: number;
  /** The boot in which it ran. */
  boot?: string;
  /** What the history has said of it. Completes "The hook …". */
  trouble?: string;
}

export interface Need {
  code: NeedCode;
  node?: string;
}

/** Forgets who is active and what was proved, but not how to undo a fence. The nodes must be asked again. */
export function distrust(state: GroupState): void {
  const { breadcrumb } = state;
  const request = breadcrumb.takeover?.request;
  if (request)
    addAnswer(state.operator, {
      id: request.id,
      outcome: 'failed',
      code: 'record-outdated',
      reason:
        "Understudy's record of the group was out of date, so the request was dropped. Look at the status, and ask again.",
    });
  delete state.incident;
  delete breadcrumb.table;
  delete breadcrumb.holders;
  delete breadcrumb.active;
  delete breadcrumb.takeover;
  // Some node has served, but which is not known.
  if (breadcrumb.served !== undefined) breadcrumb.served = '';
  const kept = Object.entries(breadcrumb.data?.copies ?? {}).filter(([, copy]) => copy.is === 'diverged');
  breadcrumb.data = { copies: Object.fromEntries(kept) };
  delete breadcrumb.outage;
  delete breadcrumb.sleep;
  delete state.volumes;
  // The active may have had later orders.
  voidOrder(breadcrumb);
  for (const fence of Object.values(breadcrumb.fences)) {
    withdrawProof(fence);
    delete fence.standby.reached;
    fence.attempts = { demotion: fence.attempts.demotion };
  }
  for (const inspection of Object.values(state.inspections)) {
    inspection.at = 0;
    delete inspection.stopped;
  }
}
