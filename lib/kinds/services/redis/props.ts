export interface RedisOptions {
  /** @default 6379 */
  readonly port?: number;
  /** @default - that of the server on the port, or of the installed package */
  readonly configFile?: string;
  /**
   * The systemd unit that runs the server.
   * @default - found on the node
   */
  readonly unit?: string;
}
