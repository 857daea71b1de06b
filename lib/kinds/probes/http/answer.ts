import { type ErrorReading, probeError } from '../../../health/reading.ts';
import { sample } from '../common/connection.ts';

const MAX_HEAD_BYTES = 16 * 1024;

/** Interim answers, such as 103 Early Hints, come whole before the one that counts. */
const INTERIM = /^(?:HTTP\/1\.1 1\d\d[^\n]*\n(?:[^\r\n][^\n]*\n)*\r?\n)*/;
const STATUS = /^HTTP\/1\.[01] ([2-9]\d\d)[ \r\n]/;
const UNFINISHED = /^HTTP\/1\.[01] (?:1\d\d|\d{0,3}$)/;

/** The status in the bytes received so far, or undefined if it takes more to tell. */
export function readStatus(received: string): number | ErrorReading | undefined {
  const head = received.replace(INTERIM, '');
  const status = STATUS.exec(head)?.[1];
  if (status) return Number(status);
  const unfinished =
    UNFINISHED.test(head) || ['HTTP/1.0', 'HTTP/1.1'].some((start) => start.startsWith(head));
  if (unfinished && received.length <= MAX_HEAD_BYTES) return undefined;
  return probeError('protocol', `the answer is not HTTP: ${sample(head, 40)}`);
}
