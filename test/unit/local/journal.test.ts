import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { overlaps, readTerms } from '../../../examples/demo/journal.ts';
import { temporaryDirectory } from '../../support/local-cloud.ts';

test.each([
  ['a1 a1 b2 b2 a3', []],
  ['a1 b2 a1 b2', [{ node: 'a', epoch: 1 }]],
  ['a1 b1', [{ node: 'b', epoch: 1 }]],
])("the demo's audit finds the overlaps in %s", (writers, expected) => {
  const directory = temporaryDirectory();
  const lines = writers
    .split(' ')
    .map(([node, epoch]) => `${JSON.stringify({ node, epoch: Number(epoch) })}\n`);
  writeFileSync(join(directory, 'ledger.journal'), lines.join(''));
  expect(overlaps(readTerms(directory))).toEqual(expected);
});
