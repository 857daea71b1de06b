import { once } from 'node:events';
import { Agent, type IncomingMessage, request, Server } from 'node:http';
import { json } from 'node:stream/consumers';
import dynalite from 'dynalite';
import { AwsError } from '../model/errors.ts';
import { listen, LOOPBACK } from '../os/loopback.ts';

export interface DynamoDb {
  /** Throws AwsError. */
  call(action: string, input: object): Promise<object>;
  close(): Promise<void>;
}

/** dynalite wants a signature to be there, and does not check it. */
const HEADERS = {
  'content-type': 'application/x-amz-json-1.0',
  authorization: 'AWS4-HMAC-SHA256 Credential=local, SignedHeaders=host, Signature=local',
  'x-amz-date': '20000101T000000Z',
};

/** dynalite's own `close` shuts its database, and a call that is under way then throws where nothing can catch it. */
export function dynaliteServer(): Server {
  const server = dynalite({ createTableMs: 0, deleteTableMs: 0 });
  server.close = (callback) => Server.prototype.close.call(server, callback);
  return server;
}

/** DynamoDB, in memory. */
export async function startDynamoDb(): Promise<DynamoDb> {
  const server = dynaliteServer();
  server.keepAliveTimeout = 0;
  const listener = await listen(server);
  const target = {
    host: LOOPBACK,
    port: listener.port,
    method: 'POST',
    agent: new Agent({ keepAlive: true }),
  };
  const pending = new Set<Promise<object>>();

  async function forward(action: string, input: object): Promise<object> {
    const headers = { ...HEADERS, 'x-amz-target': `DynamoDB_20120810.${action}` };
    const sent = request({ ...target, headers }).end(JSON.stringify(input));
    const [response] = (await once(sent, 'response')) as [IncomingMessage];
    const output = (await json(response)) as { __type?: string; message?: string };
    if (output.__type === undefined) return output;
    throw new AwsError(output.__type.replace(/.*#/, ''), output.message ?? '', response.statusCode);
  }

  return {
    call(action, input) {
      const reply = forward(action, input).finally(() => pending.delete(reply));
      pending.add(reply);
      return reply;
    },
    async close() {
      while (pending.size > 0) await Promise.allSettled(pending);
      listener.close();
    },
  };
}
