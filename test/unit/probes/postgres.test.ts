import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { networkProber } from '../../../lib/kinds/probes/runners.ts';
import { groupSchema } from '../../../lib/spec/rules.ts';
import { pair } from '../../support/local-cloud.ts';
import { error, IP, PATIENT } from '../../support/servers.ts';

// What a real server says is in test/real/postgres-probe.test.ts. These are the answers that are hard to provoke there.

const int = (value) => Buffer.from([0, 0, value >> 8, value]);
function message(type, ...parts) {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  return Buffer.concat([Buffer.from(type), int(body.length + 4), body]);
}
const fatal = (code, more = '') => message('E', `SFATAL\0C${code}\0Mwhy\0${more}\0`);
const afterLogin = (failure) => Buffer.concat([message('R', int(0)), failure]);
const READY = message('Z', 'I');
const WELCOME = Buffer.concat([message('R', int(0)), READY]);
const row = (value) => message('D', [0, 1], int(value.length), value);

const NULL = message('D', [0, 1], [255, 255, 255, 255]);

async function serving(answers, query) {
  const left = [...answers];
  const server = createServer((socket) =>
    socket.on('error', () => {}).on('data', () => socket.write(left.shift() ?? '')),
  );
  onTestFinished(() => void server.close());
  await once(server.listen(0, IP), 'listening');
  const { health } = groupSchema.parse(
    pair(1, { health: { postgres: { port: server.address().port, query } } }),
  );
  return health;
}

const probe = async (answers, query) =>
  (await networkProber().probe(IP, await serving(answers, query), PATIENT)).kind;
const position = async (answers) => networkProber().position(IP, await serving(answers, 'SELECT n'), PATIENT);

test.each([
  ['asks for a password', [message('R', int(10), 'SCRAM-SHA-256\0\0')], 'yes', 'error'],
  ['asks for a Kerberos ticket', [message('R', int(7))], 'yes', 'error'],
  ['has no slot left', [fatal('53300')], 'error', 'error'],
  ['is out of memory', [fatal('53200')], 'error', 'error'],
  ['is out of file descriptors', [fatal('53000')], 'error', 'error'],
  ['has a full disk', [afterLogin(fatal('53100'))], 'no', 'error'],
  ['has an I/O error', [afterLogin(fatal('58030'))], 'no', 'error'],
  ['has corrupt data', [afterLogin(fatal('XX001'))], 'no', 'error'],
  ['is stopped during the login', [afterLogin(fatal('57P01'))], 'no', 'error'],
  ['cannot open a file for any client', [fatal('58P01', 'Rload_hba\0')], 'no', 'error'],
  ['is a pooler that has no pool for the probe', [fatal('58000')], 'error', 'error'],
  [
    'has an internal error, as a pooler may for a login',
    [fatal('XX000', 'Rauthenticate\0')],
    'error',
    'error',
  ],
  ["has an internal error with the probe's database", [afterLogin(fatal('XX000'))], 'error', 'error'],
  ['lets only superusers in', [afterLogin(fatal('42501', 'RInitPostgres\0'))], 'error', 'error'],
  ['gives a code that is not known', [fatal('08P01')], 'error', 'error'],
  ['sends an error without an end', [message('E', 'SFATAL\0C28000')], 'error', 'error'],
  ['sends a notice without an end', [afterLogin(message('N', 'Mwhy'))], 'error', 'error'],
  ['is shutting down, perhaps still as a primary', [fatal('57P03')], 'no', 'error'],
  ['answers true', [WELCOME, row('t')], 'yes', 'yes'],
  ['answers false', [WELCOME, row('f')], 'yes', 'no'],
  ['answers NULL', [WELCOME, NULL], 'yes', 'no'],
  ['answers no row', [WELCOME, READY], 'yes', 'no'],
  ['answers a number', [WELCOME, row('1')], 'yes', 'error'],
  ['rejects the query', [WELCOME, fatal('42883')], 'yes', 'error'],
  ['speaks HTTP', ['HTTP/1.1 400 Bad Request\r\n\r\n'], 'error', 'error'],
])('a server that %s', async (_what, answers, withoutQuery, withQuery) => {
  expect([await probe(answers), await probe(answers, 'SELECT true')]).toEqual([withoutQuery, withQuery]);
});

test.each([
  ['0', 0n],
  ['9223372036854775807', 2n ** 63n - 1n],
  ['120.0', 120n],
  ['100.000', 100n],
  ['0/16B3748', 0x16b3748n],
  ['1/0', 2n ** 32n],
  ['FFFFFFFF/FFFFFFFF', 2n ** 64n - 1n],
])('the value %s is a position', async (value, expected) => {
  expect(await position([WELCOME, row(value)])).toEqual({ kind: 'yes', position: expected });
});

test.each(['123.5', '-1', '1e+20', 'NaN', 't', '', '.0', '0/123456789'])(
  'the value %j is not',
  async (value) => {
    expect(await position([WELCOME, row(value)])).toEqual(error('first column is not a whole number'));
  },
);

test('NULL or no row is no position, and a failed query is no evidence', async () => {
  expect(await position([WELCOME, NULL])).toEqual({ kind: 'no' });
  expect(await position([WELCOME, READY])).toEqual({ kind: 'no' });
  expect(await position([WELCOME, fatal('42883')])).toEqual(error('42883'));
});

test('a role probe without a query is refused, since every healthy node would pass it', () => {
  const service = { commands: { promote: 'p', demote: 'd' } };
  const group = pair(1, { health: { tcp: { port: 5432 } }, role: { postgres: {} }, service });
  expect(() => groupSchema.parse(group)).toThrow(/passes whenever health does/);
});
