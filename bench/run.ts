/** Runs the jobs that some rows need, and gathers the results. */
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { arch, availableParallelism } from 'node:os';
import { delimiter, resolve } from 'node:path';
import { messageOf, UsageError } from '../lib/base/errors.ts';
import { MINUTE } from '../lib/base/time.ts';
import { type Job, jobsFor, runSideBySide, UNFINISHED } from './jobs.ts';
import { type Result, resultOf } from './results.ts';
import type { Contender, Row } from './row.ts';
import type { News, Order } from './worker.ts';

export interface RunOptions {
  runs: number;
  blips: boolean;
  serial?: boolean;
  say(line: string): void;
  /** Told the results so far: before the first job, and whenever there are more. */
  keep(result: Result): unknown;
}

/** A job that has had nothing to say for this long is stuck. */
const LONGEST_SILENCE_MS = 10 * MINUTE;

export async function runRows(rows: Row[], options: RunOptions): Promise<Result> {
  const jobs = jobsFor(rows, options);
  checkInstalled(jobs.map(({ contender }) => contender));
  const machine = { cores: availableParallelism(), arch: arch(), node: process.version };
  const startedAt = Date.now();
  const result = (): Result => ({
    machine,
    minutes: Math.round((Date.now() - startedAt) / MINUTE),
    rows: rows.map((row) => resultOf(row, jobs)),
  });
  options.keep(result());

  // Those that run alone come first, and then the searches, which are the longest.
  const rank = ({ cores, subject }: Job) =>
    cores === Infinity ? 0 : ['blip', 'pause'].includes(subject) ? 1 : 2;
  const queue = jobs.toSorted((one, other) => rank(one) - rank(other));
  const run = async (job: Job) => {
    await runJob(job, options.runs, ({ words, found }) => {
      const { row, contender, subject } = job;
      options.say(`${row.id}, ${subject === row.fault ? '' : `${subject}, `}${contender.name}: ${words}`);
      Object.assign(job.found, found);
      if (found) options.keep(result());
    });
    if (job.found.error === UNFINISHED) delete job.found.error;
    options.keep(result());
  };
  await runSideBySide(queue, options.serial ? 0 : machine.cores, run);
  // A cluster may have failed to form only because others crowded it.
  for (const job of queue.filter(({ found }) => found.error !== undefined)) {
    const first = job.found;
    job.found = { error: UNFINISHED };
    await run(job);
    if (job.found.error && (job.found.runs?.length ?? 0) < (first.runs?.length ?? 0)) job.found = first;
  }
  options.keep(result());
  return result();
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

/** It never rejects: a failure is news too. */
async function runJob({ row, contender, subject }: Job, runs: number, hear: (news: News) => void) {
  const order: Order = { row: row.id, contender: contender.name, subject, runs };
  const worker = fork(new URL('worker.ts', import.meta.url), [JSON.stringify(order)]);
  const silence = setTimeout(() => worker.kill('SIGKILL'), LONGEST_SILENCE_MS);
  worker.on('message', (news: News) => {
    silence.refresh();
    hear(news);
  });
  const ending = await once(worker, 'exit').then(([code, signal]) => String(signal ?? code), messageOf);
  clearTimeout(silence);
  const error = `Its process ended with ${ending}.`;
  if (ending !== '0') hear({ words: error, found: { error } });
}
