import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { type HadoopConfig, problemAt } from './description.ts';
import { hdfsGroups } from './hdfs.ts';
import { Settings } from './settings.ts';
import { readSiteFile } from './site-file.ts';
import { Surroundings } from './surroundings.ts';
import { yarnGroups } from './yarn.ts';

export type * from './description.ts';
export type { Fencer, Variable } from './fencers.ts';

/**
 * Reads the site files of a Hadoop configuration directory. `defined` overrides them, and their variables.
 * Throws a ConfigError that names file and cause.
 */
export function readHadoopConfig(
  confDir: string,
  env: NodeJS.ProcessEnv = process.env,
  defined = new Map<string, string>(),
): HadoopConfig {
  checkDirectory(confDir);
  const surroundings = new Surroundings(env, defined);
  const definitionsIn = (...names: string[]) =>
    names.map((name) => join(confDir, name)).flatMap((file) => (existsSync(file) ? readSiteFile(file) : []));
  const core = definitionsIn('core-site.xml', 'hadoop-site.xml');
  const settingsOf = (usualUser: string, name: string, ...later: string[]) =>
    Settings.of([...core, ...definitionsIn(name, ...later)], {
      file: join(confDir, name),
      usualUser,
      surroundings,
    });

  const hdfs = hdfsGroups(settingsOf('hdfs', 'hdfs-site.xml', 'hdfs-rbf-site.xml'));
  const yarn = yarnGroups(settingsOf('yarn', 'yarn-site.xml'));
  return {
    groups: [...hdfs.groups, ...yarn.groups],
    skipped: hdfs.skipped,
    environment: [...surroundings.environment],
    doubts: [...hdfs.doubts, ...yarn.doubts, ...surroundings.doubts()],
  };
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
