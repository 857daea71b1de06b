import { readFileSync } from 'node:fs';
import { transform } from 'esbuild';
import { expect, test } from 'vitest';
import { MUTANTS } from './mutants.ts';
import { patchedSources } from './patch.ts';
import { RARE_MUTANTS } from './rare.ts';

// `npm run sim:mutants` hunts them, which takes minutes.

test.each(Object.keys(MUTANTS))('the patch for %s still applies', async (name) => {
  for (const source of patchedSources(MUTANTS[name]).values())
    await expect(transform(source, { loader: 'ts' })).resolves.toBeDefined();
});

test.each(Object.keys(RARE_MUTANTS))('the scenario for %s still exists', (name) => {
  const [file, title] = RARE_MUTANTS[name].scenario;
  expect(readFileSync(file, 'utf8')).toContain(title);
});

test.each(['text that has moved on', 'return'])('a patch of "%s" is refused', (text) => {
  const mutant = { rule: 'A rule', patches: [['lib/failover/state/fence.ts', text, '']] };
  expect(() => patchedSources(mutant as never)).toThrow(/state\/fence.ts .* not once/);
});
