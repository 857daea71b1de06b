import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../../lib/base/time.ts';
import { groupSchema } from '../../../lib/spec/rules.ts';
import { storedForm, storedState } from '../../../lib/store/state-format.ts';
import { keys } from '../../../lib/store/table.ts';
import { lag, loseHost, terminate } from '../faults.ts';
import { QUARANTINE, type SimNode } from '../world/node.ts';
import { GROUP, type Options, probeOf } from '../world/setup.ts';
import { World } from '../world/world.ts';

/** A table as that release left it in its own simulator. */
const released = (name: string) => readFileSync(new URL(`table-${name}.jsonl`, import.meta.url), 'utf8');

// In this one, a took over from b, which is isolated and stopped.
const RELEASED = released('0.1.0');

function load(items: string, options: Options) {
  const world = new World(options);
  for (const line of items.trim().split('\n')) world.table.call('PutItem', { Item: JSON.parse(line) });
  return world;
}

function isolateAndStop({ cloud }: World, { instance }: SimNode) {
  cloud.ec2.fleet.setGroups(instance.interfaces[0], [QUARANTINE]);
  cloud.ec2.fleet.stop(instance);
}

function serve(world: World, node: SimNode) {
  world.activateByHand(node);
  world.placeAddress(world.addresses[0], node);
  world.checker.begin(node);
}

function watch(world: World) {
  for (const watcher of world.watchers) watcher.schedule();
}

async function upgrade(items: string) {
  const world = load(items, { config: { rejoin: 'manual' } });
  const [a, b] = world.nodes;
  serve(world, a);
  isolateAndStop(world, b);
  watch(world);
  await world.run(20 * SECOND);
  return { world, b };
}

test("0.1.0's table keeps its active, its epoch, its history, and the way to undo its fence", async () => {
  const { world, b } = await upgrade(RELEASED);
  expect(await world.status()).toMatchObject({ active: 'a', epoch: 3, nodes: { b: { role: 'fenced' } } });
  expect((await world.history()).length).toBeGreaterThanOrEqual(12);
  expect(await world.ask({ verb: 'rejoin', node: 'b' })).toMatchObject({ outcome: 'done' });
  expect([b.powered, b.hasOwnGroups, world.active]).toEqual([true, true, 'a']);
});

test('a stored group is watched even if a deploy would now refuse it', async () => {
  const hasty = RELEASED.replace(
    '\\"rejoin\\":\\"manual\\"',
    '$&,\\"failAfter\\":{\\"unhealthy\\":\\"300ms\\"},\\"probeEvery\\":\\"1s\\"',
  );
  const { config } = JSON.parse(JSON.parse(hasty.split('\n')[0]).body.S);
  expect(groupSchema.safeParse(config).success).toBe(false);
  const { world } = await upgrade(hasty);
  expect(await world.status()).toMatchObject({ active: 'a', nodes: { a: { health: 'healthy' } } });
});

// In 0.2.0's tables, a has lost its host.
const service = { scripts: ['kill', 'rejoin'] };

test.each([
  ['fencing', (world, a) => world.inject(loseHost(a.name))],
  ['promoting', isolateAndStop],
])('a takeover that 0.2.0 left while %s is finished, and the old active rejoins', async (step, lose) => {
  const world = load(released(`0.2.0-${step}`), { service, config: { ready: probeOf('/ready') } });
  serve(world, world.node('a'));
  lose(world, world.node('a'));
  await world.run(2 * SECOND);
  watch(world);
  await world.until(() => world.active === 'b' && world.checker.isProtecting);
  expect(await world.status()).toMatchObject({ active: 'b', nodes: { a: { role: 'standby' } } });
});

test('a rejoin that 0.2.0 had begun overwrites nothing, if no probe says that the new active had caught up', async () => {
  const world = load(released('0.2.0-rejoining'), { service });
  serve(world, world.node('b'));
  isolateAndStop(world, world.node('a'));
  watch(world);
  await world.run(7 * MINUTE);
  expect(world.timeline.text()).not.toContain('rejoin a');
  expect(await world.status()).toMatchObject({ active: 'b', needs: [{ node: 'a' }] });
  expect(await world.ask({ verb: 'rejoin', node: 'a' })).toMatchObject({ outcome: 'done' });
});

test('a blank instance that comes with the upgrade inherits nothing from an active that 0.2.0 had forgotten', async () => {
  const world = load(released('0.2.0-forgotten'), { service, config: { ready: probeOf('/ready') } });
  world.inject(terminate('a'));
  world.inject(lag('b'));
  world.nodes[0] = world.launch('a');
  world.checker.begin(undefined);
  await world.deploy({});
  watch(world);
  await world.run(MINUTE);
  expect(await world.status()).toMatchObject({ active: null, needs: [{ code: 'accept-loss' }] });
});

test.each(['0.2.0-fencing', '0.2.0-promoting', '0.2.0-rejoining', '0.2.0-forgotten'])(
  'the state in %s is written back as it was, so that its own release can go on from it',
  (name) => {
    const { body } = JSON.parse(released(name).split('\n')[1]);
    // To that release too, a `recheck` that is false is the same as none.
    const stored = JSON.parse(body.S, (key, value) => (key === 'recheck' && !value ? undefined : value));
    expect(JSON.parse(JSON.stringify(storedForm(storedState.parse(stored))))).toEqual(stored);
  },
);

test('a damaged state is named, is left as it is, and has no node touched', async () => {
  const damaged = RELEASED.replace(
    '\\"breadcrumb\\":{\\"epoch\\":3',
    '\\"breadcrumb\\":{\\"epoch\\":\\"3\\"',
  );
  const world = load(damaged, {});
  world.checker.expectsErrors = true;
  const before = world.table.peek(keys.state(GROUP));
  serve(world, world.nodes[0]);
  watch(world);
  await world.run(MINUTE);
  await expect(world.status()).rejects.toThrow(/group#group\/state is damaged.*breadcrumb\.epoch/s);
  expect(world.watchers.map(({ pulse }) => pulse.abstaining)).toEqual([[GROUP], [GROUP]]);
  expect([world.table.peek(keys.state(GROUP)), world.active]).toEqual([before, 'a']);
});
