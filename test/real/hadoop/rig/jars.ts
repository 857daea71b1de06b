import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export type Distribution = 'hadoop' | 'hbase';

const run = promisify(execFile);
const COPY_JARS = 'org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies';

/** The cached directory that holds a distribution's jars. A change to its POM or Java files makes a new one. */
export async function jarsOf(distribution: Distribution): Promise<string> {
  const source = fileURLToPath(new URL(distribution, import.meta.url));
  const files = readdirSync(source).map((name) => join(source, name));
  const digest = createHash('sha256');
  for (const file of files.toSorted()) digest.update(readFileSync(file));

  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'understudy');
  const directory = join(cache, `${distribution}-${digest.digest('hex').slice(0, 12)}`);
  if (existsSync(directory)) return directory;

  mkdirSync(cache, { recursive: true });
  const partial = mkdtempSync(`${directory}.partial-`);
  try {
    const options = ['-B', '-q', '-DincludeScope=runtime', `-DoutputDirectory=${partial}`];
    await run('mvn', [...options, '-f', join(source, 'pom.xml'), COPY_JARS]);
    await compile(
      files.filter((file) => file.endsWith('.java')),
      partial,
    );
    if (!existsSync(directory)) renameSync(partial, directory);
  } finally {
    rmSync(partial, { recursive: true, force: true });
  }
  return directory;
}

async function compile(sources: string[], jars: string): Promise<void> {
  if (sources.length === 0) return;
  const classes = join(jars, 'classes');
  await run('javac', ['-proc:none', '-cp', join(jars, '*'), '-d', classes, ...sources]);
  await run('jar', ['cf', join(jars, 'clients.jar'), '-C', classes, '.']);
}
