import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { CloudWatchTelemetry } from '../../../lib/aws/telemetry.ts';
import { CloudError } from '../../../lib/base/errors.ts';
import { HOUR, MINUTE, SECOND } from '../../../lib/base/time.ts';
import { graph, query, sounded } from '../../support/monitoring/cloudwatch.ts';
import { monitoring } from '../../support/monitoring/stack.ts';
import { VirtualTime } from '../engine/time.ts';
import * as faults from '../faults.ts';
import { World } from '../world/world.ts';

let deployed;
beforeAll(() => void (deployed = monitoring('prod')));

function captureLogs(time) {
  const lines = [];
  for (const stream of [process.stdout, process.stderr]) {
    const spy = vi
      .spyOn(stream, 'write')
      .mockImplementation((text) => lines.push({ ...JSON.parse(text), loggedAt: time.now() }) > 0);
    onTestFinished(() => spy.mockRestore());
  }
  return lines;
}

const telemetryOf = (watcher, time) => new CloudWatchTelemetry({ controller: 'prod', watcher }, time);

/** Probes are few, so that minutes pass quickly. */
async function start({ config, ...options } = {}) {
  const world = new World({
    watchers: deployed.watchers,
    config: { probeEvery: '500ms', ...config },
    ...options,
  });
  const lines = captureLogs(world.time);
  // The worst case: every invocation starts cold, and remembers nothing.
  for (const watcher of world.watchers) watcher.newTelemetry = () => telemetryOf(watcher.name, world.time);
  await world.begin();
  await world.run(MINUTE);
  const now = () => world.time.now();
  return {
    world,
    lines,
    sounded: () =>
      sounded(
        lines,
        deployed.alarms.filter(({ Namespace }) => Namespace !== 'AWS/Lambda'),
        MINUTE,
        now(),
      ),
    rows: (title) => query(lines, deployed.widget(title)),
    graph: (title, end = now()) => graph(lines, deployed.widget(title), end),
  };
}

test('an ordinary failover sounds no alarm, and the dashboard tells its story', async () => {
  const { world, sounded, rows, graph } = await start();
  expect(rows('Who is active')).toMatchObject([{ group: 'group', active: 'a', protected: 'yes' }]);
  world.inject(faults.loseHost('a'));
  await world.until(() => world.active === 'b' && !world.shown.takeover);
  await world.run(SECOND);
  const [settled] = rows('What happened').filter((row) => row['event.kind'] === 'settled');
  expect(settled).toMatchObject({ group: 'group', message: 'b is active.' });
  expect(settled.seconds).toBeGreaterThan(1);
  expect(graph('Longest takeover').TakeoverTime / SECOND).toBe(settled.seconds);

  await world.run(4 * MINUTE);
  expect(sounded()).toEqual([]);
  const since = new Date(world.shown.since).toISOString();
  expect(rows('Who is active')).toMatchObject([{ active: 'b', since, protected: 'yes', conditions: 'none' }]);
  expect(Object.keys(graph("Watchers' heartbeats"))).toEqual(deployed.watchers);
  expect(Math.min(...Object.values(graph("Watchers' heartbeats")))).toBeGreaterThan(1);

  await world.ask({ verb: 'release' });
  await world.run(MINUTE);
  expect(rows('Who is active')).toMatchObject([{ protected: 'no' }]);
});

const inject = (fault) => (world) => world.inject(fault);

async function flap(world) {
  for (const [from, to] of ['ab', 'ba']) {
    await world.until(() => world.checker.isProtecting);
    world.inject(faults.crash(from), 5 * SECOND);
    await world.until(() => world.active === to);
  }
}

test.each([
  ['no-active', 'NoActive', 4, { config: { mode: 'manual' } }, inject(faults.crash('a'))],
  ['no-standby', 'NoStandby', 11, {}, inject(faults.crash('b'))],
  ['stuck', 'Stuck', 2, { config: { fencing: { methods: ['demote'] } } }, inject(faults.partition('a'))],
  ['two-actives', 'TwoActives', 1, { config: { mode: 'observe' } }, inject(faults.activateByHand('b'))],
  ['flapping', 'Flapping', 2, { config: { flapping: { after: 1 } } }, flap],
  ['paused', 'Paused', 60, {}, (world) => world.ask({ verb: 'pause' })],
])(
  '%s sounds its alarm, and the dashboard names the group',
  async (name, metric, minutes, options, cause) => {
    const { world, sounded, rows, graph } = await start(options);
    await cause(world);
    expect(sounded()).toEqual([]);
    await world.run(minutes * MINUTE);
    expect(sounded()).toContain(name);
    expect(graph('Groups in trouble')[metric]).toBe(1);
    expect(rows('Who is active')).toMatchObject([
      { group: 'group', protected: 'no', conditions: expect.stringContaining(name) },
    ]);
  },
);

test('a permission that a failover needs goes missing, and that sounds the alarm', async () => {
  const { world, sounded } = await start();
  world.inject(faults.weather({ action: 'AssociateAddress', denied: 1 }));
  await world.finish(world.operator.doctor());
  await world.run(11 * MINUTE);
  expect([sounded(), world.active]).toEqual([['not-ready'], 'a']);
});

test('a second active that is demoted between two pulses sounds the alarm', async () => {
  const { world, sounded, lines } = await start();
  const beats = () =>
    lines.filter(({ Heartbeat, watcher }) => Heartbeat && watcher === world.shown.holder).length;
  const before = beats();
  await world.until(() => beats() > before);
  world.inject(faults.activateByHand('b'));
  expect(await world.until(() => !world.node('b').acts)).toBeLessThan(5 * SECOND);
  await world.run(MINUTE);
  expect(lines.filter(({ TwoActives, Heartbeat }) => TwoActives && Heartbeat)).toEqual([]);
  expect(sounded()).toEqual(['two-actives']);
});

test('a watcher that is gone, and one that cannot probe, each sound an alarm', async () => {
  const { world, sounded, rows, graph } = await start();
  const [gone, blind] = deployed.watchers;
  world.inject(faults.killWatcher(gone));
  world.inject(faults.breakProber(blind));
  await world.run(6 * MINUTE);
  expect(sounded().toSorted()).toEqual(['abstaining', `silent-${gone}`]);
  expect(graph('Groups in trouble').Abstaining).toBe(1);
  expect(rows("Watchers' warnings")).toContainEqual(
    expect.objectContaining({ watcher: blind, message: expect.stringMatching(/cannot judge: group$/) }),
  );
});

test("a probe's error sounds alarms if it lasts, and none if it passes", async () => {
  const { world, sounded, rows } = await start();
  const failure = { kind: 'error', cause: 'password', detail: 'it asks for a password' };
  const fail = () => world.watchers.forEach(({ readings }) => readings.set('a/active', failure));
  fail();
  await world.run(MINUTE);
  for (const { readings } of world.watchers) readings.clear();
  await world.run(3 * MINUTE);
  expect(sounded()).toEqual([]);
  fail();
  await world.run(4 * MINUTE);
  expect(sounded()).toEqual(['abstaining']);
  expect(rows('Who is active')).toMatchObject([{ active: 'a', protected: 'no', conditions: 'not-ready' }]);
});

/** Pulses of two watchers that hold half of the groups each. */
async function pulses(count, forMs, alarms, notReady) {
  const time = new VirtualTime();
  const lines = captureLogs(time);
  const watchers = deployed.watchers.map((name) => telemetryOf(name, time));
  const groups = Array.from({ length: count }, (_, index) => ({
    name: `g${index}`,
    active: 'a',
    since: 0,
    reason: 'a is active.',
    alarms,
  }));
  while (time.now() < forMs) {
    for (const [half, watcher] of watchers.entries()) {
      watcher.pulse({ abstaining: [], notReady, groups: groups.filter((_, index) => index % 2 === half) });
    }
    await time.run(10 * SECOND, () => false);
  }
  return { lines, watchers };
}

test('a first deploy sounds no alarm, unless a watcher never starts', async () => {
  const { lines } = await pulses(0, 10 * MINUTE, [], []);
  // A new schedule may take two minutes to fire, and its logs one more to become metrics.
  const madeAt = -3 * MINUTE;
  const soundedBy = (logged) => sounded(logged, deployed.alarms.slice(0, -1), madeAt, 10 * MINUTE, madeAt);
  expect(soundedBy(lines)).toEqual([]);
  const [lost] = deployed.watchers;
  expect(soundedBy(lines.filter(({ watcher }) => watcher !== lost))).toEqual([`silent-${lost}`]);
});

test('groups are counted once, whichever watchers hold or doubt them', async () => {
  const { lines, watchers } = await pulses(5, 11 * MINUTE, ['no-standby'], ['g0', 'g1']);
  expect(graph(lines, deployed.widget('Groups in trouble'), 5 * MINUTE)).toMatchObject({
    NoStandby: 5,
    NotReady: 2,
    NoActive: 0,
  });
  expect(sounded(lines, deployed.alarms.slice(0, -1), MINUTE, 11 * MINUTE)).toEqual([
    'no-standby',
    'not-ready',
  ]);
  watchers[0].trouble('Cannot read', new CloudError('unavailable', 'throttled'));
  expect(query(lines, deployed.widget("Watchers' warnings"))[0]).toMatchObject({
    message: 'Cannot read',
    error: 'throttled',
  });
});

test('at rest, a thousand groups cost two metrics and a gigabyte of logs a month', async () => {
  const { lines } = await pulses(1000, HOUR, [], []);
  const metrics = lines.flatMap(
    ({ _aws, watcher }) => _aws?.CloudWatchMetrics[0].Metrics.map(({ Name }) => `${watcher} ${Name}`) ?? [],
  );
  expect([...new Set(metrics)]).toEqual(deployed.watchers.map((name) => `${name} Heartbeat`));
  expect(JSON.stringify(lines).length * 730).toBeLessThan(1.2e9);
  expect(query(lines, deployed.widget('Who is active'))).toHaveLength(1000);
});
