import { isIPv6 } from 'node:net';
import type { Prober } from '../controller/ports.ts';
import type { ProbeSpec } from '../core/spec.ts';
import type { Reading } from '../health/reading.ts';
import { positionProbe } from '../kinds/probes/position.ts';
import { attempt, type Connection, type WebProbe } from './attempt.ts';
import { hadoopProbe } from './hadoop/ha-service.ts';
import { jmxProbe } from './hadoop/jmx.ts';
import { readAnswer } from './http-answer.ts';
import { USER_AGENT } from './http-get.ts';
import { hangUp } from './open-sockets.ts';
import { askPostgres, truthOf } from './postgres-answer.ts';

export function networkProber(): Prober {
  return {
    probe(ip, probe, limits) {
      if (probe.hadoop) return hadoopProbe(ip, probe.hadoop, limits);
      if (probe.jmx) return jmxProbe(ip, probe.jmx, limits);
      return attempt<Reading>(ip, probe, limits, (connection) => ask(connection, ip, probe));
    },
    position: positionProbe,
    hangUp,
  };
}

function ask(connection: Connection<Reading>, ip: string, { http, https, postgres }: ProbeSpec): void {
  const web = https ?? http;
  if (web) {
    askForStatus(connection, ip, web);
  } else if (postgres) {
    askPostgres(connection, postgres, (answer) => (answer.kind === 'value' ? truthOf(answer.text) : answer));
  } else {
    connection.conclude({ kind: 'yes' });
    connection.socket.end();
  }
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
