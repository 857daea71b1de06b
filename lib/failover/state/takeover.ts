/** The record of a takeover, and the one function that moves it from step to step. */
import type { Requester } from './operator.ts';
import type { NodeRef, Stamp } from './state.ts';

export type Takeover = TakeoverRecord &
  (
    | {
        /** Every other node that might be active is being fenced. */
        readonly step: 'fencing';
        /** Present until the candidate has said again that it is ready, once the old active has stepped down. */
        recheck?: { since?: Stamp };
      }
    /** The candidate is the old active, and its service is being restarted in place. */
    | { readonly step: 'restarting' }
    /** Nothing more can reach any node, and their positions are being read. */
    | { readonly step: 'comparing' }
    /** No other node uses the volumes, and they are being given to the candidate. */
    | { readonly step: 'attaching' }
    /** The candidate is on record as the active, and is being told so. */
    | { readonly step: 'promoting' }
    /** The promotion has returned, and the probes have yet to show that it worked. */
    | { readonly step: 'verifying' }
    /** The candidate works as the active, and the resources have yet to be seen on it. */
    | { readonly step: 'placing' }
  );

export type Step = Takeover['step'];
export type Cause = 'election' | 'failure' | 'repair' | 'restart' | 'switchover' | 'failover' | 'rollback';

export interface TakeoverRecord {
  candidate: NodeRef;
  /** The node that was active when it began. */
  from?: string;
  cause: Cause;
  startedAt: Stamp;
  stepAt: Stamp;
  /** The milliseconds that each finished step took. */
  took: Partial<Record<Step, number>>;
  /** Why it cannot succeed. The next decision gives it up. */
  failed?: string;
  /** `to` is the node that it named, `drain` one to mark drained on success, and `failure` what a rollback undoes. */
  request?: Requester & { to?: string; drain?: string; failure?: string };
  /** When the restart in place returned. */
  restartedAt?: Stamp;
  /** The members of a service set that a restart is for. */
  members?: string[];
  /**
   * The takeover must last until the guard has shown that the promotion arrived. Probes cannot show that if the
   * candidate acts as active already, or if a demotion may still be on its way there.
   */
  needsReply?: true;
  /** The node that holds more than the candidate and is being waited for, and since when a position has been missing. */
  leader?: { node: string; unseenSince?: Stamp };
  /** Until when a candidate that acts as active may take to give its position. */
  positionDueAt?: Stamp;
  /** It began just after a new round had wiped what was known of some other node's role. */
  beganBlind?: true;
  /** When each thing was first done to a volume or an address, by its sentence in the history. */
  deeds?: Record<string, Stamp>;
  /** An operator has chosen the candidate although it is not ready. */
  forced?: boolean;
}

export function enterStep(takeover: Takeover, step: Step, now: Stamp): void {
  // A takeover that changes its candidate goes through some steps twice.
  takeover.took[takeover.step] = (takeover.took[takeover.step] ?? 0) + Math.max(0, now - takeover.stepAt);
  Object.assign(takeover, { step, stepAt: now });
}

/** Notes the deed. The history is to have it once, however often it is repeated. */
export function isFirstTime(takeover: Takeover, deed: string, now: Stamp): boolean {
  const deeds = (takeover.deeds ??= {});
  const isNew = deeds[deed] === undefined;
  deeds[deed] ??= now;
  return isNew;
}

/** Whether the candidate has yet to be sent any command. */
export function isBeforeCommand(step: Step): boolean {
  return step === 'fencing' || step === 'comparing' || step === 'attaching';
}
