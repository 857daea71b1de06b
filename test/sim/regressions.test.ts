import { expect, test, vi } from 'vitest';
import { MINUTE, SECOND } from '../../lib/base/time.ts';
import { AwsError } from '../../lib/local/model/errors.ts';
import {
  activateByHand,
  badDemotion,
  breakProber,
  crash,
  delayTransitions,
  doubleWatcher,
  freezeWatcher,
  hazards,
  lag,
  loseAgent,
  loseHost,
  partition,
  restoreTable,
  sicken,
  startByHand,
  stepDown,
  stopByHand,
  terminate,
  weather,
} from './faults.ts';
import { Recovery } from './recovery.ts';
import { bystander, holdUp } from './scenarios/support.ts';
import { QUARANTINE } from './world/node.ts';
import { probeOf } from './world/setup.ts';
import { World } from './world/world.ts';

// Faults that seeds found. A seed's story changes with the code, so each is told here for good.

const withoutRoles = (require, more = {}) => ({
  service: { kind: 'no-roles' },
  config: { fencing: { require } },
  ...more,
});

async function convergesUnaided(world) {
  const recovery = new Recovery(world);
  await recovery.converge();
  expect(recovery.interventions).toEqual([]);
}

test('a watcher that outlives a restore does not trust the backup', async () => {
  const world = await World.start();
  const backup = world.table.backup();
  await world.ask({ verb: 'switchover' });
  const restore = world.inject(restoreTable(backup));
  await world.run(2 * MINUTE);
  restore();
  await world.run(10 * SECOND);
  expect(world.active).toBe('b');
  expect((await world.history()).at(-1)).toMatchObject({ kind: 'adopted', node: 'b' });
});

test('a restored backup in which every node is fenced still ends with an active', async () => {
  const world = await World.start({ service: { scripts: ['kill', 'rejoin'] } });
  world.inject(partition('a'));
  await world.until(() => world.shown.takeover?.step === 'promoting');
  world.inject(loseHost('b'));
  await world.until(() => world.timesTold('has given up making b active') > 0);
  world.inject(restoreTable(world.table.backup()));
  await world.run(2 * MINUTE);
  await new Recovery(world).converge();
  expect(world.active).toBeDefined();
});

test('an instance that is started while its stop is awaited is stopped again', async () => {
  const world = await World.start();
  const { instance } = world.node('a');
  world.inject(partition('a'));
  await world.until(() => instance.state === 'stopped');
  world.cloud.ec2.fleet.start(instance);
  await world.until(() => world.active === 'b', MINUTE);
  expect(world.node('a').acts).toBe(false);
});

test('a group without roles that requires isolation can fail back', async () => {
  const config = { fencing: { require: 'isolated' }, failback: { after: '3s' } };
  const world = new World(withoutRoles('isolated', { nodes: { a: {}, b: { priority: 2 } }, config }));
  await world.begin();
  await world.until(() => world.active === 'b', MINUTE);
  await convergesUnaided(world);
});

test('a node whose network could not be given back can be fenced again', async () => {
  const world = await World.start(withoutRoles('isolated'));
  world.inject(loseHost('a'));
  await world.until(() => world.node('a').isolated);
  const healB = world.inject(crash('b'));
  const healEc2 = world.inject(weather({ action: 'ModifyNetworkInterfaceAttribute', denied: 1 }));
  const sending = vi.spyOn(world.checker, 'sending');
  await world.until(() =>
    sending.mock.calls.some(([, { Groups, DryRun }]) => Groups && !DryRun && !Groups.includes(QUARANTINE)),
  );
  healB();
  await world.until(() => world.shown.takeover !== null);
  healEc2();
  await world.until(() => world.active === 'b', MINUTE);
  await convergesUnaided(world);
});

test('a candidate that is lost before its address arrives does not keep the old active fenced', async () => {
  const world = await World.start(withoutRoles('isolated'));
  world.inject(crash('a'), 5 * SECOND);
  await world.until(() => world.shown.takeover?.step === 'placing');
  world.cloud.ec2.fleet.terminate(world.node('b').instance);
  world.inject(weather({ action: 'AssociateAddress', denied: 1 }), 5 * SECOND);
  await world.until(() => world.active === 'a' && world.shown.takeover === null, 2 * MINUTE);
  expect((await world.status()).active).toBe('a');
});

test('a rejoining node is started again when a late stop lands on it', async () => {
  const world = await World.start();
  const { instance } = world.node('a');
  world.inject(partition('a'));
  await world.until(() => world.active === 'b' && instance.state === 'running');
  world.cloud.ec2.fleet.stop(instance, true);
  await convergesUnaided(world);
});

test('a detachment that lands after the role has come back takes nothing', async () => {
  const world = await World.start({ service: { kind: 'no-roles' } });
  const heal = world.inject(weather({ action: 'DisassociateAddress', late: 1, lateness: 4 * MINUTE }));
  await world.finish(world.operator.request({ verb: 'switchover' }));
  await world.until(() => world.link.lateRequests > 0);
  heal();
  const healB = world.inject(crash('b'));
  await world.until(() => world.shown.active === 'a');
  healB();
  expect(world.link.lateRequests).toBeGreaterThan(0);
  while (world.link.lateRequests > 0) {
    await world.run(100);
    expect(world.active).toBe('a');
  }
});

test('an operator can replace an active that was promoted under probes that no node has passed', async () => {
  const world = await World.start({ config: { timeouts: { start: '5s' } } });
  await world.deploy({ role: { http: { port: 8080, path: '/mistyped' } } });
  expect(await world.ask({ verb: 'failover' })).toMatchObject({ outcome: 'failed' });
  await world.until(() => !world.shown.takeover && world.shown.roles.a === 'standby', MINUTE);
  await world.ask({ verb: 'failover', to: 'a' });
  expect(world.active).toBe('a');
});

test('a deploy that inverts the role probe raises an alarm and moves nothing', async () => {
  const world = await World.start();
  await world.deploy({ role: { http: { port: 8080, path: '/ready' } } });
  await world.run(30 * SECOND);
  expect(world.active).toBe('a');
  expect((await world.status()).alarms).toContain('stuck');
});

test('a switchover to a standby that never catches up is rolled back, though the wait outlasts an invocation', async () => {
  const config = { ready: { http: { port: 8080, path: '/ready' } }, timeouts: { demote: '3m' } };
  const world = await World.start({ config });
  await world.finish(world.operator.request({ verb: 'switchover' }));
  await world.until(() => world.shown.takeover !== null);
  world.inject(lag('b'));
  await world.until(() => world.active === undefined);
  await world.until(() => world.active === 'a', 4 * MINUTE);
});

test('an instance that may not be stopped, and is stopped by hand, is not described without pause', async () => {
  const world = await World.start({ nodes: { a: { instanceStore: 'volumes' }, b: {} } });
  world.inject(partition('a'));
  await world.until(() => world.shown.alarms.includes('stuck'));
  world.cloud.ec2.fleet.stop(world.node('a').instance);
  await world.until(() => world.node('a').instance.state === 'stopped');
  const call = vi.spyOn(world.cloud, 'call');
  await world.run(10 * SECOND);
  expect(call.mock.calls.filter(([, action]) => action === 'DescribeInstances').length).toBeLessThan(25);
});

test('a fenced node that was stopped after the backup was taken rejoins after a restore', async () => {
  const world = await World.start({ config: { rejoin: 'manual' } });
  await world.ask({ verb: 'failover' });
  const backup = world.table.backup();
  const heal = world.inject(partition('a'));
  await world.finish(world.operator.request({ verb: 'rejoin', node: 'a' }));
  await world.until(() => world.shown.roles.a === 'standby');
  await world.ask({ verb: 'fence', node: 'a' });
  heal();
  world.inject(restoreTable(backup), 2 * MINUTE);
  await world.run(3 * MINUTE);
  expect(await world.ask({ verb: 'rejoin', node: 'a' })).toMatchObject({ outcome: 'done' });
  expect(world.node('a')).toMatchObject({ powered: true, hasOwnGroups: true });
});

test.each([1, 2, 3])(
  'a restored table holds nothing against the node that it had as the active: %i',
  async (seed) => {
    const world = await World.start({
      seed,
      service: { scripts: ['kill', 'rejoin'] },
      config: { ready: probeOf('/ready') },
    });
    const backup = world.table.backup();
    await world.ask({ verb: 'switchover' });
    await world.run(10 * SECOND);
    world.inject(restoreTable(backup), 2 * MINUTE);
    await world.run(3 * MINUTE);
    expect(await world.status()).toMatchObject({ active: 'b', needs: [] });
  },
);

test('a stale read at the first deploy does not cost the holder its address', async () => {
  const world = new World({ service: { kind: 'no-roles' }, alreadyActive: ['b'] });
  const heal = world.inject(hazards({ staleReadChance: 1, staleReadAge: [MINUTE, MINUTE] }));
  await world.begin();
  await world.until(() => world.shown.takeover !== null);
  heal();
  await world.run(10 * SECOND);
  expect([world.active, (await world.status()).active]).toEqual(['b', 'b']);
});

test('no epoch is given twice after a restore, though the guard that knew it is gone', async () => {
  const world = await World.start({ config: { fencing: { require: 'address', methods: [] } } });
  const backup = world.table.backup();
  await world.ask({ verb: 'failover' });
  world.inject(loseHost('a'));
  const { epoch } = await world.status();
  world.inject(loseHost('b'));
  world.inject(restoreTable(backup), 2 * MINUTE);
  await world.run(2 * MINUTE + 20 * SECOND);
  expect((await world.status()).epoch).toBeGreaterThan(epoch);
});

test('a mistyped port elects nobody beside a running unit whose node cannot be asked', async () => {
  const config = { health: { tcp: { port: 8081 } } };
  const world = new World({ service: { kind: 'systemd' }, alreadyActive: ['a'], config });
  world.inject(loseAgent('a'));
  await world.begin();
  await world.run(MINUTE);
  expect([world.node('a').acts, world.node('b').acts]).toEqual([true, false]);
});

test.each([
  ['role probe', { service: { kind: 'warm' }, config: { role: probeOf('/mistyped') } }],
  ['port of a cold service', { service: { kind: 'cold' }, config: { health: { tcp: { port: 8081 } } } }],
] as const)('a mistyped %s beside a wrong firstActive does not give two actives', async (_, options) => {
  const config = { ...options.config, firstActive: 'a' };
  const world = new World({ ...options, config, addresses: [], alreadyActive: ['b'] });
  await world.begin();
  // The user has named another node, and the probes hide the active, so the step-down cannot be avoided.
  world.checker.excuse();
  await world.run(MINUTE);
  expect([world.node('a').acts, world.node('b').acts]).toEqual([true, false]);
});

test('the first election neither kills a standby that cannot be demoted nor rebuilds it', async () => {
  const world = new World({
    service: { scripts: ['kill', 'rejoin'] },
    alreadyActive: [],
    config: { firstActive: 'a' },
  });
  world.inject(badDemotion('b', 'fails'));
  const obeying = vi.spyOn(world.checker, 'obeying');
  await world.begin();
  await world.run(30 * SECOND);
  const onB = obeying.mock.calls.filter(([node]) => node.name === 'b').map(([, script]) => script);
  expect([world.active, onB]).toEqual(['a', ['demote']]);
});

test('no epoch is given twice after a restore to before the first active, with its guard out of reach', async () => {
  const world = new World({ service: { kind: 'systemd' }, alreadyActive: [] });
  await world.begin();
  const backup = world.table.backup();
  await world.until(() => world.checker.isProtecting);
  const { epoch } = await world.status();
  world.inject(restoreTable(backup), 2 * MINUTE);
  world.inject(stopByHand('a'));
  await world.until(() => world.active === 'b');
  expect(world.node('b').service.epoch).toBeGreaterThan(epoch);
});

test('an isolated active that a restored table has forgotten is to be stopped before it is let out', async () => {
  const world = await World.start({ config: { fencing: { require: 'isolated', methods: ['isolate'] } } });
  const backup = world.table.backup();
  world.inject(loseAgent('a'));
  await world.ask({ verb: 'failover' });
  world.inject(restoreTable(backup), 2 * MINUTE);
  world.inject(stepDown('b'));
  await world.run(3 * MINUTE);
  expect((await world.status()).reason).toMatch(
    /^a is active but in quarantine.*stop its service, and only then/,
  );
});

test('a hint that could not be written is tried again, long before the sweep', async () => {
  const world = await World.start();
  const hints = () => world.table.peek({ partition: 'sessions', sort: '#hints' });
  const call = world.table.call.bind(world.table);
  let isRefusing = false;
  world.table.call = (action, input) => {
    if (isRefusing && input.Item?.sk.S === '#hints') throw new AwsError('ThrottlingException', 'Slow down');
    return call(action, input);
  };
  isRefusing = true;
  world.inject(crash('a'));
  await world.until(() => world.active === 'b' && !world.shown.takeover);
  const before = hints();
  isRefusing = false;
  expect(await world.until(() => hints() !== before)).toBeLessThan(SECOND);
});

test("a node in another controller's quarantine is not let out of it", async () => {
  const world = await World.start({ config: { rejoin: 'manual' } });
  const heal = world.inject(partition('a'));
  await world.until(() => world.active === 'b' && !world.shown.takeover);
  heal();
  const { securityGroups, fleet } = world.cloud.ec2;
  const [eni] = world.node('a').instance.interfaces;
  securityGroups.add('understudy-quarantine-other');
  fleet.setGroups(eni, ['understudy-quarantine-other']);
  await world.finish(world.operator.request({ verb: 'rejoin', node: 'a' }));
  await world.run(2 * MINUTE);
  expect(eni.groups).toEqual(['understudy-quarantine-other']);
  expect((await world.status()).nodes.a.obstacle).toContain('another controller has it in quarantine');
});

test('a first election under unproven probes leaves the holder of the address alone', async () => {
  const config = { health: { tcp: { port: 8081 } }, firstActive: 'b' };
  const nodes = { a: { priority: 0 }, b: {}, c: {} };
  const world = new World({ service: { kind: 'cold' }, nodes, config });
  await world.begin();
  await world.run(MINUTE);
  expect([world.active, (await world.status()).reason]).toEqual([
    'a',
    expect.stringContaining('a has an address'),
  ]);
});

test('a daemon is not promoted while a step-down that it never answered could still land', async () => {
  const config = { fencing: { require: 'address' } } as const;
  const world = await World.start({ service: { kind: 'guardless', scripts: [] }, config });
  const heals = [delayTransitions('b', 4 * MINUTE), loseAgent('b')].map((fault) => world.inject(fault));
  await world.ask({ verb: 'fence', node: 'b' });
  heals[0]();
  await world.ask({ verb: 'rejoin', node: 'b' });
  await world.run(MINUTE);
  heals[1]();
  await world.run(10 * SECOND);
  expect(await world.ask({ verb: 'switchover' })).toMatchObject({ outcome: 'refused' });
  await world.run(5 * MINUTE);
  expect(await world.ask({ verb: 'switchover' })).toMatchObject({ outcome: 'done' });
});

test('an active that is promoted again is not settled until its guard has outranked a late demotion', async () => {
  const world = await World.start({
    service: { kind: 'systemd' },
    nodes: { a: { skewMs: -30 * MINUTE }, b: {} },
  });
  const recover = world.inject(sicken('a'));
  world.inject(hazards({ lateChance: 1, lateness: [3 * MINUTE, 3 * MINUTE] }));
  await world.until(() => world.shown.roles.a === 'fencing');
  world.inject(partition('b'));
  recover();
  await world.until(() => world.shown.takeover?.to === 'a');
  await world.run(2 * MINUTE);
  expect([world.active, world.shown.takeover?.step]).toEqual(['a', 'placing']);
  await convergesUnaided(world);
});

test('a stale read does not bring back an active that was forgotten', async () => {
  const world = await World.start({ service: { kind: 'no-roles' } });
  await world.ask({ verb: 'pause' });
  world.inject(loseHost('a'));
  await world.run(MINUTE);
  const bystander = world.setup.watchers.find((name) => name !== world.shown.holder);
  world.inject(weather({ caller: bystander, action: 'GetItem', refused: 1 }), 15 * SECOND);
  await world.ask({ verb: 'forget', node: 'a' });
  world.inject(hazards({ staleReadChance: 1, staleReadAge: [30 * SECOND, 30 * SECOND] }), 15 * SECOND);
  await world.ask({ verb: 'resume' });
  await world.run(MINUTE);
  const adoptions = (await world.history()).filter(({ kind }) => kind === 'adopted');
  expect([world.active, adoptions.length]).toEqual(['b', 1]);
});

test('a first election takes no address from its holder while another is still read stale', async () => {
  const addresses = ['privateIp', 'elasticIp'];
  const world = new World({ service: { kind: 'no-roles' }, alreadyActive: ['b'], addresses });
  const heal = world.inject(hazards({ staleReadChance: 1, staleReadAge: [MINUTE, MINUTE] }));
  await world.begin();
  await world.until(() => world.shown.takeover !== null);
  world.inject(weather({ action: 'DescribeNetworkInterfaces', refused: 1 }), 5 * SECOND);
  heal();
  await world.run(20 * SECOND);
  expect([world.active, (await world.status()).active]).toEqual(['b', 'b']);
});

test('an active that is lost in the middle of a failback is fenced like any other', async () => {
  const world = new World({
    nodes: { a: { priority: 2 }, b: { priority: 1 } },
    alreadyActive: ['b'],
    config: { failback: { after: '3s' } },
  });
  await world.begin();
  await world.until(() => world.shown.takeover?.cause === 'switchover');
  world.inject(loseHost('b'));
  await world.until(() => world.active === 'a', 2 * MINUTE);
  expect(world.node('b').isolated).toBe(true);
});

test.each([0.1, 20])('a precautionary demotion that is throttled for %s s is still made', async (seconds) => {
  const world = new World({
    config: { role: probeOf('/mistyped'), firstActive: 'a' },
    addresses: [],
    alreadyActive: ['b'],
  });
  await world.begin();
  world.checker.excuse();
  await world.until(() => world.timesTold('b is demoted in case they are wrong') > 0);
  world.inject(weather({ action: 'SendCommand', throttled: 1 }), seconds * SECOND);
  await world.run(MINUTE);
  expect([world.node('a').acts, world.node('b').acts]).toEqual([true, false]);
});

test("an instance is started again if Understudy's late stop has undone its owner's start", async () => {
  const world = await World.start();
  const land = holdUp(world, 'StopInstances');
  world.inject(stopByHand('a'));
  await world.until(() => world.active === 'b', 3 * MINUTE);
  await world.run(10 * SECOND);
  world.inject(startByHand('a'));
  await world.until(() => world.node('a').powered);
  land();
  await world.until(() => !world.node('a').powered);
  await world.until(() => world.node('a').well, 7 * MINUTE);
});

test.each([{}, { rejoin: 'manual' }])(
  'a standby that is caught up is promoted, although its rejoin waits for the active that has failed: %j',
  async (config) => {
    const world = await World.start({
      service: { scripts: ['kill', 'rejoin'] },
      config: { ready: probeOf('/ready'), ...config },
    });
    await world.run(10 * SECOND);
    await world.ask({ verb: 'fence', node: 'b' });
    world.inject(crash('a'));
    await world.run(10 * SECOND);
    void world.operator.request({ verb: 'rejoin', node: 'b' });
    await world.until(() => world.active === 'b', MINUTE);
  },
);

test('a node that stood down just before its stop keeps its quarantine until it is seen after the boot', async () => {
  const world = await World.start({
    service: { scripts: ['kill'] },
    config: { probeEvery: '1s', failAfter: { unhealthy: '2s' } },
    hazards: { powerOff: [2000, 2000], confirmStop: [0, 0], start: [200, 200] },
    restartMs: 5 * SECOND,
  });
  const heal = world.inject(partition('a'));
  await world.until(() => world.node('a').instance.state === 'stopping');
  heal();
  await world.until(() => !world.node('a').powered);
  await world.until(() => world.node('a').hasOwnGroups);
  expect(world.node('a').well).toBe(true);
});

test("a watcher that learns late of a rejoin does not hold the old copy's `no` against the new one", async () => {
  const world = await World.start({
    service: { scripts: ['kill', 'rejoin'], readyNeedsActive: true },
    config: { ready: probeOf('/ready'), position: probeOf('/position') },
  });
  const healLag = world.inject(lag('b'));
  await world.run(5 * SECOND);
  const restart = world.inject(crash('a'));
  await world.ask({ verb: 'failover', to: 'b', allowNotReady: true });
  healLag();
  restart();
  await world.run(15 * SECOND);
  expect((await world.status()).needs).toMatchObject([{ code: 'rejoin', node: 'a' }]);

  world.inject(freezeWatcher(bystander(world), 2 * SECOND));
  await world.ask({ verb: 'rejoin', node: 'a' });
  await world.until(() => world.shown.reason.includes('a can take over'));
  world.inject(sicken('b'));
  await world.until(() => world.active === 'a', 30 * SECOND);
  expect(world.node('b').acts).toBe(false);
});

test.each([
  ['is dead', 'a new watcher begins', crash, (world) => world.inject(doubleWatcher(bystander(world)))],
  [
    'is dead',
    'no watcher can probe',
    crash,
    (world) => world.watchers.map(({ name }) => world.inject(breakProber(name))),
  ],
  ['has stepped down', 'a deploy comes', stepDown, (world) => world.deploy({ failback: { after: '1h' } })],
])('an active that %s does not pass for a working one when %s', async (_, __, fail, disturb) => {
  const world = await World.start({ config: { ready: probeOf('/ready') } });
  world.inject(lag('b'));
  await world.run(5 * SECOND);
  world.inject(fail('a'));
  await world.until(() => world.shown.needs.length > 0);
  await disturb(world);

  const seemsMended = () => {
    const { reason, alarms } = world.shown;
    return reason.includes('a is active') || !alarms.includes('no-active');
  };
  expect(await world.runAtMost(2 * MINUTE, seemsMended)).toBe(false);
});

test.each([
  [(world) => world.ask({ verb: 'pause' }), { onResume: expect.stringContaining('will promote b') }],
  [(world) => world.inject(lag('b')), { needs: [{ code: 'accept-loss' }] }],
])('the advice on a failed active outlasts a change of watchers (%#)', async (hinder, advice) => {
  const world = await World.start({ config: { ready: probeOf('/ready') } });
  await hinder(world);
  await world.run(5 * SECOND);
  world.inject(crash('a'));
  await world.run(5 * SECOND);
  world.inject(doubleWatcher(bystander(world)));
  await world.until(() => world.shown.reason.includes('has not been seen working'));
  expect(await world.status()).toMatchObject(advice);
});

test('a restore adopts the active although its backup took a standby for diverged', async () => {
  const world = await World.start({
    nodes: { a: {}, b: {}, c: {} },
    addresses: [],
    service: { kind: 'postgres', synchronous: true },
  });
  await world.run(10 * SECOND);
  world.inject(activateByHand('c'));
  await world.run(30 * SECOND);
  const backup = world.table.backup();
  await world.ask({ verb: 'rejoin', node: 'c' });
  await world.run(30 * SECOND);
  world.inject(restoreTable(backup), 2 * MINUTE);
  await world.run(5 * MINUTE);
  expect([world.timesTold('The table was restored'), world.shown.active]).toEqual([1, 'a']);
});

test('a failover that ends a second active does not claim that no data was lost', async () => {
  const world = await World.start({
    nodes: { a: {}, b: {}, c: {} },
    config: { mode: 'manual', position: probeOf('/position') },
  });
  world.inject(activateByHand('c'));
  await world.run(5 * SECOND);
  await world.ask({ verb: 'failover', to: 'b' });
  const losses = (await world.history()).flatMap(({ outage }) => outage?.loss.reason ?? []);
  expect(losses).toEqual([expect.stringContaining('Whatever c accepted as a second active')]);
});

test('a failover to a second active that looked like a standby for a moment does not claim that no data was lost', async () => {
  const world = await World.start({ addresses: [], config: { position: probeOf('/position') } });
  world.inject(loseAgent('b'), 9 * SECOND);
  for (const fault of [activateByHand('b'), stepDown('b'), activateByHand('b')]) {
    world.inject(fault);
    await world.run(2 * SECOND);
  }
  await world.ask({ verb: 'failover', to: 'b', allowNotReady: true });
  const losses = (await world.history()).flatMap(({ outage }) => outage?.loss.is ?? []);
  expect([world.active, losses]).toEqual(['b', ['possible']]);
});

test.each([1, 4])(
  'an active that worked while the table was down gets its whole wait, %i s into its next failure',
  async (seconds) => {
    const world = await World.start({
      service: { kind: 'no-roles' },
      config: { fencing: { require: 'isolated' }, failAfter: { hung: '20s' } },
    });
    const reconnect = world.inject(partition('a'));
    await world.until(() => world.shown.takeover !== null);
    const mendTable = world.inject(weather({ service: 'table', refused: 1 }));
    reconnect();
    await world.run(12 * SECOND);
    world.inject(partition('a'));
    await world.run(seconds * SECOND);
    mendTable();
    expect(await world.until(() => world.node('a').isolated)).toBeGreaterThan((9.5 - seconds) * SECOND);
  },
);

test('an operator who names a dead active is told what to do instead', async () => {
  const world = await World.start({ config: { mode: 'manual' } });
  world.inject(crash('a'));
  await world.run(5 * SECOND);
  expect((await world.ask({ verb: 'failover', to: 'a' })).reason).toMatch(
    /^a is the active on record, but refuses connections.*name another node/,
  );
});

test('an instance that is being terminated is not started', async () => {
  const world = await World.start({
    config: { fencing: { require: 'isolated' } },
    hazards: { osShutdown: [MINUTE, MINUTE], powerOff: [MINUTE, MINUTE] },
  });
  const calls = vi.spyOn(world.cloud, 'call');
  world.inject(stopByHand('a'));
  world.inject(terminate('a'));
  await world.until(() => world.active === 'b' && !world.shown.takeover);
  world.inject(crash('b'));
  await world.run(3 * MINUTE);
  expect(calls.mock.calls.map(([, action]) => action)).not.toContain('StartInstances');
  expect((await world.status()).needs).toContainEqual({ code: 'replace-instance', node: 'a' });
});

test('a host that is lost again after its service has won an election unseen gets the whole wait', async () => {
  const world = await World.start({
    service: { kind: 'self-electing', roleCacheMs: 10 * SECOND },
    config: { fencing: { require: 'address' } },
    addresses: [],
    nodes: { a: { priority: 2 }, b: {} },
  });
  world.inject(loseAgent('a'));
  world.inject(loseHost('a'), 5 * SECOND);
  await world.run(13 * SECOND);
  expect(world.node('a').acts).toBe(true);
  const calls = vi.spyOn(world.cloud, 'call');
  world.inject(loseHost('a'));
  await world.run(8 * SECOND);
  expect(calls.mock.calls.map(([, action]) => action)).not.toContain('StopInstances');
});
