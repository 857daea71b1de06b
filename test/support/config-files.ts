import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

export const EXAMPLE_FILE = 'examples/understudy.yaml';
export const example = readFileSync(EXAMPLE_FILE, 'utf8');

export function scratchDirectory() {
  const directory = mkdtempSync(join(tmpdir(), 'understudy-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  return directory;
}

export function save(content) {
  const file = join(scratchDirectory(), 'understudy.yaml');
  writeFileSync(file, content);
  return file;
}

/** The example, with all that its warm standby may say of its data and its waits. */
export const withPositions = edited(
  '    service:\n      commands:',
  `    rejoin: always
    waitBefore: { coldMove: 0s, stop: 15s }
    timeouts: { switchover: 90s, shutdown: 10m }
    service:
      commands:`,
  edited('        demote:', '        rejoin: ledgerctl rewind\n        demote:'),
);

/** The example with the first occurrence of some text replaced. */
export function edited(before, after, text = example) {
  if (!text.includes(before)) throw new Error(`The example has no ${before}`);
  return text.replace(before, () => after);
}
