import { createServer } from 'node:net';
import { createInterface } from 'node:readline';
import { expect, onTestFinished, test } from 'vitest';
import { ownCheck } from '../../../lib/kinds/probes/check/definition.ts';
import { checkRunner } from '../../../lib/kinds/probes/check/runner.ts';
import { hangUp } from '../../../lib/kinds/probes/common/open-sockets.ts';
import { connectionsWill, IP, listen, PATIENT } from '../../support/servers.ts';

const CHECK = { ...ownCheck('role', {}).check, group: 'db' };
const HASTY = { connectMs: 300, answerMs: 600 };
const said = (...lines) => lines.map((line) => `understudy-check/1 ${line}\n`).join('');
const trouble = (words, cause = 'responder') => ({
  kind: 'error',
  cause,
  detail: expect.stringContaining(words),
});

/** `answer` is given the socket, and the number of the connection and of the request on it. */
async function responder(answer) {
  let connections = 0;
  const server = createServer((socket) => {
    const connection = ++connections;
    let requests = 0;
    createInterface(socket)
      .on('line', () => answer(socket, connection, ++requests))
      .on('error', () => {});
  });
  const { port } = await listen(server);
  onTestFinished(hangUp);
  const runner = checkRunner(port);
  return { server, runner, ask: (limits = PATIENT) => runner.probe(IP, CHECK, limits) };
}

test.each([
  [said('begun', 'yes'), { kind: 'yes' }],
  [said('begun', 'no'), { kind: 'no' }],
  [said('begun', 'refused'), { kind: 'refused' }],
  [said('begun', 'late'), { kind: 'hung' }],
  [said('begun', 'error no such user'), trouble('no such user', 'check')],
  [said('begun'), trouble('closed the connection')],
  [said('unknown'), trouble('does not have this check')],
  [said('forbidden'), trouble('subnet')],
  [said('refused'), trouble('another program')],
  ['SSH-2.0-OpenSSH\r\n', trouble('another program')],
  ['', trouble('closed the connection')],
])('a responder that says %j and hangs up', async (text, reading) => {
  const { ask } = await responder((socket) => socket.end(text));
  expect(await ask()).toEqual(reading);
});

test('only a check that has begun can hang, and a closed port is no refusal', async () => {
  const { ask, server } = await responder(
    (socket, connection) => connection > 1 && socket.write(said('begun')),
  );
  expect(await ask(HASTY)).toEqual(trouble('does not answer'));
  expect(await ask(HASTY)).toEqual({ kind: 'hung' });
  server.close();
  expect(await ask()).toEqual(trouble('is not installed'));
});

test('a connection is kept, and a new one decides once it has gone quiet', async () => {
  const { ask, runner } = await responder(
    (socket, connection, request) =>
      request < 3 && socket.write(said('begun', `yes ${connection}${request}`)),
  );
  const position = async (limits) => (await runner.position(IP, CHECK, limits))['position'];
  expect([await position(PATIENT), await position(PATIENT)]).toEqual([11n, 12n]);
  expect(await position({ ...PATIENT, connectMs: 900 })).toBe(21n);
  expect(await position(PATIENT)).toBe(22n);

  connectionsWill((socket) => (socket.connecting = true));
  expect(await ask({ ...PATIENT, connectMs: 150 })).toEqual({ kind: 'silent' });
});
