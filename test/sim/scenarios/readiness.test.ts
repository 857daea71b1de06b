import { expect, test } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../../lib/base/time.ts';
import * as faults from '../faults.ts';
import { QUARANTINE } from '../world/node.ts';
import { PORT } from '../world/setup.ts';
import { World } from '../world/world.ts';

// These run in the simulator, whose checker also fails a test in which a check harms the healthy active.

const SLOW_PROBES = { probeEvery: '10s', failAfter: { unhealthy: '30s', silent: '30s', hung: '30s' } };

const doctor = (world, fresh?: boolean) => world.finish(world.operator.doctor(fresh));
const gist = ({ findings }) =>
  findings.map(({ severity, check, node }) => [severity, check, node].filter(Boolean).join(' '));
const https = (peer) => [{ IpProtocol: 'tcp', FromPort: 443, ToPort: 443, ...peer }];

function route(world, target) {
  const { routeTables, layout } = world.cloud.ec2;
  layout.natGateways.set('nat-east', 'subnet-east');
  routeTables.add('rtb', { vpcId: 'vpc', isMain: true });
  routeTables.set('rtb', '0.0.0.0/0', target);
}

function endpoints(world, services, ingress, SubnetIds = ['subnet-east', 'subnet-west']) {
  const { layout, securityGroups } = world.cloud.ec2;
  securityGroups.add('sg-endpoint', ingress);
  for (const service of services) {
    layout.endpoints.push({
      VpcEndpointId: `vpce-${service}`,
      VpcId: 'vpc',
      ServiceName: `com.amazonaws.us-east-1.${service}`,
      State: 'available',
      PrivateDnsEnabled: true,
      SubnetIds,
      Groups: [{ GroupId: 'sg-endpoint' }],
    });
  }
}

const ALL = ['dynamodb', 'ec2', 'ssm', 'ssmmessages'];
const FROM_VPC = https({ IpRanges: [{ CidrIp: '10.0.0.0/16' }] });
const nodes = (b) => ({ nodes: { a: {}, b } });

test.each([
  ['a sound group', {}, []],
  ['stop protection', nodes({ stopProtection: true }), ['blocker stop-protection b']],
  ['instance storage', nodes({ instanceStore: 'volumes' }), ['blocker instance-store b']],
  ['an Auto Scaling member', nodes({ autoScalingGroup: 'web' }), ['blocker auto-scaling b']],
  [
    'a loss that the user accepts, and a stop that EC2 would refuse anyway',
    {
      nodes: { a: { instanceStore: 'volumes' }, b: { spot: 'one-time' } },
      config: { fencing: { allowDestructiveStop: true } },
    },
    ['blocker spot b'],
  ],
  [
    'no need of a stop',
    { ...nodes({ stopProtection: true }), config: { fencing: { require: 'isolated' } } },
    [],
  ],
  ['a clock far ahead', nodes({ skewMs: 30 * SECOND }), ['blocker clock b']],
  ['a clock behind', nodes({ skewMs: -30 * SECOND }), ['warning clock b']],
  [
    'the same with a third node',
    { nodes: { a: {}, b: { skewMs: 30 * SECOND }, c: {} } },
    ['warning clock b'],
  ],
  ['one watcher and one zone', { watchers: ['east'] }, ['warning watchers', 'warning zones']],
  ['manual mode', { config: { mode: 'manual' } }, ['blocker mode']],
])('doctor on %s', async (_, options, expected) => {
  const diagnosis = await doctor(await World.start(options as object));
  expect(gist(diagnosis)).toEqual(expected);
  expect(diagnosis.verdict).toBe(expected.join().includes('blocker') ? 'not-ready' : 'ready');
});

const injecting = (fault) => (world) => world.inject(fault);

test.each([
  ['a lost agent', injecting(faults.loseAgent('b')), ['blocker ssm b']],
  ['a crashed standby', injecting(faults.crash('b')), ['blocker standby']],
  ['a watcher that alone misses a node', injecting(faults.hide('b', 'west')), ['warning probes b']],
  ['a dead watcher', injecting(faults.killWatcher('west')), ['warning watchers']],
  [
    'a denied stop',
    injecting(faults.weather({ action: 'StopInstances', denied: 1 })),
    ['blocker permissions'],
  ],
  [
    'throttling',
    injecting(faults.weather({ action: 'StopInstances', caller: 'west', throttled: 1 })),
    ['warning inconclusive'],
  ],
  [
    'a watcher with no path to EC2',
    injecting(faults.weather({ service: 'ec2', caller: 'west', dropped: 1 })),
    ['blocker aws-path'],
  ],
  ['a pause', (world) => world.ask({ verb: 'pause' }), ['blocker pause']],
  [
    'a route through a node',
    (world) => route(world, world.node('b').instance.interfaces[0]),
    ['blocker aws-path b', 'blocker aws-path b'],
  ],
  ['one NAT gateway', (world) => route(world, 'nat-east'), ['warning aws-path']],
  [
    'endpoints that bypass it',
    (world) => {
      route(world, 'nat-east');
      endpoints(world, ALL, FROM_VPC);
    },
    [],
  ],
  [
    'an endpoint in one zone',
    (world) => endpoints(world, ['ec2'], FROM_VPC, ['subnet-east']),
    ['warning aws-path'],
  ],
  ['an endpoint closed to quarantine', (world) => endpoints(world, ['ssm'], []), ['warning quarantine']],
  [
    'a closed quarantine',
    ({ cloud }) =>
      cloud.ec2.securityGroups.revoke(
        QUARANTINE,
        [{ IpProtocol: '-1', IpRanges: [{ CidrIp: '0.0.0.0/0' }] }],
        'out',
      ),
    ['warning quarantine'],
  ],
])('doctor after %s', async (_, change, expected) => {
  const world = await World.start();
  await change(world);
  await world.run(6 * SECOND);
  expect(gist(await doctor(world))).toEqual(expected);
});

test('a deploy is checked unasked, and the alarm follows a blocker and its repair', async () => {
  const world = await World.start();
  world.node('b').instance.stopProtection = true;
  await world.deploy({ health: { http: { port: PORT, path: '/health-too' } } });
  expect(await doctor(world, false)).toMatchObject({ checkedAt: null, waitingFor: ['east', 'west'] });

  const alarmed = () => world.watchers.filter(({ pulse }) => pulse?.notReady?.length).length;
  await world.until(() => alarmed() === 2, MINUTE);
  world.node('b').instance.stopProtection = false;
  await world.until(() => alarmed() === 0, 3 * MINUTE);
});

test('a check that AWS would not answer is no pass, and one dropped connection is no blocker', async () => {
  const world = await World.start();
  const heal = world.inject(faults.weather({ action: 'StopInstances', throttled: 1 }));
  expect((await doctor(world)).verdict).toBe('unknown');
  heal();
  await world.run(2 * SECOND);
  world.inject(faults.weather({ service: 'ec2', dropped: 1 }), 3 * SECOND);
  expect(await doctor(world)).toMatchObject({ verdict: 'ready', findings: [] });
});

test('a mistyped probe is a blocker, and so is having no watcher', async () => {
  const world = await World.start();
  await world.deploy({ health: { http: { port: PORT + 1 } } });
  await world.run(5 * SECOND);
  expect(gist(await doctor(world))).toContain('blocker probes a');

  for (const name of world.setup.watchers) world.inject(faults.killWatcher(name));
  await world.run(10 * SECOND);
  expect(gist(await doctor(world))).toEqual(['blocker watchers']);
});

test('a failover made by hand while no watcher runs is adopted in a pause, as the runbook says', async () => {
  const world = await World.start();
  const returns = world.setup.watchers.map((name) => world.inject(faults.killWatcher(name)));
  await world.ask({ verb: 'pause' });
  const start = world.inject(faults.loseHost('a'));
  world.inject(faults.activateByHand('b'));
  world.inject(faults.moveAddressByHand('b'));
  for (const heal of [...returns, start]) heal();
  await world.until(() => world.shown.active === 'b', MINUTE);
  await world.ask({ verb: 'resume' });
  await world.run(10 * SECOND);
  expect([world.active, gist(await doctor(world))]).toEqual(['b', []]);
});

test('an undrained node is not ready until its agent is back, though its service is', async () => {
  const world = await World.start();
  await world.ask({ verb: 'drain', node: 'b' });
  const restartAgent = world.inject(faults.loseAgent('b'));
  await world.ask({ verb: 'undrain', node: 'b' });
  await world.run(5 * SECOND);
  expect((await world.status()).nodes.b).toMatchObject({ health: 'healthy', ready: false });
  restartAgent();
  await world.run(15 * SECOND);
  expect((await world.status()).nodes.b.ready).toBe(true);
});

test('an enabled cold unit is a blocker, and a broken guard is one on the only standby', async () => {
  const world = await World.start({ service: { kind: 'systemd' } });
  const reply = (node, text) => {
    const time = () => Math.floor(world.time.wallTime() / SECOND);
    world.node(node).runDocument = () => Promise.resolve({ exitCode: 0, stdout: text(time()), stderr: '' });
  };
  reply(
    'a',
    (time) =>
      `understudy-note/1 boots app.service multi-user.target\nunderstudy/1 done epoch=0 boot=x time=${time}`,
  );
  reply('b', (time) => `understudy/1 failed epoch=0 boot=x time=${time} detail=cannot write in /run`);
  expect(gist(await doctor(world))).toEqual(['blocker units a', 'blocker guard b']);
});

test('a Spot notice moves the role well within its two minutes', async () => {
  const world = await World.start({ nodes: { a: { spot: 'persistent' }, b: {} } });
  world.inject(faults.giveNotice('a', 2 * MINUTE));
  expect(await world.until(() => world.active === 'b')).toBeLessThan(15 * SECOND);
});

test('maintenance moves nothing until an hour before, and is forgotten once it is cancelled', async () => {
  const world = await World.start({ config: SLOW_PROBES });
  const cancel = world.inject(faults.giveNotice('a', HOUR + 7 * MINUTE));
  await world.run(5.5 * MINUTE);
  expect(world.active).toBe('a');
  expect(gist(await doctor(world))).toEqual(['warning notice a']);
  await world.until(() => world.active === 'b', 2 * MINUTE);

  cancel();
  await world.run(5.5 * MINUTE);
  expect(gist(await doctor(world))).toEqual([]);
});
