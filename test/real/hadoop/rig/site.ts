import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { quote } from '../../../../lib/guard/shell.ts';
import type { Machine, Program } from '../../../support/network/rig.ts';
import { type Distribution, jarsOf } from './jars.ts';

/** Where a daemon listens. Nothing listens anywhere else. */
export interface Place {
  /** An IPv4 address. */
  host: string;
  /** The port that a watcher probes. */
  port: number;
  /** Up to four more are needed. By default, those just above `port`. */
  morePorts?: number[];
}

export interface Daemon extends Place {
  name: string;
  confDir: string;
  /** Shell text that runs the daemon in the foreground, as the shell's own process. It may be run again. */
  start: string;
}

export type Settings = Record<string, string | number | boolean>;

const LOG4J = `log4j.rootLogger=\${rig.level},stderr
log4j.appender.stderr=org.apache.log4j.ConsoleAppender
log4j.appender.stderr.target=System.err
log4j.appender.stderr.layout=org.apache.log4j.PatternLayout
log4j.appender.stderr.layout.ConversionPattern=%d{ISO8601} %p %c{1}: %m%n
log4j.logger.org.apache.hadoop.util.NativeCodeLoader=ERROR
`;

const LAUNCHERS: Record<Distribution, Record<string, string>> = {
  hadoop: { hdfs: 'launcher.sh', yarn: 'launcher.sh', mapred: 'launcher.sh' },
  hbase: { hbase: 'launcher.sh', 'hbase-daemon.sh': 'hbase-daemon.sh' },
  livy: { livy: 'launcher.sh', 'spark-submit': 'spark-submit.sh' },
};

/** The directory of one rig: launchers in `bin`, and a directory for each daemon. */
export class Site {
  readonly directory: string;
  readonly bin: string;

  private constructor(directory: string) {
    this.directory = directory;
    this.bin = join(directory, 'bin');
  }

  static async create(directory: string, distribution: Distribution): Promise<Site> {
    const jars = await jarsOf(distribution);
    const site = new Site(directory);
    for (const path of [site.bin, site.path('tmp')]) mkdirSync(path, { recursive: true });
    writeFileSync(site.path('log4j.properties'), LOG4J);
    writeFileSync(site.path('hosts'), `127.0.0.1 localhost ${hostname()}\n`);
    for (const [program, source] of Object.entries(LAUNCHERS[distribution])) {
      const head = `#!/bin/sh\nrig=${quote(directory)} jars=${quote(jars)} program=${program}\n`;
      const body = readFileSync(new URL(source, import.meta.url), 'utf8');
      writeFileSync(join(site.bin, program), head + body, { mode: 0o755 });
    }
    return site;
  }

  path(...parts: string[]): string {
    return join(this.directory, ...parts);
  }

  /** Writes the configuration directory of a daemon, or of the `client`, and returns it. */
  configure(name: string, files: Record<string, Settings>): string {
    const confDir = this.path(name, 'conf');
    mkdirSync(confDir, { recursive: true });
    const core = { 'hadoop.tmp.dir': this.path(name, 'data'), ...files['core-site.xml'] };
    for (const [file, settings] of Object.entries({ ...files, 'core-site.xml': core })) {
      writeFileSync(join(confDir, file), toXml(settings));
    }
    return confDir;
  }

  /** Shell text, to which more arguments can be appended. */
  command(program: string, confDir: string, ...words: string[]): string {
    return [join(this.bin, program), '--config', confDir, ...words].map(quote).join(' ');
  }

  daemon(name: string, place: Place, files: Record<string, Settings>, [program, ...words]: Words): Daemon {
    const confDir = this.configure(name, files);
    return { ...place, name, confDir, start: `exec ${this.command(program, confDir, ...words)}` };
  }

  zooKeeper(place: Place, program: string): Daemon {
    const file = this.path('zookeeper', 'conf', 'zoo.cfg');
    const daemon = this.daemon('zookeeper', place, {}, [program, 'zookeeper', file]);
    const settings = {
      tickTime: 500,
      maxSessionTimeout: 900_000,
      dataDir: this.path('zookeeper', 'data'),
      clientPortAddress: place.host,
      clientPort: place.port,
      'admin.enableServer': false,
    };
    const lines = Object.entries(settings).map(([key, value]) => `${key}=${value}\n`);
    writeFileSync(file, lines.join(''));
    return daemon;
  }
}

type Words = [program: string, ...words: string[]];

/** Resolves once it listens. A JVM may take minutes to start on a busy machine. */
export async function startDaemon(host: Machine, daemon: Daemon, env = {}): Promise<Program> {
  const program = host.start(daemon.start, { env });
  const dial = `until : </dev/tcp/${daemon.host}/${daemon.port}; do sleep 0.2; done 2>/dev/null`;
  await host.run(`timeout 300 bash -c ${quote(dial)}`).catch((cause: unknown) => {
    throw new Error(`${daemon.name} did not start:\n${program.stderr().slice(-3000)}`, { cause });
  });
  return program;
}

/** Port 0 is the place's own, and 1 to 4 are its others. */
export function portOf({ port, morePorts }: Place, index: number): number {
  const chosen = index === 0 || !morePorts ? port + index : morePorts[index - 1];
  if (chosen === undefined) throw new RangeError(`the daemon at port ${port} needs ${index} more ports`);
  return chosen;
}

export function addressOf(place: Place, index = 0): string {
  return `${place.host}:${portOf(place, index)}`;
}

export function merged(parts: Settings[]): Settings {
  return Object.fromEntries(parts.flatMap((part) => Object.entries(part)));
}

function toXml(settings: Settings): string {
  const properties = Object.entries(settings).map(
    ([name, value]) => `  <property><name>${name}</name><value><![CDATA[${value}]]></value></property>\n`,
  );
  return `<configuration>\n${properties.join('')}</configuration>\n`;
}
