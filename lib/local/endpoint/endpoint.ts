import { randomUUID } from 'node:crypto';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { messageOf, UsageError } from '../../base/errors.ts';
import { AwsError } from '../model/errors.ts';
import { listen, LOOPBACK } from '../os/loopback.ts';
import type { Calls, Service } from './calls.ts';
import { ec2Protocol } from './ec2-protocol.ts';
import {
  jsonProtocol,
  lambdaProtocol,
  type Protocol,
  type WireReply,
  type WireRequest,
} from './protocols.ts';
import { route53Protocol } from './route53-protocol.ts';

/** What answers a service's calls. Throws AwsError. */
export type Backend = (action: string, input: object) => object | Promise<object>;

export interface Endpoint {
  url: string;
  /** Returns a URL that cannot be guessed. What is sent there is parsed as JSON, and given to `receive`. */
  open(receive: (message: unknown) => void | Promise<void>): string;
  close(): void;
}

type Reply = WireReply & { status: number };

const PROTOCOLS: Record<Service, Protocol> = {
  dynamodb: jsonProtocol('1.0'),
  ec2: ec2Protocol,
  ssm: jsonProtocol('1.1'),
  route53: route53Protocol,
  lambda: lambdaProtocol,
};

/** A signature names the access key and the service. It is not checked. */
const CREDENTIAL = new RegExp(`Credential=([^/]+)/\\d+/[^/]+/(${Object.keys(PROTOCOLS).join('|')})/`);

/** One HTTP server for every service. */
export async function startEndpoint(calls: Calls, backends: Record<Service, Backend>): Promise<Endpoint> {
  const receivers = new Map<string, Parameters<Endpoint['open']>[0]>();

  async function answerCall(request: WireRequest): Promise<Reply> {
    const [, caller, name] = CREDENTIAL.exec(request.headers.authorization ?? '') ?? [];
    if (!caller) return plain(404, `This local cloud serves ${Object.keys(PROTOCOLS).join(', ')}.`);
    const service = name as Service;
    const protocol = PROTOCOLS[service];
    try {
      const { action, input } = protocol.decode(request);
      const call = { caller, service, action, input, at: Date.now() };
      const output = await calls.make(call, () => backends[service](action, input));
      return { status: 200, ...protocol.encode(action, output) };
    } catch (thrown) {
      const error = thrown instanceof AwsError ? thrown : new AwsError('InternalError', String(thrown), 500);
      return { status: error.status, ...protocol.encodeError(error) };
    }
  }

  async function answer(incoming: IncomingMessage): Promise<Reply> {
    const request = { url: incoming.url ?? '/', headers: incoming.headers, body: await text(incoming) };
    const receive = receivers.get(request.url);
    if (!receive) return answerCall(request);
    await receive(JSON.parse(request.body));
    return plain(200, '');
  }

  const server = createServer({ keepAliveTimeout: 0 }, (incoming, response) => {
    answer(incoming).then(
      (reply) => send(response, reply),
      (error) => send(response, plain(error instanceof UsageError ? 400 : 500, messageOf(error))),
    );
  });
  const listener = await listen(server);
  const url = `http://${LOOPBACK}:${listener.port}`;
  return {
    url,
    open(receive) {
      const path = `/${randomUUID()}`;
      receivers.set(path, receive);
      return url + path;
    },
    close: () => listener.close(),
  };
}

function plain(status: number, body: string): Reply {
  return { status, headers: { 'content-type': 'text/plain' }, body };
}

function send(response: ServerResponse, { status, headers, body }: Reply): void {
  response.writeHead(status, { ...headers, 'x-amzn-requestid': randomUUID() }).end(body);
}
