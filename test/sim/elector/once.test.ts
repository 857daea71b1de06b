import { expect, test } from 'vitest';
import { embeddedHistory, embeddedStatuses } from '../../../lib/elector/status.ts';
import { GROUP, World } from './world.ts';

const statusOf = async (world) => (await world.settle(embeddedStatuses(world.table(), GROUP)))[GROUP];
const historyOf = async (world) =>
  (await world.settle(embeddedHistory(world.table(), GROUP, 50))).map(({ reason }) => reason);

test.each([1, 2, 3, 4, 5])(
  'with lost and late calls, each key runs once and alone (seed %i)',
  async (seed) => {
    const world = new World(seed);
    world.weather({ replyLost: 0.1, dropped: 0.03, throttled: 0.1, late: 0.03, lateness: 3000 });
    const keys = ['mon', 'tue', 'wed', 'thu'];
    const runs = [];
    for (const key of keys) {
      for (const host of ['a', 'b', 'c']) runs.push(world.once(host, key, 12_000));
      await world.until(() => world.log.includes(`begins ${key}`));
      runs.push(world.once('late', key));
    }
    await world.settle(Promise.all(runs));
    expect(world.log).toEqual(keys.flatMap((key) => [`begins ${key}`, `ends ${key}`]));
  },
);

test('a host that is many keys late skips, and what is stored stops growing', async () => {
  const world = new World();
  const run = (number) => world.settle(world.once('a', `key-${1000 + number}`));
  const stored = () => [
    ...['', '#entry', '#state', '#segments'].map((part) => world.items(`elector#${GROUP}${part}`)),
    JSON.parse(world.model.peek({ partition: `elector#${GROUP}#state`, sort: 'runs' })).keys.length,
  ];
  for (let number = 0; number < 500; number++) await run(number);
  expect(await run(0)).toBe(false);
  const before = stored();
  for (let number = 500; number < 510; number++) await run(number);
  expect(stored()).toEqual(before);
});

test('behind a long run only the newest key waits', async () => {
  const world = new World();
  const first = world.once('a', 'one', 40_000);
  await world.pass(10_000);
  const second = world.once('b', 'two').catch(({ message }) => message);
  await world.pass(10_000);
  expect(await statusOf(world)).toMatchObject({
    active: 'a',
    alarms: [],
    reason: 'On a, the run for "one" is under way. b has claimed the run for "two", and has not begun it.',
  });
  const third = world.once('c', 'three');
  expect(await world.settle(second)).toContain('The key "two" is skipped on every host');
  expect(await world.settle(world.once('late', 'two'))).toBe(false);
  await world.settle(Promise.all([first, third]));
  expect(world.log).toEqual(['begins one', 'ends one', 'begins three', 'ends three']);
  expect(await historyOf(world)).toContain(
    'b had not begun the run for "two", and the run for "three" takes its place.',
  );
});

test('a run whose host vanishes is not repeated, raises no alarm, and holds up no later key', async () => {
  const world = new World();
  void world.once('a', 'one', 40_000).catch(() => {});
  await world.pass(10_000);
  world.weather({ caller: 'a', dropped: 1 });
  await world.pass(10_000);
  expect(await statusOf(world)).toMatchObject({
    active: null,
    alarms: [],
    once: { last: { key: 'one', node: 'a', result: 'lost', exitCode: null } },
  });
  expect(await world.settle(Promise.all([world.once('b', 'one'), world.once('c', 'two')]))).toEqual([
    false,
    true,
  ]);
  expect(await historyOf(world)).toEqual([
    'a began the run for "one".',
    expect.stringMatching(/^On a, the run for "one" began at .* lost the lock with no result/),
    'c began the run for "two".',
    expect.stringMatching(/^On c, the run for "two" succeeded in \d+ms\.$/),
  ]);
});

test('a group that is led without --once is refused, and one that was loses its alarms', async () => {
  const world = new World();
  const leader = world.node('old');
  await world.start(leader);
  await expect(world.settle(world.once('a', 'one'))).rejects.toThrow('old leads jobs without --once');
  await world.settle(leader.elector.quit());
  expect((await statusOf(world)).alarms).toEqual(['no-active', 'no-standby']);
  expect(await world.settle(world.once('a', 'one'))).toBe(true);
  expect((await statusOf(world)).alarms).toEqual([]);
});

test('a retired group leaves status, remembers its keys, and comes back with the next', async () => {
  const world = new World();
  await world.settle(world.once('a', 'one'));
  await world.settle(world.node('operator').elector.retire());
  expect([await world.settle(world.once('b', 'one')), await statusOf(world)]).toEqual([false, undefined]);
  await world.settle(world.once('b', 'two'));
  expect((await statusOf(world)).once.last).toMatchObject({ key: 'two', result: 'succeeded', exitCode: 0 });
});

test('nothing runs while the table is out of reach, and the key is not used up', async () => {
  const world = new World();
  const clear = world.weather({ refused: 1 });
  await expect(world.settle(world.once('a', 'one'))).rejects.toThrow('The table is out of reach');
  clear();
  expect(await world.settle(world.once('b', 'one'))).toBe(true);
});
