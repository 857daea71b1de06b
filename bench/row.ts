/** What a row of the benchmark is made of. A contender builds and breaks its cluster; measure.ts does the timing. */
import type { LocalCloud } from '../lib/local/cloud.ts';
import type { Rig } from '../test/support/network/rig.ts';

/** Each strikes the active. A crash and a freeze are the service's, and spare the failover software. */
export type Fault = 'crash' | 'freeze' | 'host-loss' | 'switchover';
/** Only databases take the last two. */
export type AnyFault = Fault | 'quick-restart' | 'partition';

/** A request that succeeded. */
export interface Answer {
  /** Milliseconds since 1970. */
  at: number;
  /** Who served it. Only a switchover needs it. */
  node?: string;
}

export interface Review {
  words: string;
  /** When the service was told to take over, if no later call held the client up. */
  toldAt?: number;
}

export interface Cluster<Taken extends AnyFault = Fault> {
  /** Everything that the client has been answered so far, oldest first. */
  answers(): Answer[];
  /** Resolves once there is an active, and a standby that could take over. */
  settle(): Promise<void>;
  /** Resolves once the fault is in effect, or the switchover has been asked for. */
  inject(fault: Taken): Promise<void>;
  /** After an outage: rejects if anything was lost, and otherwise says where the time went. */
  review?(outage: { from: number; to: number }): Promise<Review>;
  /** Undoes the last fault. A cluster that cannot is built again for each run. */
  heal?(fault: Taken): Promise<void>;
  /** Once it has healed and settled: how many more acknowledged writes its primary lacks than at the last count. */
  countLost?(): Promise<number>;
  /** Understudy's, whose record of calls shows what the outage waited for. */
  cloud?: LocalCloud;
}

/** Rows that name the same object with the same fault share one measurement. */
export interface Contender {
  /** Contenders of one name run one after another, and beside those of other names. */
  name: string;
  /** Its longest cycle of checks or heartbeats. Faults fall evenly over it. */
  periodMs: number;
  /** For a slow one, the most runs that a fault gets. */
  runs?: Partial<Record<AnyFault, number>>;
  /** An outage that lasts this long is ended by healing the fault. Without this, one that does not end is an error. */
  giveUpMs?: number;
  /** It needs most of a small machine, so nothing runs beside it. */
  alone?: boolean;
  /** The Debian package of each program or file that it needs. */
  needs?: Record<string, string>;
  /** The rig is new, and is closed afterwards. */
  start(rig: Rig): Promise<Cluster<AnyFault>>;
}

/** Understudy's median must be at most a share of the best peer's, or within a margin of a detection threshold. */
export type Target = { ratio: number } | { thresholdMs: number; beyondMs: number };

/** The acknowledged writes that Understudy's worst run may lose: none, or as many as the best peer's worst. */
export type LossTarget = 'nothing' | 'as-peer';

export interface Row {
  /** Words joined by hyphens. On the command line, `roles` picks every row that has the word. */
  id: string;
  title: string;
  fault: AnyFault;
  ours: Contender;
  /** The same, on a cloud with the delays of model.ts. */
  modelled?: Contender;
  peers: Contender[];
  target?: Target;
  mayLose?: LossTarget;
  /** Its times are mostly CPU, so nothing runs beside it. */
  alone?: boolean;
}

export const HALF: Target = { ratio: 0.5 };
