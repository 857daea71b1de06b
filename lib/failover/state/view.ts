import type { Placement } from '../../base/cloud.ts';
import { isAnswering } from '../../health/detector.ts';
import type { Verdict } from '../../health/report.ts';
import type { Problem } from './effects.ts';
import type { LeaseSighting } from './lease.ts';
import { type GroupSettings, hasRoles } from './settings.ts';
import type { GroupState, Stamp } from './state.ts';

/** What is known of a group: enough to say who could take over, and why not. */
export interface Situation {
  group: GroupSettings;
  state: GroupState;
  nodes: Record<string, Verdict>;
  now: Stamp;
  wallTime: number;
  /** What other groups are doing with an instance that this one shares. */
  neighbours: (instanceId: string) => Neighbours;
}

export type Moment = Pick<Situation, 'state' | 'now'>;

/** Each field but the last names a group. */
export interface Neighbours {
  /** It has a working active there. */
  serving?: string;
  /** Its active is there, and might serve as soon as the instance did, since even a takeover can be called off. */
  relying?: string;
  /** A call of its own about the instance could still land. */
  inDoubt?: string;
  /** It is waiting to isolate or stop the instance, or has had no answer to such a call. */
  evicting?: string;
  /** It has had the instance stopped, and is not ready for it to start. */
  stopping?: string;
  /** It has sent a stop, so the instance may be going down by that and not by the owner's. */
  poweredOffBy?: string;
  /** It has isolated or stopped the instance, and still relies on that. */
  holding?: string;
  /** It has isolated or stopped the instance, and has not yet seen that undone. */
  fencing?: string;
  /** The instance's own security groups, as one of them saw them just before isolating it. */
  groups?: Record<string, string[]>;
}

export interface FailedAttempts extends Problem {
  count: number;
  since: Stamp;
  retryAt: Stamp;
}

/** Everything that the holder of a group's lock decides by. */
export interface View extends Situation {
  watcher: string;
  /** The table's identity. */
  table: string;
  /** How many shards draw on the account's request buckets. */
  shards: number;
  /** Whether the watchers are asleep but for a look each minute, every second of which is paid for. */
  isResting?: boolean;
  /** When each effect under way began, by key. */
  running: ReadonlyMap<string, Stamp>;
  failures: ReadonlyMap<string, FailedAttempts>;
  /** By position in the spec's addresses. */
  placements: readonly ((Placement & { at: Stamp }) | undefined)[];
  /** By node. */
  leases: ReadonlyMap<string, LeaseSighting>;
  /** When this watcher last saw the node work as the active, which may be before it got the lock. */
  workedAt: (node: string) => Stamp;
  newId: () => string;
}

const UNSEEN: Verdict = { health: 'unknown', accusers: 0, seenActive: false, attested: false };

export function verdictOf(situation: Situation, node: string): Verdict {
  return situation.nodes[node] ?? UNSEEN;
}

/** Whether the node is healthy, and acts as active if the group has roles. */
export function works(situation: Situation, node: string): boolean {
  const { health, role } = verdictOf(situation, node);
  return health === 'healthy' && (role === 'active' || !hasRoles(situation.group.spec));
}

/** Whether the node may yet be found to act as active, since it runs and its role is not known. */
export function isRoleUnread(situation: Situation, node: string): boolean {
  const { health, role } = verdictOf(situation, node);
  return role === undefined && (health === 'pending' || isAnswering(health));
}

export function nodeNames(situation: Situation): string[] {
  return Object.keys(situation.group.spec.nodes);
}

/** Whether a record about an instance is about the one that now bears the node's name. */
export function isCurrent(
  situation: Pick<Situation, 'group'>,
  node: string,
  record: { instanceId: string },
): boolean {
  return situation.group.spec.nodes[node]?.instanceId === record.instanceId;
}
