import { createHash } from 'node:crypto';
import { serialize } from 'pg-protocol';
import { type ErrorReading, probeError } from '../../../health/reading.ts';
import type { Connection } from '../common/attempt.ts';
import type { PostgresCause, PostgresProbe } from './definition.ts';
import { MAX_ITERATIONS, SCRAM, Scram } from './scram.ts';

/** What the server may ask for. */
const REQUEST = { clear: 3, md5: 5, sasl: 10, saslChallenge: 11, saslEnding: 12 };

/** Answers PostgreSQL's requests for a password. */
export class PasswordLogin {
  readonly #connection: Pick<Connection<never>, 'socket' | 'confide'>;
  readonly #probe: PostgresProbe;
  readonly #password: string;
  readonly #scram: Scram;

  constructor(
    connection: Pick<Connection<never>, 'socket' | 'confide'>,
    probe: PostgresProbe,
    password: string,
  ) {
    this.#connection = connection;
    this.#probe = probe;
    this.#password = password;
    this.#scram = new Scram(password);
  }

  answer(request: number, data: Buffer): ErrorReading | undefined {
    switch (request) {
      case REQUEST.sasl:
        return this.#send(serialize.sendSASLInitialResponseMessage(SCRAM, this.#scram.opening));
      case REQUEST.saslChallenge: {
        const proof = this.#scram.answer(data.toString());
        if (proof) return this.#send(serialize.sendSCRAMClientFinalMessage(proof));
        return unusable(
          `PostgreSQL's SCRAM challenge is malformed, or has over ${MAX_ITERATIONS} iterations`,
        );
      }
      case REQUEST.saslEnding:
        if (this.#scram.isSigned(data.toString())) return undefined;
        return probeError('protocol', 'the server does not prove that it knows the password');
      case REQUEST.md5:
        return this.#send(serialize.password(`md5${md5(md5(this.#password, this.#probe.user), data)}`));
      case REQUEST.clear:
        if (!this.#probe.tls)
          return unusable('PostgreSQL asks for the password in clear, and the probe has no TLS');
        this.#connection.confide();
        return this.#send(serialize.password(this.#password));
      default:
        return unusable('PostgreSQL asks for something other than a password');
    }
  }

  #send(message: Buffer): undefined {
    this.#connection.socket.write(message);
  }
}

function unusable(detail: string): ErrorReading {
  return probeError<PostgresCause>('password', detail);
}

function md5(text: string, salt: string | Buffer): string {
  return createHash('md5').update(text).update(salt).digest('hex');
}
