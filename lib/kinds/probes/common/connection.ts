/** What every connection to a node shares: what its errors mean, and when the node has had its time. */
import { type CommonCause, type ErrorReading, type Miss, probeError } from '../../../health/reading.ts';

export interface Limits {
  connectMs: number;
  /** Counts from the start, like `connectMs`. */
  answerMs: number;
}

/** A timer that is later than this shows that the watcher stood still. */
const STALL_MS = 100;

/** The errors that say something about the node. Any other is the watcher's own, or is about trust. */
const EVIDENCE: Record<string, Miss> = {
  ECONNREFUSED: { kind: 'refused' },
  ECONNRESET: { kind: 'refused' },
  EPIPE: { kind: 'refused' },
  ETIMEDOUT: { kind: 'silent' },
  EHOSTUNREACH: { kind: 'silent' },
  EHOSTDOWN: { kind: 'silent' },
};

export function missOf(error: unknown): Miss {
  // OpenSSL's message is a dump of its error stack; its reason is the readable part.
  const {
    code,
    message,
    reason = message,
  }: NodeJS.ErrnoException & { reason?: string } = error instanceof Error ? error : new Error(String(error));
  return EVIDENCE[code ?? ''] ?? probeError(causeOf(code), [code, reason].filter(Boolean).join(': '));
}

function causeOf(code = ''): CommonCause | undefined {
  if (code === 'ENETUNREACH') return 'blocked';
  // A system call has failed, or Node has refused its arguments.
  if (/^(?:E(?!PROTO)[A-Z]+|ERR_SOCKET_.*)$/.test(code)) return undefined;
  // OpenSSL's verdicts on a certificate are the only other codes without a prefix.
  return /^(?:ERR_TLS_CERT_|(?!ERR_|HPE_|EPROTO).)/.test(code) ? 'certificate' : 'protocol';
}

/** For an answer that the node broke off, which counts as a refusal. */
export function closedEarly(): Error {
  return Object.assign(new Error('closed early'), { code: 'ECONNRESET' });
}

/** The start of what a node sent, in quotes, and safe to print. */
export function sample(received: string, length: number): string {
  return `"${received.slice(0, length).replace(/[^ -~]/g, '.')}"`;
}

/** In an error's detail, whatever the node said comes after a colon. This leaves it out. */
export function unquoted(error: ErrorReading): ErrorReading {
  return { ...error, detail: error.detail.replace(/: .*/s, '') };
}

/** The two limits of one connection. Make it in the tick in which the socket is told to connect. */
export class Deadlines {
  readonly #timers: NodeJS.Timeout[] = [];
  readonly #expire: (miss: Miss) => void;
  #cancelled = false;

  constructor({ connectMs, answerMs }: Limits, isConnected: () => boolean, expire: (miss: Miss) => void) {
    this.#expire = expire;
    // The socket sends its SYN in the next tick, and the node's time counts from then.
    process.nextTick(() => {
      this.#after(Math.min(connectMs, answerMs), () => isConnected() || expire({ kind: 'silent' }));
      this.#awaitAnswer(answerMs, true);
    });
  }

  cancel(): void {
    this.#cancelled = true;
    this.#timers.forEach(clearTimeout);
  }

  /**
   * The kernel connects by itself, but a handshake or a request waits for this process. If that was
   * stalled or mostly busy, the node may not have had its time, so it gets it once more.
   */
  #awaitAnswer(answerMs: number, mayExtend: boolean): void {
    const since = performance.now();
    const load = performance.eventLoopUtilization();
    this.#after(answerMs, () => {
      const stalled = performance.now() - since > answerMs + STALL_MS;
      const busy = performance.eventLoopUtilization(load).utilization > 0.5;
      if (mayExtend && (stalled || busy)) this.#awaitAnswer(answerMs, false);
      else if (stalled) this.#expire({ kind: 'error', detail: 'the watcher stalled during the probe' });
      else this.#expire({ kind: 'hung' });
    });
  }

  /** Timers run before the event loop looks at its sockets, so what has arrived is let through first. */
  #after(delayMs: number, expire: () => void): void {
    if (this.#cancelled) return;
    this.#timers.push(setTimeout(() => setImmediate(() => this.#cancelled || expire()), delayMs));
  }
}
