import { expect, test } from 'vitest';
import { fromRanges, lostWrites, rivalWrites, toRanges } from '../support/databases/audit.ts';

const write = (node, sentAt, at = sentAt + 2) => ({ number: sentAt, sentAt, at, node });

test('a write is lost if it was acknowledged and is not held', () => {
  expect(lostWrites([write('a', 1), write('a', 2), write('b', 4)], [1, 3, 4])).toEqual([write('a', 2)]);
});

test("a write between two of another node's shows two primaries", () => {
  expect(rivalWrites([write('b', 0), write('a', 10), write('b', 20)])).toEqual([write('a', 10)]);
});

test.each([
  ['a takeover', [write('a', 0), write('a', 10), write('b', 20), write('b', 30)]],
  ['an answer that was under way', [write('b', 20), write('a', 10, 25), write('b', 30)]],
  ['a takeover and one back', [write('a', 0), write('b', 300), write('b', 2000), write('a', 2300)]],
])('%s does not show two primaries', (_name, receipts) => {
  expect(rivalWrites(receipts)).toEqual([]);
});

test('numbers come through their ranges unchanged', () => {
  const numbers = [1, 2, 3, 5, 7, 8];
  expect(toRanges(numbers)).toHaveLength(3);
  expect(fromRanges(toRanges(numbers))).toEqual(numbers);
});
