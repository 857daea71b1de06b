import type { GroupConfig } from '../spec/group.ts';

/** A SecureString in Parameter Store, which the watchers read as they run. */
export interface ProbeSecret {
  /** Its name as plain text, such as `/db/probe`. */
  readonly parameter: string;
}

export interface ProbeTls {
  /**
   * The certificates to trust, as PEM text.
   * @default - the public authorities that Node trusts
   */
  readonly ca?: string;
  /**
   * The name that the node's certificate must bear.
   * @default - the node's private address
   */
  readonly serverName?: string;
}

export interface LoginProbeOptions {
  /** @default - none */
  readonly password?: ProbeSecret;
  /** @default - no TLS */
  readonly tls?: ProbeTls;
}

export interface HttpProbeOptions {
  /**
   * The path to request.
   * @default "/"
   */
  readonly path?: string;
  /**
   * Headers to add. One that holds a credential must be a secret.
   * @default - none
   */
  readonly headers?: Record<string, string | ProbeSecret>;
  /**
   * The status, or the statuses, with which the probe passes.
   * @default - any 2xx
   */
  readonly status?: number | number[];
  /**
   * Text that must be in the first 64 KiB of the body. Not for `position`.
   * @default - the body is not read
   */
  readonly bodyContains?: string;
}

export interface HttpsProbeOptions extends HttpProbeOptions, ProbeTls {}

export interface PostgresProbeOptions extends LoginProbeOptions {
  /** @default 5432 */
  readonly port?: number;
  /**
   * A query whose first value must be true, or for `position` a whole number or a pg_lsn.
   * @default - the probe passes when the server takes connections, and needs no account
   */
  readonly query?: string;
  /** @default "understudy" */
  readonly user?: string;
  /** @default "understudy" */
  readonly database?: string;
}

export interface MysqlProbeOptions extends LoginProbeOptions {
  /** @default 3306 */
  readonly port?: number;
  /**
   * A query whose first value must be 1, or for `position` a whole number.
   * @default - the probe passes when it can log in
   */
  readonly query?: string;
  /** @default "understudy" */
  readonly user?: string;
  /** @default - none */
  readonly database?: string;
}

export interface RedisProbeOptions extends LoginProbeOptions {
  /** @default 6379 */
  readonly port?: number;
  /** @default - Redis's default user */
  readonly user?: string;
  /**
   * Fields of INFO and the values that they must have, such as `{ role: 'master' }`. Not for `position`.
   * @default - the probe passes when the server takes clients, and needs no password
   */
  readonly info?: Record<string, string>;
  /**
   * For `position`, the field of INFO that holds it.
   * @default "master_repl_offset"
   */
  readonly field?: string;
  /**
   * The section of INFO that has the fields.
   * @default "replication"
   */
  readonly section?: string;
}

/** A question that the watchers put to a node's primary private address, on a new connection each time. */
export class Probe {
  /** Passes when the port accepts a connection. */
  static tcp(port: number): Probe {
    return new Probe({ tcp: { port } });
  }

  /** Passes when a GET succeeds. */
  static http(port: number, options: HttpProbeOptions = {}): Probe {
    return new Probe({ http: { ...options, port } });
  }

  /** Passes when a GET over TLS succeeds. */
  static https(port: number, options: HttpsProbeOptions = {}): Probe {
    return new Probe({ https: { ...options, port } });
  }

  /** Passes when PostgreSQL takes connections, or answers a query with true. */
  static postgres(options: PostgresProbeOptions = {}): Probe {
    return new Probe({ postgres: options });
  }

  /** Passes when MySQL or MariaDB lets the probe log in, or answers a query with 1. */
  static mysql(options: MysqlProbeOptions = {}): Probe {
    return new Probe({ mysql: options });
  }

  /** Passes when Redis or Valkey takes clients, or when its INFO has the given values. */
  static redis(options: RedisProbeOptions = {}): Probe {
    return new Probe({ redis: options });
  }

  /** Passes when a shell command, run on the node as root, exits 0. For `position`, it prints a whole number. */
  static command(command: string): Probe {
    return new Probe({ command });
  }

  /** @internal */
  readonly _config: GroupConfig['health'];

  private constructor(config: GroupConfig['health']) {
    this._config = config;
  }
}

// A kind that has no method here fails to compile.
Probe satisfies Record<keyof NonNullable<GroupConfig['health']>, unknown>;
