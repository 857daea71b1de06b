import { randomUUID } from 'node:crypto';
import type { Clock, Random } from '../core/time.ts';

export const systemClock: Clock = {
  now: () => performance.now(),
  wallTime: () => Date.now(),
  after(delayMs, callback) {
    const timer = setTimeout(callback, delayMs);
    return () => clearTimeout(timer);
  },
};

export const systemRandom: Random = { id: () => randomUUID(), fraction: () => Math.random() };
