import { beforeAll, expect, test } from 'vitest';
import { PICKS, placesIn, placesOf, running, threeSizes } from '../../support/cdk/cloudformation.ts';

let templates;
beforeAll(() => void (templates = threeSizes()));

const MOVES = [
  ['few', 'two', 'groups first'],
  ['two', 'three', 'groups last'],
  ['three', 'two', 'groups first'],
  ['two', 'few', 'groups last'],
];

test.each(MOVES)(
  'from %s to %s, %s: a failed deploy and the next leave no group unserved',
  async (from, to, order) => {
    const [before, after] = [templates[from], templates[to]];
    const kept = Object.keys(placesIn(before)).filter((group) => group in placesIn(after));
    expect(kept.filter((group) => placesIn(before)[group] !== placesIn(after)[group])).not.toEqual([]);
    const stack = await running(PICKS[order], before, kept);

    await stack.update(after, Object.keys(placesIn(after)).length - 1);
    await stack.update(before);
    await stack.cleanUp(before, after);
    expect(await placesOf(stack)).toEqual(placesIn(before));

    await stack.update(after);
    await stack.cleanUp(after, before);
    expect(await placesOf(stack)).toEqual(placesIn(after));
  },
);
