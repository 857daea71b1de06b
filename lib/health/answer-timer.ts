import type { Reading } from './reading.ts';

/** Times a probe's answers, so that a node which is always slow is not thought to have stopped answering. */
export class AnswerTimer {
  private askedAt = Infinity;
  /** The usual time is the shorter of the last two, since a single slow answer may just be the end of a pause. */
  private tookMs: [earlier: number, last: number] = [0, 0];

  ask(at: number): void {
    this.askedAt = at;
  }

  hear({ kind }: Reading, at: number): void {
    this.tookMs = [this.tookMs[1], ['yes', 'no', 'refused'].includes(kind) ? at - this.askedAt : 0];
    this.askedAt = Infinity;
  }

  /** How much later than usual the awaited answer is. */
  lateMs(now: number): number {
    return now - this.askedAt - Math.min(...this.tookMs);
  }
}
