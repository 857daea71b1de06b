import { mkdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { held, isRunning, startNode } from '../../support/guard-node.ts';

const SCRIPTS = { 'restart-standby': 'restart', repoint: 'follow' };

/** Each notes that it ran, and the first to find its `.slow` file waits to be released. */
const script = (name) =>
  `if rm ${name}.slow 2>/dev/null; then ${held(name)}; else echo ${name} $UNDERSTUDY_EPOCH >>ran; fi`;
const commands = Object.fromEntries(
  ['promote', 'demote', 'kill', 'rejoin', 'restart', 'follow'].map((name) => [name, script(name)]),
);

/** Starts an action, and waits until the service's part of it runs. */
async function begin(node, action, epoch) {
  const name = SCRIPTS[action] ?? action;
  node.write(`${name}.slow`);
  const guard = node.start(action, epoch);
  return { ...guard, command: await node.pidOf(name), release: () => node.release(name) };
}

describe.each(Object.entries(SCRIPTS))('%s', (action, name) => {
  test('runs each time, until a promotion in its epoch or anything in a later one', async () => {
    const node = await startNode({ commands });
    expect(await node.send(action, 2, { deadline: 0 })).toMatchObject({ outcome: 'expired', epoch: 0 });
    expect(await node.send(action, 2)).toMatchObject({ outcome: 'done', epoch: 2 });
    expect(await node.outcome(action, 2)).toBe('done');
    expect(await node.outcome(action, 1)).toBe('stale');
    expect(await node.outcome('promote', 1)).toBe('stale');
    expect(await node.outcome('promote', 2)).toBe('done');
    expect(await node.outcome(action, 2)).toBe('stale');
    expect(await node.outcome(action, 3)).toBe('done');
    expect(node.ran()).toEqual([`${name} 2`, `${name} 2`, 'promote 2', `${name} 3`]);
  });

  test('may follow a demotion, which stays final and still permits a rejoin', async () => {
    const node = await startNode({ commands });
    await node.send('demote', 4);
    expect(await node.outcome(action, 4)).toBe('done');
    expect(await node.outcome('promote', 4)).toBe('stale');
    expect(await node.outcome('rejoin', 4)).toBe('done');
  });

  test('saves a later epoch in words that earlier releases know', async () => {
    const node = await startNode({ commands });
    await node.send('demote', 4);
    await node.send(action, 5);
    expect([node.read('state/ledger.state'), node.read('state/ledger.demoted')]).toEqual([
      '1 5 restart\n',
      '4\n',
    ]);
    expect(await node.outcome('restart', 5)).toBe('done');
    expect(node.ran().at(-1)).toBe('restart 5');
  });

  test('fails without its command, and with a corrupt state file', async () => {
    const bare = await startNode({ commands: { promote: 'true', demote: 'true' } });
    expect(await bare.send(action, 1)).toMatchObject({
      outcome: 'failed',
      detail: `there is no ${name} command`,
    });
    const node = await startNode({ commands });
    mkdirSync(node.path('state'));
    node.write('state/ledger.state', '1 5');
    expect(await node.outcome(action, 9)).toBe('failed');
    expect(node.ran()).toEqual([]);
  });

  test.each(['promote', 'demote', 'restart-standby'])('waits for a running %s', async (other) => {
    const node = await startNode({ commands });
    const running = await begin(node, other, 1);
    expect(await node.send(action, 2)).toMatchObject({ outcome: 'busy', epoch: 1 });
    running.release();
    expect((await running.reply()).outcome).toBe('done');
  });
});

test('a restart is void after a reboot, and a repoint is not', async () => {
  const follow = 'echo $UNDERSTUDY_ACTIVE_IP >>ran';
  const node = await startNode({ commands: { ...commands, follow } });
  const { boot } = node;
  await node.reboot();
  expect(await node.outcome('restart-standby', 1, { boot })).toBe('rebooted');
  expect(await node.outcome('restart-standby', 1, { boot: undefined })).toBe('rebooted');
  expect(await node.outcome('repoint', 1, { boot, activeIp: '10.0.0.9' })).toBe('done');
  expect(node.ran()).toEqual(['10.0.0.9']);
});

test.each([
  ['restart-standby', 'demote', 1],
  ['restart-standby', 'kill', 1],
  ['repoint', 'fence', 1],
  ['repoint', 'repoint', 2],
  ['repoint', 'promote', 2],
  ['repoint', 'restart', 2],
])('a running %s of epoch 1 is ended by a %s of epoch %i', async (action, other, epoch) => {
  const node = await startNode({ commands });
  const running = await begin(node, action, 1);
  expect(await node.outcome(other, epoch)).toMatch(/done|killed/);
  expect(isRunning(running.command)).toBe(false);
  expect((await running.reply()).outcome).toBe('stale');
});

test.each([
  ['restart-standby', { promote: 2, restart: 2 }],
  ['repoint', { repoint: 1, promote: 1, restart: 1, 'restart-standby': 2, rejoin: 2 }],
])('a running %s of epoch 1 keeps out %j', async (action, others) => {
  const node = await startNode({ commands });
  const running = await begin(node, action, 1);
  for (const [other, epoch] of Object.entries(others)) expect(await node.outcome(other, epoch)).toBe('busy');
  running.release();
  expect((await running.reply()).outcome).toBe('done');
});
