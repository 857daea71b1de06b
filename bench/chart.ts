/** Draws saved results as bars, each row to a scale of its own. */
import { writeFileSync } from 'node:fs';
import { Command } from 'commander';
import type { RowResult } from './results.ts';
import { readSaved } from './saved.ts';
import { boundMark, seconds } from './table.ts';

const WIDTH = 860;
const LINE = 20;
const COLUMNS = { title: 16, name: 290, bars: 300, barsEnd: 680 };
const COLOURS = { ours: '#0b6bcb', peer: '#a8b0b8', text: '#1f2328' };

function text(x: number, y: number, words: string, attributes = ''): string {
  const escaped = words.replaceAll(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
  return `<text x="${x.toFixed(0)}" y="${y}"${attributes}>${escaped}</text>`;
}

function bars({ title, ours, peers }: RowResult, top: number): string[] {
  const all = [...(ours ? [ours] : []), ...peers];
  const scale = (COLUMNS.barsEnd - COLUMNS.bars) / Math.max(...all.map(({ worstMs }) => worstMs));
  const drawn = all.flatMap((one, index) => {
    const y = top + index * LINE;
    const [median, worst] = [Math.round(one.medianMs * scale), Math.round(one.worstMs * scale)];
    const ridden = one.tolerance ? `, rides out ${seconds(one.tolerance.riddenMs)}` : '';
    return [
      text(COLUMNS.name, y, one.name, ' text-anchor="end"'),
      `<rect x="${COLUMNS.bars}" y="${y - 11}" width="${median}" height="14" fill="${one === ours ? COLOURS.ours : COLOURS.peer}"/>`,
      `<path d="M${COLUMNS.bars + median} ${y - 4}h${worst - median}m0 -4v8" stroke="${COLOURS.text}"/>`,
      text(COLUMNS.bars + worst + 8, y, boundMark(one) + seconds(one.medianMs) + ridden),
    ];
  });
  return [text(COLUMNS.title, top, title, ' font-weight="bold"'), ...drawn];
}

/** Minor rows, and those without a ratio to meet, are left to the tables. */
function chart(rows: RowResult[]): string {
  const parts = [
    text(
      COLUMNS.title,
      28,
      'Outage that a client sees, with default settings',
      ' font-size="17" font-weight="bold"',
    ),
    text(
      COLUMNS.title,
      48,
      'Measured on one Linux machine with an instant fence, not on AWS, which adds API, SSM and stop times.',
    ),
    text(
      COLUMNS.title,
      66,
      'Bars and figures are medians, and whiskers reach the worst run. Each fault has its own scale.',
    ),
  ];
  let top = 100;
  for (const one of rows.filter(({ target, isMinor, ours }) => target && ours && !isMinor)) {
    parts.push(...bars(one, top));
    top += (one.peers.length + 1.7) * LINE;
  }
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${top - LINE}" font-family="sans-serif" font-size="13" fill="${COLOURS.text}">`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...parts,
    '</svg>\n',
  ].join('\n');
}

const command = new Command('npm run bench:chart --')
  .description('Draws what `npm run bench -- --save FILE` wrote.')
  .argument('<results...>', 'one or more such files')
  .option('--output <file>', 'where the chart goes', 'docs/outage.svg')
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse();

const { rows } = readSaved(command);
const failed = rows.filter(({ errors }) => errors.length > 0).map(({ id }) => id);
if (failed.length > 0)
  command.error(`Some figures are missing. Measure these rows again: ${failed.join(' ')}`);
writeFileSync(command.opts<{ output: string }>().output, chart(rows));
