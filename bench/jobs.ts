/** What must be measured for some rows, each thing once. Pure. */
import type { Run } from './figures.ts';
import { type AnyFault, type Contender, type Disturbance, DISTURBANCE_LIKE, type Row } from './row.ts';
import type { Tolerance } from './search.ts';

/** A promotion is the service's, so its job goes by the row's own contender. */
export type Subject = AnyFault | Disturbance | 'promotion';

export interface Job {
  /** The first that needs it. */
  row: Row;
  contender: Contender;
  subject: Subject;
  /** What is set aside for it. Infinity keeps everything else from running. */
  cores: number;
  found: Findings;
}

export interface Findings {
  runs?: Run[];
  tolerance?: Tolerance;
  promotionMs?: number;
  error?: string;
}

/** What a job has for its error until it ends, so that the results of an interrupted run do not pass for whole. */
export const UNFINISHED = 'It has not finished.';

/** Understudy's outages, its searches and its modelled crashes are judged to a fraction of a second, so they get room to spare. */
const JUDGED_CORES = 1;

export function contendersOf({ ours, model, peers }: Row): Contender[] {
  return [ours, ...Object.values(model?.ours ?? {}), ...peers];
}

export function findJob(jobs: Job[], contender: Contender | undefined, subject: Subject | undefined) {
  const measured = contender && measuredFor(contender, subject);
  return jobs.find((job) => job.contender === measured && job.subject === subject);
}

function measuredFor(contender: Contender, subject: Subject | undefined): Contender {
  return (subject === 'pause' && contender.pausesLike) || contender;
}

export function jobsFor(rows: Row[], { blips }: { blips: boolean }): Job[] {
  const jobs: Job[] = [];
  for (const row of rows) {
    const add = (contender: Contender, subject: Subject, cores: number) => {
      if (!findJob(jobs, contender, subject))
        jobs.push({
          row,
          contender: measuredFor(contender, subject),
          subject,
          cores,
          found: { error: UNFINISHED },
        });
    };
    const disturbance = blips ? DISTURBANCE_LIKE[row.fault] : undefined;
    for (const contender of contendersOf(row)) {
      const isJudged = contender === row.ours || (row.fault === 'crash' && !row.peers.includes(contender));
      const cores = isJudged ? JUDGED_CORES : contender.cores;
      add(contender, row.fault, contender.aloneFor?.includes(row.fault) ? Infinity : cores);
      if (disturbance && row.ours.search && contender.search) add(contender, disturbance, cores);
    }
    if (disturbance && row.promoted) add(row.ours, 'promotion', Infinity);
  }
  return jobs;
}

/** Starts each as soon as its cores are free, in order. One that wants more than there are runs by itself. */
export async function runSideBySide<Task extends { cores: number }>(
  tasks: Task[],
  cores: number,
  run: (task: Task) => Promise<void>,
): Promise<void> {
  const waiting = new Set(tasks);
  const running = new Map<Task, Promise<unknown>>();
  while (waiting.size + running.size > 0) {
    for (const task of waiting) {
      const wanted = [...running.keys()].reduce((sum, other) => sum + other.cores, task.cores);
      if (running.size > 0 && wanted > cores) continue;
      waiting.delete(task);
      running.set(
        task,
        run(task).finally(() => running.delete(task)),
      );
    }
    await Promise.race(running.values());
  }
}
