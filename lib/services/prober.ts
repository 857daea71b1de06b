import { isIP, isIPv6, Socket } from 'node:net';
import { connect as connectTls, createSecureContext, type SecureContext } from 'node:tls';
import type { Prober } from '../controller/ports.ts';
import type { Reading } from '../core/reading.ts';
import { portOf, type ProbeSpec } from '../core/spec.ts';
import { readAnswer } from './http-answer.ts';
import { PostgresDialogue } from './postgres-answer.ts';

type Limits = Parameters<Prober['probe']>[2];
type WebProbe = NonNullable<ProbeSpec['https']>;
type Secure = (socket: Socket, ip: string, probe: WebProbe) => Socket;

/** After the verdict, how long and how much the service may still send before it is cut off. */
const LINGER_MS = 250;
const LINGER_BYTES = 64 * 1024;

/** A timer that is later than this shows that the watcher stood still. */
const STALL_MS = 100;

/** The errors that say something about the node. Any other is the watcher's own, or is about trust. */
const EVIDENCE: Record<string, Reading> = {
  ECONNREFUSED: { kind: 'refused' },
  ECONNRESET: { kind: 'refused' },
  EPIPE: { kind: 'refused' },
  ETIMEDOUT: { kind: 'silent' },
  EHOSTUNREACH: { kind: 'silent' },
  EHOSTDOWN: { kind: 'silent' },
};

export function networkProber(): Prober {
  // Building a context parses its certificates, which costs more than a handshake.
  const contexts = new Map<string | undefined, SecureContext>();

  const secure: Secure = (socket, ip, { ca, serverName }) => {
    const secureContext = contexts.get(ca) ?? createSecureContext({ ca });
    contexts.set(ca, secureContext);
    const host = serverName ?? ip;
    const servername = isIP(host) ? undefined : host;
    return connectTls({ socket, secureContext, host, servername, rejectUnauthorized: true });
  };

  return {
    probe: (ip, probe, limits) =>
      new Promise((resolve) => new Attempt(secure, resolve).start(ip, probe, limits)),
  };
}

/** One connection, which the first verdict settles: an answer, an error or a limit. */
class Attempt {
  readonly #secure: Secure;
  readonly #report: (reading: Reading) => void;
  readonly #timers: NodeJS.Timeout[] = [];
  #socket = new Socket();
  #connected = false;
  #settled = false;

  constructor(secure: Secure, report: (reading: Reading) => void) {
    this.#secure = secure;
    this.#report = report;
  }

  start(ip: string, probe: ProbeSpec, { connectMs, answerMs }: Limits): void {
    this.#socket.on('error', this.#fail).once('connect', () => {
      this.#connected = true;
      this.#guarded(() => this.#converse(ip, probe));
    });
    const port = portOf(probe) ?? NaN;
    this.#guarded(() => this.#socket.connect({ host: ip, port }));
    // The socket sends its SYN in the next tick, and the node's time counts from then.
    process.nextTick(() => {
      this.#limit(Math.min(connectMs, answerMs), () => {
        if (!this.#connected) this.#abort({ kind: 'silent' });
      });
      this.#limitAnswer(answerMs, true);
    });
  }

  #converse(ip: string, { http, https, postgres }: ProbeSpec): void {
    if (https) {
      this.#socket = this.#secure(this.#socket, ip, https);
      this.#socket.on('error', this.#fail).once('secureConnect', () => this.#ask(ip, https));
    } else if (http) {
      this.#ask(ip, http);
    } else if (postgres) {
      this.#askPostgres(postgres);
    } else {
      this.#conclude({ kind: 'yes' });
      this.#socket.end();
    }
    this.#socket.once('close', () => this.#abort({ kind: 'refused' }));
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

  /**
   * The kernel connects by itself, but a handshake or a request waits for this process. If that was
   * stalled or mostly busy, the node may not have had its time, so it gets it once more.
   */
  #limitAnswer(answerMs: number, mayExtend: boolean): void {
    const since = performance.now();
    const load = performance.eventLoopUtilization();
    this.#limit(answerMs, () => {
      const stalled = performance.now() - since > answerMs + STALL_MS;
      const busy = performance.eventLoopUtilization(load).utilization > 0.5;
      if (mayExtend && (stalled || busy)) this.#limitAnswer(answerMs, false);
      else if (stalled) this.#abort({ kind: 'error', detail: 'the watcher stalled during the probe' });
      else this.#abort({ kind: 'hung' });
    });
  }

  /** Timers run before the event loop looks at its sockets, so what has arrived is let through first. */
  #limit(delayMs: number, expire: () => void): void {
    if (this.#settled) return;
    this.#timers.push(setTimeout(() => setImmediate(() => this.#settled || expire()), delayMs));
  }

  /** Closing on unread data would send a reset, which services log. So the rest is read, within reason. */
  #conclude(reading: Reading): void {
    this.#settle(reading);
    const socket = this.#socket;
    this.#timers.push(setTimeout(() => socket.destroy(), LINGER_MS));
    socket.on('data', () => {
      if (socket.bytesRead > LINGER_BYTES) socket.destroy();
    });
  }

  #abort(reading: Reading): void {
    this.#settle(reading);
    this.#socket.destroy();
  }

  #settle(reading: Reading): void {
    this.#timers.forEach(clearTimeout);
    if (this.#settled) return;
    this.#settled = true;
    this.#report(reading);
  }

  readonly #fail = (error: NodeJS.ErrnoException & { reason?: string }): void => {
    // OpenSSL's message is a dump of its error stack; its reason is the readable part.
    const detail = [error.code, error.reason ?? error.message].filter(Boolean).join(': ');
    this.#abort(EVIDENCE[error.code ?? ''] ?? { kind: 'error', detail });
  };

  #guarded(step: () => void): void {
    try {
      step();
    } catch (error) {
      this.#fail(error instanceof Error ? error : new Error(String(error)));
    }
  }
}
