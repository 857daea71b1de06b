import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { cached } from '../../cache.ts';
import { requirePrograms } from '../../needs.ts';

export type Distribution = 'hadoop' | 'hbase' | 'livy';

const run = promisify(execFile);
const COPY_JARS = 'org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies';

/** The cached directory that holds a distribution's jars. A change to its POM or Java files makes a new one. */
export async function jarsOf(distribution: Distribution): Promise<string> {
  requirePrograms({ java: 'default-jdk-headless', javac: 'default-jdk-headless', mvn: 'maven' });
  const source = fileURLToPath(new URL(distribution, import.meta.url));
  const files = readdirSync(source).map((name) => join(source, name));
  const digest = createHash('sha256');
  for (const file of files.toSorted()) digest.update(readFileSync(file));

  return cached(`${distribution}-${digest.digest('hex').slice(0, 12)}`, async (directory) => {
    const options = ['-B', '-q', '-DincludeScope=runtime', `-DoutputDirectory=${directory}`];
    await run('mvn', [...options, '-f', join(source, 'pom.xml'), COPY_JARS]);
    await compile(
      files.filter((file) => file.endsWith('.java')),
      directory,
    );
  });
}

async function compile(sources: string[], jars: string): Promise<void> {
  if (sources.length === 0) return;
  const classes = join(jars, 'classes');
  await run('javac', ['-proc:none', '-cp', join(jars, '*'), '-d', classes, ...sources]);
  await run('jar', ['cf', join(jars, 'clients.jar'), '-C', classes, '.']);
}
