import { expect, test, vi } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../../lib/base/time.ts';
import * as faults from '../faults.ts';
import type { Options } from '../world/setup.ts';
import type { World } from '../world/world.ts';
import { answer, bystander, converges, holder, promotions, settlesOn, start } from './support.ts';

/** Probes cost the simulator most of its time while the watchers are awake. */
const SLOW_PROBES = { probeEvery: '1s', failAfter: { unhealthy: '2s' } };
/** Two ticks of a schedule may be two minutes apart. */
const NEXT_LOOK = 2 * MINUTE;

/** A cold service whose watchers have gone to sleep. */
async function asleep(options: Options = {}) {
  const config = { ...SLOW_PROBES, ...options.config };
  const started = await start({ service: { kind: 'systemd' }, watch: 'scheduled', ...options, config });
  await started.world.until(() => started.world.isAsleep);
  return started;
}

/** The share of the next while for which the busiest watcher runs. */
async function runningShare(world: World, forMs: number): Promise<number> {
  await world.until(() => world.isAsleep);
  const before = world.watchers.map(({ ranMs }) => ranMs);
  await world.run(forMs);
  await world.until(() => world.isAsleep);
  return Math.max(...world.watchers.map(({ ranMs }, at) => ranMs - before[at])) / forMs;
}

const untilBothRun = (world: World) =>
  world.until(() => world.watchers.every(({ invocations }) => invocations.size > 0));

test('the first look at a lost host wakes the other watcher, and both sleep again afterwards', async () => {
  const { world, deeds } = await asleep();
  world.inject(faults.loseHost('a'));
  world.watcher(bystander(world)).invoke();
  expect(await world.until(() => world.shown.takeover !== null)).toBeLessThan(10 * SECOND);
  await settlesOn(world, 'b');
  await converges(world);
  expect(promotions(deeds)).toEqual(['promote b']);
  expect(await runningShare(world, 10 * MINUTE)).toBeLessThan(0.05);
});

test('a watcher that is lost with its zone is waited for only until it should have answered', async () => {
  const { world } = await asleep();
  world.inject(faults.killWatcher('east'));
  world.inject(faults.loseHost('a'));
  world.watcher('west').invoke();
  const waitedMs = await world.until(() => world.shown.takeover !== null);
  expect(waitedMs).toBeGreaterThan(10 * SECOND);
  expect(waitedMs).toBeLessThan(16 * SECOND);
  await settlesOn(world, 'b');
});

test.for([
  ['works', []],
  ['is broken', [faults.breakWaker()]],
] as const)('a sleeping watcher keeps its veto when the waker %s', async ([, trouble]) => {
  // Without roles there is no SSM command to speak for the active.
  const { world } = await asleep({ service: { kind: 'no-roles' } });
  for (const fault of [...trouble, faults.hide('a', holder(world))]) world.inject(fault);
  world.watcher(holder(world)).invoke();
  await world.run(4 * MINUTE);
  expect(await world.status()).toMatchObject({ active: 'a', epoch: 1, alarms: [] });
});

test('a watcher that could not write that it sleeps keeps its veto', async () => {
  const { world, deeds } = await start({
    service: { kind: 'no-roles' },
    watch: 'scheduled',
    config: SLOW_PROBES,
  });
  const [first, second] = [holder(world), bystander(world)];
  for (const watcher of world.watchers) watcher.isScheduleOff = true;
  // Its last pulse comes just before it lies down.
  Object.defineProperty(world.watcher(second), 'pulse', {
    set({ schedule }) {
      if (schedule === 'resting')
        world.inject(faults.weather({ service: 'table', throttled: 1 }), 4 * SECOND);
    },
  });
  await world.until(() => world.isAsleep);
  await world.run(5 * SECOND);
  expect(await world.finish(world.operator.watchers())).toMatchObject({ [second]: { asleep: false } });
  world.inject(faults.hide('a', first));
  world.watcher(first).invoke();
  await world.run(20 * SECOND);
  expect(deeds).toEqual([]);
  expect(world.active).toBe('a');
});

test('a watcher that missed one call is called again for the next accusation, and waited for once', async () => {
  const { world } = await asleep({ service: { kind: 'no-roles' } });
  const [first, second] = [holder(world), world.watcher(bystander(world))];
  for (const watcher of world.watchers) watcher.isScheduleOff = true;
  const missCall = async () => {
    second.skipping++;
    second.kill();
    await world.ask({ verb: 'pause' });
    await world.ask({ verb: 'resume' });
    await world.run(16 * SECOND);
  };
  await missCall();
  second.skipping--;
  const reveal = world.inject(faults.hide('a', first));
  await world.run(20 * SECOND);
  expect(await world.status()).toMatchObject({ active: 'a', epoch: 1 });

  reveal();
  await missCall();
  world.inject(faults.loseHost('a'));
  const waitedMs = await world.until(() => world.shown.takeover !== null);
  expect(waitedMs).toBeGreaterThan(10 * SECOND);
  expect(waitedMs).toBeLessThan(25 * SECOND);
});

test('without the waker, and with the other watcher dead too, a failover only takes longer', async () => {
  const { world } = await asleep();
  for (const fault of [faults.breakWaker(), faults.killWatcher('east'), faults.loseHost('a')])
    world.inject(fault);
  expect(await world.until(() => world.active === 'b')).toBeLessThan(4 * MINUTE);
});

test("a sleeper's old accusation is no vote", async () => {
  const { world, deeds } = await asleep();
  await world.ask({ verb: 'pause' });
  const [first, second] = [holder(world), bystander(world)];
  world.inject(faults.hide('a', first));
  const reveal = world.inject(faults.hide('a', second));
  world.inject(faults.loseAgent('a'));
  await untilBothRun(world);
  await world.run(MINUTE);
  await world.until(() => world.isAsleep, 15 * MINUTE);
  reveal();
  world.inject(faults.breakWaker());
  await world.ask({ verb: 'resume' });
  world.watcher(first).invoke();
  await world.run(5 * MINUTE);
  expect(deeds).toEqual([]);
});

test("a request, `doctor --fresh` and EC2's events need no tick", async () => {
  const { world } = await asleep();
  const tookMs = async (work: () => Promise<unknown>) => {
    await world.until(() => world.isAsleep, 15 * MINUTE);
    for (const watcher of world.watchers) watcher.isScheduleOff = true;
    const startedAt = world.time.now();
    await work();
    for (const watcher of world.watchers) watcher.isScheduleOff = false;
    return world.time.now() - startedAt;
  };
  const check = async () =>
    expect(await world.finish(world.operator.doctor())).toMatchObject({ verdict: 'ready' });
  expect(await tookMs(check)).toBeLessThan(10 * SECOND);
  const move = async () => expect(await world.ask({ verb: 'switchover' })).toMatchObject(answer('done'));
  expect(await tookMs(move)).toBeLessThan(10 * SECOND);
  const stop = () => (world.inject(faults.stopByHand('b')), settlesOn(world, 'a'));
  expect(await tookMs(stop)).toBeLessThan(MINUTE);
});

test('a deploy is proven at once, and a move to another shard waits for no sleeper', async () => {
  const { world, deeds } = await asleep();
  await world.deploy({ health: { tcp: { port: 8080 } } });
  await world.run(10 * SECOND);
  expect(await world.finish(world.operator.doctor(false))).toMatchObject({ verdict: 'ready' });
  await world.until(() => world.isAsleep);
  await world.finish(world.operator.reshard(1));
  await world.until(() => world.shown.holder?.endsWith('-1') === true, 20 * SECOND);
  await world.until(() => world.isAsleep);
  expect(deeds).toEqual([]);
  world.inject(faults.loseHost('a'));
  await world.until(() => world.active === 'b', NEXT_LOOK + MINUTE);
});

test('a scheduled switchover and the end of a pause are on time', async () => {
  const { world } = await asleep();
  const later = () => Math.round(world.time.wallTime() + 6 * MINUTE);
  await world.ask({ verb: 'pause', until: later() });
  const pausedMs = await world.until(() => world.shown.paused === null, HOUR);
  expect(Math.abs(pausedMs - 6 * MINUTE)).toBeLessThan(2 * SECOND);
  await world.ask({ verb: 'switchover', at: later() });
  const movedMs = await world.until(() => world.active === 'b', HOUR);
  expect(Math.abs(movedMs - 6 * MINUTE)).toBeLessThan(4 * SECOND);
});

test('time asleep counts towards a failback, and nodes are still inspected every five minutes', async () => {
  const config = { failback: { after: '30m' } };
  const { world } = await asleep({ nodes: { a: {}, b: { priority: 2 } }, config, skewMs: 3 * SECOND });
  const call = vi.spyOn(world.cloud, 'call');
  const waitedMs = await world.until(() => world.shown.takeover !== null, HOUR);
  expect(waitedMs).toBeGreaterThan(29 * MINUTE);
  expect(waitedMs).toBeLessThan(30 * MINUTE + NEXT_LOOK);
  const toB = call.mock.calls.filter(
    ([, action, input]) =>
      action === 'SendCommand' && input['InstanceIds'][0] === world.node('b').host.instanceId,
  );
  expect(toB.length).toBeGreaterThanOrEqual(5);
  expect(toB.length).toBeLessThanOrEqual(8);
});

test('the watchers stay awake while a call could still land, though the group has settled', async () => {
  const { world } = await asleep();
  await world.ask({ verb: 'switchover' });
  const awakeMs = await world.until(() => world.isAsleep);
  expect(awakeMs).toBeGreaterThan(5 * MINUTE);
  expect(awakeMs).toBeLessThan(6 * MINUTE);
});

test('a look that finds an address astray moves it only once the other watcher is awake', async () => {
  const { world } = await asleep();
  const other = world.watcher(bystander(world));
  other.isScheduleOff = true;
  world.inject(faults.breakWaker());
  world.inject(faults.moveAddressByHand('b'));
  world.watcher(holder(world)).invoke();
  await world.run(30 * SECOND);
  expect(world.active).toBeUndefined();
  other.invoke();
  await world.until(() => world.active === 'a', 5 * SECOND);
});

test('stalled work is taken up again without an operator', async () => {
  const { world } = await asleep();
  const allow = world.inject(faults.weather({ action: 'StopInstances', denied: 1 }));
  world.inject(faults.loseHost('a'));
  await world.run(5 * MINUTE);
  await world.until(() => world.isAsleep, 30 * MINUTE);
  expect(world.active).toBeUndefined();
  allow();
  await world.until(() => world.active === 'b', 10 * MINUTE + NEXT_LOOK + MINUTE);
});

test('a look does not wait for a standby that is known to be dead to fail again', async () => {
  const { world } = await asleep({ config: { failAfter: { unhealthy: '2s', silent: '20s' } } });
  world.inject(faults.loseHost('b'));
  await untilBothRun(world);
  await world.until(() => world.isAsleep);
  expect(await runningShare(world, 4 * MINUTE)).toBeLessThan(0.15);
});

test('a long look counts as awake', async () => {
  const config = { failAfter: { unhealthy: '2s', hung: '15s' } };
  const { world } = await asleep({ service: { kind: 'no-roles' }, config });
  const watcher = world.watcher(holder(world));
  world.inject(faults.hang('b'));
  await untilBothRun(world);
  await world.until(() => world.isAsleep);
  expect(watcher.pulse?.schedule).toBe('resting');
  await world.until(() => watcher.pulse?.schedule === 'awake', NEXT_LOOK);
  expect(await world.finish(world.operator.watchers())).toMatchObject({ [watcher.name]: { asleep: true } });
});

test('a hook that cannot be delivered lets the watchers sleep, and runs once it can', async () => {
  const config = { hooks: { gained: 'true', lost: 'true' } };
  const { world } = await asleep({ service: { kind: 'no-roles' }, config });
  const mend = world.inject(faults.loseAgent('a'));
  await world.ask({ verb: 'switchover' });
  await world.run(10 * MINUTE);
  // They wake for another try every ten minutes, so a shorter span would depend on where those fall.
  expect(await runningShare(world, 20 * MINUTE)).toBeLessThan(0.15);
  mend();
  await world.until(() => world.timesTold('The lost hook has now run on a') > 0, 10 * MINUTE + NEXT_LOOK);
});

test('a waker that is never invoked is a blocker, until it answers again', async () => {
  const { world } = await asleep();
  const mend = world.inject(faults.breakWaker());
  const alarmed = () => world.watchers.filter(({ pulse }) => pulse?.notReady.length).length;
  await world.ask({ verb: 'resume' });
  await world.until(() => alarmed() === 2 && world.isAsleep, 3 * NEXT_LOOK);
  expect(await world.finish(world.operator.doctor(false))).toMatchObject({
    verdict: 'not-ready',
    findings: [{ severity: 'blocker', problem: expect.stringContaining('The waker does not answer') }],
  });
  mend();
  await world.until(() => alarmed() === 0, 2 * NEXT_LOOK);
  expect(await world.finish(world.operator.doctor(false))).toMatchObject({ verdict: 'ready' });
});

test('status and doctor tell a sleeping watcher from a dead one', async () => {
  const { world } = await asleep();
  const ofWatchers = async () => {
    const { findings } = await world.finish(world.operator.doctor(false));
    return findings.filter(({ check }) => check === 'watchers').map(({ problem }) => problem);
  };
  await world.run(10 * MINUTE);
  await world.until(() => world.isAsleep);
  expect(await world.finish(world.operator.watchers())).toMatchObject({
    east: { live: true, asleep: true },
    west: { live: true, asleep: true },
  });
  expect(await world.status()).toMatchObject({ nodes: { b: { health: 'healthy', ready: true } } });
  expect(await world.finish(world.operator.doctor(false))).toMatchObject({
    verdict: 'ready',
    waitingFor: [],
  });

  world.inject(faults.killWatcher('east'));
  await world.run(3 * MINUTE);
  expect(await ofWatchers()).toEqual(['Watcher east is not running.']);
  world.inject(faults.killWatcher('west'));
  await world.run(3 * MINUTE);
  expect(await ofWatchers()).toEqual([expect.stringContaining('No watcher is running')]);
});

test('switching modes moves nothing, though one watcher cannot see the active', async () => {
  const { world, deeds } = await asleep({ service: { kind: 'no-roles' } });
  world.inject(faults.hide('a', 'east'));
  for (const watch of ['continuous', 'scheduled', 'continuous'] as const) {
    world.switchTo(watch);
    world.watcher('east').invoke();
    await world.run(NEXT_LOOK);
    expect(await world.runAtMost(MINUTE, () => world.isAsleep)).toBe(watch === 'scheduled');
  }
  expect(deeds).toEqual([]);
  expect(await world.status()).toMatchObject({ active: 'a', epoch: 1 });
});

test('a group that a schedule cannot serve keeps the watchers awake until a deploy has removed it', async () => {
  const { world } = await start({ watch: 'scheduled', config: SLOW_PROBES });
  expect(await world.runAtMost(MINUTE, () => world.isAsleep)).toBe(false);
  await world.finish(world.operator.retire());
  await world.until(() => world.isAsleep, MINUTE);
});

test('a lone watcher that has slept on the word of SSM notices that the hidden active is lost', async () => {
  const { world } = await asleep({ watchers: ['east'] });
  world.inject(faults.hide('a'));
  await world.until(() => world.timesTold('the node answers through SSM') > 0, 2 * NEXT_LOOK);
  await world.run(2 * MINUTE);
  world.inject(faults.loseHost('a'));
  await world.until(() => world.active === 'b', 2 * NEXT_LOOK);
});

test('two watchers that SSM has told of a hidden active are not woken by it at each look', async () => {
  const { world } = await asleep();
  world.inject(faults.hide('a', 'east'));
  await world.run(2 * NEXT_LOOK);
  expect(await runningShare(world, 10 * MINUTE)).toBeLessThan(0.1);
});
