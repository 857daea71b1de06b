import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { startNode } from './node.ts';

/** Each file says something about a unit: see systemctl.sh. */
async function nodeWith(files = {}, systemd = ['db', 'app']) {
  const node = await startNode(
    { systemd },
    { systemctl: readFileSync(new URL('./systemctl.sh', import.meta.url), 'utf8') },
  );
  for (const [name, text] of Object.entries(files)) node.write(name, text);
  return node;
}
const RUNNING = { 'db.state': 'active', 'app.state': 'active' };

test('units start in order, even after failing, and stop in reverse', async () => {
  const node = await nodeWith({ 'db.state': 'failed' }, ['db', 'app@a\\x2db']);
  expect(await node.outcome('promote', 1)).toBe('done');
  expect(await node.outcome('demote', 2)).toBe('done');
  expect(node.ran()).toEqual(['start db', 'start app@a\\x2db', 'stop app@a\\x2db', 'stop db']);
});

test('a unit that cannot start ends the promotion', async () => {
  const node = await nodeWith({ 'db.broken': '' });
  const reply = await node.send('promote', 1);
  expect(reply).toMatchObject({ outcome: 'failed', detail: expect.stringContaining('Job for db failed') });
  expect(node.ran()).toEqual([]);
});

test('a unit that is still stopping has not stepped down, and is killed for good', async () => {
  const node = await nodeWith({ ...RUNNING, 'db.hung': '' });
  const reply = await node.send('demote', 1);
  expect(reply).toMatchObject({ outcome: 'failed', detail: expect.stringContaining('db is deactivating') });
  node.write('db.state', 'active');
  expect(await node.outcome('kill', 1)).toBe('killed');
  expect(node.read('db.state')).toBe('failed\n');
  expect(await node.outcome('kill', 1)).toBe('nothing-to-kill');
});

test.each(['db.immortal', 'no-bus'])('with %s, a fence proves nothing', async (fault) => {
  const node = await nodeWith({ ...RUNNING, [fault]: '' });
  expect(await node.outcome('fence', 1)).toBe('failed');
});

test('restart clears away what is left, and the promotion follows in the same epoch', async () => {
  const node = await nodeWith({ 'db.state': 'active', 'db.hung': '' });
  expect(await node.outcome('restart', 1)).toBe('done');
  expect(await node.send('inspect', 0)).toMatchObject({ running: false });
  expect(await node.outcome('promote', 1)).toBe('done');
});

test.each([
  [{ 'db.state': 'failed', 'db.enabled': 'static' }, false, false],
  [{ 'app.state': 'activating' }, true, false],
  [{ 'app.enabled': 'enabled' }, false, true],
])('inspect reads %j', async (files, running, enabled) => {
  const node = await nodeWith(files);
  expect(await node.send('inspect', 0)).toMatchObject({ outcome: 'done', running, enabled });
});

test('inspect does not guess when systemd gives no answer', async () => {
  const reply = await (await nodeWith({ 'no-bus': '' })).send('inspect', 0);
  expect(reply).toMatchObject({ outcome: 'failed', detail: expect.stringContaining('bus') });
  expect(reply.running).toBeUndefined();
});
