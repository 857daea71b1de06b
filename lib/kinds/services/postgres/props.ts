export interface PostgresOptions {
  /**
   * Whether each commit waits for a standby, so that no single fault loses one that was acknowledged.
   * @default true
   */
  readonly synchronous?: boolean;
  /** @default 5432 */
  readonly port?: number;
  /** @default - that of the server on the port, or of the installed package */
  readonly dataDirectory?: string;
  /**
   * The systemd unit that runs the server.
   * @default - found on the node
   */
  readonly unit?: string;
  /**
   * The role as which nodes stream from each other. Its password is in the server account's .pgpass.
   * @default - the one that the standbys use
   */
  readonly replicationUser?: string;
}
