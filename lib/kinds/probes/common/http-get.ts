import { get } from 'node:http';
import type { Socket } from 'node:net';
import { closedEarly } from './connection.ts';

export const USER_AGENT = 'understudy';

export function isSuccess(status: number): boolean {
  return status >= 200 && status <= 299;
}

interface Interest {
  /** The statuses whose body is read. By default they are 2xx. */
  accepts?: (status: number) => boolean;
  /** Once this has come, the rest of the body is not waited for. */
  until?: string;
}

/** A body has one character for each byte. */
export type HttpAnswer =
  { kind: 'body'; text: string } | { kind: 'too-long' } | { kind: 'failure'; status: number };

/** One GET on an open connection. Rejects if the answer is not HTTP, or is cut short. */
export function httpGet(
  socket: Socket,
  target: { path: string } & ({ host: string; port: number } | { headers: Record<string, string> }),
  maxBodyBytes: number,
  { accepts = isSuccess, until }: Interest = {},
): Promise<HttpAnswer> {
  return new Promise((resolve, reject) => {
    const options = {
      headers: { 'User-Agent': USER_AGENT },
      ...target,
      createConnection: () => socket,
      // Scripts often end their lines without a CR. The risk is to a connection's later answers, and it has none.
      insecureHTTPParser: true,
    };
    get(options, (response) => {
      const { statusCode: status = 0 } = response;
      response.on('error', reject).resume();
      if (!accepts(status)) return resolve({ kind: 'failure', status });
      let text = '';
      response.setEncoding('latin1').on('data', (chunk: string) => {
        const room = maxBodyBytes - text.length;
        const searched = text.length;
        text += chunk.slice(0, room);
        if (until !== undefined && text.includes(until, searched - until.length))
          resolve({ kind: 'body', text });
        else if (chunk.length > room) resolve({ kind: 'too-long' });
      });
      // A reset that comes right behind data reaches Node as a clean end, which would complete a body that has no
      // length. But only a reset leaves the socket without a peer.
      socket.prependOnceListener('end', () => {
        if (!response.complete && socket.remoteAddress === undefined) reject(closedEarly());
      });
      response.on('end', () => resolve({ kind: 'body', text }));
    }).on('error', reject);
  });
}
