import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { HadoopConfig } from './description.ts';
import { hdfsGroups } from './hdfs.ts';
import { Settings } from './settings.ts';
import { readSiteFile } from './site-file.ts';
import { problemAt } from './source.ts';
import { yarnGroups } from './yarn.ts';

export type * from './description.ts';
export type { Fencer, Variable } from './fencers.ts';

/** Reads the site files of a Hadoop configuration directory. Throws a ConfigError that names file and cause. */
export function readHadoopConfig(confDir: string, env: NodeJS.ProcessEnv = process.env): HadoopConfig {
  checkDirectory(confDir);
  const consulted = new Set<string>();
  const environment = (name: string) => {
    consulted.add(name);
    return Object.hasOwn(env, name) ? env[name] : undefined;
  };
  const definitionsIn = (file: string) => (existsSync(file) ? readSiteFile(file) : []);
  const core = definitionsIn(join(confDir, 'core-site.xml'));
  const settingsOf = (name: string) => {
    const file = join(confDir, name);
    return new Settings([...core, ...definitionsIn(file)], file, environment);
  };

  const { groups, skipped } = hdfsGroups(settingsOf('hdfs-site.xml'));
  const yarn = yarnGroups(settingsOf('yarn-site.xml'));
  return { groups: [...groups, ...yarn], skipped, environment: [...consulted] };
}

function checkDirectory(confDir: string): void {
  const refuse = (cause: string) =>
    problemAt({ file: confDir }, `${cause}; give Hadoop's configuration directory, such as /etc/hadoop/conf`);
  if (!existsSync(confDir)) throw refuse('no such directory');
  if (!statSync(confDir).isDirectory()) throw refuse('is not a directory');
  if (!['hdfs-site.xml', 'yarn-site.xml'].some((name) => existsSync(join(confDir, name)))) {
    throw refuse('holds neither hdfs-site.xml nor yarn-site.xml');
  }
}
