import { type PositionReading, probeError, type Reading } from '../../../health/reading.ts';
import { attempt } from '../common/attempt.ts';
import type { ProbeRunner } from '../common/kind.ts';
import { wholeNumber } from '../common/position.ts';
import { askPostgres, type PostgresAnswer } from './answer.ts';
import type { PostgresCause, PostgresProbe } from './definition.ts';

/** PostgreSQL's pg_lsn: the two halves of a 64-bit number, in hexadecimal. */
const LSN = /^([0-9A-F]{1,8})\/([0-9A-F]{1,8})$/;

export const postgresRunner: ProbeRunner<PostgresProbe> = {
  probe: (ip, config, limits, reveal) =>
    attempt<Reading>(ip, { port: config.port }, limits, (connection) =>
      askPostgres(connection, config, config.password && reveal(config.password), truthIn),
    ),
  position: (ip, config, limits, reveal) =>
    attempt<PositionReading>(ip, { port: config.port }, limits, (connection) =>
      askPostgres(connection, config, config.password && reveal(config.password), positionIn),
    ),
  // A client that leaves when it is asked for its password is not logged.
  knock: (ip, config, limits) =>
    attempt<Reading>(ip, { port: config.port }, limits, (connection) =>
      askPostgres(connection, { ...config, query: undefined }, undefined, truthIn),
    ),
};

function truthIn(answer: PostgresAnswer): Reading {
  if (answer.kind !== 'value') return answer;
  if (answer.text === 't') return { kind: 'yes' };
  return answer.text === 'f'
    ? { kind: 'no' }
    : probeError<PostgresCause>('query', "the query's first column is not a boolean");
}

function positionIn(answer: PostgresAnswer): PositionReading {
  if (answer.kind === 'yes') return probeError('position', 'a position needs a query');
  if (answer.kind !== 'value') return answer;
  const [, high, low] = LSN.exec(answer.text) ?? [];
  if (high && low) return { kind: 'yes', position: BigInt(`0x${high}${low.padStart(8, '0')}`) };
  // A numeric may have a scale, and be whole all the same.
  return wholeNumber("the query's first column", answer.text.replace(/\.0+$/, ''));
}
