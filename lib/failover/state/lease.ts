/**
 * The `lease` fence. An agent on the node writes a claim, and then reads the group's state; unless that revokes
 * its lease, it may feed the watchdog until one lease after the write began. So once a revocation is stored,
 * no write later than the one that the next read finds can keep the node alive.
 */
import { z } from 'zod';
import type { Settings } from './settings.ts';

/** How much slower a node's clock may run than a watcher's. */
const DRIFT = 0.025;

/** An agent's item. A node writes it, so it is checked when it is read. */
export const claimSchema = z.object({
  leaseMs: z.number().positive(),
  /** The watchdog's timeout, if there is a usable one. */
  watchdogMs: z.number().positive().optional(),
  isWatchdogOpen: z.boolean(),
  /** The epoch whose promotion it will undo unless it is confirmed. */
  holding: z.number().optional(),
  /** While this is false, the agent does not depend on the table. It writes a new claim before it begins to. */
  isEngaged: z.boolean(),
  /** The latest revocation for which the guard has stood the node down. */
  obeyed: z.string().optional(),
  /** Why its lease would prove nothing, as a clause. */
  trouble: z.string().optional(),
  /** For `doctor` only. */
  wallTime: z.number(),
});

export type Claim = z.infer<typeof claimSchema>;

export interface Revocation {
  id: string;
  /** No promotion was sent to the node in a later epoch. */
  epoch: number;
  /**
   * The lease that was found held, and how much of the wait for it was left at most. A duration is stored, so that
   * watchers need not agree on the time.
   */
  lease?: { epoch: number; leftMs: number };
}

/** What one watcher knows from reads that began after a revocation was stored. */
export interface LeaseSighting {
  revocation: string;
  claim: Claim | undefined;
  /** The soonest end of any lease that was seen held, as the time that is left. */
  lease?: { epoch: number; leftMs: number };
}

export function usesLease({ fencing, mode }: Pick<Settings, 'fencing' | 'mode'>): boolean {
  return fencing.methods.includes('lease') && mode !== 'observe';
}

/**
 * How long after a claim was first seen its node must be inactive. The watchdog's timeout counts twice, since
 * Linux feeds it once more when the process that has it open dies.
 */
export function boundOf({ leaseMs, watchdogMs }: Pick<Claim, 'leaseMs' | 'watchdogMs'>): number {
  return (leaseMs + 2 * (watchdogMs ?? Infinity)) * (1 + DRIFT);
}
