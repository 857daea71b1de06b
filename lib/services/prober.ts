import { isIP, isIPv6, Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import type { Prober } from '../controller/ports.ts';
import type { Reading } from '../health/reading.ts';
import { portOf, type ProbeSpec } from '../core/spec.ts';
import { Deadlines, type Limits, missOf } from './connection.ts';
import { hadoopProbe } from './hadoop/ha-service.ts';
import { jmxProbe } from './hadoop/jmx.ts';
import { readAnswer } from './http-answer.ts';
import { PostgresDialogue } from './postgres-answer.ts';
import { trusting } from './trust.ts';

type WebProbe = NonNullable<ProbeSpec['https']>;

/** After the verdict, how long and how much the service may still send before it is cut off. */
const LINGER_MS = 250;
const LINGER_BYTES = 64 * 1024;

export function networkProber(): Prober {
  return {
    probe(ip, probe, limits) {
      if (probe.hadoop) return hadoopProbe(ip, probe.hadoop, limits);
      if (probe.jmx) return jmxProbe(ip, probe.jmx, limits);
      return new Promise((resolve) => new Attempt(resolve).start(ip, probe, limits));
    },
  };
}

function secure(socket: Socket, ip: string, { ca, serverName }: WebProbe): Socket {
  const host = serverName ?? ip;
  const servername = isIP(host) ? undefined : host;
  return connectTls({ socket, secureContext: trusting(ca), host, servername, rejectUnauthorized: true });
}

/** One connection, which the first verdict settles: an answer, an error or a limit. */
class Attempt {
  readonly #report: (reading: Reading) => void;
  #deadlines: Deadlines | undefined;
  #linger: NodeJS.Timeout | undefined;
  #socket = new Socket();
  #connected = false;
  #settled = false;

  constructor(report: (reading: Reading) => void) {
    this.#report = report;
  }

  start(ip: string, probe: ProbeSpec, limits: Limits): void {
    this.#socket.on('error', this.#fail).once('connect', () => {
      this.#connected = true;
      this.#guarded(() => this.#converse(ip, probe));
    });
    const port = portOf(probe) ?? NaN;
    this.#guarded(() => this.#socket.connect({ host: ip, port }));
    if (this.#settled) return;
    this.#deadlines = new Deadlines(
      limits,
      () => this.#connected,
      (miss) => this.#abort(miss),
    );
  }

  #converse(ip: string, { http, https, postgres }: ProbeSpec): void {
    if (https) {
      this.#socket = secure(this.#socket, ip, https);
      this.#socket.on('error', this.#fail).once('secureConnect', () => this.#ask(ip, https));
    } else if (http) {
      this.#ask(ip, http);
    } else if (postgres) {
      this.#askPostgres(postgres);
    } else {
      this.#conclude({ kind: 'yes' });
      this.#socket.end();
    }
    // Closing at the end of the answer spares a call to shut the socket down first.
    const hangUp = () => this.#abort({ kind: 'refused' });
    this.#socket.on('end', hangUp).on('close', hangUp);
  }

  #ask(ip: string, { port, path, serverName }: WebProbe): void {
    let received = '';
    this.#socket.on('data', (chunk: Buffer) => {
      if (this.#settled) return;
      received += chunk.toString('latin1');
      const reading = readAnswer(received);
      if (reading) this.#conclude(reading);
    });
    const host = serverName ?? (isIPv6(ip) ? `[${ip}]` : ip);
    this.#socket.write(
      `GET ${path} HTTP/1.1\r\nHost: ${host}:${port}\r\nUser-Agent: understudy\r\nConnection: close\r\n\r\n`,
    );
  }

  #askPostgres(probe: NonNullable<ProbeSpec['postgres']>): void {
    const dialogue = new PostgresDialogue(probe, (bytes) => this.#socket.write(bytes));
    this.#socket.on('data', (chunk: Buffer) =>
      this.#guarded(() => {
        const reading = this.#settled ? undefined : dialogue.read(chunk);
        if (reading) this.#conclude(reading);
      }),
    );
  }

  /** Closing on unread data would send a reset, which services log. So the rest is read, within reason. */
  #conclude(reading: Reading): void {
    this.#settle(reading);
    const socket = this.#socket;
    this.#linger = setTimeout(() => socket.destroy(), LINGER_MS);
    socket.on('data', () => {
      if (socket.bytesRead > LINGER_BYTES) socket.destroy();
    });
  }

  #abort(reading: Reading): void {
    this.#settle(reading);
    this.#socket.destroy();
  }

  #settle(reading: Reading): void {
    this.#deadlines?.cancel();
    clearTimeout(this.#linger);
    if (this.#settled) return;
    this.#settled = true;
    this.#report(reading);
  }

  readonly #fail = (error: unknown): void => this.#abort(missOf(error));

  #guarded(step: () => void): void {
    try {
      step();
    } catch (error) {
      this.#fail(error);
    }
  }
}
