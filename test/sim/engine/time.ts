import type { Clock } from '../../../lib/base/time.ts';

interface Timer {
  at: number;
  order: number;
  callback: (() => void) | undefined;
}

const WALL_TIME_AT_START = Date.UTC(2027, 0, 1);
const STEPS_BETWEEN_BREATHS = 100_000;
const settled = Promise.resolve();

const before = (one: Timer, other: Timer) =>
  one.at < other.at || (one.at === other.at && one.order < other.order);

/** The world's true time, which jumps from each timer to the next. */
export class VirtualTime implements Clock {
  readonly #heap: Timer[] = [];
  #now = 0;
  #order = 0;

  now(): number {
    return this.#now;
  }

  wallTime(): number {
    return WALL_TIME_AT_START + this.#now;
  }

  after(delayMs: number, callback: () => void): () => void {
    const timer: Timer = { at: this.#now + (delayMs > 0 ? delayMs : 0), order: this.#order++, callback };
    this.#push(timer);
    return () => {
      timer.callback = undefined;
    };
  }

  /** Fires timers in order until `done`, or for `limitMs`. Says whether `done` came true. */
  run(limitMs: number, done: () => boolean): Promise<boolean> {
    const end = this.#now + limitMs;
    let steps = 0;
    return new Promise((resolve, reject) => {
      // A tick that is queued from a microtask runs once all microtasks have, without a turn of the event loop.
      const drained = () => (++steps % STEPS_BETWEEN_BREATHS ? process.nextTick(step) : setImmediate(step));
      const step = () => {
        try {
          if (done()) resolve(true);
          else if (this.#fireNext(end)) void settled.then(drained);
          else resolve(false);
        } catch (error) {
          reject(error);
        }
      };
      void settled.then(drained);
    });
  }

  #fireNext(end: number): boolean {
    while (this.#heap.length > 0 && this.#timer(0).at <= end) {
      const { at, callback } = this.#pop();
      if (!callback) continue;
      this.#now = at;
      callback();
      return true;
    }
    this.#now = end;
    return false;
  }

  #timer(index: number): Timer {
    return this.#heap[index] as Timer;
  }

  #push(timer: Timer): void {
    const heap = this.#heap;
    let index = heap.length;
    while (index > 0 && before(timer, this.#timer((index - 1) >> 1))) {
      heap[index] = this.#timer((index - 1) >> 1);
      index = (index - 1) >> 1;
    }
    heap[index] = timer;
  }

  #pop(): Timer {
    const heap = this.#heap;
    const first = this.#timer(0);
    const last = heap.pop() as Timer;
    if (last === first) return first;
    let index = 0;
    for (let child = 1; child < heap.length; child = 2 * index + 1) {
      if (child + 1 < heap.length && before(this.#timer(child + 1), this.#timer(child))) child++;
      if (!before(this.#timer(child), last)) break;
      heap[index] = this.#timer(child);
      index = child;
    }
    heap[index] = last;
    return first;
  }
}

/** One process's view of time. All that reaches a process comes through here, so this also freezes and kills it. */
export class ProcessClock implements Clock {
  /** How far its wall clock is from the truth. */
  skewMs = 0;
  readonly #time: VirtualTime;
  readonly #rate: number;
  readonly #origin: number;
  #frozenUntil = 0;
  #dead = false;

  constructor(time: VirtualTime, rate = 1, origin = 0) {
    this.#time = time;
    this.#rate = rate;
    this.#origin = origin;
  }

  now(): number {
    return this.#origin + this.#time.now() * this.#rate;
  }

  wallTime(): number {
    return Math.floor(this.#time.wallTime() + this.skewMs);
  }

  /** Like Node's, a timer takes a millisecond at least. */
  after(delayMs: number, callback: () => void): () => void {
    let cancel: () => void;
    const fire = () => {
      if (this.#dead) return;
      const frozenFor = this.#frozenUntil - this.#time.now();
      if (frozenFor > 0) cancel = this.#time.after(frozenFor, fire);
      else callback();
    };
    cancel = this.#time.after((delayMs > 1 ? delayMs : 1) / this.#rate, fire);
    return () => cancel();
  }

  freeze(forMs: number): void {
    this.#frozenUntil = Math.max(this.#frozenUntil, this.#time.now() + forMs);
  }

  kill(): void {
    this.#dead = true;
  }
}
