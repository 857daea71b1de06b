import { existsSync } from 'node:fs';
import { Command } from 'commander';
import { messageOf, UsageError } from '../lib/base/errors.ts';
import { offlineEnvironment } from '../lib/local/offline.ts';
import { count } from '../test/support/arguments.ts';
import { hasMissed, type Result } from './results.ts';
import type { Row } from './row.ts';
import { ROWS } from './rows.ts';
import { runRows } from './run.ts';
import { save } from './saved.ts';
import { explanation, tables } from './table.ts';

interface Options {
  runs: number;
  skip?: string[];
  peers: boolean;
  modelled: boolean;
  blips: boolean;
  serial?: boolean;
  explain?: boolean;
  json?: boolean;
  save?: string;
}

const command = new Command('npm run bench --')
  .description(
    'Measures the outage that a client sees, for Understudy and its peers. It needs Linux and root, and exits 1 if a target is missed.',
  )
  .argument('[rows...]', 'rows, each by its id or by whole words of it; all by default')
  .option('--skip <rows...>', 'rows to leave out, such as hdfs')
  .option('--runs <count>', 'runs of each contender; slow ones stop at 3 or 4', count, 10)
  .option('--no-peers', 'measure Understudy alone')
  .option('--no-modelled', 'leave out the runs with modelled AWS delays')
  .option('--no-blips', 'leave out the searches for the longest blip and pause')
  .option('--serial', 'run one cluster at a time')
  .option('--explain', "show the calls in series in each of Understudy's rows")
  .option('--json', 'print every run as JSON')
  .option('--save <file>', 'keep that JSON in a new file, which is rewritten after each run')
  .addHelpText('after', `\nRows:\n${ROWS.map(({ id, title }) => `  ${id.padEnd(28)}${title}`).join('\n')}`)
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse();

function pick(words: string[]): Row[] {
  const picks = (word: string, { id }: Row) =>
    word === id || (!isId(word) && `-${id}-`.includes(`-${word}-`));
  const isId = (word: string) => ROWS.some(({ id }) => id === word);
  const unknown = words.find((word) => !ROWS.some((row) => picks(word, row)));
  if (unknown !== undefined) {
    throw new UsageError(
      `There is no row ${JSON.stringify(unknown)}; choose from ${ROWS.map(({ id }) => id).join(', ')}.`,
    );
  }
  return ROWS.filter((row) => words.length === 0 || words.some((word) => picks(word, row)));
}

Object.assign(process.env, offlineEnvironment());
try {
  const options = command.opts<Options>();
  if (options.save && existsSync(options.save))
    throw new UsageError(`${options.save} exists already, and its results would be lost. Name another file.`);
  const skipped = options.skip ? pick(options.skip) : [];
  const picked = pick(command.args).filter((row) => !skipped.includes(row));
  const rows = picked.map((row) => ({
    ...row,
    peers: options.peers ? row.peers : [],
    model: options.modelled ? row.model : undefined,
  }));
  const keep = (result: Result) => options.save && save(options.save, result);
  const result = await runRows(rows, { ...options, say: console.error, keep });
  console.log(options.json ? JSON.stringify(result, null, 2) : tables(result));
  if (options.explain) console.error(explanation(result));
  if (result.rows.some(hasMissed)) process.exitCode = 1;
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = error instanceof UsageError ? error.exitCode : 1;
}
