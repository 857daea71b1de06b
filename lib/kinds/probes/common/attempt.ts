import { isIP, type Socket } from 'node:net';
import { connect as connectTls, createSecureContext, type SecureContext } from 'node:tls';
import type { Miss } from '../../../health/reading.ts';
import { Deadlines, type Limits, missOf } from './connection.ts';
import { socketToNode } from './open-sockets.ts';

export interface Destination {
  port: number;
  tls?: Tls;
}

interface Tls {
  ca?: string;
  serverName?: string;
}

/** An open connection, which is already secure if the destination has `tls`. */
export interface Connection<Answer> {
  readonly socket: Socket;
  /** Gives `read` each chunk until it returns the answer. An end before that is a refusal. */
  listen(read: (chunk: Buffer) => Answer | undefined): void;
  conclude(answer: Answer): void;
  readonly fail: (error: unknown) => void;
}

/** Puts a probe's question. It may throw. */
type Ask<Answer> = (connection: Connection<Answer>) => void;

/** After the verdict, how long and how much the service may still send before it is cut off. */
const LINGER_MS = 250;
const LINGER_BYTES = 64 * 1024;

/** One probe, on a connection of its own. Never rejects. */
export function attempt<Answer>(
  ip: string,
  destination: Destination,
  limits: Limits,
  ask: Ask<Answer>,
): Promise<Answer | Miss> {
  return new Promise((resolve) => new Attempt(resolve, ask).start(ip, destination, limits));
}

function secure(socket: Socket, ip: string, { ca, serverName }: Tls): Socket {
  const host = serverName ?? ip;
  const servername = isIP(host) ? undefined : host;
  return connectTls({ socket, secureContext: trusting(ca), host, servername, rejectUnauthorized: true });
}

/** One connection, which the first verdict settles: an answer, an error or a limit. */
class Attempt<Answer> implements Connection<Answer> {
  socket = socketToNode((miss) => this.#abort(miss));
  readonly #report: (verdict: Answer | Miss) => void;
  readonly #ask: Ask<Answer>;
  #deadlines: Deadlines | undefined;
  #linger: NodeJS.Timeout | undefined;
  #connected = false;
  #settled = false;

  constructor(report: (verdict: Answer | Miss) => void, ask: Ask<Answer>) {
    this.#report = report;
    this.#ask = ask;
  }

  start(ip: string, { port, tls }: Destination, limits: Limits): void {
    this.socket.on('error', this.fail).once('connect', () => {
      this.#connected = true;
      this.#guarded(() => this.#converse(ip, tls));
    });
    this.#guarded(() => this.socket.connect({ host: ip, port }));
    if (this.#settled) return;
    this.#deadlines = new Deadlines(
      limits,
      () => this.#connected,
      (miss) => this.#abort(miss),
    );
  }

  listen(read: (chunk: Buffer) => Answer | undefined): void {
    this.socket.on('data', (chunk: Buffer) =>
      this.#guarded(() => {
        const answer = this.#settled ? undefined : read(chunk);
        if (answer) this.conclude(answer);
      }),
    );
    // Closing at the end of the answer spares a call to shut the socket down first.
    this.socket.on('end', this.#refuse);
  }

  /** Closing on unread data would send a reset, which services log. So the rest is read, within reason. */
  conclude(answer: Answer): void {
    if (this.#settled) return;
    this.#settle(answer);
    const { socket } = this;
    this.#linger = setTimeout(() => socket.destroy(), LINGER_MS);
    socket.on('data', () => {
      if (socket.bytesRead > LINGER_BYTES) socket.destroy();
    });
  }

  readonly fail = (error: unknown): void => this.#abort(missOf(error));

  readonly #refuse = (): void => this.#abort({ kind: 'refused' });

  #converse(ip: string, tls: Tls | undefined): void {
    if (tls) {
      this.socket = secure(this.socket, ip, tls);
      this.socket.on('error', this.fail).once('secureConnect', () => this.#guarded(() => this.#ask(this)));
    } else {
      this.#ask(this);
    }
    this.socket.on('close', this.#refuse);
  }

  #abort(miss: Miss): void {
    this.#settle(miss);
    this.socket.destroy();
  }

  #settle(verdict: Answer | Miss): void {
    this.#deadlines?.cancel();
    clearTimeout(this.#linger);
    if (this.#settled) return;
    this.#settled = true;
    this.#report(verdict);
  }

  #guarded(step: () => void): void {
    try {
      step();
    } catch (error) {
      this.fail(error);
    }
  }
}

/** Building a context parses its certificates, which costs more than a handshake. */
const contexts = new Map<string | undefined, SecureContext>();

/** Trusts these certificates, or else the public roots. */
export function trusting(ca: string | undefined): SecureContext {
  const context = contexts.get(ca) ?? createSecureContext({ ca });
  contexts.set(ca, context);
  return context;
}
