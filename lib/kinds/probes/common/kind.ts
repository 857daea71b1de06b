/** What a kind of probe supplies. Every probe asks one port of a node, on a new connection each time. */
import type { z } from 'zod';
import type { Miss, PositionReading, Reading } from '../../../health/reading.ts';
import type { Role } from '../../../health/report.ts';
import type { Limits } from './connection.ts';
import type { Secret } from './settings.ts';

/** The part that needs no network, and that the constructs and the command load too. */
export interface ProbeKind<Config extends { port: number }> {
  schema: z.ZodType<Config>;
  /** Its settings as a `position` probe, if it can give a number. */
  positionSchema: z.ZodType<Config> | undefined;
  /** `port`: a closed port is its only no. `connection`: it passes whenever the server takes clients. `answer`: it can ask more. */
  judges(config: Config): 'port' | 'connection' | 'answer';
  /** The secrets that it names. The watchers may read these, and its runner is given their values. */
  secrets?(config: Config): Secret[];
  /** Its CPU time, if that is more than a plain HTTP probe's, which is 1. `npm run bench:probes` measures it. */
  weight?(config: Config): number;
  /** What an operator should do, by the causes that only this kind gives for an error. No other kind may use the same names. */
  remedies: Remedies;
}

export type Remedies = Record<string, (node: string) => string>;

/** Gives the value of one of the probe's secrets. A node's refusal of it is an error with the cause `secret`. */
export type Reveal = (secret: Secret) => string;

/** The part that watchers run. None of these rejects, and `answerMs` counts from the start. */
export interface ProbeRunner<Config> {
  probe(ip: string, config: Config, limits: Limits, reveal: Reveal): Promise<Reading>;
  position:
    ((ip: string, config: Config, limits: Limits, reveal: Reveal) => Promise<PositionReading>) | undefined;
  /** Finds whether anything answers, while its secrets are unread or refused. Without this, the port is tried. */
  knock?(ip: string, config: Config, limits: Limits): Promise<Reading>;
  /** For a protocol in which a role can be given as well as asked. It sends once, if `maySend` holds once connected. */
  transition?(
    ip: string,
    config: Config,
    role: Role,
    limits: Limits,
    maySend: () => boolean,
  ): Promise<TransitionOutcome>;
  /** For nodes that elect themselves: the name under which the running process would hold the role. */
  seatOf?(ip: string, config: Config, limits: Limits): Promise<string | undefined>;
}

export type TransitionOutcome =
  /** The server has finished it, or already had that role. */
  | { outcome: 'done' }
  /** The server said no. The call is over, though it may have got part of the way. */
  | { outcome: 'rejected'; reason: string }
  /** The server takes no orders from this caller, so the set-up is wrong and the node is not. */
  | { outcome: 'forbidden'; reason: string }
  /** No connection was made, so the call can never arrive. */
  | { outcome: 'not-sent'; miss: Miss }
  | { outcome: 'withheld' }
  /** It was sent and no reply was read. It may have run, may be running, or may yet run. */
  | { outcome: 'unknown'; miss: Miss };
