import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { groupSchema } from '../../lib/core/spec.ts';
import { networkProber } from '../../lib/services/prober.ts';
import { pair } from '../local/support.ts';

// What a real server says is in test/real/postgres.test.ts. These are the answers that are hard to provoke there.

const int = (value) => Buffer.from([0, 0, value >> 8, value]);
function message(type, ...parts) {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  return Buffer.concat([Buffer.from(type), int(body.length + 4), body]);
}
const fatal = (code) => message('E', `SFATAL\0C${code}\0Mwhy\0\0`);
const READY = message('Z', 'I');
const WELCOME = Buffer.concat([message('R', int(0)), READY]);
const row = (value) => message('D', [0, 1], int(value.length), value);

async function probe(answers, query) {
  const left = [...answers];
  const server = createServer((socket) =>
    socket.on('error', () => {}).on('data', () => socket.write(left.shift() ?? '')),
  );
  onTestFinished(() => void server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { health } = groupSchema.parse(
    pair(1, { health: { postgres: { port: server.address().port, query } } }),
  );
  return (await networkProber().probe('127.0.0.1', health, { connectMs: 20_000, answerMs: 20_000 })).kind;
}

test.each([
  ['asks for a password', [message('R', int(10), 'SCRAM-SHA-256\0\0')], 'yes', 'error'],
  ['has no slot left', [fatal('53300')], 'yes', 'error'],
  ['is shutting down, perhaps still as a primary', [fatal('57P03')], 'no', 'error'],
  ['answers true', [WELCOME, row('t')], 'yes', 'yes'],
  ['answers false', [WELCOME, row('f')], 'yes', 'no'],
  ['answers no row', [WELCOME, READY], 'yes', 'no'],
  ['answers a number', [WELCOME, row('1')], 'yes', 'error'],
  ['rejects the query', [WELCOME, fatal('42883')], 'yes', 'error'],
  ['speaks HTTP', ['HTTP/1.1 400 Bad Request\r\n\r\n'], 'error', 'error'],
])('a server that %s', async (_what, answers, withoutQuery, withQuery) => {
  expect([await probe(answers), await probe(answers, 'SELECT true')]).toEqual([withoutQuery, withQuery]);
});

test('a role probe without a query is refused, since every healthy node would pass it', () => {
  const service = { commands: { promote: 'p', demote: 'd' } };
  const group = pair(1, { health: { tcp: { port: 5432 } }, role: { postgres: {} }, service });
  expect(() => groupSchema.parse(group)).toThrow(/passes whenever health does/);
});
