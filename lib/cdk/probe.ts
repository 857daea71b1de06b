import type { GroupConfig } from '../core/spec.ts';

export interface HttpProbeOptions {
  /**
   * The path to request.
   * @default "/"
   */
  readonly path?: string;
}

export interface HttpsProbeOptions extends HttpProbeOptions {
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

  /** @internal */
  readonly _config: GroupConfig['health'];

  private constructor(config: GroupConfig['health']) {
    this._config = config;
  }
}
