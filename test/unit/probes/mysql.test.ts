import { createHash, createPublicKey, privateDecrypt, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { TLSSocket } from 'node:tls';
import { expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../../lib/base/time.ts';
import { Restraint } from '../../../lib/kinds/probes/mysql/restraint.ts';
import { newProber, password } from '../../support/probe-secrets.ts';
import { certificate, error, listen } from '../../support/servers.ts';

// What MariaDB says is in test/real/mysql-probe.test.ts. This is MySQL 8's login, which Debian has no server for.

const own = certificate();
const TLS = { ca: own.cert, serverName: 'service.test' };
const RIGHT = 'a-password-that-is-longer-than-the-nonce';
const OK = [0, 0, 0, 2, 0, 0, 0];

const bytes = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));
const sha256 = (...parts) =>
  createHash('sha256')
    .update(bytes(...parts))
    .digest();
const masked = (data, mask) => Buffer.from(data.map((byte, at) => byte ^ mask[at % mask.length]));

/** `heard` has all that it could read without its private key. */
async function mysql({ greets = 'caching_sha2_password', wants = greets, offersTls = true } = {}) {
  const state = { isCached: false, heard: '', logins: [], delays: false };
  async function serve(socket) {
    let sequence = 0;
    let nonce = randomBytes(20);
    const send = (...parts) => {
      const body = bytes(...parts);
      socket.write(bytes([body.length % 256, body.length >> 8, 0, sequence++], body));
    };
    async function take(length) {
      for (let data; ; await once(socket, 'readable')) if ((data = socket.read(length))) return data;
    }
    async function receive() {
      const header = await take(4);
      if (header[3] !== sequence++) throw new Error('out of order');
      const body = header.readUInt16LE() > 0 ? await take(header.readUInt16LE()) : bytes();
      state.heard += body.toString('latin1');
      return body;
    }
    async function isRight(proof) {
      if (wants === 'mysql_clear_password') return String(proof) === `${RIGHT}\0`;
      if (proof.length === 0) return false;
      const stored = sha256(sha256(RIGHT));
      if (state.isCached && sha256(masked(proof, sha256(stored, nonce))).equals(stored))
        return (send([1, 3]), true);
      send([1, 4]);
      let given = await receive();
      if (!socket.encrypted && given[0] === 2) {
        send([1], createPublicKey(own.key).export({ type: 'spki', format: 'pem' }));
        given = masked(privateDecrypt(own.key, await receive()), nonce);
      }
      state.logins.push('full');
      state.isCached ||= String(given) === `${RIGHT}\0`;
      return String(given) === `${RIGHT}\0`;
    }

    const abilities = [0, 0xff, offersTls ? 0xff : 0xf7, 255, 2, 0, 0xff, 0xdf, 21];
    send(
      '\n8.4.0\0',
      [9, 0, 0, 0],
      nonce.subarray(0, 8),
      abilities,
      Buffer.alloc(10),
      nonce.subarray(8),
      `\0${greets}\0`,
    );
    let login = await receive();
    if (login.length === 32) {
      socket = new TLSSocket(socket, { isServer: true, ...own }).on('error', () => {});
      login = await receive();
    }
    const at = login.indexOf(0, 32) + 1;
    let proof = login.subarray(at + 1, at + 1 + login[at]);
    if (wants !== greets) {
      send([0xfe], `${wants}\0`, (nonce = randomBytes(20)), [0]);
      proof = await receive();
    }
    const isIn = await isRight(proof);
    state.logins.push(isIn ? 'accepted' : 'refused');
    if (state.delays && !isIn) return void socket.resume().on('error', () => {});
    send(isIn ? OK : bytes([0xff, 0x15, 0x04], '#28000Access denied'));
    socket.resume();
    if (!state.delays) socket.end();
  }
  const { port } = await listen(createServer((socket) => void serve(socket).catch(() => socket.destroy())));
  const probe = (more, limits) =>
    newProber().outcome({ mysql: { port, password: password(RIGHT), ...more } }, limits);
  return { state, probe };
}

test.each([
  ['with an RSA key', {}, undefined],
  ['over TLS', {}, TLS],
  [
    'after a change of plugin',
    { greets: 'mysql_native_password', wants: 'caching_sha2_password' },
    undefined,
  ],
])('caching_sha2_password gets the password once, %s', async (_, server, tls) => {
  const { state, probe } = await mysql(server);
  expect([await probe({ tls }), await probe({ tls })]).toEqual(['yes', 'yes']);
  expect(state.logins).toEqual(['full', 'accepted', 'accepted']);
  expect(state.heard.includes(RIGHT)).toBe(tls !== undefined);
  expect(await probe({ tls, password: password('wrong') })).toBe('secret');
});

test.each([
  ['no TLS', {}, undefined, 'mysql-plugin'],
  ['a certificate that is not trusted', {}, {}, 'certificate'],
  ['a server that offers no TLS', { offersTls: false }, TLS, 'protocol'],
])('with %s, a clear password is withheld and the handshake is finished', async (_, server, tls, cause) => {
  const { state, probe } = await mysql({ wants: 'mysql_clear_password', ...server });
  expect([await probe({ tls }), state.logins]).toEqual([cause, ['refused']]);
  expect(state.heard).not.toContain(RIGHT);
});

test('with TLS that is trusted, it is given', async () => {
  const { probe } = await mysql({ wants: 'mysql_clear_password' });
  expect(await probe({ tls: TLS })).toBe('yes');
});

test.each([
  ['SSH-2.0-OpenSSH\r\n', undefined, error('not MySQL')],
  [bytes([2, 0, 0, 0, 10, 0]), undefined, { kind: 'error', cause: 'protocol' }],
  [bytes([4, 0, 0, 0, 0xff, 0x1d, 0x04], '!'), undefined, { kind: 'no' }],
  [bytes([4, 0, 0, 0, 0xff, 0x1d, 0x04], '!'), 'SELECT 1', error('1053')],
])('a strange greeting, or one from a server that is stopping (%#)', async (greeting, query, expected) => {
  const { port } = await listen(createServer((socket) => socket.resume().end(greeting)));
  expect(await newProber().reading({ mysql: { port, query } })).toMatchObject(expected);
});

const HASTY = { connectMs: 500, answerMs: 500 };

test.each([
  ['a wrong password', { password: password('wrong') }, 'secret'],
  ['a password that cannot be read', { password: password('missing') }, 'parameter'],
  ['no password', { password: undefined }, 'mysql-login'],
  ['the right password, and a query that gets no answer', { query: 'SELECT 1' }, 'hung'],
])('a server that delays its refusals is probed with %s', async (_, settings, expected) => {
  const { state, probe } = await mysql();
  state.delays = true;
  expect(await probe(settings, HASTY)).toBe(expected);
});

test('logins that are delayed are tried ever less often, so that they cannot fill the server', () => {
  const restraint = new Restraint();
  let tries = 0;
  for (let now = 0; now < 24 * 60 * MINUTE; now += SECOND) {
    if (restraint.standing('account', now)) continue;
    tries++;
    restraint.note('account', 'delayed', { kind: 'error', cause: 'secret', detail: '' }, now);
  }
  expect(tries).toBeLessThan(50);
  expect(restraint.standing('the same user, with a new password', 0)).toBeUndefined();
});
