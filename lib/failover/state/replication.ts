/**
 * Where Understudy sets replication up, the record of what the active was last told. It is written before the order is
 * sent, and the guard refuses an earlier order after a later one. So a confirmed order is the one in force.
 */
import type { Breadcrumb, NodeRef, Stamp } from './state.ts';
import { isCurrent, type Situation, verdictOf } from './view.ts';

export type Order =
  /** Acknowledge writes without waiting for any standby. */
  | { is: 'alone' }
  /**
   * Acknowledge a commit only once `standby` has it. `kept` was the synchronous standby when the order was given, and
   * may be the same node. The active waits for that one too, so it stays synchronous until the order is confirmed.
   */
  | { is: 'paired'; standby: NodeRef; kept?: NodeRef }
  /** Do without Understudy from now on. */
  | { is: 'released' };

export interface Replication {
  active: NodeRef;
  /** The epoch in which the active was promoted or adopted. Each promotion calls for a new order. */
  epoch: number;
  /** The group's epoch when the order was given. It is always sent in that one, so that the guard obeys it once. */
  givenIn: number;
  /** Rises with each order. */
  serial: number;
  order: Order;
  /** `void`: it says nothing any more of what the active does. */
  phase: 'sent' | 'confirmed' | 'failed' | 'void';
  /** The last `epoch` in which any order was confirmed. */
  confirmedIn?: number;
  /** The last order that failed. A pairing is remembered until it works, so that other standbys are preferred. */
  failure?: { order: Order; at: Stamp; trouble: string };
}

/** The instance that the active is sure to wait for, whether or not its last order has reached it. */
export function awaitedStandby(replication: Replication | undefined): NodeRef | undefined {
  if (replication?.order.is !== 'paired' || replication.phase === 'void') return undefined;
  return replication.phase === 'confirmed' ? replication.order.standby : replication.order.kept;
}

/** The standby that holds every commit which the last active has acknowledged, and without which it can make no more. */
export function synchronousStandby(situation: Pick<Situation, 'group' | 'state'>): string | undefined {
  const { replication, served } = situation.state.breadcrumb;
  const standby = awaitedStandby(replication);
  if (!replication || !standby) return undefined;
  // If a deploy has replaced the last active's instance, no node is on record as having served.
  const isOfLastActive = served === '' || served === replication.active.node;
  return isOfLastActive && isCurrent(situation, standby.node, standby) ? standby.node : undefined;
}

/** Clients that wait for a lost standby may use up the active's connections, and then no watcher can judge its health. */
export function takesOrders(situation: Situation, node: string): boolean {
  const { health, role } = verdictOf(situation, node);
  return role === 'active' && (health === 'healthy' || health === 'unknown');
}

/** Whether the active has yet to be given back the settings that it needs without Understudy. */
export function dependsOnUnderstudy(replication: Replication | undefined): replication is Replication {
  return (
    replication !== undefined && (replication.order.is !== 'released' || replication.phase !== 'confirmed')
  );
}

export function voidOrder({ replication }: Breadcrumb): void {
  if (dependsOnUnderstudy(replication)) replication.phase = 'void';
}
