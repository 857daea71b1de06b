import { chmodSync, lstatSync, renameSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { SECOND } from '../../../lib/base/time.ts';
import { ROUND_MS } from '../../../lib/failover/upkeep/followers.ts';
import { parseGuardReply } from '../../../lib/guard/protocol.ts';
import { followerDocument } from '../../../lib/spec/document.ts';
import { held, startNode, until } from '../../support/guard-node.ts';
import * as faults from '../faults.ts';
import { FOLLOWER_DOCUMENT } from '../world/followers.ts';
import { World } from '../world/world.ts';
import { callsIn, complaints, settlesOn, story } from './sets-support.ts';

const followers = { tag: { key: 'role', value: 'worker' }, hostname: 'head' };

test.each([
  [{ hostname: 'two words' }, 'followers.hostname'],
  [{ hostname: 'localhost' }, 'followers.hostname'],
  [{ tag: { key: 'role', value: '${aws:username}' } }, 'followers.tag.value'],
])('%j is refused', (mistake, words) => {
  const group = {
    health: { tcp: { port: 1 } },
    service: { systemd: ['x'] },
    followers: { ...followers, ...mistake },
  };
  expect(complaints(group)).toEqual([expect.stringContaining(words)]);
});

describe('on a worker', () => {
  const OTHERS = '127.0.0.1\tlocalhost\r\n# café\n10.9.9.9 other # understudy ledger-2';
  const NOTE = 'echo "$UNDERSTUDY_EPOCH $UNDERSTUDY_ACTIVE_NODE $UNDERSTUDY_ACTIVE_IP" >>ran';

  async function startWorker(command) {
    const documentOf = () => followerDocument({ ...followers, command });
    const node = await startNode({ systemd: ['unused'] }, { documentOf });
    node.write('hosts', OTHERS);
    async function tell(epoch, activeIp, options = {}) {
      const { closed, output } = node.start('follow', epoch, { activeIp, ...options });
      const status = await closed;
      const reply = parseGuardReply(output.stdout);
      expect(status, output.stderr).toBe(reply?.outcome === 'done' ? 0 : 1);
      return reply?.detail ?? reply?.outcome;
    }
    return { node, tell };
  }

  test('it rewrites its own line, runs the command when that changes, and never goes back', async () => {
    const { node, tell } = await startWorker(NOTE);
    chmodSync(node.path('hosts'), 0o640);
    for (const epoch of [1, 1, 2]) expect(await tell(epoch, '10.0.0.1')).toBe('done');
    expect(await tell(4, '10.0.0.2', { node: 'b' })).toBe('done');
    rmSync(node.path('run'), { recursive: true });
    expect(await tell(3, '10.0.0.1')).toBe('stale');
    expect(await tell(5, '10.0.0.1', { deadline: 1000 })).toBe('expired');
    expect(await tell(4, '10.0.0.2')).toBe('done');
    expect(node.read('hosts')).toBe(`${OTHERS}\n10.0.0.2 head # understudy ledger\n`);
    expect(statSync(node.path('hosts')).mode & 0o777).toBe(0o640);
    expect(node.ran()).toEqual(['1 a 10.0.0.1', '4 b 10.0.0.2']);
  });

  test('a command that failed runs again, even for the address that it once succeeded with', async () => {
    const { node, tell } = await startWorker(`${NOTE}; test ! -e broken || { echo no agent; exit 4; }`);
    await tell(1, '10.0.0.1');
    node.write('broken');
    expect(await tell(2, '10.0.0.2')).toContain('command exited with 4; its output is in');
    rmSync(node.path('broken'));
    for (const epoch of [3, 3]) expect(await tell(epoch, '10.0.0.1')).toBe('done');
    expect(node.ran()).toHaveLength(3);
  });

  test('the hosts file does not wait for an earlier command, and the next command does', async () => {
    const { node, tell } = await startWorker(held('agent'));
    const first = tell(1, '10.0.0.1');
    await node.pidOf('agent');
    const second = tell(2, '10.0.0.2');
    await until(() => node.read('hosts').includes('10.0.0.2 head'));
    node.release('agent');
    expect(await Promise.all([first, second])).toEqual(['done', 'done']);
    expect(node.ran()).toEqual(['agent', 'agent-ended', 'agent', 'agent-ended']);
  });

  test('groups that write at once lose no line, a link stays a link, and a rival line is reported', async () => {
    const { node, tell } = await startWorker(undefined);
    renameSync(node.path('hosts'), node.path('real'));
    symlinkSync('real', node.path('hosts'));
    const replies = await Promise.all(['x', 'y', 'z'].map((group) => tell(1, '10.0.0.1', { group })));
    expect(node.read('real').match(/head # understudy/g)).toHaveLength(3);
    expect(lstatSync(node.path('hosts')).isSymbolicLink()).toBe(true);
    expect(replies).toContainEqual(expect.stringContaining('another line'));
  });
});

async function startWith(count: number) {
  const world = new World({
    followers: count,
    config: { probeEvery: '2s', failAfter: { unhealthy: '4s', silent: '4s' } },
  });
  const knowing = (node) =>
    [...world.followers.values()].filter(({ ip }) => ip === world.node(node).host.privateIp).length;
  await world.begin();
  return { world, workers: [...world.followers.values()], hire: () => world.hire(), knowing };
}

test('500 workers learn of a failover from one call, and those that were away or are new catch up', async () => {
  const { world, workers, hire, knowing } = await startWith(500);
  await world.until(() => knowing('a') === 500 && world.checker.isProtecting);
  const calls = callsIn(world);
  const away = workers.slice(0, 60);
  for (const worker of away) worker.agentReachable = false;
  for (const worker of workers.slice(60, 63)) worker.isBroken = true;

  world.inject(faults.crash('a'));
  await settlesOn(world, 'b');
  expect(await world.until(() => knowing('b') === 440)).toBeLessThan(2 * SECOND);
  expect(calls.filter(({ Targets }) => Targets)).toHaveLength(1);

  await world.run(2 * ROUND_MS + 5 * SECOND);
  for (const worker of away) worker.agentReachable = true;
  hire();
  expect(await world.until(() => knowing('b') === 501)).toBeLessThan(ROUND_MS);
  expect((await story(world)).match(/.*follow.*/g)).toEqual([
    '3 of 500 followers failed to follow b (i-f0000060: no agent), and will be told again.',
  ]);
});

test('workers that have seen a later epoch than the table are not lost', async () => {
  const { world, workers, knowing } = await startWith(2);
  workers[0].epoch = 40;
  await world.until(() => knowing('a') === 2, 2 * ROUND_MS);
  expect(workers[0].epoch).toBe(41);
  expect(world.shown.epoch).toBe(1);
});

test('followers that cannot be told hold up no failover, and are reported once', async () => {
  const { world } = await startWith(1);
  world.cloud.ssm.documents.delete(FOLLOWER_DOCUMENT);
  await world.until(() => world.checker.isProtecting);
  world.inject(faults.crash('a'));
  expect(await settlesOn(world, 'b')).toBeLessThan(5 * SECOND);
  await world.run(ROUND_MS);
  expect((await story(world)).match(/The followers cannot be told that b is active/g)).toHaveLength(1);
});
