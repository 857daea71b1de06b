/** The entries of a group's history. */
import type { Alarm } from './state.ts';
import type { Step } from './takeover.ts';

export const EVENT_KINDS = [
  'adopted',
  /** The watchers agree that the active has failed. */
  'failure',
  /** The active works again, and nothing has moved. */
  'recovery',
  'takeover',
  'fence',
  'volume',
  'promotion',
  /** One address has been seen on the new active. */
  'address',
  /** A takeover is complete. */
  'settled',
  'abandoned',
  'rejoin',
  'standby',
  'repair',
  'request',
  'refusal',
  'notice',
] as const;

export interface GroupEvent {
  /** Milliseconds since 1970; rises strictly within a group. */
  at: number;
  kind: (typeof EVENT_KINDS)[number];
  /** Names the reason, for scripts. An event that release 0.2.0 stored has none. */
  code?: string;
  reason: string;
  /** The operator who asked, or the watcher that decided. */
  by: string;
  epoch: number;
  node?: string;
  /** A condition that may be over before the next pulse could report it. */
  alarm?: Alarm;
  /** On `failure`: when the node last passed its probes, if a watcher saw that, and when it first did not. */
  probes?: { lastGoodAt?: number; firstBadAt: number };
  /** On `settled`: milliseconds spent in each step. */
  took?: Partial<Record<Step, number>>;
  /** On `promotion`, with a `position` probe: how far the node was behind the last active. */
  behind?: number;
  /** On the `settled` or `recovery` that ends a time without service. A first election ends none. */
  outage?: OutageSummary;
}

/** A time in which no node served, however many takeovers it took to end. */
export interface OutageSummary {
  /** Milliseconds since 1970: the last good probe, or when a working active was told to step down. */
  startedAt: number;
  /** Until the active was seen to work, with its addresses. */
  ms: number;
  /** The node that had been active. */
  from: string;
  /** Whether it began with a request, or with a move that Understudy chose while the active worked. */
  planned: boolean;
  /** A clause: "a refuses connections (GET :8080/health)", or "ann@laptop asked for a switchover". */
  cause: string;
  loss: Loss;
}

/** How much data an outage may have cost. */
export interface Loss {
  /** `unknown`: the group has no probe that could tell. */
  is: 'none' | 'possible' | 'unknown';
  /** One sentence, with the amount if that is known. */
  reason: string;
}

export function possibleLoss(what: string): Loss {
  return { is: 'possible', reason: `Data may have been lost. ${what}.` };
}
