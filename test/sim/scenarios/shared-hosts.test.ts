import { expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../../lib/base/time.ts';
import * as faults from '../faults.ts';
import { QUARANTINE } from '../world/node.ts';
import { Tenant } from '../world/tenant.ts';
import { World } from '../world/world.ts';
import { callsIn, hardFences, settlesOn, story } from './sets-support.ts';
import { holdUp } from './support.ts';

// The world's own group, which is warm, and one or two more have the same hosts, and all are active on a.

async function start(configs: object[], options = {}) {
  const world = await World.start({
    config: { probeEvery: '1s', failAfter: { unhealthy: '2s' } },
    ...options,
  });
  const tenants: Tenant[] = [];
  for (const [index, config] of configs.entries())
    tenants.push(await Tenant.join(world, `tenant${index}`, config));
  const unfenced = () =>
    [world, ...tenants].every(({ shown }) => Object.values(shown.roles).sort().join() === 'active,standby');
  return { world, tenants, unfenced, a: world.node('a'), calls: callsIn(world) };
}

const isOn = (tenant: Tenant, node: string) => tenant.actives.join() === node && !tenant.shown.takeover;
const LATE = { failAfter: { unhealthy: '2s', silent: '9s' } };

test('a group fails over without moving its neighbour', async () => {
  const {
    world,
    tenants: [tenant],
    calls,
  } = await start([{}]);
  tenant.services.a.become('down', 'crashed');
  await world.until(() => isOn(tenant, 'b'));
  expect(world.active).toBe('a');
  world.inject(faults.crash('a'));
  await settlesOn(world, 'b');
  expect(tenant.actives).toEqual(['b']);
  expect(hardFences(calls)).toEqual([]);
});

test.each([1, 2])('when the host is lost, each group fences it, fails over and rejoins: %i', async (seed) => {
  const hazards = { staleReadChance: 0.3, groupChange: [0, 1500], delivery: [20, 1000] };
  const { world, tenants, unfenced, a } = await start([{}, LATE], { seed, hazards });
  world.inject((seed % 2 ? faults.partition : faults.loseHost)('a'), world.dice.between(12, 30) * SECOND);
  await world.until(() => world.active === 'b' && tenants.every((tenant) => isOn(tenant, 'b')), 2 * MINUTE);
  await world.until(() => unfenced() && a.hasOwnGroups && a.well);
  expect(await story(world)).not.toContain('confirm-fenced');
});

test("one group's rejoin leaves the host as another has fenced it, and says so", async () => {
  const {
    world,
    tenants: [tenant],
    unfenced,
    a,
  } = await start([{ rejoin: 'manual' }]);
  const heal = world.inject(faults.partition('a'));
  await world.until(() => world.active === 'b' && isOn(tenant, 'b'));
  heal();
  await world.run(20 * SECOND);
  expect([a.instance.state, a.isolated]).toEqual(['stopped', true]);
  expect((await world.status()).nodes.a.obstacle).toBe('group tenant0 is keeping its instance fenced');

  await tenant.request({ verb: 'rejoin', node: 'a' });
  await world.until(() => unfenced() && a.hasOwnGroups && a.well);
});

test('a group that finds the host in quarantine gives back the security groups that it last had', async () => {
  const {
    world,
    tenants: [tenant],
    unfenced,
    a,
    calls,
  } = await start([{ mode: 'manual' }]);
  const { securityGroups, fleet } = world.cloud.ec2;
  securityGroups.add('sg-new');
  fleet.setGroups(a.instance.interfaces[0], ['sg-new']);
  const heal = world.inject(faults.partition('a'));
  await world.until(() => a.isolated);
  await tenant.request({ verb: 'failover' });
  await world.until(() => world.active === 'b' && isOn(tenant, 'b'));
  heal();
  await world.until(unfenced);
  expect(a.instance.interfaces[0].groups).toEqual(['sg-new']);
  // Each of the two groups gives them back.
  const givenBack = calls.filter(({ Groups }) => Groups && !Groups.includes(QUARANTINE));
  const expected = { NetworkInterfaceId: a.host.interfaceId, Groups: ['sg-new'] };
  expect(givenBack).toMatchObject([expected, expected]);
});

test('a neighbour that works is moved away in good order before its host is stopped', async () => {
  const {
    world,
    tenants: [tenant],
    a,
  } = await start([{}], { service: { scripts: [] } });
  world.inject(faults.hang('a'));
  await settlesOn(world, 'b');
  await world.until(() => isOn(tenant, 'b'));
  expect(world.timeline.text()).toContain('tenant0 on a is down (demoted)');
  expect(a.hasOwnGroups).toBe(false);
});

test('a neighbour is moved away, though a promotion on its standby failed some minutes ago', async () => {
  const {
    world,
    tenants: [tenant],
    calls,
  } = await start([{}], { service: { scripts: [] } });
  tenant.services.b.promotion = 'fails';
  await tenant.request({ verb: 'switchover' });
  await world.run(2 * MINUTE);
  const promotions = calls.filter(({ Parameters }) => Parameters?.action[0] === 'promote');
  expect([tenant.actives, promotions.map(({ Parameters }) => Parameters.node[0])]).toEqual([
    ['a'],
    ['b', 'a'],
  ]);
  tenant.services.b.promotion = 'works';
  world.inject(faults.hang('a'));
  await settlesOn(world, 'b');
  expect(tenant.actives).toEqual(['b']);
});

test('a host is not stopped under a neighbour that is restarting its service', async () => {
  const { world, tenants, calls } = await start([{ restart: { first: true } }], { service: { scripts: [] } });
  tenants[0].services.a.promotion = 'hangs';
  tenants[0].services.a.become('down', 'crashed');
  world.inject(faults.hang('a'));
  await world.until(() => world.shown.reason.includes('(waitBefore.stop)'), MINUTE);
  await world.until(() => world.shown.reason === 'Fencing a.', MINUTE);
  await world.run(5 * SECOND);
  expect(tenants[0].shown.takeover?.cause).toBe('restart');
  expect(hardFences(calls)).toEqual([]);
});

test('a host is not stopped under a neighbour whose active is not on record', async () => {
  const { world, tenants, calls } = await start([{}], { service: { scripts: [] } });
  await tenants[0].request({ verb: 'release' });
  await world.until(() => tenants[0].shown.reason.includes('released'));
  tenants[0].services.a.become('down', 'by hand');
  tenants[0].services.b.runAsActive('by hand');
  await world.ask({ verb: 'switchover' });
  await world.until(() => world.checker.isProtecting);
  world.inject(faults.hang('b'));
  await world.run(2 * MINUTE);
  expect([hardFences(calls), tenants[0].actives]).toEqual([[], ['b']]);
  expect((await world.status()).reason).toContain('group tenant0 is active on the same instance');
});

test('a host that pauses for a moment is not taken for lost because one group probes the wrong port', async () => {
  const { world, calls } = await start([{}]);
  await world.deploy({ health: { http: { port: 1, path: '/mistyped' } } });
  world.inject(faults.troubleTenant(0, 'sticks'));
  await world.run(20 * SECOND);
  world.inject(faults.freezeHost('a', 1.4 * SECOND), 1.4 * SECOND);
  await world.run(5 * SECOND);
  expect([world.active, hardFences(calls)]).toEqual(['a', []]);
});

test("a host stays off while one group's unanswered stop could strike the active that another has left there", async () => {
  const { world, tenants, a } = await start([{}]);
  await world.ask({ verb: 'pause' });
  const land = holdUp(world, 'StopInstances');
  world.inject(faults.loseHost('a'));
  await world.until(() => isOn(tenants[0], 'b'), 2 * MINUTE);
  await world.run(4 * MINUTE);
  expect(a.powered).toBe(false);
  land();
  await world.until(() => a.well, 3 * MINUTE);
});

test("a host stays off while one group's unanswered stop could strike an active whose takeover may be called off", async () => {
  const { world, tenants, unfenced, a } = await start([{}], { config: { waitBefore: { stop: '2m' } } });
  const land = holdUp(world, 'StopInstances');
  world.inject(faults.loseHost('a'));
  await world.until(() => isOn(tenants[0], 'b'), 2 * MINUTE);
  await world.run(30 * SECOND);
  expect([a.powered, world.shown.takeover?.step]).toEqual([false, 'fencing']);
  land();
  await world.until(unfenced, 10 * MINUTE);
});

test("an active that works again leaves a host which a neighbour's unanswered stop could strike", async () => {
  const { world, tenants } = await start([{}], { config: { waitBefore: { stop: '2m' } } });
  const reconnect = world.inject(faults.partition('a'));
  world.inject(faults.troubleTenant(0, 'crashes'));
  const land = holdUp(world, 'StopInstances', () => {
    world.inject(faults.weather({ action: 'StopInstances', denied: 1 }), MINUTE);
    reconnect();
    return true;
  });
  await world.until(() => isOn(tenants[0], 'b'), MINUTE);
  await world.run(20 * SECOND);
  expect(world.active).toBe('b');
  land();
});

test("an active that works again stays where it is if a neighbour's stop was refused", async () => {
  const { world, unfenced } = await start([{}], { config: { waitBefore: { stop: '2m' } } });
  world.inject(faults.weather({ action: 'StopInstances', denied: 1 }));
  world.inject(faults.weather({ action: 'StartInstances', replyLost: 1 }), 40 * SECOND);
  world.inject(faults.partition('a'), 20 * SECOND);
  world.inject(faults.troubleTenant(0, 'crashes'));
  await world.run(MINUTE);
  await world.until(unfenced, 10 * MINUTE);
  expect(world.active).toBe('a');
});

test('a host is not stopped under a neighbour that a lone watcher cannot see, while SSM reaches it', async () => {
  const { world, calls } = await start([{}]);
  await world.ask({ verb: 'drain', node: 'b' });
  world.inject(faults.hide('a', 'west'));
  world.inject(faults.troubleTenant(0, 'sticks'));
  await world.run(20 * SECOND);
  world.inject(faults.breakProber('east'));
  await world.run(MINUTE);
  expect([world.active, hardFences(calls)]).toEqual(['a', []]);
});

test("a third group leaves the host off while one neighbour's late stop could strike another's active", async () => {
  const { world, tenants, a } = await start([{ mode: 'manual' }, {}]);
  const land = holdUp(world, 'StopInstances');
  world.inject(faults.loseHost('a'));
  await world.until(() => world.active === 'b' && isOn(tenants[1], 'b'), 2 * MINUTE);
  await world.run(4 * MINUTE);
  expect(a.powered).toBe(false);
  land();
  await world.until(() => a.well, 3 * MINUTE);
});

// The other group's wait before a stop ends at about this time.
test.each([11_300, 11_500, 11_700])(
  'a host is not stopped under a neighbour without roles that is taking its first look: %i ms',
  async (afterMs) => {
    const { world, calls } = await start([{}], { service: { kind: 'no-roles' } });
    await world.ask({ verb: 'release' });
    world.inject(faults.troubleTenant(0, 'sticks'));
    await world.run(afterMs);
    await world.ask({ verb: 'resume' });
    await world.until(() => world.active === 'b' || hardFences(calls).length > 0, MINUTE);
    expect(world.active).toBe('b');
  },
);

test('a neighbour without roles that has looked, and found no active, holds up no fence', async () => {
  const { world, tenants } = await start([{}], { service: { kind: 'no-roles' } });
  await world.ask({ verb: 'release' });
  world.inject(faults.moveAddressByHand(undefined));
  await world.deploy({ mode: 'observe' });
  await world.run(2 * MINUTE);
  await world.ask({ verb: 'resume' });
  await world.run(MINUTE);
  world.inject(faults.troubleTenant(0, 'sticks'));
  await world.run(MINUTE);
  expect(tenants[0].actives).toEqual(['b']);
});

test('nobody is told to start an instance that a neighbour keeps stopped', async () => {
  const { world, a } = await start([{ rejoin: 'manual' }], {
    config: { probeEvery: '1s', failAfter: { unhealthy: '2s' }, rejoin: 'manual' },
    service: { scripts: ['kill', 'rejoin'] },
  });
  world.inject(faults.crash('a'));
  await world.until(() => world.active === 'b');
  world.inject(faults.troubleTenant(0, 'sticks'));
  await world.run(8 * MINUTE);
  void world.operator.request({ verb: 'rejoin', node: 'a' });
  await world.run(MINUTE);
  const { needs, nodes } = await world.status();
  expect([a.instance.state, needs, nodes.a.obstacleCode]).toEqual(['stopped', [], 'shared-instance']);
});
