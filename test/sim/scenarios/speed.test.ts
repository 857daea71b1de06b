import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SECOND } from '../../../lib/base/time.ts';
import { ProbeSchedule } from '../../../lib/monitor/probe-schedule.ts';
import * as faults from '../faults.ts';
import { probeOf } from '../world/setup.ts';
import { settlesOn, start } from './support.ts';

/** The takeover's step in each write of the state, and each call to SSM, from now on. */
function traced(world) {
  const { table, cloud } = world;
  const trace: string[] = [];
  const [callTable, callCloud] = [table.call.bind(table), cloud.call.bind(cloud)];
  table.call = (action, input) => {
    try {
      return callTable(action, input);
    } finally {
      // A write that is refused costs time too.
      if (input.Item?.sk.S === 'state') trace.push(world.shown.takeover?.step);
    }
  };
  cloud.call = (service, action, input) => {
    if (service === 'ssm') trace.push(input.Parameters?.action[0] ?? 'poll');
    return callCloud(service, action, input);
  };
  return trace;
}

test('a crash takes one write before each command, and finds a connection to SSM open', async () => {
  const { world } = await start();
  await world.run(20 * SECOND);
  const trace = traced(world);
  world.inject(faults.crash('a'));
  await settlesOn(world, 'b');
  const untilVerified = trace.slice(0, trace.indexOf('verifying'));
  expect(untilVerified.filter((call) => call !== 'poll')).toEqual([
    'fencing',
    'fence',
    'promoting',
    'promote',
  ]);
  expect(trace[0]).toBe('poll');
});

test.each([0, 330, 660])(
  "positions are compared without waiting for the other watcher's word on a dead service, %i ms into a second",
  async (phaseMs) => {
    const { world } = await start({ config: { position: probeOf('/position') } });
    await world.run(5 * SECOND + phaseMs);
    world.inject(faults.crash('a'));
    await world.until(() => world.shown.takeover?.step === 'comparing');
    await world.run(100);
    expect(world.shown.takeover?.step).not.toBe('comparing');
  },
);

test('watchers probe a node at the same moments, and never later than asked', () => {
  const time = fc.integer({ min: 0, max: 1e9 });
  const property = fc.property(time, time, fc.integer({ min: 50, max: 10_000 }), (one, other, everyMs) => {
    const [first, second] = [one, other].map((wallTime) => {
      const clock = { now: () => 7, wallTime: () => wallTime, after: () => () => {} };
      const intervalMs = new ProbeSchedule(clock, 'ledger/a').next('health', 7, everyMs);
      // A probe that is a moment early counts as the one that was due.
      expect(intervalMs).toBeGreaterThan(5);
      expect(intervalMs).toBeLessThanOrEqual(everyMs + 5);
      return wallTime + intervalMs;
    });
    expect(first % everyMs).toBe(second % everyMs);
  });
  fc.assert(property, { seed: 1 });
});

test.each([0, 250, 500, 750])(
  'a host lost %i ms into a second is fenced as its wait ends',
  async (phaseMs) => {
    const { world } = await start();
    await world.run(phaseMs);
    world.inject(faults.loseHost('a'));
    await world.until(() => world.shown.takeover !== null);
    const waitedMs = await world.until(() => world.shown.reason === 'Fencing a.');
    // The takeover began 3 s into the 10 s.
    expect(Math.abs(waitedMs - 7 * SECOND)).toBeLessThan(50);
  },
);

test('a watcher does not read a group again for its own hint', async () => {
  const { world } = await start({ watchers: ['east'] });
  const call = world.table.call.bind(world.table);
  const read: string[] = [];
  world.table.call = (action, input) => {
    if (action === 'GetItem') read.push(input.Key.pk.S);
    return call(action, input);
  };
  world.inject(faults.crash('a'));
  await settlesOn(world, 'b');
  await world.run(3 * SECOND);
  expect(read).toContain('sessions');
  expect(read).not.toContain('specs');
});
