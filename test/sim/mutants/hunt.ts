import { type Run, runSeeds } from '../runner.ts';
import type { Outcome } from '../seed.ts';
import type { Mutant } from './mutants.ts';
import { mutating } from './patch.ts';

type Search = Pick<Run, 'first' | 'seeds' | 'jobs'>;

/** The seed that caught the mutant last time, if it still does, or else the first that does. */
export async function hunt(mutant: Mutant, search: Search, lastSeed?: number): Promise<Outcome | undefined> {
  const again =
    lastSeed === undefined ? undefined : await firstCatch(mutant, { first: lastSeed, seeds: 1, jobs: 1 });
  return again ?? firstCatch(mutant, search);
}

/** The first seed that breaks a promise with the mutant, and keeps them all without it. */
async function firstCatch(mutant: Mutant, { first, seeds, jobs }: Search): Promise<Outcome | undefined> {
  const end = first + seeds;
  for (let next = first; next < end;) {
    const caught = await firstBroken({ first: next, seeds: end - next, jobs, plugins: [mutating(mutant)] });
    if (!caught) break;
    // A patch that merely throws would be caught by anything.
    if (caught.broken?.rule === 'crash') throw new Error(`Seed ${caught.seed}: ${caught.broken.message}`);
    if (!(await firstBroken({ first: caught.seed, seeds: 1, jobs }))) return caught;
    console.error(`Seed ${caught.seed} is broken without any mutant, so it does not count.`);
    next = caught.seed + 1;
  }
  return undefined;
}

async function firstBroken(run: Omit<Run, 'onOutcome'>): Promise<Outcome | undefined> {
  let first: Outcome | undefined;
  await runSeeds({
    ...run,
    onOutcome(outcome) {
      if (outcome.broken && outcome.seed < (first?.seed ?? Infinity)) first = outcome;
      return first && 'stop';
    },
  });
  return first;
}
