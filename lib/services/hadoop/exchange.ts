import { Socket } from 'node:net';
import type { Reading } from '../../core/reading.ts';

export interface Limits {
  connectMs: number;
  /** Counts from the start, like `connectMs`. */
  answerMs: number;
}

/** Why there is no answer to read. */
export type Miss = Exclude<Reading, { kind: 'yes' | 'no' }>;

export type Exchange<Answer> =
  | { answer: Answer }
  /** Unless `sent`, not one byte of the request has left this process. */
  | { miss: Miss; sent: boolean };

/** Sends the request on an open connection and reads the answer. Rejects if that cannot be read. */
type Talk<Answer> = (socket: Socket) => Promise<Answer>;

/** A timer that is later than this shows that the watcher stood still. */
const STALL_MS = 100;

/** The errors that say something about the node. Any other is the watcher's own. */
const EVIDENCE: Record<string, Miss> = {
  ECONNREFUSED: { kind: 'refused' },
  ECONNRESET: { kind: 'refused' },
  EPIPE: { kind: 'refused' },
  ETIMEDOUT: { kind: 'silent' },
  EHOSTUNREACH: { kind: 'silent' },
  EHOSTDOWN: { kind: 'silent' },
};

/** One request and its answer, on a connection of their own. Never rejects. */
export function exchange<Answer>(
  ip: string,
  port: number,
  { connectMs, answerMs }: Limits,
  talk: Talk<Answer>,
): Promise<Exchange<Answer>> {
  const socket = new Socket();
  const deadlines = new Deadlines();
  let sent = false;

  return new Promise<Exchange<Answer>>((resolve) => {
    const giveUp = (miss: Miss) => {
      resolve({ miss, sent });
      // After a plain close the kernel would go on retransmitting, and could deliver a promotion minutes late.
      // Node leaks a socket that is reset while it shuts down.
      if (sent && socket.writable) socket.resetAndDestroy();
      else socket.destroy();
    };
    const fail = (error: unknown) => giveUp(missOf(error));

    socket.on('error', fail).once('connect', () => {
      sent = true;
      talk(socket).then((answer) => resolve({ answer }), fail);
    });
    try {
      socket.connect({ host: ip, port });
    } catch (error) {
      fail(error);
    }
    // The socket sends its SYN in the next tick, and the node's time counts from then.
    process.nextTick(() => {
      deadlines.after(Math.min(connectMs, answerMs), () => sent || giveUp({ kind: 'silent' }));
      deadlines.afterFairWait(answerMs, giveUp);
    });
  }).finally(() => {
    deadlines.cancel();
    socket.destroy();
  });
}

function missOf(error: unknown): Miss {
  const { code, message }: NodeJS.ErrnoException = error instanceof Error ? error : new Error(String(error));
  return EVIDENCE[code ?? ''] ?? { kind: 'error', detail: [code, message].filter(Boolean).join(': ') };
}

class Deadlines {
  readonly #timers: NodeJS.Timeout[] = [];
  #cancelled = false;

  /** Timers run before the event loop looks at its sockets, so what has arrived is let through first. */
  after(delayMs: number, expire: () => void): void {
    if (this.#cancelled) return;
    this.#timers.push(setTimeout(() => setImmediate(() => this.#cancelled || expire()), delayMs));
  }

  /** If this process was stalled or mostly busy, the node may not have had its time, so it gets it once more. */
  afterFairWait(delayMs: number, expire: (miss: Miss) => void, mayExtend = true): void {
    const since = performance.now();
    const load = performance.eventLoopUtilization();
    this.after(delayMs, () => {
      const stalled = performance.now() - since > delayMs + STALL_MS;
      const busy = performance.eventLoopUtilization(load).utilization > 0.5;
      if (mayExtend && (stalled || busy)) this.afterFairWait(delayMs, expire, false);
      else
        expire(stalled ? { kind: 'error', detail: 'the watcher stalled during the call' } : { kind: 'hung' });
    });
  }

  cancel(): void {
    this.#cancelled = true;
    this.#timers.forEach(clearTimeout);
  }
}
