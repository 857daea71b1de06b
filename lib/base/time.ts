import { randomUUID } from 'node:crypto';

/** Time and randomness are passed in, so that the same code runs in Lambda and in the simulator. */
export interface Clock {
  /** Monotonic milliseconds, from any origin. */
  now(): number;
  /** Milliseconds since 1970. For display, operators' schedules and command deadlines; safety never rests on it. */
  wallTime(): number;
  /** Calls back once after a delay. Returns a function that cancels. */
  after(delayMs: number, callback: () => void): () => void;
}

export interface Random {
  /** Unique, and made only of letters, digits and hyphens. */
  id(): string;
  /** In [0, 1). */
  fraction(): number;
}

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;

export function sleep(clock: Clock, delayMs: number): Promise<void> {
  return new Promise((resolve) => clock.after(delayMs, resolve));
}

export const systemClock: Clock = {
  now: () => performance.now(),
  wallTime: () => Date.now(),
  after(delayMs, callback) {
    const timer = setTimeout(callback, delayMs);
    return () => clearTimeout(timer);
  },
};

export const systemRandom: Random = { id: () => randomUUID(), fraction: () => Math.random() };
