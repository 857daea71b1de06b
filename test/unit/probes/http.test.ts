import { createServer } from 'node:http';
import { expect, test } from 'vitest';
import { newProber, password } from '../../support/probe-secrets.ts';
import { answering, error, listen } from '../../support/servers.ts';

const { outcome, position } = newProber();
const SECRET = { headers: { Authorization: password('token') } };

async function serving(handle) {
  const seen = [];
  const { port } = await listen(createServer((request, response) => (seen.push(request), handle(response))));
  return { port, seen };
}

test.each([{}, { bodyContains: 'up' }])('with %j, headers are added or replaced', async (more) => {
  const { port, seen } = await serving((response) => response.end('up'));
  const headers = { host: 'app.test', 'X-Check': 'a: b', ...SECRET.headers };
  expect(await outcome({ http: { port, headers, ...more } })).toBe('yes');
  expect(seen[0].headersDistinct).toMatchObject({
    host: ['app.test'],
    'x-check': ['a: b'],
    authorization: ['token'],
    'user-agent': ['understudy'],
  });
});

test.each([
  [429, { status: 429 }, 'yes'],
  [200, { status: 429 }, 'no'],
  [429, { status: [200, 429] }, 'yes'],
  [401, {}, 'no'],
  [401, SECRET, 'secret'],
  [403, SECRET, 'secret'],
  [503, SECRET, 'no'],
  [401, { ...SECRET, status: 401 }, 'yes'],
])('the status %i, to %j, is %s', async (status, settings, expected) => {
  const { port } = await serving((response) => response.writeHead(status).end('17'));
  const http = { port, ...settings };
  const { kind, cause } = await position({ http });
  const others = [await outcome({ http }), await outcome({ http: { ...http, bodyContains: '7' } })];
  expect([cause ?? kind, ...others]).toEqual([expected, expected, expected]);
});

const CHUNKED = 'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n';
const PLAIN = 'HTTP/1.0 200 OK\r\n\r\n';

test.each([
  ['split between chunks, and never finished', `${CHUNKED}4\r\nprê\r\n1\r\nt\r\n`, 'write', 'yes'],
  ['in a header alone', 'HTTP/1.1 200 OK\r\nX: prêt\r\nContent-Length: 2\r\n\r\nno', 'end', 'no'],
  ['lacking from a whole body', `${CHUNKED}2\r\npr\r\n0\r\n\r\n`, 'end', 'no'],
  ['lacking from a body that is cut short', `${CHUNKED}2\r\npr\r\n`, 'end', 'refused'],
  ['early in a long body', `${PLAIN}prêt${'.'.repeat(100_000)}`, 'end', 'yes'],
  ['late in a long body', `${PLAIN}${'.'.repeat(100_000)}prêt`, 'end', 'body'],
])('text that is %s', async (_, answer, how, expected) => {
  const { port } = await answering((socket) => socket[how](answer));
  expect(await outcome({ http: { port, bodyContains: 'prêt' } })).toBe(expected);
});

test.each(['token\n', 'token\r\nX-Admin: yes', 'tökén'])('the secret %j is never sent', async (value) => {
  const { port, seen } = await serving((response) => response.end());
  const reading = await newProber({ '/token': value }).reading({ http: { port, ...SECRET } });
  expect([reading, seen]).toEqual([error('the value in /token has a line break'), []]);
});
