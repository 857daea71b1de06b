import { expect, test } from 'vitest';
import { HOUR } from '../../../lib/base/time.ts';
import { handleSetup } from '../../../lib/setup/handler.ts';
import { account, id, QUARANTINE, WATCHERS } from '../../support/cdk/setup-harness.ts';

const VPC = id('vpc', 1);
const failed = (reason) => ({ Status: 'FAILED', Reason: expect.stringMatching(reason) });
const NAT = ['nat-a', 'nat-b'];
const NEEDS = ['dynamodb', 'ec2', 'ssm', 'ssmmessages'];

const WORKING = { VpcId: VPC, State: 'available' };
const gateway = (RouteTableIds = ['rtb-a', 'rtb-main']) => ({
  ...WORKING,
  ServiceName: 'com.amazonaws.us-east-1.dynamodb',
  VpcEndpointType: 'Gateway',
  RouteTableIds,
});
const endpoint = (service, GroupId, more = {}) => ({
  ...WORKING,
  ServiceName: `com.amazonaws.us-east-1.${service}`,
  VpcEndpointType: 'Interface',
  PrivateDnsEnabled: true,
  SubnetIds: ['subnet-a', 'subnet-b'],
  Groups: [{ GroupId }],
  ...more,
});
const https = (peer) => ({ IpProtocol: 'tcp', FromPort: 443, ToPort: 443, ...peer });

/** A VPC of two subnets, the second on the main route table. Listings come one item to a page. */
async function network({ routes = [], endpoints = [], dns = true, ingress = {} }) {
  const aws = await account();
  const { layout, routeTables, securityGroups, fleet } = aws.ec2;
  aws.hazards.pageSize = 1;
  for (const vpcId of [VPC, 'vpc-other'])
    layout.vpcs.set(vpcId, { ranges: ['10.0.0.0/16', '10.1.0.0/16'], hasDnsHostnames: dns });
  for (const [index, zone] of ['a', 'b'].entries())
    layout.subnets.set(`subnet-${zone}`, { vpcId: VPC, zone, range: `10.0.${index}.0/24` });
  layout.endpoints.push(...endpoints);
  for (const group of [WATCHERS, QUARANTINE, 'sg-own', 'sg-closed', 'sg-open'])
    securityGroups.add(group, ingress[group], { vpcId: VPC, egress: [] });
  routeTables.add('rtb-a', { vpcId: VPC, subnetIds: ['subnet-a'] });
  routeTables.add('rtb-main', { vpcId: VPC, isMain: true });
  fleet.terminate(fleet.instance(id('i', 4)));
  for (const [index, table] of ['rtb-a', 'rtb-main'].entries())
    routeTables.set(table, '0.0.0.0/0', fleet.interfaces.get(routes[index]) ?? routes[index]);
  const request =
    (RequestType) =>
    (more = {}) =>
      aws.request({
        RequestType,
        PhysicalResourceId: 'network',
        ResourceType: 'Custom::UnderstudyNetwork',
        ResourceProperties: {
          Controller: 'prod',
          VpcId: VPC,
          SubnetIds: ['subnet-a', 'subnet-b'],
          WatcherGroupId: WATCHERS,
          QuarantineGroupId: QUARANTINE,
          Quarantine: 'ssm',
          Needs: NEEDS,
          ...more,
        },
      });
  const peers = (group, way) =>
    securityGroups.rules(group, way).map((rule) => rule.CidrIpv4 ?? rule.ReferencedGroupInfo.GroupId);
  return {
    aws,
    endpoints: layout.endpoints,
    deploy: request('Update'),
    remove: request('Delete'),
    admitted: (group) => peers(group, 'in'),
    exits: () => peers(QUARANTINE, 'out'),
  };
}

test('NAT in each zone needs nothing, and quarantine can be narrowed no further than HTTPS', async () => {
  const vpc = await network({ routes: NAT });
  const { Data } = await vpc.deploy();
  expect(Data.Summary).toMatch(/^The watchers have a path to dynamodb, ec2 and ssm.*HTTPS to anywhere.$/);
  expect(vpc.exits()).toEqual(['0.0.0.0/0']);
  await vpc.deploy({ Quarantine: 'closed' });
  expect(vpc.exits()).toEqual([]);
});

const ALL = /createEndpoints: \[dynamodb, ec2, ssm, ssmmessages\] \(about \$43.80 a month\)/;

test.each([
  ['isolated subnets', {}, {}, ALL],
  ['public subnets', { routes: ['igw-1', 'igw-1'] }, {}, ALL],
  ['a NAT instance that is gone', { routes: [NAT[0], id('eni', 4)] }, {}, ALL],
  [
    'an endpoint without private DNS',
    { endpoints: [endpoint('ec2', 'sg-open', { PrivateDnsEnabled: false })] },
    {},
    ALL,
  ],
  ['a gateway for one subnet only', { endpoints: [gateway(['rtb-a'])] }, {}, ALL],
  [
    'a DNS address',
    { endpoints: [gateway()] },
    { Needs: ['dynamodb', 'route53'] },
    /\[route53\] \(about \$14.60/,
  ],
  [
    'a second endpoint',
    { routes: NAT, endpoints: [endpoint('ec2', 'sg-open')] },
    { Create: ['dynamodb', 'ec2'] },
    /already has endpoints for ec2.*\[dynamodb\] \(free\)/,
  ],
  [
    'a VPC without host names',
    { dns: false },
    { Create: NEEDS, EndpointGroupId: 'sg-own' },
    /enableDnsHostnames/,
  ],
  ['a mistyped VPC', {}, { VpcId: 'vpc-typo' }, /vpc-typo.* does not exist/],
  ['a mistyped subnet', {}, { SubnetIds: ['subnet-a', 'subnet-typo'] }, /subnet-typo.* does not exist/],
  ["another VPC's subnets", {}, { VpcId: 'vpc-other' }, /subnet-a is not in vpc-other/],
])('refuses %s with the remedy, and changes nothing', async (_, account, properties, reason) => {
  const vpc = await network(account);
  expect(await vpc.deploy(properties)).toMatchObject(failed(reason));
  expect(vpc.exits()).toEqual([]);
  expect(await vpc.remove(properties)).toMatchObject({ Status: 'SUCCESS' });
});

test('new endpoints admit the whole VPC, are placed and priced, and are known again', async () => {
  const vpc = await network({ endpoints: [gateway(['rtb-a'])] });
  const properties = { Create: NEEDS, EndpointGroupId: 'sg-own' };
  const { Data } = await vpc.deploy(properties);
  expect(Data).toMatchObject({ Subnets: 'subnet-a,subnet-b', RouteTables: 'rtb-main', Through: '' });
  expect(Data.Summary).toMatch(/about \$43.80 a month.$/);
  expect([vpc.admitted('sg-own'), vpc.exits()]).toEqual([['10.0.0.0/16', '10.1.0.0/16'], ['sg-own']]);

  const Tags = [{ Key: 'understudy:controller', Value: 'prod' }];
  vpc.endpoints.push(
    { ...gateway(['rtb-main']), Tags },
    ...NEEDS.slice(1).map((one) => endpoint(one, 'sg-own', { Tags })),
  );
  expect((await vpc.deploy(properties)).Data).toEqual(Data);
  expect(await vpc.deploy(), 'dropping what is relied on').toMatchObject(failed(ALL));
  expect(await vpc.deploy({ Controller: 'second' }), 'a second controller').toMatchObject({
    Status: 'SUCCESS',
  });
});

test("existing endpoints are opened where they need to be, and get back just the user's rules", async () => {
  const vpc = await network({
    endpoints: [
      gateway(),
      endpoint('ec2', 'sg-closed'),
      endpoint('ssm', 'sg-open'),
      endpoint('ssmmessages', 'sg-open'),
    ],
    ingress: {
      'sg-open': [https({ IpRanges: [{ CidrIp: '10.0.0.0/16' }] })],
      'sg-closed': [https({ UserIdGroupPairs: [{ GroupId: QUARANTINE }] })],
    },
  });
  const rules = () => [vpc.admitted('sg-closed'), vpc.admitted('sg-open'), vpc.exits()];
  for (const _ of ['create', 'update']) {
    expect((await vpc.deploy()).Data.Summary).not.toMatch(/Warning|anywhere|month/);
    // The range covers the watchers' subnets, but not everywhere that a node may be.
    expect(rules()).toEqual([[QUARANTINE, WATCHERS], ['10.0.0.0/16', QUARANTINE], ['sg-open']]);
  }
  await vpc.remove();
  expect(rules()).toEqual([[QUARANTINE], ['10.0.0.0/16'], []]);
});

test.each([
  ['one NAT gateway', { routes: [NAT[0], NAT[0]] }, /Warning: Every watcher reaches AWS through nat-a/],
  [
    'an endpoint in one zone',
    { routes: NAT, endpoints: [endpoint('ec2', 'sg-open', { SubnetIds: ['subnet-a'] })] },
    /Warning: The ec2 endpoint/,
  ],
])('warns of %s', async (_, account, warning) => {
  expect((await (await network(account)).deploy()).Data.Summary).toMatch(warning);
});

test('an instance is on the path only while some call goes through it', async () => {
  const vpc = await network({
    routes: [id('eni', 1), 'tgw-1'],
  });
  expect((await vpc.deploy()).Data.Through).toBe(`rtb-a,${id('i', 1)},rtb-main`);
  expect((await vpc.deploy({ Create: NEEDS, EndpointGroupId: 'sg-own' })).Data.Through).toBe('');
});

/** Every outbound rule of quarantine. */
function waysOut({ aws }) {
  return aws.ec2.securityGroups
    .rules(QUARANTINE, 'out')
    .map(({ IpProtocol, FromPort, ToPort, CidrIpv4 }) => `${IpProtocol} ${FromPort}-${ToPort} ${CidrIpv4}`);
}

const dnsTo = (...ranges) => ranges.flatMap((range) => [`udp 53-53 ${range}`, `tcp 53-53 ${range}`]);
const serving = (...servers) => ({ 'domain-name-servers': servers, 'ntp-servers': ['10.0.0.123'] });

test.each([
  ["Amazon's resolver", serving('AmazonProvidedDNS'), []],
  ['no options', undefined, []],
  ['no name servers', { 'domain-name': ['example.com'] }, []],
  [
    'servers of its own',
    serving('10.0.0.53, 192.168.0.53', 'AmazonProvidedDNS', '2001:DB8:0:0::53', '10.0.0.53'),
    ['10.0.0.53/32', '192.168.0.53/32', '2001:db8::53/128'],
  ],
])('in a VPC with %s, quarantine lets DNS out to %j', async (_, options, ranges) => {
  const vpc = await network({ routes: NAT });
  vpc.aws.ec2.dhcp.associate(VPC, options);
  for (const _request of ['create', 'update']) {
    expect(await vpc.deploy()).toMatchObject({ Status: 'SUCCESS' });
    expect(waysOut(vpc)).toEqual(['tcp 443-443 0.0.0.0/0', ...dnsTo(...ranges)]);
  }
});

test("on its schedule, quarantine follows new DHCP options, and keeps the user's rules", async () => {
  const vpc = await network({ routes: NAT });
  const { ec2, ports, intercept } = vpc.aws;
  const own = { IpProtocol: 'udp', FromPort: 53, ToPort: 53, IpRanges: [{ CidrIp: '10.0.0.53/32' }] };
  ec2.securityGroups.authorize(QUARANTINE, [own], 'out');
  ec2.dhcp.associate(VPC, serving('10.0.0.53', '10.0.1.53', '2001:db8::53'));
  await vpc.deploy({ Quarantine: 'closed' });
  const tick = () => handleSetup(ports, { VpcId: VPC, QuarantineGroupId: QUARANTINE }, HOUR);

  ec2.dhcp.associate(VPC, serving('10.0.1.53', '10.0.2.53'));
  await tick();
  expect(waysOut(vpc)).toEqual(['udp 53-53 10.0.0.53/32', ...dnsTo('10.0.1.53/32', '10.0.2.53/32')]);
  intercept.mockClear();
  await tick();
  expect(intercept.mock.calls.filter(([action]) => !action.startsWith('Describe'))).toEqual([]);
});

test('once no group has a service, quarantine lets out nothing', async () => {
  const vpc = await network({ routes: NAT });
  vpc.aws.ec2.dhcp.associate(VPC, serving('10.0.0.53'));
  await vpc.deploy();
  await vpc.deploy({ Quarantine: 'closed', NameServers: 'closed' });
  expect(waysOut(vpc)).toEqual([]);
});
