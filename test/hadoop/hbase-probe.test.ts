import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { hbaseProbe, masterStatus } from '../../lib/services/hadoop/hbase-probe.ts';
import { answering, BRIEF, error, IP, PATIENT, unstalled } from './support.ts';

const probe = (port, check, limits = PATIENT) => hbaseProbe(IP, { port, check }, limits);
const serving = (body, status = '200 OK') =>
  answering((socket) => socket.end(`HTTP/1.1 ${status}\r\n\r\n${body}`));

test.each([
  ['active', { kind: 'yes' }],
  ['initializing', { kind: 'no' }],
  ['backup', { kind: 'no' }],
  ['unpublished', error('no HBase master yet')],
])('a real master that is %s', async (state, reading) => {
  const port = await serving(readFileSync(`test/hadoop/recorded/hbase-${state}.json`, 'utf8'));
  expect(await masterStatus(IP, port, PATIENT)).toEqual({ kind: 'status', state });
  expect(await probe(port, 'active')).toEqual(reading);
  expect(await probe(port, 'health')).toEqual({ kind: 'yes' });
});

test.each(
  [
    ['', '401 Authentication required', /status 401/],
    ['', '302 Found\r\nLocation: /elsewhere', /status 302/],
    ['<html>', undefined, /not an HBase master's/],
    [' '.repeat(2_000_000), undefined, /larger than 1 MiB/],
  ].map(([body, status, detail]) => ({ body, status, detail })),
)('$detail is no evidence', async ({ body, status, detail }) => {
  expect(await probe(await serving(body, status), 'health')).toEqual(error(detail));
});

test('an answer that stops halfway is hung, and one that is cut off is refused', async () => {
  const half = 'HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{';
  const stuck = await answering((socket) => socket.write(half));
  expect(await unstalled(() => probe(stuck, 'health', BRIEF))).toEqual({ kind: 'hung' });
  expect(await probe(await answering((socket) => socket.end(half)), 'health')).toEqual({ kind: 'refused' });
  expect(await probe(await answering((socket) => socket.end()), 'health')).toEqual({ kind: 'refused' });
});
