import { expect, test } from 'vitest';
import { loadConfig } from '../../lib/config/load.ts';
import { example, save } from '../support/config-files.ts';

const times = (count, part) => Array.from({ length: count }, (_, index) => part(index)).join('');
const load = (more) => loadConfig(save(`${example}${more}\n`));

test('merges are refused as soon as they have copied too much', () => {
  const text = `x-a: &a {${times(5000, (n) => `k${n}: a,`)}}\nx-b:\n${'- <<: *a\n'.repeat(5000)}`;
  expect(() => load(text)).toThrow(/yaml:\d{3}: aliases expand to more than 16 MiB/);
});

test('many nests, each within the limit, are refused by their number', () => {
  const nest = `${'['.repeat(60)}${']'.repeat(60)},`;
  expect(() => load(`x-a: [${nest.repeat(8000)}]`)).toThrow(
    'past the limit of 200,000 keys, items and brackets',
  );
});

test('a file that is full of groups, written tightly, is within the limits', () => {
  const id = (number) => String(number).padStart(8, '0');
  const nodes = (group) => times(9, (n) => `${'abcdefghi'[n]}: {instanceId: i-${id(9 * group + n)}},`);
  const units = times(16, (n) => `unit${n},`);
  const groups = times(
    1000,
    (n) => `  g${n}: {nodes: {${nodes(n)}}, health: {tcp: {port: 1}}, service: {systemd: [${units}]}}\n`,
  );
  const head = 'name: prod\nvpcId: vpc-01234567\nsubnetIds: [subnet-01234567]\n';
  expect(Object.keys(loadConfig(save(`${head}groups:\n${groups}`)).groups)).toHaveLength(1000);
});
