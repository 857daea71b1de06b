/** From what the jobs found to each row's figures and verdicts. Pure. */
import {
  type Beyond,
  countSeries,
  judge,
  judgeBeyond,
  judgeLoss,
  summarise,
  type Summary,
  type Verdict,
} from './figures.ts';
import { contendersOf, findJob, type Job } from './jobs.ts';
import { type Case, charged, crashLimitMs, forEachCase } from './model.ts';
import { type Contender, DISTURBANCE_LIKE, type Row } from './row.ts';

export interface Result {
  machine: { cores: number; arch: string; node: string };
  minutes: number;
  rows: RowResult[];
}

export interface RowResult extends Verdict, Pick<Row, 'id' | 'title' | 'target' | 'mayLose' | 'isMinor'> {
  ours?: Summary;
  peers: Summary[];
  lossMet?: boolean;
  beyond?: Beyond;
  modelled?: Record<Case, Modelled>;
  callsInSeries?: number;
  /** Why a figure is missing, or rests on fewer runs. */
  errors: string[];
}

export interface Modelled {
  ours?: Summary;
  peers: Summary[];
  /** Only for a crash. */
  limitMs?: number;
  met?: boolean;
}

export function resultOf(row: Row, jobs: Job[]): RowResult {
  const { id, title, target, mayLose, isMinor, fault, model } = row;
  const disturbance = DISTURBANCE_LIKE[fault];
  function summaryOf(contender: Contender): Summary | undefined {
    const runs = findJob(jobs, contender, fault)?.found.runs;
    const tolerance = findJob(jobs, contender, disturbance)?.found.tolerance;
    return runs && { ...summarise(contender.name, runs), tolerance };
  }
  const ours = summaryOf(row.ours);
  const peers = row.peers.flatMap((peer) => summaryOf(peer) ?? []);
  // The peer that gave no figure might have been the best.
  const rivals = peers.length === row.peers.length ? peers : [];
  const promotionMs = row.promoted ? findJob(jobs, row.ours, 'promotion')?.found.promotionMs : 0;

  const modelled =
    model &&
    forEachCase((name): Modelled => {
      const summary = summaryOf(model.ours[name]);
      const limitMs = fault === 'crash' ? crashLimitMs(name, model) : undefined;
      return {
        ours: summary,
        peers: rivals.map((peer) =>
          summarise(
            peer.name,
            peer.runs.map((run) => charged(run, name, model.hasAddress)),
          ),
        ),
        limitMs,
        met: summary && limitMs !== undefined ? summary.medianMs <= limitMs : undefined,
      };
    });

  const subjects = [fault, disturbance, disturbance && 'promotion'];
  const errors = jobs
    .filter(({ contender, subject }) => contendersOf(row).includes(contender) && subjects.includes(subject))
    .flatMap(({ contender, subject, found }) =>
      found.error ? `${contender.name}, ${subject}: ${found.error}` : [],
    );
  return {
    id,
    title,
    target,
    isMinor,
    ...judge(target, ours, target?.peer === undefined ? rivals : peers),
    mayLose,
    lossMet: judgeLoss(mayLose, ours, rivals),
    beyond: promotionMs === undefined ? undefined : judgeBeyond(ours, rivals, promotionMs),
    callsInSeries: countSeries(modelled?.low.ours ?? ours),
    ours,
    peers,
    modelled,
    errors,
  };
}

export function hasMissed({ met, lossMet, beyond, modelled, errors }: RowResult): boolean {
  return (
    [met, lossMet, beyond?.met, modelled?.low.met, modelled?.high.met].includes(false) || errors.length > 0
  );
}
