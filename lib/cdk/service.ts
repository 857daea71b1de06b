import type { HbaseOptions, HdfsOptions, YarnOptions } from '../kinds/services/hadoop/props.ts';
import type { PostgresOptions } from '../kinds/services/postgres/props.ts';
import type { RedisOptions } from '../kinds/services/redis/props.ts';
import type { GroupConfig } from '../spec/group.ts';
import type { Probe } from './probe.ts';

export * from '../kinds/services/hadoop/props.ts';
export * from '../kinds/services/postgres/props.ts';
export * from '../kinds/services/redis/props.ts';

/** Shell commands that run as root on a node, and see UNDERSTUDY_GROUP, UNDERSTUDY_NODE and UNDERSTUDY_EPOCH. */
export interface ServiceCommands {
  /** Makes the service active. */
  readonly promote: string;
  /** Makes the service a standby. */
  readonly demote: string;
  /**
   * Ends the service when `demote` fails or hangs.
   * @default - the next fencing method is used
   */
  readonly kill?: string;
  /**
   * Makes a former active fit to be a standby, such as by rewinding its data.
   * @default - demotion is enough
   */
  readonly rejoin?: string;
  /**
   * Restarts a warm service as a standby: on a failed active, and on a standby that has died.
   * @default - the service is not restarted
   */
  readonly restart?: string;
  /**
   * Points a warm standby at UNDERSTUDY_ACTIVE_IP after each move, within `timeouts.promote`.
   * @default - standbys find the active by themselves
   */
  readonly follow?: string;
  /**
   * Exits 0 while a cold service's process lives, and 1 or 3 when it does not. With a command as the health probe, it
   * lets a crashed service move at once.
   * @default - such a service is given all of `waitBefore.coldMove`
   */
  readonly running?: string;
}

/** One service of a set. Give `systemd`, or else `start`, `stop` and `running`. */
export interface SetMember {
  /** How reasons name it. */
  readonly name: string;
  /** Passes once it is up. */
  readonly health: Probe;
  /**
   * Its unit, which must not be enabled.
   * @default - it has commands instead
   */
  readonly systemd?: string;
  /**
   * Starts it in the background.
   * @default - systemd does
   */
  readonly start?: string;
  /**
   * Stops it.
   * @default - systemd does
   */
  readonly stop?: string;
  /**
   * Exits 0 while its process lives, and 1 or 3 when it does not.
   * @default - systemd knows
   */
  readonly running?: string;
  /**
   * Ends it when `stop` fails or hangs.
   * @default - systemd does, or else the next fencing method is used
   */
  readonly kill?: string;
}

/** How a node is told its role. */
export class Service {
  /** A service with commands of its own. With a `role` probe it is warm: it runs on the standbys too. */
  static commands(commands: ServiceCommands): Service {
    return new Service({ commands });
  }

  /** Units that run on the active only, started in order and stopped in reverse. They must not be enabled. */
  static systemd(...units: string[]): Service {
    return new Service({ systemd: units });
  }

  /** A PostgreSQL primary and its standbys, in place of Patroni. The group needs no probes. */
  static postgres(options: PostgresOptions = {}): Service {
    return new Service({ postgres: options });
  }

  /** A Redis or Valkey primary and its replicas, in place of Sentinel. The group needs no probes. */
  static redis(options: RedisOptions = {}): Service {
    return new Service({ redis: options });
  }

  /** NameNodes, in place of ZKFC. The group needs no probes. */
  static hdfs(options: HdfsOptions): Service {
    return new Service({ hdfs: options });
  }

  /** ResourceManagers, in place of their embedded elector. The group needs no probes. */
  static yarn(options: YarnOptions = {}): Service {
    return new Service({ yarn: options });
  }

  /** HBase masters, which elect themselves. The group needs no probes. */
  static hbase(options: HbaseOptions = {}): Service {
    return new Service({ hbase: options });
  }

  /** Services that run on the active only and move as one, started in order and stopped in reverse. */
  static set(...members: SetMember[]): Service {
    return new Service({
      set: members.map(({ health, ...rest }) => ({ ...rest, health: health._config ?? {} })),
    });
  }

  /** @internal */
  readonly _config: GroupConfig['service'];

  private constructor(config: GroupConfig['service']) {
    this._config = config;
  }
}

// A kind that has no method here fails to compile.
Service satisfies Record<keyof NonNullable<GroupConfig['service']>, unknown>;
