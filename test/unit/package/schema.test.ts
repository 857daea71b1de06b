import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { Ajv } from 'ajv';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { loadConfig } from '../../../lib/config/load.ts';
import { understudy } from '../../support/cli.ts';
import { edited, example, save, withPositions } from '../../support/config-files.ts';

const schema = createRequire(import.meta.url)('cdk-understudy/schema.json');
const check = new Ajv({
  strict: true,
  allowUnionTypes: true,
  validateFormats: false,
  strictRequired: false,
}).compile(schema);
const errorsIn = (text) => (check(parse(text, { merge: true })) ? [] : check.errors);

const examples = readdirSync('examples', { recursive: true, encoding: 'utf8' }).filter((path) =>
  path.endsWith('understudy.yaml'),
);

test.each([
  ...examples.map((path) => [path, readFileSync(`examples/${path}`, 'utf8')]),
  [
    'anchors under x-',
    `x-shared: &shared { mode: manual }\n${edited('  gateway:\n', '  gateway:\n    <<: *shared\n')}`,
  ],
  ['positions and waits', withPositions],
  ['a command that looks like a boolean', edited('demote: ledgerctl demote', 'demote: true')],
])('the schema and validate accept %s', (_, text) => {
  expect(errorsIn(text)).toEqual([]);
  expect(() => loadConfig(save(text))).not.toThrow();
});

test.each([
  ['name: prod', 'nom: prod', ''],
  ['vpc-0123456789abcdef0', 'vpc-1', '/vpcId'],
  ['failAfter:', 'failAftr:', '/groups/licences'],
  ['silent: 5s', 'silent: 5', '/groups/licences/failAfter/silent'],
  ['port: 443', 'port: 70000', '/groups/gateway/health/tcp/port'],
  ['{ tcp: { port: 443 } }', '{}', '/groups/gateway/health'],
  ['{ tcp: { port: 443 } }', '{ tcp: { port: 443 }, http: { port: 80 } }', '/groups/gateway/health'],
  ['require: inactive', 'require: off', '/groups/ledger/fencing/require'],
])('the schema and validate refuse "%s" changed to "%s"', (before, after, instancePath) => {
  const text = edited(before, after);
  expect(errorsIn(text)[0]).toMatchObject({ instancePath });
  expect(() => loadConfig(save(text))).toThrow('understudy.yaml:');
});

test('validate gives the file and line of commands that overflow an SSM document', async () => {
  const long = `echo ${'語'.repeat(4000)}`;
  const commands = ['promote', 'demote', 'kill', 'rejoin', 'restart'].map(
    (key) => `        ${key}: ${long}\n`,
  );
  const file = save(example.replace(/^ +promote: (.*\n){4}/m, commands.join('')));
  const line = example.split('\n').indexOf('    service:') + 1;
  const { code, err } = await understudy(['validate', '--config', file]);
  expect(code).toBe(2);
  expect(err).toMatch(new RegExp(`^${file}:${line}: groups.ledger.service: .* bytes too long .*\n$`));
});
