import { isIPv6 } from 'node:net';
import { type PositionReading, probeError, type Reading } from '../../../health/reading.ts';
import { attempt, type Connection, type Destination } from '../common/attempt.ts';
import { type HttpAnswer, httpGet, USER_AGENT } from '../common/http-get.ts';
import type { ProbeRunner } from '../common/kind.ts';
import { wholeNumber } from '../common/position.ts';
import { readAnswer } from './answer.ts';
import type { WebProbe } from './definition.ts';

const MAX_BODY_BYTES = 1024;

export const httpRunner = webRunner(({ port }) => ({ port }));
export const httpsRunner = webRunner(({ port, ca, serverName }) => ({ port, tls: { ca, serverName } }));

function webRunner(destinationOf: (config: WebProbe) => Destination): ProbeRunner<WebProbe> {
  return {
    probe: (ip, config, limits) =>
      attempt<Reading>(ip, destinationOf(config), limits, (connection) =>
        askForStatus(connection, ip, config),
      ),
    position: (ip, config, limits) =>
      attempt<PositionReading>(ip, destinationOf(config), limits, (connection) => {
        const target = { host: config.serverName ?? ip, port: config.port, path: config.path };
        httpGet(connection.socket, target, MAX_BODY_BYTES).then(
          (answer) => connection.conclude(fromHttp(answer)),
          connection.fail,
        );
      }),
  };
}

/** Only the status line is read, which costs much less than Node's HTTP client. */
function askForStatus(
  connection: Connection<Reading>,
  ip: string,
  { port, path, serverName }: WebProbe,
): void {
  let received = '';
  connection.listen((chunk) => readAnswer((received += chunk.toString('latin1'))));
  const host = serverName ?? (isIPv6(ip) ? `[${ip}]` : ip);
  connection.socket.write(
    `GET ${path} HTTP/1.1\r\nHost: ${host}:${port}\r\nUser-Agent: ${USER_AGENT}\r\nConnection: close\r\n\r\n`,
  );
}

function fromHttp(answer: HttpAnswer): PositionReading {
  if (answer.kind === 'body') return wholeNumber('the body', answer.text.trim());
  if (answer.kind === 'failure') return { kind: 'no' };
  return probeError('position', `the body is not a whole number: it has over ${MAX_BODY_BYTES} bytes`);
}
