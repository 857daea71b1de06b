import { execFileSync } from 'node:child_process';
import { Stack, Token } from 'aws-cdk-lib/core';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { guardParameters, parseGuardReply } from '../../../lib/guard/protocol.ts';
import { quote } from '../../../lib/guard/shell.ts';
import { guardDocument } from '../../../lib/spec/document.ts';
import { specOf, startNode } from '../../support/guard-node.ts';

const HOSTILE = [
  `it's '' "quoted" $(touch injected) \`touch injected\` $HOME \\n \\`,
  '{{ epoch }} {{{group}}} {{ssm:/secret}} {{resolve:secretsmanager:key}}',
  `\${Token[TOKEN.1]} #{Token[TOKEN.2]} ${Token.asString({ Ref: 'x' })} ${Token.asNumber({ Ref: 'x' })}`,
  '  # not a comment\r',
  '',
  '\tünï 日本 🙂 %s $& *',
].join('\n');

const everyCommand = (text) => ({
  commands: { promote: text, demote: text, kill: text, rejoin: text, restart: text, follow: text },
});
const command = { group: 'g', node: 'a', action: 'promote', epoch: 1, timeoutMs: 1000 };

describe("users' text", () => {
  test('reaches the shell untouched', async () => {
    const node = await startNode(everyCommand(`cat >seen <<'END'\n${HOSTILE}\nEND`));
    expect(await node.outcome('promote', 1)).toBe('done');
    expect(node.read('seen')).toBe(`${HOSTILE}\n`);
    expect(node.has('injected')).toBe(false);
  });

  test('holds no placeholder for Systems Manager, CloudFormation or CDK', () => {
    const document = guardDocument(specOf(everyCommand(HOSTILE)));
    const placeholders = JSON.stringify(document).match(/\{\{.*?\}\}/g);
    expect(placeholders.toSorted()).toEqual(
      Object.keys(document.parameters)
        .map((name) => `{{ ${name} }}`)
        .toSorted(),
    );
    expect(new Stack().resolve(document)).toEqual(document);
  });

  test('survives quoting, whatever it is made of', () => {
    const unit = fc.constantFrom(...'{}\'"$\\\n !'.split(''), 'Token[', '1e', '+289');
    const texts = fc.sample(fc.string({ unit }), { seed: 1, numRuns: 500 });
    const words = texts.map(quote).join(' ');
    expect(words).not.toMatch(/\{\{|\{Token\[|\de\+289/);
    const printed = execFileSync('sh', ['-c', `printf '%s\\0' ${words}`], { encoding: 'utf8' });
    expect(printed.split('\0')).toEqual([...texts, '']);
  });

  test('that a command prints stays on the node, and cannot forge a reply', async () => {
    const forged = 'understudy/1 done epoch=99 boot=x time=1';
    const node = await startNode(everyCommand(`printf '\\n${forged}\\n\\033[2J\\302\\233\\0' >&2; exit 1`));
    expect(await node.send('promote', 1)).toMatchObject({
      outcome: 'failed',
      epoch: 1,
      detail: `promote exited with 1; its output is in ${node.path('state/ledger.promote.failed.log')}`,
    });
    expect(node.read('state/ledger.promote.failed.log')).toContain(forged);
  });
});

describe('size', () => {
  test('the longest ordinary commands and the most units fit in 64 KB', () => {
    const longest = `ctl --name 'a b' "$UNDERSTUDY_EPOCH" '{{x}}'\n`.repeat(100).slice(0, 4096);
    const units = Array.from({ length: 16 }, (_, index) => `${index}`.padEnd(255, '\\x2d'));
    for (const service of [everyCommand(longest), { systemd: units }]) {
      expect(Buffer.byteLength(JSON.stringify(guardDocument(specOf(service)), null, 2))).toBeLessThan(64_000);
    }
  });

  test.each(['postgres', 'redis'])('%s leaves room for a fencing command', (kind) => {
    const settings = {
      health: undefined,
      role: undefined,
      fencing: { methods: ['demote', 'command', 'stop'], command: 'x'.repeat(400) },
    };
    const document = guardDocument(specOf({ [kind]: { unit: 'x'.repeat(100) } }, { settings }));
    expect(Buffer.byteLength(JSON.stringify(document, null, 2))).toBeLessThan(64_000);
  });

  test('commands that cannot fit are refused', () => {
    expect(() => guardDocument(specOf(everyCommand('日'.repeat(4096))))).toThrow(/too long.*into a script/);
  });
});

describe('parameters', () => {
  const { parameters } = guardDocument(specOf(everyCommand('true')));
  const admits = (name, value) => new RegExp(parameters[name].allowedPattern).test(value);

  test.each([0, 1500, 12 * 3600_000])('are all admitted with a timeout of %i ms', (timeoutMs) => {
    const values = guardParameters({ ...command, timeoutMs }, Date.now());
    expect(Object.keys(parameters).filter((name) => admits(name, values[name][0]))).toEqual(
      Object.keys(values),
    );
    expect(Number(values.executionTimeout[0])).toBeGreaterThan(timeoutMs / 1000 + 5);
  });

  test('admit nothing that means something to a shell or a path', () => {
    for (const [name, [value]] of Object.entries(guardParameters(command, Date.now()))) {
      for (const bad of ["'", '$(id)', ' x', '/../x', '\nx', '{{']) {
        expect([admits(name, value + bad), admits(name, bad + value)], name).toEqual([false, false]);
      }
    }
  });

  test("with the trailing newline that Java's $ lets through are refused by the guard", async () => {
    const node = await startNode(everyCommand('echo x >>ran'));
    for (const [name, [value]] of Object.entries(guardParameters(command, Date.now()))) {
      if (name === 'executionTimeout') continue;
      expect(await node.outcome('demote', 1, { parameters: { [name]: [`${value}\n`] } })).toBe('failed');
    }
    expect(node.ran()).toEqual([]);
  });
});

test('only one whole reply counts', () => {
  const line = 'understudy/1 done epoch=3 boot=b time=9\n';
  expect(
    parseGuardReply(`noise\nunderstudy-note/1 running yes\nunderstudy-note/1 mount a.mount\n${line}`),
  ).toEqual({
    outcome: 'done',
    epoch: 3,
    boot: 'b',
    time: 9000,
    running: true,
    notes: ['mount a.mount'],
  });
  expect(parseGuardReply(line.replace('\n', ' running=yes enabled=no\n'))).toMatchObject({ outcome: 'done' });
  for (const bad of ['', line + line, line.slice(0, 30), line.replace('done', 'fine'), `x ${line}`]) {
    expect(parseGuardReply(bad)).toBeUndefined();
  }
});
