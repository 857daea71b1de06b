import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

/** A directory that is kept between runs. It appears only once `fill` has finished, so it is never half full. */
export async function cached(name: string, fill: (directory: string) => Promise<void>): Promise<string> {
  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'understudy');
  const directory = join(cache, name);
  if (existsSync(directory)) return directory;

  mkdirSync(cache, { recursive: true });
  const partial = mkdtempSync(`${directory}.partial-`);
  try {
    await fill(partial);
    if (!existsSync(directory)) renameSync(partial, directory);
  } finally {
    rmSync(partial, { recursive: true, force: true });
  }
  return directory;
}
