import { expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../../lib/base/time.ts';
import * as faults from '../faults.ts';
import { probeOf } from '../world/setup.ts';
import { converges, settlesOn, start, THREE_NODES, WITH_READY } from './support.ts';

// This group makes twelve probes a second, so at more than 75 ms each they saturate a watcher.

async function busy(perProbeMs: number, probes = {}) {
  const { world, deeds } = await start({ ...THREE_NODES, config: { ...WITH_READY.config, ...probes } });
  for (const watcher of world.watchers) watcher.busyPerProbeMs = perProbeMs;
  await world.run(5 * SECOND);
  return { world, deeds };
}

async function probesInSixSeconds(world) {
  const [{ probeCounts }] = world.watchers;
  probeCounts.clear();
  await world.run(6 * SECOND);
  return Object.fromEntries([...probeCounts].filter(([asked]) => !asked.startsWith('c')));
}

const blockers = async (world) =>
  (await world.finish(world.operator.doctor())).findings
    .filter(({ severity }) => severity === 'blocker')
    .map(({ code }) => code);

const USUAL = { 'a/health': 30, 'a/active': 6, 'b/health': 6, 'b/active': 6, 'b/ready': 6 };

test('a watcher that keeps up sheds nothing', async () => {
  const { world } = await busy(40);
  expect(await probesInSixSeconds(world)).toEqual(USUAL);
});

test("one that is a little short sheds a standby's health and role before the active's", async () => {
  const { world } = await busy(78);
  const probes = await probesInSixSeconds(world);
  for (const asked of ['b/health', 'b/active']) expect(probes[asked] / USUAL[asked]).toBeLessThanOrEqual(0.5);
  expect(probes['a/health'] / USUAL['a/health']).toBeGreaterThan(0.8);
});

const STANDBYS_SHED = { ...USUAL, 'b/health': 2, 'b/active': 2 };

test("one that is far short sheds the active's health too, where a position would show a restart", async () => {
  const { world } = await busy(200, { position: probeOf('/position') });
  const positions = { 'a/position': 6, 'b/position': 6 };
  expect(await probesInSixSeconds(world)).toEqual({ ...STANDBYS_SHED, ...positions, 'a/health': 6 });
});

test('but not where only that probe would', async () => {
  const { world } = await busy(200);
  expect(await probesInSixSeconds(world)).toEqual(STANDBYS_SHED);
});

test('a lasting shortage moves nothing, and is a blocker across handovers until it has passed', async () => {
  const { world, deeds } = await busy(200);
  expect(await blockers(world)).toEqual([]);
  await world.run(30 * SECOND);
  for (let looks = 0; looks < 12; looks++) {
    await world.run(10 * SECOND);
    expect(await blockers(world)).toEqual(['watchers.short-of-cpu', 'watchers.short-of-cpu']);
  }
  expect(world.watchers[0].pulse.notReady).toHaveLength(1);
  expect(deeds).toEqual([]);

  for (const watcher of world.watchers) watcher.busyPerProbeMs = 0;
  await world.run(MINUTE / 2);
  expect(await blockers(world)).toEqual([]);
  expect(world.watchers[0].pulse.notReady).toEqual([]);
});

test('watchers that shed all they can still replace a crashed active within two seconds', async () => {
  const { world } = await busy(200, { position: probeOf('/position') });
  world.inject(faults.crash('a'));
  expect(await settlesOn(world, 'b')).toBeLessThan(2 * SECOND);
  await converges(world);
});

test.each([0, 100, 200, 300, 400, 500, 600, 700, 800, 900])(
  'they also replace an active that is well for only a moment of each second, %i ms into it',
  async (phaseMs) => {
    const { world } = await busy(200, { position: probeOf('/position') });
    await world.run(phaseMs);
    world.inject(faults.flap('a', 880, 120));
    await world.run(MINUTE);
    expect(world.active).toBe('b');
  },
);

test('a watcher that is short of CPU puts off telling of a takeover, but not for long', async () => {
  const { world } = await busy(200);
  const told = [];
  for (const watcher of world.watchers) {
    const usual = watcher.newTelemetry;
    watcher.newTelemetry = () => ({ ...usual(), event: (_, { reason }) => told.push(reason) });
  }
  await world.run(3 * MINUTE);
  world.inject(faults.crash('a'));
  await world.until(() => world.active === 'b');
  expect(told).toEqual([]);
  await world.run(5 * SECOND);
  expect(told).toContain('b is active.');
});

test('one bad answer is not taken for a lasting failure because the watcher stalls before it reads it', async () => {
  const { world, deeds } = await start({ watchers: ['east'] });
  const { probeCounts } = world.watcher('east');
  const cure = world.inject(faults.sicken('a'));
  probeCounts.clear();
  await world.until(() => probeCounts.has('a/health'));
  cure();
  world.inject(faults.freezeWatcher('east', 1.2 * SECOND));
  await world.run(20 * SECOND);
  expect([world.active, deeds]).toEqual(['a', []]);
});
