import { describe, expect, test } from 'vitest';
import { SECOND } from '../../../lib/base/time.ts';
import { account, hosts, KINDS, stranger, TABLES, VIA } from '../../support/addresses.ts';

const finding = (pattern) => [expect.stringMatching(pattern)];

describe.each(Object.entries(KINDS))('%s', (_kind, config) => {
  test.each([1000, 1])(
    'is placed, moved and left alone, and preflight changes nothing (%i to a page)',
    async (pageSize) => {
      const { locate, move, holder, changes, preflight } = account(config, { pageSize });
      expect((await locate()).node).toBeUndefined();
      for (const node of ['a', 'b']) {
        await move(node);
        expect([holder(), (await locate()).node]).toEqual([`i-${node}`, node]);
      }
      const before = changes().length;
      await move('b');
      expect(await preflight()).toEqual([]);
      expect(changes()).toHaveLength(before);
    },
  );

  test('lands where via says', async () => {
    const { move, locate, changes, preflight } = account({ ...config, via: VIA });
    await move('b');
    expect(JSON.stringify(changes())).toMatch(config.dns ? VIA.b : 'eni-b2');
    expect(await locate()).toMatchObject({ node: 'b' });
    expect(await preflight()).toEqual([]);
  });

  test('is never taken from outside the group', async () => {
    const { model, address, move, holder, preflight } = account(config);
    model.addresses.place(address, stranger);
    await expect(move('a')).rejects.toThrow(/outside the group/);
    expect(holder()).toBe('i-c');
    expect(await preflight()).toEqual(finding(/^blocker: .* is held by (i-c|10.0.0.3)/));
  });

  test('that cannot be read is a blocker, but throttling is no finding', async () => {
    const { link, preflight } = account(config);
    link.weather.add({ denied: 1 });
    expect(await preflight()).toEqual(finding(/^blocker: .*Not authorized/));
    link.weather.add({ throttled: 1 });
    await expect(preflight()).rejects.toMatchObject({ kind: 'unavailable' });
  });
});

test.each(['elasticIp', 'dns'])(
  '%s is not stolen by a late move, even once it is back where that saw it',
  async (kind) => {
    const { locate, move, holder } = account(KINDS[kind]);
    await move('a');
    const seen = await locate();
    await move('b');
    await move('a');
    await expect(move('b', seen)).rejects.toMatchObject({ kind: 'rejected' });
    expect(holder()).toBe('i-a');
  },
);

test.each([
  ['elasticIp', 'AssociateAddress'],
  ['elasticIp', 'DisassociateAddress'],
  ['route', 'ReplaceRoute'],
])('%s: a dry run finds that %s is denied', async (kind, action) => {
  const { link, move, preflight } = account(KINDS[kind]);
  await move('a');
  link.weather.add({ action, denied: 1 });
  expect((await preflight())[0]).toMatch(new RegExp(`^blocker: A dry run .* ${action} failed`));
});

describe('an Elastic IP', () => {
  test("warns of a node's own that it would displace, unless via keeps them apart", async () => {
    for (const [via, expected] of [
      [undefined, finding(/^warning: b has the Elastic IP/)],
      [VIA, []],
    ]) {
      const { model, preflight } = account({ ...KINDS.elasticIp, via });
      model.addresses.provide({ elasticIp: 'own' });
      model.addresses.place({ elasticIp: 'own' }, hosts.b);
      expect(await preflight()).toEqual(expected);
    }
  });

  test('foresees that a dual-stack name will not let it go', async () => {
    const { model, move, preflight } = account(KINDS.elasticIp);
    model.ec2.fleet.interface('eni-a').hasDualStackName = true;
    expect(await preflight()).toEqual(finding(/^blocker: a has a dual-stack/));
    await move('a');
    await expect(move('b')).rejects.toThrow(/dual-stack/);
  });

  test('foresees that a VPC with no internet gateway will not take it', async () => {
    const { model, link, move, preflight } = account(KINDS.elasticIp);
    model.ec2.layout.internetGateways.delete('vpc-1');
    model.ec2.layout.internetGateways.add('vpc-2');
    expect(await preflight()).toEqual(finding(/^blocker: vpc-1 has no internet gateway/));
    await expect(move('a')).rejects.toThrow(/Gateway.NotAttached/);
    link.weather.add({ action: 'DescribeInternetGateways', denied: 1 });
    expect(await preflight()).toEqual(finding(/^warning: Whether vpc-1 has/));
  });

  test.each([
    ['zon', []],
    ['zon-lax-1', Array(2).fill(expect.stringMatching(/^warning: .* belongs to zon-lax-1/))],
  ])('of the border group %s is judged against the zones', async (group, expected) => {
    const { model, preflight } = account(KINDS.elasticIp);
    model.ec2.elasticIps.add(KINDS.elasticIp.elasticIp, undefined, group);
    expect(await preflight()).toEqual(expected);
  });

  test('that has just left the association that is read gives no finding', async () => {
    const { model, address, move, preflight } = account(KINDS.elasticIp, { staleAssociationSucceeds: 0 });
    await move('a');
    const { view } = model.ec2.elasticIps.get(address.elasticIp);
    const before = view.read();
    await move('b');
    view.publish(before);
    expect(await preflight()).toEqual([]);
  });

  test('finds that its landing has gone since the deploy', async () => {
    const { model, preflight } = account({ ...KINDS.elasticIp, via: VIA });
    model.addresses.remove({ privateIp: VIA.b });
    expect(await preflight()).toEqual(finding(/^blocker: b no longer has 10.0.1.2/));
  });
});

describe('a private IP', () => {
  const subnet = (model, id, range) =>
    model.ec2.layout.subnets.set(id, { vpcId: 'vpc-1', zone: 'zone', range });

  test.each(['10.0.0.0', '10.0.0.255'])('cannot be %s, which EC2 keeps', async (privateIp) => {
    const { model, move, preflight } = account({ privateIp });
    subnet(model, 'subnet-1', '10.0.0.0/24');
    expect((await preflight())[0]).toMatch(/^blocker: EC2 keeps/);
    await expect(move('a')).rejects.toThrow(/reserved/);
  });

  test('needs room on every interface that does not have it', async () => {
    const { model, move, preflight } = account(KINDS.privateIp);
    await move('a');
    for (const [node, count] of [
      ['a', 8],
      ['b', 9],
    ]) {
      const eni = model.ec2.fleet.interface(`eni-${node}`);
      for (let n = 0; n < count; n++) model.ec2.privateIps.assign(eni, `10.0.${count}.${n}`, false);
    }
    expect(await preflight()).toEqual(finding(/^blocker: eni-b of b has all the 10 addresses/));
    await expect(move('b')).rejects.toThrow(/LimitExceeded/);
  });

  test('is seen on an interface that AWS manages and hides', async () => {
    const { model, locate } = account(KINDS.privateIp);
    const interfaces = [{ interfaceId: 'eni-hidden', groups: [], ...KINDS.privateIp }];
    model.ec2.fleet.add({
      instanceId: 'i-hidden',
      zone: 'zone',
      vpcId: 'vpc-1',
      isManaged: true,
      interfaces,
    });
    expect((await locate()).stranger).toMatch(/eni-hidden/);
  });

  test('is not stolen by a late move', async () => {
    const { locate, move, holder } = account(KINDS.privateIp);
    const nowhere = await locate();
    await move('a');
    await expect(move('b', nowhere)).rejects.toMatchObject({ kind: 'rejected' });
    expect(holder()).toBe('i-a');
  });

  test('takes its Elastic IP along', async () => {
    const { model, move } = account(KINDS.privateIp);
    await move('a');
    model.addresses.provide({ elasticIp: 'follower' });
    model.addresses.place({ elasticIp: 'follower' }, { ...hosts.a, ...KINDS.privateIp });
    await move('b');
    expect(model.addresses.holder({ elasticIp: 'follower' })).toBe('i-b');
  });

  test('is not confused with the same address in another VPC', async () => {
    const { model, locate } = account(KINDS.privateIp);
    const interfaces = [{ interfaceId: 'eni-far', groups: [], ...KINDS.privateIp }];
    model.ec2.fleet.add({ instanceId: 'i-far', zone: 'zone', vpcId: 'vpc-2', interfaces });
    expect(await locate()).toEqual({});
  });

  test("must lie in each node's subnet, and be no node's own", async () => {
    const { model, preflight } = account(KINDS.privateIp);
    model.ec2.fleet.interface('eni-b').subnetId = 'subnet-2';
    model.ec2.fleet.setSecondaryIps(model.ec2.fleet.interface('eni-b'), []);
    subnet(model, 'subnet-1', '10.0.0.0/24');
    subnet(model, 'subnet-2', '10.0.9.0/24');
    expect(await preflight()).toEqual(finding(/^blocker: 10.0.0.50 is outside the subnet of b/));
    expect(await account({ privateIp: hosts.a.privateIp }).preflight()).toEqual(finding(/primary address/));
  });
});

describe('a route', () => {
  const point = ({ model }, table, target) => model.ec2.routeTables.set(table, '192.168.0.1/32', target);

  test('is changed side by side, and only where it is wrong', async () => {
    const aws = account(KINDS.route);
    point(aws, TABLES[0], aws.model.ec2.fleet.interface('eni-a'));
    point(aws, TABLES[1], aws.model.ec2.fleet.interface('eni-b'));
    const seen = await aws.locate();
    expect([seen.node, seen.partlyOn]).toEqual([undefined, 'a']);
    aws.link.weather.add({ action: 'ReplaceRoute', dropped: 1 });
    await expect(aws.move('b', seen)).rejects.toMatchObject({ kind: 'unknown' });
    aws.link.weather.clear();
    await aws.move('b');
    expect(aws.changes().map(({ action, input }) => [action, input.RouteTableId])).toEqual([
      ['CreateRoute', TABLES[2]],
      ['ReplaceRoute', TABLES[0]],
    ]);
  });

  test("moves in the other tables when one is deleted and one is a gateway's", async () => {
    const aws = account(KINDS.route);
    await aws.move('a');
    aws.model.ec2.routeTables.all.delete(TABLES[0]);
    point(aws, TABLES[1], 'nat-1');
    await aws.move('b');
    expect(await aws.locate()).toMatchObject({
      node: 'b',
      missing: TABLES[0],
      stranger: `nat-1 in ${TABLES[1]}`,
    });
  });

  test('is taken from an instance that is gone', async () => {
    const { model, address, move, holder } = account(KINDS.route);
    model.addresses.place(address, stranger);
    model.ec2.fleet.terminate(model.ec2.fleet.instance('i-c'));
    await move('a');
    expect(holder()).toBe('i-a');
  });

  test('has its mistakes found before an outage', async () => {
    const { model, preflight } = account({
      route: { destination: '10.0.5.5', routeTableIds: TABLES.slice(0, 2) },
    });
    model.ec2.routeTables.add(TABLES[1], { vpcId: 'vpc-2', vpcRange: '10.0.0.0/16' });
    model.ec2.fleet.interface('eni-b').sourceDestCheck = true;
    model.ec2.fleet.setSecondaryIps(model.ec2.fleet.interface('eni-b'), []);
    const text = (await preflight()).join('\n');
    for (const part of ['b has its source/destination check on', 'another VPC', "VPC's own range"]) {
      expect(text).toContain(part);
    }
  });

  test.each(['EnableVgwRoutePropagation', 'Advertisement'])('is created over one from %s', async (Origin) => {
    const { model, move, holder } = account(KINDS.route);
    const propagated = [{ DestinationCidrBlock: '192.168.0.1/32', Origin, State: 'active' }];
    model.ec2.routeTables.add(TABLES[0], { vpcId: 'vpc-1', propagated });
    await move('a');
    expect(holder()).toBe('i-a');
  });

  test.each([{ subnetIds: ['subnet-1'] }, { isMain: true }])(
    "may not be the nodes' own way out, by %j",
    async (association) => {
      const { model, move, preflight } = account({
        route: { destination: '0.0.0.0/0', routeTableIds: [TABLES[0]] },
      });
      model.ec2.routeTables.add(TABLES[0], { vpcId: 'vpc-1', ...association });
      await move('a');
      expect((await preflight())[0]).toMatch(/^blocker: .* would come back/);
    },
  );
});

describe('a name', () => {
  const create = ({ model }, Name, Type, Value, more = {}) =>
    model.route53.apply('ZONE', [
      {
        Action: 'CREATE',
        ResourceRecordSet: { Name, Type, TTL: 300, ResourceRecords: [{ Value }], ...more },
      },
    ]);

  test('that was made by hand is taken over, with a warning about its TTL', async () => {
    const aws = account(KINDS.dns);
    expect(await aws.preflight()).toEqual([]);
    create(aws, 'db.example.com', 'A', hosts.a.privateIp);
    expect(await aws.preflight()).toEqual(finding(/^warning: .* TTL of 300 s/));
    await aws.move('b');
    expect([aws.holder(), await aws.preflight()]).toEqual(['i-b', []]);
  });

  test('finds its marker among many neighbours', async () => {
    const aws = account(KINDS.dns);
    for (let serial = 0; serial < 40; serial++) create(aws, `${serial}.db.example.com`, 'A', '10.9.9.9');
    for (const node of ['a', 'b', 'a']) await aws.move(node);
    expect(aws.holder()).toBe('i-a');
  });

  test('that Understudy gave to a node since replaced may be moved', async () => {
    const { move, locate } = account(KINDS.dns);
    await move('a');
    expect((await locate({ ...hosts, a: stranger })).stranger).toBeUndefined();
  });

  test.each([
    ['CNAME', {}, 'a CNAME'],
    ['A', { TrafficPolicyInstanceId: 'one' }, 'a traffic policy'],
    ['A', { SetIdentifier: 'one', Weight: 1 }, 'a routing policy'],
  ])('that is a %s with %j is left alone', async (type, more, kind) => {
    const aws = account(KINDS.dns);
    create(aws, 'db.example.com', type, hosts.a.privateIp, more);
    expect(await aws.locate()).toEqual({ stranger: kind, isOutOfReach: true });
  });

  test("is read within Route 53's rate limit, however many groups ask at once", async () => {
    const { port, address, settle, calls } = account(KINDS.dns);
    await settle(Promise.all(Array.from({ length: 30 }, () => port.locate(address, hosts))));
    expect(calls.at(-1).at).toBeGreaterThan(6 * SECOND);
  });
});
