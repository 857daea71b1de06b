/** As much of Redis's protocol, RESP, as a probe needs. */
import { type ErrorReading, probeError } from '../../../health/reading.ts';
import { sample } from '../common/connection.ts';

export type Reply = { kind: 'text' | 'failure'; text: string };

const MAX_BYTES = 256 * 1024;
const REPLY = /^(?:([+-])([^\r\n]*)|\$(\d{1,9}))\r\n/;
const UNFINISHED = /^(?:[+-][^\r\n]*\r?|\$\d{0,9}\r?)?$/;

export function command(...words: string[]): string {
  return `*${words.length}\r\n${words.map((word) => `$${Buffer.byteLength(word)}\r\n${word}\r\n`).join('')}`;
}

export class Replies {
  #unread = '';

  add(chunk: Buffer): void {
    this.#unread += chunk.toString('latin1');
  }

  /** The next reply, once it is whole. */
  take(): Reply | ErrorReading | undefined {
    const unread = this.#unread;
    const [head, mark, line = '', length] = REPLY.exec(unread) ?? [];
    if (head === undefined && !UNFINISHED.test(unread))
      return probeError('protocol', `the answer is not Redis: ${sample(unread, 40)}`);
    const end = head === undefined ? Infinity : head.length + (mark ? 0 : Number(length) + 2);
    if (end > unread.length)
      return unread.length > MAX_BYTES ? probeError('protocol', 'the answer is too long') : undefined;
    this.#unread = unread.slice(end);
    return {
      kind: mark === '-' ? 'failure' : 'text',
      text: mark ? line : unread.slice(head?.length, end - 2),
    };
  }
}

export function fieldOf(info: string, name: string): string | undefined {
  const start = `\n${info}`.indexOf(`\n${name}:`);
  if (start < 0) return undefined;
  const [value = ''] = info.slice(start + name.length + 1).split('\r\n', 1);
  return Buffer.from(value, 'latin1').toString();
}
