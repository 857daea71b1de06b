import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { masterName } from '../../../lib/kinds/probes/hadoop/jmx.ts';
import { networkProber } from '../../../lib/kinds/probes/runners.ts';
import { answering, BRIEF, error, IP, PATIENT, unstalled } from './support.ts';

const probe = (port, check, { daemon = 'master', limits = PATIENT } = {}) =>
  networkProber().probe(IP, { jmx: { port, daemon, check } }, limits);
const serving = (body, status = '200 OK') =>
  answering((socket) => socket.end(`HTTP/1.1 ${status}\r\n\r\n${body}`));

test.each([
  ['active', { kind: 'yes' }, '10.77.0.2,16111,1798782764248'],
  ['initializing', { kind: 'yes' }, '10.77.0.1,16011,1798782764128'],
  ['backup', { kind: 'no' }, '10.77.0.2,16111,1798782764248'],
  ['unpublished', error('no HBase master yet'), undefined],
])('a real master that is %s', async (state, reading, name) => {
  const port = await serving(readFileSync(`test/unit/hadoop/recorded/hbase-${state}.json`, 'utf8'));
  expect(await probe(port, 'active')).toEqual(reading);
  expect(await probe(port, 'health')).toEqual({ kind: 'yes' });
  expect(await masterName(IP, { port }, PATIENT)).toBe(name);
});

test('a name that could leave its quotes is not passed on', async () => {
  const port = await serving(JSON.stringify({ beans: [{ 'tag.serverName': "head1,16000,1'\n" }] }));
  expect(await masterName(IP, { port }, PATIENT)).toBeUndefined();
});

test.each([
  ['namenode', 'active', 'safeMode', 'yes yes yes'],
  ['namenode', 'standby', 'Operational', 'yes no yes'],
  ['namenode', 'standby', 'safeMode', 'yes no no'],
  ['namenode', 'observer', 'Operational', 'yes no no'],
  ['namenode', undefined, undefined, 'no no no'],
  ['resourcemanager', 'STANDBY', undefined, 'yes no yes'],
  ['resourcemanager', 'ACTIVE', undefined, 'yes yes yes'],
])('a %s that is %s and %s has health, role and readiness %s', async (daemon, State, FSState, expected) => {
  const port = await answering((socket, request) => {
    const bean = String(request).includes('FSNamesystemState') ? { FSState } : { State };
    socket.end(`HTTP/1.1 200 OK\r\n\r\n${JSON.stringify({ beans: State ? [bean] : [] })}`);
  });
  const readings = await Promise.all(
    ['health', 'active', 'ready'].map((check) => probe(port, check, { daemon })),
  );
  expect(readings.map(({ kind }) => kind).join(' ')).toBe(expected);
});

test.each(
  [
    ['', '401 Authentication required', /status 401/],
    ['', '302 Found\r\nLocation: /elsewhere', /status 302/],
    ['<html>', undefined, /not a Hadoop daemon's/],
    [' '.repeat(2_000_000), undefined, /larger than 1 MiB/],
  ].map(([body, status, detail]) => ({ body, status, detail })),
)('$detail is no evidence', async ({ body, status, detail }) => {
  expect(await probe(await serving(body, status), 'health')).toEqual(error(detail));
});

test('an answer that stops halfway is hung, and one that is cut off is refused', async () => {
  const half = 'HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{';
  const stuck = await answering((socket) => socket.write(half));
  expect(await unstalled(() => probe(stuck, 'health', { limits: BRIEF }))).toEqual({ kind: 'hung' });
  expect(await probe(await answering((socket) => socket.end(half)), 'health')).toEqual({ kind: 'refused' });
  expect(await probe(await answering((socket) => socket.end()), 'health')).toEqual({ kind: 'refused' });
});
