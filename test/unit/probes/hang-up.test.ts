import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer as createHttpsServer } from 'node:https';
import { createServer, Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { expect, onTestFinished, test, vi } from 'vitest';
import { networkDaemons, networkProber } from '../../../lib/kinds/probes/runners.ts';
import {
  answering,
  certificate,
  connectionsWill,
  error,
  IP,
  listen,
  PATIENT,
} from '../../support/servers.ts';

const prober = networkProber();
const own = certificate();
const CUT = error('the watcher hung up');

const http = (port, path = '/') => ({ http: { port, path } });
const https = (port) => ({ https: { port, path: '/', ca: own.cert, serverName: 'service.test' } });
const postgres = (port) => ({ postgres: { port, user: 'u', database: 'd', query: 'SELECT 1' } });
const jmx = (port, tls) => ({ jmx: { port, daemon: 'namenode', check: 'ready', tls } });
const secureJmx = (port) => jmx(port, { ca: own.cert, names: ['service.test'] });

/** Returns a function that lists which of the sockets that connect from now on still have a descriptor. */
function watchSockets() {
  const spy = vi.spyOn(Socket.prototype, 'connect');
  onTestFinished(() => spy.mockRestore());
  return () => spy.mock.contexts.filter((socket) => socket._handle?.fd >= 0);
}

/** Servers that take a request and never answer. */
function mute() {
  const server = createServer((socket) => socket.once('data', () => server.emit('request')));
  return server;
}
const secureMute = () => createHttpsServer(own);

test.each([
  ['an HTTP probe', 'probe', http, mute],
  ['a TLS handshake', 'probe', https, mute],
  ['an HTTPS probe', 'probe', https, secureMute],
  ['a PostgreSQL probe', 'probe', postgres, mute],
  ['an HTTP position', 'position', http, mute],
  ['an HTTPS position', 'position', https, secureMute],
  ['a PostgreSQL position', 'position', postgres, mute],
  ["Hadoop's IPC", 'probe', (port) => ({ hadoop: { port, user: 'hdfs', check: 'health' } }), mute],
  ['JMX', 'probe', jmx, mute],
  ['JMX over TLS', 'probe', secureJmx, secureMute],
])('%s in flight is closed, and is no evidence', async (_, method, specOf, serverOf) => {
  const server = serverOf();
  const { port, closed } = await listen(server);
  const stillOpen = watchSockets();
  const reading = prober[method](IP, specOf(port), PATIENT);
  await once(server, 'request');
  expect(stillOpen()).toHaveLength(1);
  await prober.hangUp();
  expect(stillOpen()).toEqual([]);
  expect(await reading).toEqual(CUT);
  await closed();
});

test('a probe that has yet to connect is no evidence either', async () => {
  const { port } = await listen(mute());
  const stillOpen = watchSockets();
  const early = [http, jmx].map((specOf) => prober.probe(IP, specOf(port), PATIENT));
  await prober.hangUp();
  expect(stillOpen()).toEqual([]);
  connectionsWill(() => {});
  const unanswered = prober.probe(IP, http(port), PATIENT);
  await prober.hangUp();
  expect(await Promise.all([...early, unanswered])).toEqual([CUT, CUT, CUT]);
});

test('a transition that is cut has an unknown outcome', async () => {
  const server = mute();
  const { port, errors, closed } = await listen(server);
  const outcome = networkDaemons.transition(
    IP,
    { hadoop: { port, user: 'hdfs' } },
    'active',
    PATIENT,
    () => true,
  );
  await once(server, 'request');
  await prober.hangUp();
  expect(await outcome).toEqual({ outcome: 'unknown', miss: CUT });
  await closed();
  expect(errors).toEqual(['ECONNRESET']);
});

test('a connection that lingers after its verdict is closed', async () => {
  const { port } = await answering((socket) => socket.write('HTTP/1.1 200 OK\r\n'));
  const stillOpen = watchSockets();
  expect(await prober.probe(IP, http(port), PATIENT)).toEqual({ kind: 'yes' });
  expect(stillOpen()).toHaveLength(1);
  await prober.hangUp();
  expect(stillOpen()).toEqual([]);
});

test('unreadable answers of JMX over TLS leave no descriptor behind', async () => {
  const { port, closed } = await listen(createHttpsServer(own, (_, response) => response.end('<html>')));
  const descriptors = () => readdirSync('/dev/fd').length;
  const before = descriptors();
  for (let count = 0; count < 10; count++)
    expect(await prober.probe(IP, secureJmx(port), PATIENT)).toEqual(error("not a Hadoop daemon's"));
  await prober.hangUp();
  await closed();
  expect(descriptors()).toBeLessThanOrEqual(before);
});

test('a server that takes one connection at a time serves others while the watcher is frozen', async () => {
  const server = spawn(process.execPath, ['test/unit/probes/one-at-a-time.js']);
  onTestFinished(() => void server.kill());
  const lines = createInterface({ input: server.stdout })[Symbol.asyncIterator]();
  const port = Number((await lines.next()).value);
  const readings = [prober.probe(IP, http(port, '/stuck'), PATIENT)];
  await lines.next();
  readings.push(prober.position(IP, http(port, '/stuck'), PATIENT), prober.probe(IP, jmx(port), PATIENT));
  expect(await prober.probe(IP, { tcp: { port } }, PATIENT)).toEqual({ kind: 'yes' });

  await prober.hangUp();
  // Waiting for a child stops this process's event loop, as Lambda's freeze does.
  const client = `fetch('http://${IP}:${port}/').then(({ status }) => process.stdout.write(String(status), process.exit))`;
  expect(execFileSync(process.execPath, ['-e', client], { encoding: 'utf8', timeout: 20_000 })).toBe('200');
  expect(await Promise.all(readings)).toEqual([CUT, CUT, CUT]);

  expect(await prober.probe(IP, http(port), PATIENT)).toEqual({ kind: 'yes' });
  expect(await prober.position(IP, http(port), PATIENT)).toEqual({ kind: 'yes', position: 1n });
});
