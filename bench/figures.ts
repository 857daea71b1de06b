/** From answers to outages, and from outages to verdicts. Pure. */
import type { Answer, AnyFault, LossTarget, Target } from './row.ts';
import type { Step } from './series.ts';

/** How long answers must keep coming before an outage counts as over. */
const HOLD_MS = 500;

export interface Strike {
  fault: AnyFault;
  /** Just before the fault was injected, and once it was in effect. */
  from: number;
  to: number;
}

export interface Gap {
  from: number;
  to: number;
}

export interface Run {
  outageMs: number;
  /** Service came back only after the fault was healed, so the outage is a lower bound. */
  gaveUp?: boolean;
  /** Acknowledged, and missing from the final primary. */
  lostWrites?: number;
  /** Understudy's calls in series, timed from the start of the outage. */
  series?: Step[];
  review?: string;
}

export interface Summary {
  name: string;
  medianMs: number;
  worstMs: number;
  lostWrites?: { median: number; worst: number };
  runs: Run[];
}

export interface Verdict {
  /** Understudy's median over the best peer's. */
  ratio?: number;
  /** Understudy's median less the detection threshold. */
  beyondMs?: number;
  met?: boolean;
}

export interface RowResult extends Verdict {
  id: string;
  title: string;
  target?: Target;
  mayLose?: LossTarget;
  lossMet?: boolean;
  ours?: Summary;
  modelled?: Summary;
  peers: Summary[];
  callsInSeries?: number;
  /** Why a contender has no figure. */
  errors: string[];
}

/** The longest gap between answers since a strike. There is none until service is back to stay. */
export function outageAfter(answers: Answer[], strike: Strike): Gap | undefined {
  const before = answers.findLastIndex(({ at }) => at <= strike.from);
  const [first, last] = [answers[before], answers.at(-1)];
  if (!first || !last) return undefined;
  let longest = { from: first.at, to: first.at };
  let previous = first;
  let movedAt = Infinity;
  for (const answer of answers.slice(before + 1)) {
    if (answer.at - previous.at > longest.to - longest.from) longest = { from: previous.at, to: answer.at };
    if (answer.node !== previous.node) movedAt = answer.at;
    previous = answer;
  }
  const backAt = Math.max(longest.to, strike.to, strike.fault === 'switchover' ? movedAt : 0);
  return last.at >= backAt + HOLD_MS ? longest : undefined;
}

export function median(numbers: number[]): number {
  const sorted = numbers.toSorted((one, other) => one - other);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}

export function summarise(name: string, runs: Run[]): Summary {
  const outages = runs.map(({ outageMs }) => outageMs);
  const losses = runs.flatMap(({ lostWrites }) => lostWrites ?? []);
  const lostWrites = losses.length > 0 ? { median: median(losses), worst: Math.max(...losses) } : undefined;
  return { name, medianMs: median(outages), worstMs: Math.max(...outages), lostWrites, runs };
}

export function judge(target: Target | undefined, ours: Summary | undefined, peers: Summary[]): Verdict {
  if (!ours) return {};
  const best = Math.min(...peers.map(({ medianMs }) => medianMs));
  const ratio = peers.length > 0 ? ours.medianMs / best : undefined;
  if (!target) return { ratio };
  if ('ratio' in target) return { ratio, met: ratio === undefined ? undefined : ratio <= target.ratio };
  const beyondMs = ours.medianMs - target.thresholdMs;
  return { ratio, beyondMs, met: beyondMs < target.beyondMs };
}

export function judgeLoss(
  target: LossTarget | undefined,
  ours: Summary | undefined,
  peers: Summary[],
): boolean | undefined {
  const limits = target === 'nothing' ? [0] : peers.flatMap(({ lostWrites }) => lostWrites?.worst ?? []);
  if (!target || !ours?.lostWrites || limits.length === 0) return undefined;
  return ours.lostWrites.worst <= Math.min(...limits);
}

/** The run in the middle, or the slower of two. */
export function typicalRun({ runs }: Summary): Run | undefined {
  return runs.toSorted((one, other) => one.outageMs - other.outageMs)[runs.length >> 1];
}

/** Calls made side by side overlap only when they take time, so the modelled runs count best. */
export function countSeries(summary: Summary | undefined): number | undefined {
  const counts = summary?.runs.flatMap(({ series }) => series?.length ?? []) ?? [];
  return counts.length > 0 ? Math.ceil(median(counts)) : undefined;
}
