/** Draws saved results as bars, each row to a scale of its own. */
import { readFileSync, writeFileSync } from 'node:fs';
import { Command } from 'commander';
import { z } from 'zod';
import { messageOf } from '../lib/base/errors.ts';
import { seconds } from './table.ts';

const summary = z.object({ name: z.string(), medianMs: z.number(), worstMs: z.number() });
const row = z.object({
  title: z.string(),
  ours: summary.optional(),
  peers: z.array(summary),
  target: z.object({ ratio: z.number().optional() }).optional(),
});
const saved = z.object({ rows: z.array(row) });

const WIDTH = 760;
const LINE = 20;
const COLUMNS = { title: 16, name: 290, bars: 300, barsEnd: 680 };
const COLOURS = { ours: '#0b6bcb', peer: '#a8b0b8', text: '#1f2328' };

function text(x: number, y: number, words: string, attributes = ''): string {
  const escaped = words.replaceAll(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
  return `<text x="${x.toFixed(0)}" y="${y}"${attributes}>${escaped}</text>`;
}

function bars({ title, ours, peers }: z.infer<typeof row>, top: number): string[] {
  const all = [...(ours ? [ours] : []), ...peers];
  const scale = (COLUMNS.barsEnd - COLUMNS.bars) / Math.max(...all.map(({ worstMs }) => worstMs));
  const drawn = all.flatMap((one, index) => {
    const y = top + index * LINE;
    const [median, worst] = [Math.round(one.medianMs * scale), Math.round(one.worstMs * scale)];
    return [
      text(COLUMNS.name, y, one.name, ' text-anchor="end"'),
      `<rect x="${COLUMNS.bars}" y="${y - 11}" width="${median}" height="14" fill="${one === ours ? COLOURS.ours : COLOURS.peer}"/>`,
      `<path d="M${COLUMNS.bars + median} ${y - 4}h${worst - median}m0 -4v8" stroke="${COLOURS.text}"/>`,
      text(COLUMNS.bars + worst + 8, y, seconds(one.medianMs)),
    ];
  });
  return [text(COLUMNS.title, top, title, ' font-weight="bold"'), ...drawn];
}

/** Rows without a ratio to meet are left to the table. */
function chart({ rows }: z.infer<typeof saved>): string {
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
  for (const one of rows.filter(({ target }) => target?.ratio)) {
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

function rowsIn(file: string): z.infer<typeof row>[] {
  try {
    return saved.parse(JSON.parse(readFileSync(file, 'utf8'))).rows;
  } catch (error) {
    return command.error(`${file} is not a saved result of the benchmark: ${messageOf(error)}`);
  }
}

writeFileSync(command.opts<{ output: string }>().output, chart({ rows: command.args.flatMap(rowsIn) }));
