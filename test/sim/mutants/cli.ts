import { availableParallelism } from 'node:os';
import { Argument, Command } from 'commander';
import { count } from '../../support/arguments.ts';
import { hunt } from './hunt.ts';
import { MUTANTS } from './mutants.ts';

const command = new Command('npm run sim:mutants --')
  .description("Breaks the protocol's rules one at a time, and runs seeds until the checker catches each.")
  .addArgument(new Argument('[mutant...]', 'which to hunt (default: all)').choices(Object.keys(MUTANTS)))
  .option('--seeds <count>', 'how many seeds to try for each', count, 10_000)
  .option('--seed <first>', 'the first seed', count, 1)
  .option('--jobs <count>', 'how many processes to use', count, availableParallelism())
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse();

const { seed: first, seeds, jobs } = command.opts();
const names = command.args.length > 0 ? command.args : Object.keys(MUTANTS);
const width = Math.max(...names.map(({ length }) => length));
let survivors = 0;

for (const name of names) {
  const caught = await hunt(MUTANTS[name], { first, seeds, jobs });
  const verdict = caught
    ? `seed ${caught.seed}: ${caught.broken?.rule}: ${caught.broken?.message}`
    : `SURVIVED ${seeds} seeds: ${MUTANTS[name].rule}`;
  console.log(`${name.padEnd(width)}  ${verdict}`);
  if (!caught) survivors++;
}

console.log(`The checker caught ${names.length - survivors} of ${names.length} mutants.`);
process.exitCode = survivors > 0 ? 1 : 0;
