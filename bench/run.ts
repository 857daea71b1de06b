/** Measures what some rows need, each thing once, and gathers the results. */
import { existsSync } from 'node:fs';
import { arch, availableParallelism, loadavg } from 'node:os';
import { delimiter, resolve } from 'node:path';
import { messageOf, UsageError } from '../lib/base/errors.ts';
import { countSeries, judge, judgeLoss, type RowResult, summarise, type Summary } from './figures.ts';
import { measure } from './measure.ts';
import { DELAYS } from './model.ts';
import type { AnyFault, Contender, Row } from './row.ts';
import { runInWords } from './table.ts';

export interface RunOptions {
  runs: number;
  serial?: boolean;
  say(line: string): void;
}

export interface Result {
  machine: { cores: number; arch: string; node: string; load: number };
  /** What the modelled column adds to the local cloud. */
  modelledDelays: typeof DELAYS;
  rows: RowResult[];
}

interface Job {
  row: Row;
  contender: Contender;
  summary?: Summary;
  error?: string;
}

export async function runRows(rows: Row[], options: RunOptions): Promise<Result> {
  const jobs: Job[] = [];
  const jobOf = (contender: Contender | undefined, fault: AnyFault) =>
    jobs.find((job) => job.contender === contender && job.row.fault === fault);
  for (const row of rows) {
    for (const contender of contendersOf(row))
      if (!jobOf(contender, row.fault)) jobs.push({ row, contender });
  }
  checkInstalled(jobs.map(({ contender }) => contender));

  const alone = jobs.filter(({ row, contender }) => row.alone || contender.alone || options.serial);
  const together = jobs.filter((job) => !alone.includes(job));
  const lanes = [...new Set(together.map(({ contender }) => contender.name))];
  const lane = (name: string) => together.filter(({ contender }) => contender.name === name);
  await Promise.all(lanes.map((name) => runInTurn(lane(name), options)));
  await runInTurn(alone, options);

  return {
    machine: { cores: availableParallelism(), arch: arch(), node: process.version, load: loadavg()[1] ?? 0 },
    modelledDelays: DELAYS,
    rows: rows.map((row) => resultOf(row, (contender) => jobOf(contender, row.fault))),
  };
}

function contendersOf({ ours, modelled, peers }: Row): Contender[] {
  return [ours, ...(modelled ? [modelled] : []), ...peers];
}

function checkInstalled(contenders: Contender[]): void {
  const directories = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin', '/sbin'];
  const missing = contenders
    .flatMap(({ needs = {} }) => Object.entries(needs))
    .filter(([program]) => !directories.some((directory) => existsSync(resolve(directory, program))));
  if (missing.length === 0) return;
  const packages = [...new Set(missing.map(([, name]) => name))].join(' ');
  throw new UsageError(
    `Some rows need more. Run \`apt-get install ${packages}\`, or give --no-peers or --skip.`,
  );
}

async function runInTurn(jobs: Job[], options: RunOptions): Promise<void> {
  for (const job of jobs) {
    const { row, contender } = job;
    const say = (text: string) => options.say(`${row.id}, ${contender.name}: ${text}`);
    const count = Math.min(options.runs, contender.runs?.[row.fault] ?? Infinity);
    try {
      const runs = await measure(contender, row.fault, count, (run) => say(runInWords(run)));
      job.summary = summarise(contender.name, runs);
    } catch (error) {
      job.error = `${contender.name}: ${messageOf(error)}`;
      say(messageOf(error));
    }
  }
}

function resultOf(row: Row, jobOf: (contender: Contender | undefined) => Job | undefined): RowResult {
  const { id, title, target, mayLose } = row;
  const [ours, modelled] = [jobOf(row.ours)?.summary, jobOf(row.modelled)?.summary];
  const peers = row.peers.flatMap((peer) => jobOf(peer)?.summary ?? []);
  // The peer that gave no figure might have been the best.
  const rivals = peers.length === row.peers.length ? peers : [];
  const errors = contendersOf(row).flatMap((contender) => jobOf(contender)?.error ?? []);
  return {
    id,
    title,
    target,
    ...judge(target, ours, rivals),
    mayLose,
    lossMet: judgeLoss(mayLose, ours, rivals),
    callsInSeries: countSeries(modelled ?? ours),
    ours,
    modelled,
    peers,
    errors,
  };
}
