/** Asks a node how far its data has got. */
import type { ProbeSpec } from '../../core/spec.ts';
import { type PositionReading, probeError } from '../../health/reading.ts';
import { attempt, type Connection } from '../../services/attempt.ts';
import { type Limits, sample } from '../../services/connection.ts';
import { type HttpAnswer, httpGet } from '../../services/http-get.ts';
import { askPostgres, type PostgresAnswer } from '../../services/postgres-answer.ts';

const MAX_BODY_BYTES = 1024;
/** Positions are stored in every report, so they are bounded. 2^128 has 39 digits. */
const MAX_DIGITS = 40;
const WHOLE_NUMBER = new RegExp(`^\\d{1,${MAX_DIGITS}}$`);
/** PostgreSQL's pg_lsn: the two halves of a 64-bit number, in hexadecimal. */
const LSN = /^([0-9A-F]{1,8})\/([0-9A-F]{1,8})$/;
const SAMPLE_LENGTH = 16;

/** Never rejects. */
export function positionProbe(ip: string, probe: ProbeSpec, limits: Limits): Promise<PositionReading> {
  return attempt<PositionReading>(ip, probe, limits, (connection) => ask(connection, ip, probe));
}

function ask(
  connection: Connection<PositionReading>,
  ip: string,
  { http, https, postgres }: ProbeSpec,
): void {
  if (postgres) return askPostgres(connection, postgres, fromPostgres);
  const web = https ?? http;
  if (!web) throw new Error('only an http, https or postgres probe can give a position');
  const target = { host: https?.serverName ?? ip, port: web.port, path: web.path };
  httpGet(connection.socket, target, MAX_BODY_BYTES).then(
    (answer) => connection.conclude(fromHttp(answer)),
    connection.fail,
  );
}

function fromHttp(answer: HttpAnswer): PositionReading {
  if (answer.kind === 'body') return wholeNumber('the body', answer.text.trim());
  if (answer.kind === 'failure') return { kind: 'no' };
  return probeError('position', `the body is not a whole number: it has over ${MAX_BODY_BYTES} bytes`);
}

function fromPostgres(answer: PostgresAnswer): PositionReading {
  if (answer.kind === 'yes') return probeError('position', 'a position needs a query');
  if (answer.kind !== 'value') return answer;
  const [, high, low] = LSN.exec(answer.text) ?? [];
  if (high && low) return { kind: 'yes', position: BigInt(`0x${high}${low.padStart(8, '0')}`) };
  // A numeric may have a scale, and be whole all the same.
  return wholeNumber("the query's first column", answer.text.replace(/\.0+$/, ''));
}

function wholeNumber(what: string, text: string): PositionReading {
  if (WHOLE_NUMBER.test(text)) return { kind: 'yes', position: BigInt(text) };
  const detail = `${what} is not a whole number of up to ${MAX_DIGITS} digits: ${sample(text, SAMPLE_LENGTH)}`;
  return probeError('position', detail);
}
