import { DatabaseError, serialize } from 'pg-protocol';
import type { BackendMessage, DataRowMessage } from 'pg-protocol/dist/messages.js';
import { Parser } from 'pg-protocol/dist/parser.js';
import type { Reading } from '../health/reading.ts';
import type { ProbeSpec } from '../core/spec.ts';
import type { Connection } from './attempt.ts';

type PostgresProbe = NonNullable<ProbeSpec['postgres']>;

/** The query's first value, if it has one. NULL or no row is `no`, and only a probe without a query gets `yes`. */
export type PostgresAnswer = { kind: 'value'; text: string } | Reading;

/** Starting up, shutting down or recovering from a crash. */
const CANNOT_CONNECT_NOW = '57P03';
const MAX_BYTES = 64 * 1024;

const unreadable = (detail: string): Reading => ({ kind: 'error', detail });

export function askPostgres<Answer>(
  connection: Connection<Answer>,
  probe: PostgresProbe,
  interpret: (answer: PostgresAnswer) => Answer,
): void {
  const dialogue = new PostgresDialogue(probe, (bytes) => connection.socket.write(bytes));
  connection.listen((chunk) => {
    const answer = dialogue.read(chunk);
    return answer && interpret(answer);
  });
}

/**
 * One probe's side of PostgreSQL's protocol. Without a query it reads the server's first answer, as pg_isready
 * does, and needs no account. With one it logs in, and has no password to give.
 */
class PostgresDialogue {
  readonly #probe: PostgresProbe;
  readonly #send: (bytes: Buffer) => void;
  readonly #parser = new Parser();
  #received = 0;
  #hasAsked = false;

  constructor(probe: PostgresProbe, send: (bytes: Buffer) => void) {
    this.#probe = probe;
    this.#send = send;
    send(serialize.startup({ user: probe.user, database: probe.database, application_name: 'understudy' }));
  }

  /** Returns the answer once there is one. May throw on bytes that it cannot read. */
  read(chunk: Buffer): PostgresAnswer | undefined {
    if (this.#received === 0 && !/^[RE]/.test(chunk.toString('latin1', 0, 1))) {
      return unreadable('the answer is not PostgreSQL');
    }
    this.#received += chunk.length;
    let answer: PostgresAnswer | undefined;
    this.#parser.parse(chunk, (message) => void (answer ??= this.#hear(message)));
    return answer ?? (this.#received > MAX_BYTES ? unreadable('the answer is too long') : undefined);
  }

  #hear(message: BackendMessage): PostgresAnswer | undefined {
    const { query } = this.#probe;
    if (message instanceof DatabaseError) {
      // A server that turns a stranger away, or has no slot left, is alive.
      if (query === undefined) return { kind: message.code === CANNOT_CONNECT_NOW ? 'no' : 'yes' };
      return unreadable(`PostgreSQL says ${message.code}: ${message.message}`);
    }
    if (message.name.startsWith('authentication') && message.name !== 'authenticationOk') {
      if (query === undefined) return { kind: 'yes' };
      return unreadable(`PostgreSQL wants a password; give ${this.#probe.user} a trust line in pg_hba.conf`);
    }
    if (message.name === 'dataRow') return this.#leave(firstValue(message as DataRowMessage));
    if (message.name !== 'readyForQuery') return undefined;
    if (query === undefined) return this.#leave({ kind: 'yes' });
    if (this.#hasAsked) return this.#leave({ kind: 'no' });
    this.#hasAsked = true;
    this.#send(serialize.query(query));
    return undefined;
  }

  #leave(answer: PostgresAnswer): PostgresAnswer {
    this.#send(serialize.end());
    return answer;
  }
}

function firstValue({ fields: [value = ''] }: DataRowMessage): PostgresAnswer {
  return value === null ? { kind: 'no' } : { kind: 'value', text: String(value) };
}

export function truthOf(value: string): Reading {
  if (value === 't') return { kind: 'yes' };
  return value === 'f' ? { kind: 'no' } : unreadable("the query's first column is not a boolean");
}
