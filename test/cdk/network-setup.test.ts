import { expect, test } from 'vitest';
import { AwsError } from '../../lib/local/model/errors.ts';
import { account, id, QUARANTINE, WATCHERS } from './setup-harness.ts';

const VPC = id('vpc', 1);
const failed = (reason) => ({ Status: 'FAILED', Reason: expect.stringMatching(reason) });
const NAT = [{ NatGatewayId: 'nat-a' }, { NatGatewayId: 'nat-b' }];
const NEEDS = ['dynamodb', 'ec2', 'ssm', 'ssmmessages'];

const gateway = (RouteTableIds = ['rtb-a', 'rtb-main']) => ({
  ServiceName: 'com.amazonaws.us-east-1.dynamodb',
  VpcEndpointType: 'Gateway',
  RouteTableIds,
});
const endpoint = (service, GroupId, more = {}) => ({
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
  const groups = [WATCHERS, QUARANTINE, 'sg-own', 'sg-closed', 'sg-open'].map((GroupId) => ({
    GroupId,
    IpPermissions: ingress[GroupId] ?? [],
    IpPermissionsEgress: [],
  }));
  const page = (key, items, { NextToken = '0' }) => {
    const next = Number(NextToken) + 1;
    return { [key]: items.slice(next - 1, next), NextToken: next < items.length ? String(next) : undefined };
  };
  const peerOf = ({ IpRanges, UserIdGroupPairs }) => IpRanges?.[0].CidrIp ?? UserIdGroupPairs[0].GroupId;
  const change =
    (list, adds) =>
    ({ GroupId, IpPermissions: [rule] }) => {
      const rules = groups.find((group) => group.GroupId === GroupId)[list];
      const index = rules.findIndex((one) => peerOf(one) === peerOf(rule));
      if (adds === index >= 0)
        throw new AwsError(`InvalidPermission.${adds ? 'Duplicate' : 'NotFound'}`, 'No.');
      if (adds) rules.push(rule);
      else rules.splice(index, 1);
      return {};
    };
  const tables = [
    { RouteTableId: 'rtb-a', Associations: [{ SubnetId: 'subnet-a' }] },
    { RouteTableId: 'rtb-main', Associations: [{ Main: true }] },
  ].map((table, index) => ({
    ...table,
    Routes: [
      { DestinationCidrBlock: '10.0.0.0/16', GatewayId: 'local', State: 'active' },
      ...(routes[index] ? [{ DestinationCidrBlock: '0.0.0.0/0', State: 'active', ...routes[index] }] : []),
    ],
  }));
  const actions = {
    DescribeVpcs: () => ({
      Vpcs: [
        {
          CidrBlockAssociationSet: ['10.0.0.0/16', '10.1.0.0/16'].map((CidrBlock) => ({
            CidrBlock,
            CidrBlockState: { State: 'associated' },
          })),
        },
      ],
    }),
    DescribeVpcAttribute: ({ Attribute }) =>
      Attribute === 'enableDnsSupport'
        ? { EnableDnsSupport: { Value: true } }
        : { EnableDnsHostnames: { Value: dns } },
    DescribeSubnets: () => ({
      Subnets: ['a', 'b'].map((zone, index) => ({
        SubnetId: `subnet-${zone}`,
        VpcId: VPC,
        AvailabilityZone: zone,
        CidrBlock: `10.0.${index}.0/24`,
      })),
    }),
    DescribeRouteTables: (input) => page('RouteTables', tables, input),
    DescribeVpcEndpoints: (input) =>
      page(
        'VpcEndpoints',
        endpoints.map((one) => ({ State: 'available', ...one })),
        input,
      ),
    DescribeSecurityGroups: ({ GroupIds, Filters, ...input }) =>
      GroupIds
        ? { SecurityGroups: groups.filter(({ GroupId }) => GroupIds.includes(GroupId)) }
        : page(
            'SecurityGroups',
            groups.filter(({ IpPermissions }) =>
              IpPermissions.some((rule) => Filters[0].Values.includes(peerOf(rule))),
            ),
            input,
          ),
    AuthorizeSecurityGroupIngress: change('IpPermissions', true),
    AuthorizeSecurityGroupEgress: change('IpPermissionsEgress', true),
    RevokeSecurityGroupIngress: change('IpPermissions', false),
    RevokeSecurityGroupEgress: change('IpPermissionsEgress', false),
  };
  aws.intercept.mockImplementation((action, _call, input) => structuredClone(actions[action](input)));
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
  const rules = (group, list) => groups.find(({ GroupId }) => GroupId === group)[list].map(peerOf);
  return {
    endpoints,
    deploy: request('Update'),
    remove: request('Delete'),
    admitted: (group) => rules(group, 'IpPermissions'),
    exits: () => rules(QUARANTINE, 'IpPermissionsEgress'),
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
  ['public subnets', { routes: [{ GatewayId: 'igw-1' }, { GatewayId: 'igw-1' }] }, {}, ALL],
  ['a deleted NAT', { routes: [NAT[0], { ...NAT[1], State: 'blackhole' }] }, {}, ALL],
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
    routes: [{ InstanceId: 'i-nat', NetworkInterfaceId: 'eni-nat' }, { TransitGatewayId: 'tgw-1' }],
  });
  expect((await vpc.deploy()).Data.Through).toBe('rtb-a,i-nat,rtb-main');
  expect((await vpc.deploy({ Create: NEEDS, EndpointGroupId: 'sg-own' })).Data.Through).toBe('');
});
