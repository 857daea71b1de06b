import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { installCommand } from '../../../scripts/install-command.js';
import { publishFiles } from '../../../scripts/publish-files.js';
import { scratchDirectory } from '../../support/config-files.ts';

function tree(files) {
  const root = scratchDirectory();
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), typeof content === 'string' ? content : JSON.stringify(content));
  }
  return root;
}

const RECORD = 'node_modules/.package-lock.json';
const one = (version) => ({ 'node_modules/one': { version } });
const lock = {
  packages: { '': {}, ...one('2.0.0'), 'node_modules/for-mac': { version: '1.0.0', optional: true } },
};
const unpacked = { 'node_modules/one/package.json': {} };

test.each([
  ['absent', {}, 'npm ci'],
  ['half installed', unpacked, 'npm ci'],
  ['cut short in its record', { ...unpacked, [RECORD]: '{"pack' }, 'npm ci'],
  ['outdated', { ...unpacked, [RECORD]: { packages: one('1.0.0') } }, 'npm install --no-save'],
  ['short of a new package', { [RECORD]: { packages: {} } }, 'npm install --no-save'],
  ['short of a deleted package', { [RECORD]: { packages: one('2.0.0') } }, 'npm install --no-save'],
  ['complete', { ...unpacked, [RECORD]: { packages: one('2.0.0') } }, undefined],
])('node_modules that is %s', (_, files, command) => {
  expect(installCommand(tree({ 'package-lock.json': lock, ...files }))).toBe(command);
});

test('a build replaces what changed, removes what is stale, and leaves the rest untouched', () => {
  const dist = tree({ 'lib/same': 'same', 'lib/changed': 'old', 'stale/file': '' });
  const before = statSync(join(dist, 'lib/same')).ino;
  publishFiles(tree({ 'lib/same': 'same', 'lib/changed': 'new', 'added/file': '' }), dist);
  expect(readdirSync(dist, { recursive: true, encoding: 'utf8' }).sort()).toEqual([
    'added',
    'added/file',
    'lib',
    'lib/changed',
    'lib/same',
  ]);
  expect(readFileSync(join(dist, 'lib/changed'), 'utf8')).toBe('new');
  expect(statSync(join(dist, 'lib/same')).ino).toBe(before);
});
