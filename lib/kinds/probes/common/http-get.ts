import { get } from 'node:http';
import type { Socket } from 'node:net';
import { closedEarly } from './connection.ts';

export const USER_AGENT = 'understudy';

/** Only a 2xx answer's body is read. */
export type HttpAnswer =
  { kind: 'body'; text: string } | { kind: 'too-long' } | { kind: 'failure'; status: number };

/** One GET on an open connection. Rejects if the answer is not HTTP, or is cut short. */
export function httpGet(
  socket: Socket,
  target: { host: string; port: number; path: string },
  maxBodyBytes: number,
): Promise<HttpAnswer> {
  return new Promise((resolve, reject) => {
    const options = {
      ...target,
      headers: { 'User-Agent': USER_AGENT },
      createConnection: () => socket,
      // Scripts often end their lines without a CR. The risk is to a connection's later answers, and it has none.
      insecureHTTPParser: true,
    };
    get(options, (response) => {
      const { statusCode: status = 0 } = response;
      response.on('error', reject).resume();
      if (status < 200 || status > 299) return resolve({ kind: 'failure', status });
      let text = '';
      response.setEncoding('latin1').on('data', (chunk: string) => {
        if (text.length + chunk.length > maxBodyBytes) resolve({ kind: 'too-long' });
        else text += chunk;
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
