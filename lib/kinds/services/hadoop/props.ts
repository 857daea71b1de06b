/** How a Hadoop or HBase daemon is installed on its nodes. */
export interface DaemonOptions {
  /**
   * The account that the daemon runs as.
   * @default - "hdfs", "yarn" or "hbase"
   */
  readonly user?: string;
  /**
   * Where the launchers are.
   * @default - on the PATH
   */
  readonly binDir?: string;
  /**
   * The daemon's configuration.
   * @default - where the launchers look
   */
  readonly confDir?: string;
  /**
   * Run as root to start a dead daemon. It must not wait for the daemon to exit.
   * @default - the launcher's own start command, as `user`
   */
  readonly start?: string;
  /**
   * Each node's host name, as Hadoop's configuration has it. Required with Kerberos.
   * @default - the nodes go by their private addresses
   */
  readonly hosts?: { readonly [node: string]: string };
}

export interface WebTls {
  /**
   * The certificates to trust, as PEM text.
   * @default - the public authorities that Node trusts
   */
  readonly ca?: string;
}

export interface KerberosOptions {
  /** The daemon's own. `_HOST` stands for the node's host name. */
  readonly principal: string;
  readonly keytab: string;
  /** Where /jmx can be read without Kerberos. */
  readonly webPort: number;
  /**
   * Set if that port speaks HTTPS.
   * @default - plain HTTP
   */
  readonly tls?: WebTls;
}

export interface HadoopOptions extends DaemonOptions {
  /**
   * The daemon's RPC port. For a ResourceManager, the admin port.
   * @default - 8020 for HDFS, and 8033 for YARN
   */
  readonly port?: number;
  /**
   * Hadoop's id for each node.
   * @default - the nodes' own names
   */
  readonly ids?: { readonly [node: string]: string };
  /**
   * Makes transitions go through Hadoop's command line on the node.
   * @default - the cluster uses simple authentication
   */
  readonly kerberos?: KerberosOptions;
}

export enum SharedEdits {
  /** JournalNodes, which reject a deposed NameNode's writes. */
  JOURNAL = 'journal',
  /** Anything else, so the old active must be proved inactive. */
  DIRECTORY = 'directory',
}

export interface HdfsOptions extends HadoopOptions {
  readonly sharedEdits: SharedEdits;
  /**
   * Required with Kerberos.
   * @default - `understudy haadmin -ns` takes the group's name
   */
  readonly nameservice?: string;
}

export enum YarnStateStore {
  FILESYSTEM = 'filesystem',
  /** The only one that rejects a deposed ResourceManager's writes. */
  ZOOKEEPER = 'zookeeper',
  OTHER = 'other',
}

export interface YarnOptions extends HadoopOptions {
  /**
   * Where the ResourceManagers keep their state.
   * @default YarnStateStore.FILESYSTEM
   */
  readonly stateStore?: YarnStateStore;
}

export interface HbaseOptions extends DaemonOptions {
  /**
   * The masters' `hbase.master.info.port`.
   * @default 16010
   */
  readonly webPort?: number;
  /**
   * Set if that port speaks HTTPS.
   * @default - plain HTTP
   */
  readonly tls?: WebTls;
}
