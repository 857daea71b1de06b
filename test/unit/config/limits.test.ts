import { expect, test } from 'vitest';
import { loadConfig } from '../../../lib/config/load.ts';
import { example, save } from '../../support/config-files.ts';

const times = (count, part) => Array.from({ length: count }, (_, index) => part(index)).join('');
const load = (more) => loadConfig(save(`${example}${more}\n`));
const LINE = example.split('\n').length;

/** Each gives `x-` keys whose deepest value has that many levels. */
const NESTINGS = {
  lists: (levels) => `x-a: ${'['.repeat(levels)}a${']'.repeat(levels)}`,
  'empty lists': (levels) => `x-a: ${'['.repeat(levels)}${']'.repeat(levels)}`,
  braces: (levels) => `x-a: ${'{a: '.repeat(levels)}a${'}'.repeat(levels)}`,
  'pairs in lists': (levels) =>
    `x-a: ${'[a: '.repeat(levels >> 1)}${levels % 2 ? '[]' : 'a'}${']'.repeat(levels >> 1)}`,
  dashes: (levels) => `x-a:\n ${'- '.repeat(levels)}a`,
  indentation: (levels) => `x-a:${times(levels, (n) => `\n${' '.repeat(n + 1)}a:`)} a`,
  aliases: (levels) => `x-0: &n0 a${times(levels, (n) => `\nx-${n + 1}: &n${n + 1} [*n${n}]`)}`,
  'merge keys': (levels) =>
    `x-0: &n0 {}${times(levels - 1, (n) => `\nx-${n + 1}: &n${n + 1} {<<: *n${n}, k${n}: a}`)}`,
  'an alias inside lists': (levels) =>
    `x-a: &a ${'['.repeat(30)}${']'.repeat(30)}\nx-b: ${'['.repeat(levels - 30)}*a${']'.repeat(levels - 30)}`,
};

test.each(Object.keys(NESTINGS))('nesting by %s may reach 64 levels, with the top one', (kind) => {
  expect(load(NESTINGS[kind](63))).toEqual(load(''));
  expect(() => load(NESTINGS[kind](64))).toThrow(/yaml:\d+: nested too deeply, past the limit of 64 levels/);
});

test.each(['[', '{a: ', '[a: ', '- ', '? ', 'a: ', '&a [', '!t ['])(
  'a megabyte of %j is refused where it passes the limit',
  (opener) => {
    const text = `x-a:\n ${opener.repeat(1_000_000 / opener.length)}`;
    expect(() => load(text)).toThrow(`:${LINE + 1}: nested too deeply, past the limit of 64 levels`);
  },
);

test('brackets in text and comments are no nesting', () => {
  const brackets = '[{'.repeat(100);
  const text = `x-a: '${brackets}' # ${brackets}\nx-b: |\n  ${brackets}\nx-c: a${brackets}`;
  expect(load(text)).toEqual(load(''));
});

test('a megabyte of closing brackets is one problem', () => {
  expect(() => load(']'.repeat(1_000_000))).toThrow(new RegExp(`^[^\\n]*:${LINE}: not YAML[^\\n]*$`));
});
