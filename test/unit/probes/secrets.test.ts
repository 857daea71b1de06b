import { once } from 'node:events';
import { createServer } from 'node:http';
import { describe, expect, test } from 'vitest';
import { MINUTE, SECOND, systemClock } from '../../../lib/base/time.ts';
import { networkProber } from '../../../lib/kinds/probes/runners.ts';
import { newProber, password } from '../../support/probe-secrets.ts';
import { answering, connectionsWill, IP, listen, PATIENT, unstalled } from '../../support/servers.ts';

/** A node and a parameter, both with the value `old`, and a watcher. */
async function start() {
  const world = { node: 'old', read: async () => 'old', reads: 0, refusals: 0, stalls: false, now: 0 };
  const server = createServer(({ headers }, response) => {
    const isRight = headers.authorization === world.node;
    if (!isRight) world.refusals++;
    if (isRight || !world.stalls) response.writeHead(isRight ? 200 : 401).end();
  });
  const { port } = await listen(server);
  const source = { read: () => (world.reads++, world.read()) };
  const prober = networkProber(source, { ...systemClock, now: () => world.now });
  const spec = { http: { port, path: '/', headers: { Authorization: { parameter: '/it' } } } };
  async function after(ms, limits = PATIENT) {
    world.now += ms;
    const { kind, cause } = await unstalled(() => prober.probe(IP, spec, limits));
    return cause ?? kind;
  }
  return { world, after, stop: () => once(server.close(), 'close') };
}

const failing = () => Promise.reject(new Error('throttled'));
const hanging = () => new Promise(() => {});

test('a value is read once for many probes', async () => {
  const { world, after } = await start();
  expect(new Set(await Promise.all([0, 0, SECOND, MINUTE].map((ms) => after(ms))))).toEqual(new Set(['yes']));
  expect(world.reads).toBe(1);
});

test('when the node changes first, the new value is fetched and used', async () => {
  const { world, after } = await start();
  await after(0);
  world.node = 'new';
  expect(await after(10 * SECOND)).toBe('secret');
  world.read = async () => 'new';
  await after(10 * SECOND);
  expect(await after(0)).toBe('yes');
});

test('when the parameter changes first, the old value serves until the node follows', async () => {
  const { world, after } = await start();
  await after(0);
  world.read = async () => 'new';
  expect([await after(5 * MINUTE), await after(0), await after(MINUTE)]).toEqual(['yes', 'yes', 'yes']);
  world.node = 'new';
  await after(0);
  expect(await after(0)).toBe('yes');
});

test('a value that the node never takes is reported in the end', async () => {
  const { world, after } = await start();
  await after(0);
  world.read = async () => 'mistyped';
  expect([await after(5 * MINUTE), await after(9 * MINUTE), await after(2 * MINUTE)]).toEqual([
    'yes',
    'yes',
    'secret',
  ]);
});

test('a wrong value troubles neither the node nor Parameter Store much', async () => {
  const { world, after } = await start();
  world.node = 'other';
  for (let second = 0; second < 60; second++) expect(await after(SECOND)).toBe('secret');
  expect([world.refusals, world.reads]).toEqual([12, 5]);
});

test('a node that stalls a client for a wrong value is not hung', async () => {
  const { world, after } = await start();
  world.node = 'other';
  await after(0);
  world.stalls = true;
  expect(await after(MINUTE, { connectMs: 100, answerMs: 100 })).toBe('secret');
});

describe.each([
  ['fails', failing],
  ['hangs', hanging],
])('while Parameter Store %s', (_, read) => {
  test('a watcher that has a value goes on using it', async () => {
    const { world, after } = await start();
    await after(0);
    world.read = read;
    for (let hour = 0; hour < 3; hour++) expect(await after(60 * MINUTE)).toBe('yes');
    expect(world.reads).toBeGreaterThan(1);
  });

  test('one that has none abstains, and still finds a closed port and a lost host', async () => {
    const { world, after, stop } = await start();
    world.read = read;
    expect([await after(0), world.refusals]).toEqual(['parameter', 0]);
    await stop();
    expect(await after(0)).toBe('refused');
    connectionsWill(() => {});
    expect(await after(0, { connectMs: 10, answerMs: 20_000 })).toBe('silent');
  });
});

test('a parameter that is made later is found', async () => {
  const { world, after } = await start();
  world.read = failing;
  await after(0);
  world.read = async () => 'old';
  await after(2 * SECOND);
  expect(await after(0)).toBe('yes');
});

const VALUE = 'ZQXJ'.repeat(30);
const header = { headers: { Authorization: password('it') } };

test.each([
  ['reading', 'http', header, VALUE],
  ['reading', 'http', { ...header, bodyContains: 'up' }, VALUE],
  ['position', 'http', header, `HTTP/1.0 200 OK\r\n\r\n${VALUE}`],
  ['reading', 'redis', { password: password('it') }, VALUE],
  ['reading', 'redis', { password: password('it') }, `+OK\r\n-${VALUE} ${VALUE}\r\n`],
  ['reading', 'redis', { password: password('it') }, `+OK\r\n-ERR '${VALUE.slice(0, 20)}\r\n`],
  ['position', 'redis', { password: password('it') }, `+OK\r\n$139\r\nmaster_repl_offset:${VALUE}\r\n`],
])(
  'no part of a secret that is sent back is in the error (%s, %s, %#)',
  async (what, kind, settings, echo) => {
    const port = (await answering((socket) => socket.end(echo))).port;
    const reading = await newProber({ '/it': VALUE })[what]({ [kind]: { port, ...settings } });
    expect(reading.kind).toBe('error');
    expect(reading.detail).not.toContain('ZQ');
  },
);
