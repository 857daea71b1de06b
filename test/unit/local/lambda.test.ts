import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { LocalFunction } from '../../../lib/local/lambda/function.ts';
import { listen } from '../../../lib/local/os/loopback.ts';

function define(handler, definition = {}) {
  const owner = mkdtempSync(join(tmpdir(), 'lambda-'));
  const bundle = join(owner, 'index.cjs');
  writeFileSync(bundle, `exports.handler = ${handler}`);
  const lambda = new LocalFunction({ name: 'f', bundle, owner, env: {}, timeoutMs: 30_000, ...definition });
  onTestFinished(() => {
    lambda.close();
    rmSync(owner, { recursive: true });
  });
  return lambda;
}

test('a process is reused, and each concurrent invocation gets its own', async () => {
  const lambda = define('async () => process.pid');
  const first = await lambda.invoke({});
  const [second, third] = await Promise.all([lambda.invoke({}), lambda.invoke({})]);
  expect(second).toEqual(first);
  expect(third).toEqual({ result: expect.any(Number) });
  expect(third).not.toEqual(first);
});

test('beyond its limit of processes an invocation waits, until its turn or the end', async () => {
  const lambda = define('async () => process.pid', { maxProcesses: 2 });
  const burst = () => Promise.all(Array.from({ length: 9 }, () => lambda.invoke({})));
  expect(new Set((await burst()).map(({ result }) => result)).size).toBe(2);

  const cutShort = burst();
  lambda.close();
  expect((await cutShort).map(({ error }) => error.errorType)).toEqual(Array(9).fill('Runtime.ExitError'));
});

test('errors, exits and timeouts are reported, and output is kept', async () => {
  const lambda = define('async ({ exit }) => { if (exit) process.exit(3); throw new RangeError("no") }');
  expect(await lambda.invoke({})).toEqual({ error: { errorType: 'RangeError', errorMessage: 'no' } });
  expect(await lambda.invoke({ exit: true })).toMatchObject({ error: { errorType: 'Runtime.ExitError' } });
  expect(lambda.logs.list()).toContain('RangeError: no');

  const slow = define('() => new Promise(() => {})', { timeoutMs: 100 });
  expect(await slow.invoke({})).toMatchObject({ error: { errorType: 'Sandbox.Timedout' } });
});

test('a connection goes where the route says, and without a route stays unanswered', async () => {
  let connections = 0;
  const server = await listen(
    createServer((_, response) => response.end('hello')).on('connection', () => connections++),
  );
  onTestFinished(() => server.close());
  // Left to itself, the system would take 0.0.0.0 to the server above.
  const lambda = define(
    `({ port, waitMs }) => fetch('http://0.0.0.0:' + port, { signal: AbortSignal.timeout(waitMs) })
      .then((response) => response.text(), (error) => error.name)`,
    { route: (_ip, port) => (port === server.port + 1 ? server.port : undefined) },
  );
  expect(await lambda.invoke({ port: server.port, waitMs: 300 })).toEqual({ result: 'TimeoutError' });
  expect(connections).toBe(0);
  expect(await lambda.invoke({ port: server.port + 1, waitMs: 20_000 })).toEqual({ result: 'hello' });
});
