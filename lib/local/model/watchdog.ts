import type { Clock } from '../../base/time.ts';

/** A watchdog as the Linux kernel runs it. */
export class WatchdogModel {
  isOpen = false;
  readonly #clock: Clock;
  readonly #timeoutMs: number;
  readonly #expire: () => void;
  #cancel: (() => void) | undefined;
  #expectsClose = false;

  constructor(clock: Clock, timeoutMs: number, expire: () => void) {
    this.#clock = clock;
    this.#timeoutMs = timeoutMs;
    this.#expire = expire;
  }

  write(text: string): void {
    this.isOpen = true;
    this.#expectsClose = text.endsWith('V');
    this.#feed();
  }

  /** Any close but the magic one feeds it a last time, and leaves it running. */
  close(): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    if (this.#expectsClose) this.#cancel?.();
    else this.#feed();
  }

  powerOff(): void {
    this.isOpen = false;
    this.#cancel?.();
  }

  #feed(): void {
    this.#cancel?.();
    this.#cancel = this.#clock.after(this.#timeoutMs, this.#expire);
  }
}
