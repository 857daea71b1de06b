import { transform } from 'esbuild';
import { expect, test } from 'vitest';
import { MUTANTS } from './mutants.ts';
import { patchedSources } from './patch.ts';

// `npm run sim:mutants` hunts them, which takes minutes.

test.each(Object.keys(MUTANTS))('the patch for %s still applies', async (name) => {
  for (const source of patchedSources(MUTANTS[name]).values())
    await expect(transform(source, { loader: 'ts' })).resolves.toBeDefined();
});

test.each(['text that has moved on', 'return'])('a patch of "%s" is refused', (text) => {
  const mutant = { rule: 'A rule', patches: [['lib/core/fence.ts', text, '']] };
  expect(() => patchedSources(mutant as never)).toThrow(/lib\/core\/fence.ts .* not once/);
});
