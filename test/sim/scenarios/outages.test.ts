import { expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../../lib/base/time.ts';
import * as faults from '../faults.ts';
import { probeOf } from '../world/setup.ts';
import type { World } from '../world/world.ts';
import { answer, delayExit, settlesOn, start, THREE_NODES, WITH_READY } from './support.ts';

const WITH_POSITION = { config: { position: { http: { port: 8080, path: '/position' } } } };

async function outages(world: World) {
  return (await world.history()).flatMap(({ outage }) => outage ?? []);
}

test.each([
  ['crash', faults.crash, 'a refuses connections (GET :8080/health)'],
  ['sickness', faults.sicken, 'a fails its health probe (GET :8080/health gave 503)'],
  ['lost host', faults.loseHost, 'a cannot be reached (GET :8080/health)'],
])('the outage of a %s includes its detection, and names the probe', async (_, fault, cause) => {
  const { world } = await start();
  const failedAt = world.time.wallTime();
  world.inject(fault('a'));
  const tookMs = await settlesOn(world, 'b');

  const [outage, ...more] = await outages(world);
  expect([outage, more]).toMatchObject([{ from: 'a', planned: false, cause }, []]);
  expect(Math.abs(outage.ms - tookMs)).toBeLessThan(SECOND / 2);
  const { probes } = (await world.history()).find(({ kind }) => kind === 'failure');
  expect(probes.lastGoodAt).toBe(outage.startedAt);
  expect(probes.lastGoodAt).toBeLessThanOrEqual(failedAt);
  expect(probes.firstBadAt).toBeGreaterThan(probes.lastGoodAt);
});

test('on a schedule, an outage counts from the last look that found the active well', async () => {
  const { world } = await start({ service: { kind: 'systemd' }, watch: 'scheduled' });
  await world.until(() => world.isAsleep);
  await world.run(10 * SECOND);
  const failedAt = world.time.now();
  world.inject(faults.sicken('a'));
  await world.until(() => world.timesTold('b is active.') > 0);
  const [{ ms }] = await outages(world);
  expect(ms).toBeGreaterThan(world.time.now() - failedAt);
  expect(ms).toBeLessThan(world.time.now() - failedAt + 2 * MINUTE);
});

test('an outage that outlasts many invocations, and ends by itself, is one outage', async () => {
  const { world } = await start();
  await world.ask({ verb: 'pause' });
  const heal = world.inject(faults.sicken('a'));
  await world.run(3 * MINUTE);
  expect(await world.status()).toMatchObject({
    code: 'held-by-pause',
    nodes: { a: { problem: 'it fails its health probe (GET :8080/health gave 503)' } },
  });
  heal();
  await world.until(() => world.timesTold('a works again.') > 0);
  const told = (await world.history()).filter(({ node }) => node === 'a').map(({ code }) => code);
  expect(told).toEqual(['adopted', 'active-unhealthy', 'recovered']);
  expect((await outages(world))[0].ms).toBeGreaterThan(3 * MINUTE);
});

test('an instance that its owner stops is said to be stopped', async () => {
  const { world } = await start();
  world.inject(faults.stopByHand('a'));
  await settlesOn(world, 'b');
  expect((await outages(world))[0].cause).toContain('The instance of a was stopped');

  world.inject(faults.stopByHand('b'));
  await world.until(() => world.shown.reason.startsWith('b is stopped'));
});

test.each([
  ['a crash, with nothing to compare by', {}, 'crash', 'unknown'],
  ['a crash, with a ready probe', WITH_READY, 'crash', 'possible'],
  ['a crash, with positions', WITH_POSITION, 'crash', 'possible'],
  ['a switchover, with positions', WITH_POSITION, 'switchover', 'none'],
  ['a crash of a synchronous database', { service: { kind: 'postgres' } }, 'lost', 'none'],
])('%s says how much data may be lost', async (_, options, how, is) => {
  const { world } = await start(options);
  await world.run(10 * SECOND);
  if (how === 'switchover') await world.ask({ verb: 'switchover' });
  else world.inject(how === 'lost' ? faults.loseHost('a') : faults.crash('a'));
  await settlesOn(world, 'b');
  expect(await outages(world)).toMatchObject([{ planned: how === 'switchover', loss: { is } }]);
});

test.each([
  ['a', 'b is being promoted'],
  ['c', 'b is being made active'],
])('a switchover does not claim to have lost nothing if %s acts as active once %s', async (node, words) => {
  const { world } = await start({
    ...THREE_NODES,
    ...WITH_POSITION,
    service: { promoteMs: 3 * SECOND },
  });
  delayExit(world, 'a', 'demote', 4 * SECOND);
  void world.operator.request({ verb: 'switchover', to: 'b' });
  await world.until(() => world.timesTold(words) > 0);
  world.inject(faults.activateByHand(node));
  await settlesOn(world, 'b');
  expect(await outages(world)).toMatchObject([{ loss: { is: 'possible' } }]);
});

test.each([
  ['none', { position: probeOf('/position') }],
  ['unknown', {}],
])('a switchover that is rolled back is one outage, whose loss is %s with %j', async (is, config) => {
  const { world } = await start({ config });
  world.inject(faults.badPromotion('b', 'fails'));
  await world.ask({ verb: 'switchover' });
  expect(await outages(world)).toMatchObject([{ from: 'a', planned: true, loss: { is } }]);
});

test.each(['east', 'west'])(
  'an outage does not count from when the watcher %s lost sight of the active',
  async (watcher) => {
    const { world } = await start();
    world.inject(faults.hide('a', watcher));
    await world.run(30 * SECOND);
    world.inject(faults.loseHost('a'));
    const tookMs = await settlesOn(world, 'b');
    expect((await outages(world))[0].ms).toBeLessThan(tookMs + SECOND);
  },
);

test('a clean switchover of a volume loses nothing, and a lost host what it had not flushed', async () => {
  const { world } = await start({ service: { kind: 'systemd' }, volumes: ['zonal'] });
  await world.ask({ verb: 'switchover' });
  world.inject(faults.loseHost('b'));
  await settlesOn(world, 'a');
  expect((await outages(world)).map(({ loss }) => loss.is)).toEqual(['none', 'possible']);
});

test('with the primary and its synchronous standby lost, a refusal gives a command that works', async () => {
  const { world } = await start({ service: { kind: 'postgres' }, ...THREE_NODES });
  await world.until(() => world.timesTold('b is the synchronous standby') > 0);
  world.inject(faults.loseHost('b'));
  world.inject(faults.loseHost('a'));
  await world.run(6 * SECOND);
  expect(await world.ask({ verb: 'failover', to: 'c' })).toMatchObject(
    answer('refused', '--to c --allow-not-ready'),
  );
  expect(await world.ask({ verb: 'failover', to: 'c', allowNotReady: true })).toMatchObject({
    outcome: 'done',
  });
});

test('a first election ends no outage', async () => {
  const { world } = await start({ alreadyActive: [], config: { firstActive: 'a' } });
  expect(await outages(world)).toEqual([]);
  expect((await world.history()).map(({ code }) => code)).toContain('takeover-complete');
});
