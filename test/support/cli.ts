import { once } from 'node:events';
import { createServer } from 'node:http';
import { PassThrough } from 'node:stream';
import { json } from 'node:stream/consumers';
import { onTestFinished, vi } from 'vitest';
import { main } from '../../lib/cli/main.ts';
import { adminCallSchema } from '../../lib/status/api.ts';

export const NOW = Date.parse('2030-01-31T02:00:00Z');

export function node(letter, changes = {}) {
  const instanceId = `i-0${letter.repeat(16)}`;
  return {
    instanceId,
    role: 'standby',
    health: 'healthy',
    ready: true,
    drained: false,
    obstacle: null,
    ...changes,
  };
}

export function group(changes = {}) {
  return {
    active: 'a',
    since: NOW - 3_720_000,
    epoch: 3,
    reason: 'a is active and b is ready.',
    mode: 'automatic',
    alarms: [],
    holder: 'w1',
    takeover: null,
    paused: null,
    scheduled: null,
    nodes: { a: node('a', { role: 'active', ready: false }), b: node('b') },
    ...changes,
  };
}

export function status(groups = { ledger: group() }, changes = {}) {
  const watchers = { w1: { live: true, seenAt: NOW }, w2: { live: true, seenAt: NOW } };
  return { at: NOW, stale: false, watchers, groups, ...changes };
}

export const progress = (outcome, reason) => ({ outcome, reason, active: 'b', epoch: 4 });

export const replyWith =
  (body, headers = {}, code = 200) =>
  (response) =>
    response.writeHead(code, headers).end(JSON.stringify(body));
export const awsError = (code, type) =>
  replyWith({ message: 'as AWS words it' }, { 'x-amzn-errortype': type }, code);
export const hangUp = (response) => response.destroy();

/**
 * Lambda's Invoke on loopback, for a controller named prod by default. Each kind of call is given its results in turn,
 * and then the last again. A function in their place writes the response itself.
 */
export async function controller(script = {}, deployed = 'prod') {
  const replies = { status: [status()], request: [progress('done', 'It is done.')], ...script };
  const calls = [];
  async function serve(request, response) {
    const [, name, access] = /functions\/understudy-(.+)-(view|operate)\/invocations/.exec(request.url);
    const call = adminCallSchema.parse(await json(request));
    calls.push({ ...call, access, signedBy: request.headers.authorization });
    if (name !== deployed) return awsError(404, 'ResourceNotFoundException')(response);
    const queue = replies[call.call];
    const result = queue.length > 1 ? queue.shift() : queue[0];
    return (typeof result === 'function' ? result : replyWith({ result }))(response);
  }
  const server = createServer((request, response) => void serve(request, response)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const close = () => server.close().closeAllConnections();
  onTestFinished(close);
  const none = '/nonexistent/understudy';
  setEnv({
    AWS_ENDPOINT_URL: `http://127.0.0.1:${server.address().port}`,
    AWS_CONFIG_FILE: none,
    AWS_SHARED_CREDENTIALS_FILE: none,
    AWS_PROFILE: undefined,
    UNDERSTUDY_CONTROLLER: 'prod',
  });
  return { calls, close, requests: () => calls.filter(({ call }) => call === 'request') };
}

export function setEnv(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

/** Runs a command line. With `typed` it has a terminal, on which that is typed. */
export async function understudy(line, { typed } = {}) {
  setEnv({ FORCE_COLOR: undefined });
  const [stdin, stdout, stderr] = [0, 1, 2].map(() =>
    Object.assign(new PassThrough({ encoding: 'utf8', highWaterMark: 1 << 20 }), {
      isTTY: typed !== undefined,
    }),
  );
  stdin.end(typed);
  const code = await main(Array.isArray(line) ? line : line.split(' ').filter(Boolean), {
    stdin,
    stdout,
    stderr,
  });
  return { code, out: stdout.read() ?? '', err: stderr.read() ?? '' };
}
