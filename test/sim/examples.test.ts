import { expect, test } from 'vitest';
import { MINUTE } from '../../lib/base/time.ts';
import { killWatcher, loseZone, partition } from './faults.ts';
import { World } from './world/world.ts';

// A world starts with a warm service on nodes a (active) and b, and watchers east and west. Whatever a test
// expects, the checker also fails it on two actives, a stale writer or harm to a healthy active.

test('a takeover whose watcher dies is finished by the other, and the old active rejoins', async () => {
  const world = await World.start();
  const heal = world.inject(partition('a'));
  await world.until(() => world.node('a').isolated);
  world.inject(killWatcher((await world.status()).holder));

  await world.until(() => world.active === 'b');
  expect(world.node('a').acts).toBe(false);

  heal();
  await world.run(6 * MINUTE);
  expect((await world.status()).nodes.a).toMatchObject({ role: 'standby', ready: true });
  expect((await world.history()).map(({ reason }) => reason)).toContain('EC2 confirms that a is stopped.');
});

test('when the zone of the active is lost, nobody is promoted until an operator confirms the fence', async () => {
  const world = await World.start();
  world.inject(loseZone('east'));
  await world.run(MINUTE);
  expect(world.active).toBeUndefined();
  expect(await world.status()).toMatchObject({
    alarms: expect.arrayContaining(['stuck']),
    reason: expect.stringContaining('confirm-fenced group a'),
  });

  expect(await world.ask({ verb: 'confirm-fenced', node: 'a' })).toMatchObject({ outcome: 'done' });
  await world.until(() => world.active === 'b');
});
