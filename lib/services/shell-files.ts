import { readFileSync } from 'node:fs';

const sources: Record<string, string> = {};

/** A script beside this file, without comments and indentation, which would take room from the commands and the template. */
export function source(file: string): string {
  return (sources[file] ??= readFileSync(new URL(file, import.meta.url), 'utf8')
    .split('\n')
    .map((line) => line.trim())
    .filter((line) => line !== '' && !line.startsWith('#'))
    .join('\n'));
}
