/** The results in words. */
import { SECOND } from '../lib/base/time.ts';
import { type RowResult, type Run, type Summary, typicalRun } from './figures.ts';
import type { Result } from './run.ts';

const LOSSES_NOTE =
  'Writes lost were acknowledged, and are not on the final primary. An outage marked > had a run that only healing the fault ended.';

export const seconds = (ms: number) => `${(ms / SECOND).toFixed(2)} s`;

export function runInWords({ outageMs, gaveUp, lostWrites, review }: Run): string {
  const outage = `${seconds(outageMs)}${gaveUp ? ', until it was healed' : ''}`;
  return `${outage}${lostWrites === undefined ? '' : `, ${lostWrites} writes lost`}${review ? `: ${review}` : ''}`;
}

/** In Markdown, which reads well in a terminal too. */
export function table({ machine, modelledDelays: delays, rows }: Result): string {
  const heading = ['Fault', 'Understudy', 'Peers', 'Ratio', 'Target', 'Calls in series', 'Modelled'];
  const countsLosses = rows.some(({ mayLose }) => mayLose);
  if (countsLosses) heading.push('Writes lost', 'By peers', 'Target');
  const cells = [heading, ...rows.map((row) => [...cellsOf(row), ...(countsLosses ? lossCellsOf(row) : [])])];
  const widths = heading.map((_, column) => Math.max(...cells.map((row) => row[column]?.length ?? 0)));
  const line = (row: string[]) =>
    `| ${row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(' | ')} |`;
  return [
    'The longest gap between answers to a client: median (worst). Measured locally, not on AWS.',
    `${machine.cores} ${machine.arch} cores, Node ${machine.node}, load average ${machine.load.toFixed(1)}.`,
    '',
    ...cells
      .toSpliced(
        1,
        0,
        widths.map((width) => '-'.repeat(width)),
      )
      .map(line),
    '',
    `Modelled: Understudy with assumed delays. A call takes ${delays.dynamodbMs} ms to DynamoDB, ${delays.ec2Ms} ms to EC2 and ${delays.ssmMs} ms to SSM;`,
    `a command arrives after ${delays.commandDeliveryMs} ms, and a stop is confirmed after ${delays.stopMs / SECOND} s.`,
    ...(countsLosses ? [LOSSES_NOTE] : []),
    ...rows.flatMap(({ id, errors }) => errors.map((error) => `No figure for ${id}, ${error}`)),
  ].join('\n');
}

/** Where the time went, in each row's middle run. */
export function explanation({ rows }: Result): string {
  return rows
    .flatMap(({ id, ours, modelled }) => [ours, modelled].flatMap((summary) => timeline(id, summary)))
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

function cellsOf(row: RowResult): string[] {
  return [
    row.title,
    times(row.ours),
    row.peers.map((peer) => `${peer.name} ${times(peer)}`).join('; '),
    row.ratio?.toFixed(2) ?? '',
    targetOf(row),
    String(row.callsInSeries ?? ''),
    times(row.modelled),
  ];
}

function times(summary: Summary | undefined): string {
  if (!summary) return '';
  const bound = summary.runs.some(({ gaveUp }) => gaveUp) ? '> ' : '';
  return `${bound}${seconds(summary.medianMs)} (${(summary.worstMs / SECOND).toFixed(2)})`;
}

function lossCellsOf({ ours, peers, mayLose, lossMet }: RowResult): string[] {
  const losses = ({ lostWrites: lost }: Summary) => (lost ? `${lost.median} (${lost.worst})` : []);
  const target = `${mayLose === 'nothing' ? 'none' : 'no more'}: ${lossMet ? 'met' : 'MISSED'}`;
  return [
    (ours ? [ours] : []).flatMap(losses).join(),
    peers.flatMap(losses).join('; '),
    lossMet === undefined ? '' : target,
  ];
}

function targetOf({ target, met, beyondMs }: RowResult): string {
  if (!target || met === undefined) return '';
  const verdict = met ? 'met' : 'MISSED';
  return 'ratio' in target
    ? `${target.ratio.toFixed(2)}: ${verdict}`
    : `${beyondMs?.toFixed(0)} ms beyond detection, under ${target.beyondMs}: ${verdict}`;
}
