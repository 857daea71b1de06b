import { type Miss, type PositionReading, probeError, type Reading } from '../../../health/reading.ts';
import { attempt } from '../common/attempt.ts';
import type { Limits } from '../common/connection.ts';
import type { ProbeRunner, Reveal } from '../common/kind.ts';
import { wholeNumber } from '../common/position.ts';
import type { MysqlProbe } from './definition.ts';
import { type Account, type MysqlAnswer, MysqlDialogue, NOBODY } from './dialogue.ts';
import { Restraint } from './restraint.ts';

export const mysqlRunner: ProbeRunner<MysqlProbe> = {
  probe: (ip, config, limits, reveal) => ask(ip, accountOf(config, reveal), limits, truthIn),
  position: (ip, config, limits, reveal) => ask(ip, accountOf(config, reveal), limits, positionIn),
  knock: (ip, config, limits) => ask(ip, { ...config, ...NOBODY }, limits, truthIn),
};

/** By the server's address. It counts by the client's, so all of this process's probes share one. */
const restraints = new Map<string, Restraint>();

function accountOf(config: MysqlProbe, reveal: Reveal): Account {
  return { ...config, password: config.password ? reveal(config.password) : '' };
}

async function ask<Answer extends Reading>(
  ip: string,
  account: Account,
  limits: Limits,
  interpret: (answer: MysqlAnswer) => Answer,
): Promise<Answer | Miss> {
  const { port, user, password, database, tls } = account;
  const server = `${ip} ${port}`;
  const restraint = restraints.get(server) ?? new Restraint();
  restraints.set(server, restraint);
  const key = JSON.stringify([user, password, database, tls]);
  const standing = restraint.standing(key, performance.now());
  if (standing) return standing;

  let dialogue: MysqlDialogue<Answer> | undefined;
  const reading = await attempt<Answer>(ip, { port }, limits, (connection) => {
    dialogue = new MysqlDialogue(connection, account, interpret);
  });
  restraint.note(key, dialogue?.handshake, reading, performance.now());
  return reading;
}

function truthIn(answer: MysqlAnswer): Reading {
  if (answer.kind !== 'value') return answer;
  if (answer.text === '1') return { kind: 'yes' };
  return answer.text === '0' ? { kind: 'no' } : probeError('query', "the query's first column is not 1 or 0");
}

function positionIn(answer: MysqlAnswer): PositionReading {
  if (answer.kind === 'yes') return probeError('position', 'a position needs a query');
  // A decimal may have a scale, and be whole all the same.
  return answer.kind === 'value'
    ? wholeNumber("the query's first column", answer.text.replace(/\.0+$/, ''))
    : answer;
}
