/** The results in words. */
import { SECOND } from '../lib/base/time.ts';
import { BEYOND, type Run, type Summary, typicalRun } from './figures.ts';
import type { Modelled, Result, RowResult } from './results.ts';

const QUARTER = 0.25;

export const seconds = (ms: number) => `${(ms / SECOND).toFixed(2)} s`;

export function runInWords({ outageMs, gaveUp, lostWrites, review }: Run): string {
  const outage = `${seconds(outageMs)}${gaveUp ? ', until it was healed' : ''}`;
  return `${outage}${lostWrites === undefined ? '' : `, ${lostWrites} writes lost`}${review ? `: ${review}` : ''}`;
}

/** In Markdown, which reads well in a terminal too. The first is for docs/performance.md. */
export function tables({ machine, minutes, rows }: Result): string {
  const outages = ['Fault', 'Understudy', 'Rides out', 'Peer', 'Rides out', 'Ratio'];
  return [
    `Measured locally, not on AWS, in ${minutes} min on ${machine.cores} ${machine.arch} cores with Node ${machine.node}.`,
    'Times are in seconds, as median (worst). A figure in bold misses its target, and a ratio marked ¼ is a quarter or less.\nAn outage marked > had a run that only healing the fault ended.',
    ...section('Outages', outages, rows.filter(({ isMinor }) => !isMinor).flatMap(outageLines)),
    ...section('Further outages', outages, rows.filter(({ isMinor }) => isMinor).flatMap(outageLines)),
    ...section(
      `Beyond the blip or pause and the promotion, in ms (target: under ${BEYOND.ms}, and half the peer's)`,
      ['Fault', 'Promotion', 'Understudy', 'Best peer'],
      rows.flatMap(beyondLines),
    ),
    ...section(
      'The searches',
      ['Fault', 'Contender', 'Nothing moved', 'Nothing powered off', 'Step', 'Trials'],
      rows.flatMap(searchLines),
    ),
    ...section(
      'Modelled on AWS',
      ['Fault', 'Calls in series', 'Low', 'Limit', 'Best peer', 'High', 'Limit', 'Best peer'],
      rows.flatMap(modelledLines),
    ),
    ...section(
      'Acknowledged writes lost',
      ['Fault', 'Understudy', 'Peer', 'Target'],
      rows.flatMap(lossLines),
    ),
    ...rows.flatMap(({ id, errors }) => errors.map((error) => `Failed in ${id}: ${error}`)),
  ].join('\n\n');
}

function section(title: string, heading: string[], lines: string[][]): string[] {
  if (lines.length === 0) return [];
  const widths = heading.map((word, column) =>
    Math.max(word.length, ...lines.map((cells) => cells[column]?.length ?? 0)),
  );
  const line = (cells: string[]) =>
    `| ${widths.map((width, column) => (cells[column] ?? '').padEnd(width)).join(' | ')} |`;
  return [`### ${title}`, [heading, widths.map((width) => '-'.repeat(width)), ...lines].map(line).join('\n')];
}

/** Where the time went, in each row's middle run. */
export function explanation({ rows }: Result): string {
  return rows
    .flatMap(({ id, ours, modelled }) =>
      [ours, modelled?.low.ours, modelled?.high.ours].flatMap((summary) => timeline(id, summary)),
    )
    .join('\n');
}

function timeline(id: string, summary: Summary | undefined): string[] {
  const run = summary && typicalRun(summary);
  if (!run?.series) return [];
  const at = (ms: number) => `${ms.toFixed(0).padStart(7)} ms`;
  return [
    `\n${id}, ${summary?.name}, from the last answer:`,
    ...run.series.map(({ call, atMs, tookMs }) => `${at(atMs)}  ${call} (${tookMs} ms)`),
    `${at(run.outageMs)}  the next answer`,
  ];
}

/** Two decimals, or three digits from ten upward. */
const figure = (value: number) => value.toFixed(value < 10 ? 2 : value < 100 ? 1 : 0);
const inSeconds = (ms: number | undefined) => (ms === undefined ? '' : figure(ms / SECOND));
const judged = (text: string, met: boolean | undefined) => (met === false ? `**${text}**` : text);

/** Marks a figure that is only a lower bound. */
export const boundMark = ({ runs }: Summary) => (runs.some(({ gaveUp }) => gaveUp) ? '> ' : '');
const medianOf = (summary: Summary) => boundMark(summary) + inSeconds(summary.medianMs);

function times(summary: Summary | undefined): string {
  return summary ? `${medianOf(summary)} (${inSeconds(summary.worstMs)})` : '';
}

/** A line for each peer. The one that the row is judged against comes first. */
function outageLines({ title, target, ours, peers, peer: rival, met }: RowResult): string[][] {
  const own = [title, times(ours), inSeconds(ours?.tolerance?.riddenMs)];
  const ranked = peers.toSorted((one, other) => Number(other.name === rival) - Number(one.name === rival));
  if (peers.length === 0) return [own];
  return ranked.map((peer, index) => {
    const ratio = ours && ours.medianMs / peer.medianMs;
    const text = ratio === undefined ? '' : figure(ratio);
    const quarter = met && ratio !== undefined && ratio <= QUARTER ? ' ¼' : '';
    const mark = target && met === undefined ? ' (not judged)' : quarter;
    return [
      ...own.map((cell) => (index === 0 ? cell : '')),
      `${peer.name} ${times(peer)}`,
      inSeconds(peer.tolerance?.riddenMs),
      index === 0 ? judged(text + mark, met) : text,
    ];
  });
}

function beyondLines({ title, beyond }: RowResult): string[][] {
  if (!beyond) return [];
  const { promotionMs, oursMs, best, met } = beyond;
  return [
    [
      title,
      promotionMs.toFixed(0),
      judged(oursMs.toFixed(0), met),
      best ? `${best.name} ${best.ms.toFixed(0)}` : '',
    ],
  ];
}

function searchLines({ title, ours, peers }: RowResult): string[][] {
  return [...(ours ? [ours] : []), ...peers].flatMap(({ name, tolerance: found }) =>
    found
      ? [
          [
            title,
            name,
            ...[found.riddenMs, found.stillOnMs, found.stepMs].map(inSeconds),
            String(found.trials.length),
          ],
        ]
      : [],
  );
}

function modelledLines({ title, callsInSeries, modelled }: RowResult): string[][] {
  const cells = ({ ours, peers, limitMs, met }: Modelled) => {
    const [best] = peers.toSorted((one, other) => one.medianMs - other.medianMs);
    return [
      judged(ours ? medianOf(ours) : '', met),
      inSeconds(limitMs),
      best ? `${best.name} ${medianOf(best)}` : '',
    ];
  };
  return modelled
    ? [[title, String(callsInSeries ?? ''), ...cells(modelled.low), ...cells(modelled.high)]]
    : [];
}

/** Only where somebody lost some. */
function lossLines({ title, ours, peers, mayLose, lossMet }: RowResult): string[][] {
  if (![ours, ...peers].some((summary) => summary?.lostWrites?.worst)) return [];
  const losses = ({ lostWrites: lost }: Partial<Summary> = {}) =>
    lost ? `${lost.median} (${lost.worst})` : '';
  const theirs = peers.map((peer) => `${peer.name} ${losses(peer)}`).join('; ');
  return [
    [title, judged(losses(ours), lossMet), theirs, mayLose === 'nothing' ? '0' : 'No more than the peer'],
  ];
}
