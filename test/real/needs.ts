import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

export function pathOf(program: string): string | undefined {
  const directories = (process.env.PATH ?? '').split(delimiter);
  return directories.map((directory) => join(directory, program)).find((path) => existsSync(path));
}

/** Takes the Debian package of each program, and names those that are still to be installed. */
export function requirePrograms(packages: Record<string, string>): void {
  const missing = Object.keys(packages).filter((program) => pathOf(program) === undefined);
  if (missing.length === 0) return;
  const names = [...new Set(missing.map((program) => packages[program]))].join(' ');
  throw new Error(
    `This test needs ${missing.join(', ')}. Run: apt-get install --no-install-recommends ${names}`,
  );
}
