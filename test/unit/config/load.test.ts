import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ConfigError, loadConfig } from '../../../lib/config/load.ts';
import { groupSchema } from '../../../lib/spec/rules.ts';
import { MAX_GROUPS } from '../../../lib/spec/shards.ts';
import {
  edited,
  example,
  EXAMPLE_FILE,
  save,
  scratchDirectory,
  withPositions,
} from '../../support/config-files.ts';

const load = (content) => loadConfig(save(content));
const lineOf = (text, part) => text.slice(0, text.lastIndexOf(part)).split('\n').length;

function refusal(file) {
  try {
    loadConfig(file);
  } catch (error) {
    expect(error).toBeInstanceOf(ConfigError);
    return error;
  }
  throw new Error('The file was accepted');
}

const HEAD = 'name: prod\nvpcId: vpc-01234567\nsubnetIds: [subnet-01234567]\n';

function manyGroups(count) {
  const id = (number) => String(number).padStart(17, '0');
  const groups = Array.from({ length: count }, (_, index) =>
    [
      `  g${index}:`,
      '    <<: *shared',
      `    nodes: { a: { instanceId: i-${id(2 * index)} }, b: { instanceId: i-${id(2 * index + 1)} } }`,
    ].join('\n'),
  );
  return `${HEAD}x-shared: &shared { health: { tcp: { port: 1 } }, service: { systemd: [app] } }\ngroups:\n${groups.join('\n')}`;
}

describe('a good file', () => {
  test('gives each group as written and with its defaults', () => {
    const config = loadConfig(EXAMPLE_FILE);
    expect(config).toMatchObject({ name: 'prod', alarmEmail: 'ops@example.com' });
    expect(config.groups.licences.config.failAfter).toEqual({ silent: '5s', hung: '20s' });
    expect(config.groups.licences.spec.failAfter).toEqual({ unhealthy: 1000, silent: 5000, hung: 20_000 });
    expect(config.groups.gateway.spec.fencing).toMatchObject({ require: 'address', methods: [] });
    for (const { config: written, spec } of Object.values(config.groups)) {
      expect(groupSchema.parse(JSON.parse(JSON.stringify(written)))).toEqual(spec);
    }
  });

  test.each([
    ['a BOM', `\uFEFF${example}`],
    ['CRLF', example.replaceAll('\n', '\r\n')],
    ['CR', example.replaceAll('\n', '\r')],
    ['document markers', `---\n${example}...\n`],
    ['a remark under an x- key', `x-note: the “main” one\n${example}`],
    ['a quoted port', edited('port: 8080', 'port: "8080"')],
    ['an apostrophe in a comment', edited('# used if', "# it's used if")],
  ])('reads the same with %s', (_, text) => {
    expect(load(text)).toEqual(loadConfig(EXAMPLE_FILE));
  });

  test.each([
    ['500 ms', 500],
    ['1.1s', 1100],
    ['2 minutes', 120_000],
  ])('reads the duration %s', (text, milliseconds) => {
    expect(load(edited('silent: 5s', `silent: ${text}`)).groups.licences.spec.failAfter.silent).toBe(
      milliseconds,
    );
  });

  test.each(['1', '007', '1e3', 'no', 'null', 'true'])('keeps the node name %s', (name) => {
    expect(load(edited('  a: {', `  ${name}: {`)).groups.ledger.spec.nodes).toHaveProperty([name]);
  });

  test.each([
    ['true', 'true'],
    ['echo a#b', 'echo a#b'],
    ['logger it’s down – now', 'logger it’s down – now'],
    [`'logger “down”'`, 'logger “down”'],
    [`'echo "step #1"'`, 'echo "step #1"'],
    ['|\r\n          one\r\n          two', 'one\ntwo\n'],
  ])('keeps the command %j', (text, command) => {
    expect(load(edited('ledgerctl demote', text)).groups.ledger.spec.service.commands.demote).toBe(command);
  });

  test('reads yes and no where a boolean belongs', () => {
    const text = edited(
      'require: inactive',
      'allowDestructiveStop: no',
      `${example}    restart: { first: yes }`,
    );
    const { ledger, gateway } = load(text).groups;
    expect([ledger.config.fencing.allowDestructiveStop, gateway.config.restart.first]).toEqual([false, true]);
  });

  test('merges anchors, with own keys first and then the earlier anchor', () => {
    const { groups } = load(`${HEAD}
x-one: &one { mode: manual, probeEvery: 100ms }
x-two: &two { mode: observe, rejoin: manual, health: { tcp: { port: 1 } } }
groups:
  g:
    probeEvery: 300ms
    <<: [*one, *two]
    nodes: { a: { instanceId: i-0000000a }, b: { instanceId: i-0000000b } }
    service: { systemd: [app] }`);
    expect(groups.g.config).toMatchObject({ mode: 'manual', rejoin: 'manual', probeEvery: '300ms' });
  });

  test('takes a CA as a block of text', () => {
    const pem = readFileSync('test/support/ca.crt', 'utf8');
    const block = `\n      https:\n        port: 443\n        ca: |\n${pem.replaceAll(/^(?=.)/gm, ' '.repeat(10))}`;
    expect(load(edited('{ tcp: { port: 443 } }', block)).groups.gateway.spec.health.https.ca).toBe(pem);
  });

  test('lets groups share an instance', () => {
    const shared = edited('i-0eeeeeeeeeeeeeeee', 'i-0aaaaaaaaaaaaaaaa');
    const text = edited('elasticIp: eipalloc-00112233445566778', 'privateIp: 10.0.1.50', shared);
    expect(load(text).groups).toHaveProperty('gateway');
  });

  test('holds as many groups as the limit', () => {
    expect(Object.keys(load(manyGroups(MAX_GROUPS)).groups)).toHaveLength(MAX_GROUPS);
  });
});

describe('a wrong file', () => {
  test.each([
    ['health: { tcp', 'helth: { tcp', 'unknown key "helth"; did you mean "health"?'],
    ['{ tcp: { port: 443', '{ TCP: { port: 443', 'did you mean "tcp"?'],
    ['alarmEmail: ops@example.com', 'colour: red', 'use one of name, vpcId'],
    ['name: prod', 'name: my_prod', 'not a controller name'],
    ['i-0bbbbbbbbbbbbbbbb', 'i-0bbb', '"i-0bbb" is not an instance id; write'],
    ['i-0bbbbbbbbbbbbbbbb', 'i-0aaaaaaaaaaaaaaaa', 'is already node a'],
    ['eipalloc-00112233445566778', 'eipalloc-0123456789abcdef0', 'already belongs to group ledger'],
    ['subnet-0bbbbbbbbbbbbbbbb', 'subnet-0aaaaaaaaaaaaaaaa', 'listed twice'],
    ['  gateway:', '  ledger:', '"ledger" is already given on line 14'],
    ['  gateway:', '  __proto__:', 'reserved'],
    ['  gateway:', '  constructor:', 'reserved'],
    ['  gateway:', '  gate way:', 'not a name'],
    ['[demote, isolate, stop]', '[isolate]', 'too weak'],
    ['[licence-db, licence-server]', 'licence-db-and-server', 'write a list'],
    ['silent: 5s', 'silent: 300ms', 'does not allow two probes'],
    ['silent: 5s', 'silent: 5', 'write a number and a unit'],
    ['port: 443', 'port:443', 'needs a space after its colon'],
    ['name: prod', 'name:prod', 'needs a space after its colon'],
    ['vpcId: vpc', 'vpcId:vpc', 'needs a space after its colon'],
    ['port: 443', 'port: 70000', 'use at most 65535'],
    ['port: 443', 'port: https', 'write a whole number'],
    ['demote: ledgerctl demote', 'demote: ', 'empty; give it a value'],
    ['ledgerctl demote', 'echo "step #1"', 'starts a YAML comment'],
    ['ledgerctl demote', '“ledgerctl demote”', 'a curly quote'],
    ['ledgerctl demote', '|\n          pkill -f ‘ledgerd’', 'a curly quote'],
    ['ledgerctl demote', 'ledgerctl demote –force', 'a long dash'],
    ['ledgerctl demote', 'ledgerctl\u00A0demote', 'invisible space'],
    ['ledgerctl demote', '! pgrep ledgerd', 'YAML tag'],
    ['ledgerctl demote', 'echo role: standby', 'single quotes'],
    ['ledgerctl demote', '*nowhere', 'no anchor'],
    ['ledgerctl demote', '&self [*self]', 'no anchor'],
    ['require: inactive', '<<: inactive', 'only keys can be merged'],
    ['name: prod', 'name:\u00A0prod', 'no-break space'],
    ['    failAfter:', '\tfailAfter:', 'indented with a tab'],
    ['groups:', '---\ngroups:', 'second YAML document'],
  ])('with %j as %j gets one problem, on that line', (before, after, words) => {
    const text = edited(before, after);
    const file = save(text);
    const line = example.slice(0, example.indexOf(before)).split('\n').length;
    const { message, problems, exitCode } = refusal(file);
    expect(problems).toEqual([expect.objectContaining({ line, message: expect.stringContaining(words) })]);
    expect(message.startsWith(`${file}:${line}: `)).toBe(true);
    expect(exitCode).toBe(2);
  });

  test.each([
    'position',
    'firstActive',
    'follow',
    'waitBefore',
    'coldMove',
    'stop',
    'switchover',
    'shutdown',
  ])('with %s misspelt is told what was meant', (key) => {
    const { problems } = refusal(save(edited(` ${key}:`, ` ${key}s:`, withPositions)));
    expect(problems.map(({ message }) => message)).toEqual([`unknown key "${key}s"; did you mean "${key}"?`]);
  });

  test('has all its problems listed, in order', () => {
    const text = [
      ['vpc-0123456789abcdef0', 'vpc-1'],
      ['i-0bbbbbbbbbbbbbbbb', 'i-1'],
      ['[demote, isolate, stop]', '[]'],
      ['    local:', '    locale:'],
      ['eipalloc-00112233445566778', 'eipalloc-0123456789abcdef0'],
    ].reduce((file, [before, after]) => edited(before, after, file), example);
    const lines = ['vpc-1', 'i-1', '[]', 'locale', 'eipalloc-0123'].map((part) => lineOf(text, part));
    expect(refusal(save(text)).problems.map(({ line }) => line)).toEqual(lines);
  });

  test('that derails the parser does not have every later line blamed', () => {
    expect(refusal(save(edited('name: prod', 'prod'))).problems).toHaveLength(1);
  });

  test('has a mistake under an anchor reported once, where it was written', () => {
    const { problems } = refusal(save(manyGroups(5).replace('port: 1', 'port: 0')));
    expect(problems).toEqual([expect.objectContaining({ line: 4, key: 'groups.g0.health.tcp.port' })]);
  });

  test('may not share an instance with a group that requires isolation', () => {
    const text = edited(
      'require: inactive',
      'require: isolated',
      edited('i-0eeeeeeeeeeeeeeee', 'i-0aaaaaaaaaaaaaaaa'),
    );
    expect(refusal(save(text)).message).toMatch(/gateway.nodes.a.instanceId: .* also in group ledger/);
  });

  test('may not give one service to two groups, as a copy whose ids were not changed does', () => {
    const text = manyGroups(2).replace(`i-${'3'.padStart(17, '0')}`, `i-${'1'.padStart(17, '0')}`);
    expect(refusal(save(text)).message).toMatch(/g1.nodes.b.instanceId: .* group g0, .* the same service/);
  });

  const bomb = Array.from({ length: 30 }, (_, n) => `x-${n + 1}: &n${n + 1} [*n${n}, *n${n}, *n${n}]`);
  test.each([
    ['empty', '', 'empty'],
    ['only comments', '# nothing\n', 'empty'],
    ['a list', '- a\n', 'has no keys'],
    ['without groups', `${HEAD}groups: {}`, 'no groups'],
    ['without a VPC', edited('vpcId:', 'x-vpcId:'), 'vpcId: missing'],
    ['indented with a tab', edited('  ledger:', '\tledger:'), 'use spaces'],
    ['UTF-16', Buffer.from(`\uFEFF${example}`, 'utf16le'), 'save the file as UTF-8'],
    ['Latin-1', Buffer.from(edited('ledgerctl demote', 'echo é'), 'latin1'), 'save the file as UTF-8'],
    ['an alias bomb', `x-0: &n0 lol\n${bomb.join('\n')}`, 'aliases expand'],
    ['too large', `${example}#${'.'.repeat(1024 * 1024)}`, 'larger than 1 MiB'],
    ['past the limit on groups', manyGroups(MAX_GROUPS + 1), 'limit of 1000'],
    [
      'past the limit on subnets',
      edited('subnet-01234567', [1, 2, 3, 4, 5].map((n) => `subnet-0000000${n}`).join(), manyGroups(1)),
      'at most 4',
    ],
  ])('that is %s is explained', (_, content, words) => {
    expect(refusal(save(content)).message).toContain(words);
  });

  test('that is a directory, or is not there, is explained', () => {
    const directory = scratchDirectory();
    expect(refusal(directory).message).toContain('is a directory');
    expect(refusal(`${directory}/none.yaml`).message).toContain('no such file');
  });

  test('never gets anything but a located problem, however it is mangled', () => {
    const scraps = [
      '',
      ' ',
      '\n',
      ':',
      '- ',
      '[',
      '{',
      '}',
      '"',
      '#',
      '&a ',
      '*a',
      '<<: ',
      '? ',
      '~',
      '[a: b]',
      '{}',
    ];
    fc.assert(
      fc.property(fc.nat(example.length), fc.nat(60), fc.constantFrom(...scraps), (at, cut, scrap) => {
        try {
          load(example.slice(0, at) + scrap + example.slice(at + cut));
        } catch (error) {
          expect(error).toBeInstanceOf(ConfigError);
          expect(error.problems.every(({ line, message }) => line >= 1 && message.length > 0)).toBe(true);
        }
      }),
      { seed: 1, numRuns: 150 },
    );
  });
});
