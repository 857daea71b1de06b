import type { Reading } from './reading.ts';

/** Times one probe's answers, so that a node which is always slow is not taken for one that has stopped answering. */
export class AnswerTimer {
  private askedAt = Infinity;
  /** It takes two slow answers to show a habit, since one may be the end of a pause. */
  private tookMs: [earlier: number, last: number] = [0, 0];

  ask(at: number): void {
    this.askedAt = at;
  }

  hear({ kind }: Reading, at: number): void {
    this.tookMs = [this.tookMs[1], ['yes', 'no', 'refused'].includes(kind) ? at - this.askedAt : 0];
    this.askedAt = Infinity;
  }

  /** By how much the answer that is awaited is later than usual. */
  lateMs(now: number): number {
    return now - this.askedAt - Math.min(...this.tookMs);
  }
}
