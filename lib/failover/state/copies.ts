/** What is known of each node's copy of the service's data. Positions are whole numbers, in decimal. */
export interface Data {
  copies: Record<string, Copy>;
  /** The highest position that the newest copy had shown when its node failed or was told to step down. */
  reached?: string;
  /** That node's last writes, or its position, have been out of the watchers' sight, so it may have got further. */
  wasUnseen?: true;
  /** The same as `reached`, if that node was well and stepped down for a switchover. A switchover must lose nothing. */
  owed?: string;
  /**
   * Its service has stopped since, which its `demote` command may have done. Only a position can show that it kept its
   * data.
   */
  wentDown?: true;
  /** The nodes whose service has restarted since the active last worked, and may have come back empty. */
  restarted?: Record<string, Restart>;
  /** The standbys that lagged when the last active came back, perhaps empty, for the others to copy. */
  outOfStep?: string[];
  /**
   * The nodes whose promotion was given up after they may have taken writes. With synchronous replication, a node is here
   * from just before its promotion is sent.
   */
  tried?: string[];
  /** The position at which the first of those was promoted. */
  triedAt?: string;
  /** The same, with synchronous replication, if it had not restarted by then and so still had all that it was sent. */
  wholeAt?: string;
  /**
   * The nodes that were shown as active while no active was on record, or the probes were unproven, by the digest of
   * the role probe that showed them.
   */
  seenActive?: Record<string, string[]>;
  /** What the copies become once the promotion that is under way has been verified, and the position that it rests on. */
  succession?: { node: string; position?: string; copies: Record<string, Copy> };
}

/**
 * `asked`: in a pause, or by a command that came late. `vouched`: by Understudy, under `restart.first`.
 * `fell-back`: a standby's position has gone backward, as it also does when it copies an active that came back empty.
 * `returned`: a standby was seen back before the active restarted, and may have copied it out of sight.
 */
export type Restart = 'unasked' | 'asked' | 'vouched' | 'fell-back' | 'returned';

/** A copy belongs to an instance, so a new instance under the same node's name inherits nothing. */
export type Copy = Standing & { instanceId: string };

export type Standing =
  /** Its promotion was the last to be verified. */
  | { is: 'newest' }
  /** A standby of the newest. Where Understudy manages replication, it has not been ready since `adriftSince`. */
  | { is: 'following'; adriftSince?: number }
  /** It said that it was ready up to the active's last write. */
  | { is: 'caught-up' }
  /** It said so up to the active's failure, but the active may have taken writes for some seconds more. */
  | { is: 'was-caught-up' }
  /** It may have missed writes, and had not been ready since, when the active failed. A yes now would prove nothing. */
  | { is: 'behind' }
  /** The `follow` command has yet to point it at the active. */
  | { is: 'unpointed'; trouble?: string }
  /** It was not compared when the active was promoted, at position `fork`, so it may hold more. `reached` is as below. */
  | { is: 'unchecked'; fork: string; reached?: string }
  /** It needs the `rejoin` command, and may have it. */
  | { is: 'superseded'; trouble?: string }
  /**
   * It may hold writes that the active lacks, unless its position is `fork` or less. Nothing overwrites it unasked.
   * `reached` is the least that it held before the active was promoted. Its position has been awaited since `awaitedSince`.
   * `seemingLead` is a position at which it was ahead of a node that was taking writes, and that is to be read again.
   */
  | { is: 'diverged'; fork?: string; reached?: string; awaitedSince?: number; seemingLead?: string }
  /** It has not been seen beside a working active. */
  | { is: 'new' };
