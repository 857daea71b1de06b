import { expect, test } from 'vitest';
import { QUARANTINE_GROUP } from '../../lib/local/vpc.ts';
import { watch } from '../support/end-to-end.ts';
import { allocationId, eventually, GREETER, instanceId, pair } from '../support/local-cloud.ts';
import { program } from './ledger.ts';
import { deploy, dial, expectSilence, testRig } from './support.ts';

const ADDRESSES = [
  { elasticIp: allocationId(1) },
  { privateIp: '10.0.1.50' },
  { route: { destination: '192.168.255.10', routeTableIds: ['rtb-00000000000000001'] } },
  { dns: { hostedZoneId: 'Z1', name: 'web.understudy.test' } },
];

/** A busy machine must not pass for a failure. */
const PATIENT = { failAfter: { silent: '30s', hung: '30s' } };

test('every kind of address moves, and another group on the same instances stays', async () => {
  const rig = await testRig();
  const client = await rig.addHost();
  const cloud = await deploy(rig, {
    web: pair(1, { ...PATIENT, addresses: ADDRESSES }),
    api: pair(1, {
      ...PATIENT,
      health: { http: { port: 81 } },
      addresses: [{ elasticIp: allocationId(2), via: { a: '10.0.1.60', b: '10.0.1.61' } }],
    }),
  });
  const untilServed = (address, node) =>
    eventually(async () => expect(await dial(client, address)).toMatch(`${node} `));
  const untilAllOn = (node) =>
    Promise.all(ADDRESSES.map((_, index) => untilServed(rig.address('web', index), node)));
  await watch(cloud, 'web').untilSteady('a');
  await untilAllOn('a');

  await cloud.fault('web', 'a', 'crash');
  await watch(cloud, 'web').until({ active: 'b', takeover: null });
  await untilAllOn('b');
  await untilServed(`${rig.address('api')}:81`, 'a');
});

test('nodes reach one another until one is isolated or partitioned', async () => {
  const rig = await testRig();
  const boot = `echo "$HOST_a $HOST_b" >"$UNDERSTUDY_SHARED_DIR/$UNDERSTUDY_NODE"; exec ${GREETER}`;
  const cloud = await deploy(rig, { web: pair(1, { mode: 'observe', local: { boot } }) });
  const [a, b] = [rig.node('web', 'a'), rig.node('web', 'b')];
  const untilReached = (from, to) =>
    eventually(async () => expect(await dial(from, to.ip)).toMatch(/^[ab] /));
  const untilSilent = (from, to) => eventually(() => expectSilence(from, to.ip));
  await Promise.all([untilReached(a, b), untilReached(b, a)]);
  expect(await b.run('cat "$UNDERSTUDY_SHARED_DIR/b"')).toBe(`${a.ip} ${b.ip}\n`);
  await expectSilence(rig.watcher('a'), `${a.ip}:81`);
  expect(await dial(b, `${a.ip}:81`)).toBe('ECONNREFUSED');

  const { fleet } = cloud.model.ec2;
  const [eni] = fleet.instance(instanceId(1)).interfaces;
  const { groups } = eni;
  fleet.setGroups(eni, [QUARANTINE_GROUP]);
  await Promise.all([untilSilent(a, b), untilSilent(b, a)]);
  fleet.setGroups(eni, groups);
  await untilReached(a, b);

  await cloud.fault('web', 'a', 'partition');
  await Promise.all([expectSilence(a, b.ip), expectSilence(b, a.ip)]);
  await cloud.fault('web', 'a', 'heal');
  await untilReached(b, a);
});

test("quarantine may ask Amazon's name server, and the VPC's own once the schedule has let it", async () => {
  const rig = await testRig();
  const service = { commands: { promote: `${GREETER} &`, demote: 'true' } };
  const cloud = await deploy(rig, { web: pair(1, { mode: 'observe', service, local: undefined }) });
  const { fleet, dhcp } = cloud.model.ec2;
  const { vpcId, interfaces } = fleet.instance(instanceId(1));
  const ask = (server) => rig.node('web', 'a').run(`${program('look-up')} ${server}`);
  dhcp.associate(vpcId, { 'domain-name-servers': ['10.0.0.53'] });
  fleet.setGroups(interfaces[0], [QUARANTINE_GROUP]);
  await eventually(async () => expect(await ask('10.0.0.53')).toBe('silent'));
  await eventually(async () => expect(await ask('10.0.0.2')).toBe('answered'));

  cloud.stack.schedule(500);
  await eventually(async () => expect(await ask('10.0.0.53')).toBe('answered'));
});

test('an active that was adopted is given its private and routed addresses', async () => {
  const rig = await testRig();
  const client = await rig.addHost();
  const service = { commands: { promote: 'false', demote: 'false' } };
  const boot = `[ "$UNDERSTUDY_NODE" = b ] || HOST=0.0.0.0 exec ${GREETER}`;
  const addresses = ADDRESSES.slice(1, 3);
  const cloud = await deploy(rig, { web: pair(1, { ...PATIENT, service, addresses, local: { boot } }) });
  for (const index of addresses.keys())
    await eventually(async () => expect(await dial(client, rig.address('web', index), 1000)).toMatch(/^a /));
  const kinds = (await watch(cloud, 'web').history()).map(({ kind }) => kind);
  expect(kinds).toContain('adopted');
  expect(await rig.node('web', 'b').run('ip -o address')).not.toContain('understudy');
});
