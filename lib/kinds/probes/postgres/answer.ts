import { DatabaseError, serialize } from 'pg-protocol';
import type { BackendMessage, DataRowMessage } from 'pg-protocol/dist/messages.js';
import { Parser } from 'pg-protocol/dist/parser.js';
import { quoted } from '../../../base/words.ts';
import { type ErrorReading, probeError, type Reading } from '../../../health/reading.ts';
import type { Connection } from '../common/attempt.ts';
import { sample } from '../common/connection.ts';
import type { PostgresCause, PostgresProbe } from './definition.ts';
import { errorFrom, healthFrom, type Stage } from './errors.ts';
import { PasswordLogin } from './login.ts';

/** The query's first value, if it has one. NULL or no row is `no`, and only a probe without a query gets `yes`. */
export type PostgresAnswer = { kind: 'value'; text: string } | Reading;

const MAX_BYTES = 64 * 1024;
/** A message begins with a letter for its type, and its length. */
const HEADER_BYTES = 5;

export function askPostgres<Answer>(
  connection: Connection<Answer>,
  probe: PostgresProbe,
  password: string | undefined,
  interpret: (answer: PostgresAnswer) => Answer,
): void {
  function converse(): void {
    const login = password === undefined ? undefined : new PasswordLogin(connection, probe, password);
    const dialogue = new PostgresDialogue(probe, login, (bytes) => connection.socket.write(bytes));
    connection.excuseHang(() => dialogue.excuseHang());
    connection.listen((chunk) => {
      const answer = dialogue.read(chunk);
      return answer && interpret(answer);
    });
  }

  const { tls } = probe;
  if (!tls) return converse();
  connection.listen((chunk) => {
    // Bytes after the S would have come before TLS, from anyone.
    const reply = chunk.toString('latin1');
    if (reply === 'S') {
      connection.startTls(tls, converse);
      return undefined;
    }
    return interpret(
      reply === 'N' ? probeError('protocol', 'PostgreSQL does not offer TLS') : strangeAnswer(chunk),
    );
  });
  connection.socket.write(serialize.requestSsl());
}

/**
 * One probe's side of PostgreSQL's protocol. Without a query it needs no account: a server that gets as far as
 * refusing its login takes clients. With a query or a password, it logs in.
 */
class PostgresDialogue {
  readonly #probe: PostgresProbe;
  readonly #login: PasswordLogin | undefined;
  readonly #send: (bytes: Buffer) => void;
  readonly #parser = new Parser();
  #received = Buffer.alloc(0);
  #readTo = 0;
  #stage: Stage = 'connecting';

  constructor(probe: PostgresProbe, login: PasswordLogin | undefined, send: (bytes: Buffer) => void) {
    this.#login = login;
    this.#probe = probe;
    this.#send = send;
    send(serialize.startup({ user: probe.user, database: probe.database, application_name: 'understudy' }));
  }

  /** Returns the answer once there is one. May throw on bytes that it cannot read. */
  read(chunk: Buffer): PostgresAnswer | undefined {
    const received = (this.#received = Buffer.concat([this.#received, chunk]));
    if (!/^(?:[RE]$|[RE]\0)/.test(received.toString('latin1', 0, 2))) return strangeAnswer(received);
    while (received.length >= this.#readTo + HEADER_BYTES) {
      const end = this.#readTo + 1 + received.readUInt32BE(this.#readTo + 1);
      if (end > received.length) break;
      const answer = this.#decode(received.subarray(this.#readTo, end));
      if (answer) return answer;
      this.#readTo = end;
    }
    return received.length > MAX_BYTES
      ? probeError<PostgresCause>('query', 'the answer is too long')
      : undefined;
  }

  /** auth_delay and PAM hold back the refusal of a wrong password. */
  excuseHang(): ErrorReading | undefined {
    if (this.#stage !== 'proving') return undefined;
    return probeError('secret', 'PostgreSQL delays its answer to the password, as it may for a wrong one');
  }

  #decode(message: Buffer): PostgresAnswer | undefined {
    const type = message.toString('latin1', 0, 1);
    // The parser never returns from an error or a notice that lacks its end.
    const isCutShort = 'EN'.includes(type) && !message.toString('latin1').endsWith('\0\0');
    if (message.length < HEADER_BYTES || isCutShort) return notPostgres(message);
    // Nor does it know every method of authentication.
    if (type === 'R')
      return this.#authenticate(message.readUInt32BE(HEADER_BYTES), message.subarray(HEADER_BYTES + 4));
    let answer: PostgresAnswer | undefined;
    this.#parser.parse(message, (parsed) => void (answer = this.#hear(parsed)));
    return answer;
  }

  /** Method 0 lets the client in. Any other asks for a password or a ticket. */
  #authenticate(method: number, data: Buffer): PostgresAnswer | undefined {
    const { query, user } = this.#probe;
    if (method === 0) return void (this.#stage = 'authenticated');
    if (this.#login) {
      this.#stage = 'proving';
      return this.#login.answer(method, data);
    }
    return query === undefined
      ? { kind: 'yes' }
      : probeError<PostgresCause>(
          'password',
          `PostgreSQL asks for the password of ${user}, and the probe has none`,
        );
  }

  #hear(message: BackendMessage): PostgresAnswer | undefined {
    const { query } = this.#probe;
    if (message instanceof DatabaseError)
      return query === undefined
        ? healthFrom(message, this.#stage, this.#login !== undefined)
        : errorFrom(message, this.#stage);
    if (message.name === 'dataRow') return this.#leave(firstValue(message as DataRowMessage));
    if (message.name !== 'readyForQuery') return undefined;
    if (query === undefined) return this.#leave({ kind: 'yes' });
    if (this.#stage === 'querying') return this.#leave({ kind: 'no' });
    this.#stage = 'querying';
    this.#send(serialize.query(query));
    return undefined;
  }

  #leave(answer: PostgresAnswer): PostgresAnswer {
    this.#send(serialize.end());
    return answer;
  }
}

/** A server that cannot fork says so in an older protocol: an E, a line of text and a NUL. It is alive, and full. */
function strangeAnswer(received: Buffer): Reading {
  const [, text] = /^E([^\0]+)\n\0$/.exec(received.toString()) ?? [];
  return text ? probeError('overload', quoted(`PostgreSQL says: ${text}`)) : notPostgres(received);
}

function notPostgres(received: Buffer): Reading {
  return probeError('protocol', `the answer is not PostgreSQL: ${sample(received.toString('latin1'), 40)}`);
}

function firstValue({ fields: [value = ''] }: DataRowMessage): PostgresAnswer {
  return value === null ? { kind: 'no' } : { kind: 'value', text: String(value) };
}
