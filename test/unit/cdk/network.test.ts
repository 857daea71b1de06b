import { App } from 'aws-cdk-lib';
import { Annotations, Match, Template } from 'aws-cdk-lib/assertions';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import { expect, test, vi } from 'vitest';
import { FirstTryStack } from '../../../examples/first-try/stack.ts';
import { NatPairStack } from '../../../examples/nat-pair/stack.ts';
import { AwsService, RawFailoverGroup } from '../../../lib/cdk/index.ts';
import { ENDPOINT_SERVICES } from '../../../lib/spec/network-paths.ts';
import { awaited, inOrder, read } from '../../support/cdk/assembly.ts';
import { evaluate, functionWith, id, ofType, withController } from '../../support/cdk/harness.ts';

const { PUBLIC, PRIVATE_ISOLATED, PRIVATE_WITH_EGRESS } = ec2.SubnetType;

function inOwnVpc(types, vpcProps = {}, props = {}) {
  let vpc;
  const made = withController((_, stack) => {
    const subnetConfiguration = types.map((subnetType, index) => ({ name: `S${index}`, subnetType }));
    vpc = new ec2.Vpc(stack, 'Own', { maxAzs: 2, subnetConfiguration, ...vpcProps });
    return { vpc, dashboard: false, ...props };
  });
  return { ...made, vpc };
}

const created = (template) =>
  ofType(template, 'AWS::EC2::VPCEndpoint').filter(({ logicalId }) => logicalId.startsWith('Controller'));
const servicesOf = (template) =>
  evaluate(template, created(template)).map(({ ServiceName }) => ServiceName.split('.').at(-1));
const checkOf = (template) => ofType(template, 'Custom::UnderstudyNetwork')[0];

test.each([
  ['isolated', PRIVATE_ISOLATED],
  ['public', PUBLIC],
])(
  '%s subnets get the endpoints that they lack, priced, after the check and before the watchers',
  (_, type) => {
    const { vpc, group, stack } = inOwnVpc([type]);
    group('db', 1);
    const reused = vpc.addInterfaceEndpoint('Ssm', {
      service: ec2.InterfaceVpcEndpointAwsService.SSM,
      subnets: { subnetType: type },
    });
    const template = Template.fromStack(stack).toJSON();
    expect(servicesOf(template)).toEqual(['dynamodb', 'ec2', 'ssmmessages']);
    const check = checkOf(template);
    expect(check).toMatchObject({
      Create: servicesOf(template),
      Quarantine: 'ssm',
      EndpointGroupId: expect.anything(),
    });
    expect(check.DependsOn).toContain(stack.getLogicalId(reused.node.defaultChild));
    for (const { DependsOn } of functionWith(template, { UNDERSTUDY_WATCHER: true })) {
      expect(DependsOn).toEqual(
        expect.arrayContaining([check, ...created(template)].map(({ logicalId }) => logicalId)),
      );
    }
    Annotations.fromStack(stack).hasInfo('*', Match.stringLikeRegexp('about \\$29.20 a month'));
  },
);

test('groups without a service pay for no SSM endpoint, and their quarantine stays shut', () => {
  const { vpc, group, template } = inOwnVpc([PRIVATE_ISOLATED]);
  vpc.addGatewayEndpoint('Table', { service: ec2.GatewayVpcEndpointAwsService.DYNAMODB });
  group('gateway', 1, { service: undefined });
  const made = template();
  expect([servicesOf(made), checkOf(made).Quarantine]).toEqual([['ec2'], 'closed']);
});

test.each([
  [2, 0],
  [1, 1],
])('%i NAT gateways need no endpoint, and draw %i warnings', (natGateways, warnings) => {
  const { group, stack, template } = inOwnVpc([PUBLIC, PRIVATE_WITH_EGRESS], { natGateways });
  group('db', 1);
  expect(servicesOf(template())).toEqual([]);
  expect(Annotations.fromStack(stack).findWarning('*', Match.stringLikeRegexp('its own NAT'))).toHaveLength(
    warnings,
  );
});

test('a path through a node is refused, unless endpoints go around it', () => {
  const synthesize = (props) => {
    const natGatewayProvider = ec2.NatProvider.instanceV2({
      instanceType: new ec2.InstanceType('t4g.nano'),
      machineImage: ec2.MachineImage.resolveSsmParameterAtLaunch('/image', {
        os: ec2.OperatingSystemType.LINUX,
      }),
    });
    const { group, template } = inOwnVpc([PUBLIC, PRIVATE_WITH_EGRESS], { natGatewayProvider }, props);
    const [a, b] = natGatewayProvider.gatewayInstances;
    group('nat', 1, { nodes: { a, b }, service: undefined });
    return template();
  };
  expect(() => synthesize({})).toThrow(/Test\/nat: The watchers reach AWS through node a.*createEndpoints/);
  expect(servicesOf(synthesize({ createEndpoints: [AwsService.DYNAMODB, AwsService.EC2] }))).toHaveLength(2);
});

test('a DNS address needs Route 53', () => {
  const { stack, controller, template } = inOwnVpc([PRIVATE_ISOLATED]);
  const config = {
    nodes: { a: { instanceId: id('i', 1) }, b: { instanceId: id('i', 2) } },
    health: { tcp: { port: 80 } },
    addresses: [{ dns: { hostedZoneId: 'Z1', name: 'db.example.com' } }],
  };
  new RawFailoverGroup(stack, 'db', { controller, config });
  expect(servicesOf(template())).toEqual(['dynamodb', 'ec2', 'route53']);
});

test("an imported VPC gets just the endpoints asked for, and each group learns the watchers' path", () => {
  expect(Object.values(AwsService)).toEqual(ENDPOINT_SERVICES);
  const { group, template } = withController({
    createEndpoints: [AwsService.ROUTE53],
    assumeReachable: [AwsService.EC2],
  });
  group('db', 1);
  const made = template();
  const check = checkOf(made);
  expect(check).toMatchObject({
    SubnetIds: [id('subnet', 1), id('subnet', 2)],
    Needs: ['dynamodb', 'ssm', 'ssmmessages'],
  });
  expect(created(made)).toMatchObject([
    {
      ServiceName: 'com.amazonaws.route53',
      ServiceRegion: 'us-east-1',
      PrivateDnsEnabled: true,
      Tags: [{ Value: 'prod' }],
    },
  ]);
  expect(ofType(made, 'Custom::UnderstudyGroup')[0].WatchersPath).toEqual({
    'Fn::GetAtt': [check.logicalId, 'Through'],
  });
});

test.each([
  ['first-try', FirstTryStack, ['AWS::EC2::EIP', 'AWS::EC2::Instance', 'Custom::UnderstudyGroup']],
  ['nat-pair', NatPairStack, ['AWS::EC2::Instance']],
])("in %s, what needs the internet gateway comes after the gateway's attachment", (_, Example, types) => {
  vi.stubEnv('CDK_VALIDATION', 'false');
  const { flat } = read(
    new Example(new App({ context: { 'aws:cdk:disable-asset-staging': true } }), 'Example'),
  );
  const [attachment] = ofType(flat, 'AWS::EC2::VPCGatewayAttachment');
  for (const { logicalId } of types.flatMap((type) => ofType(flat, type)))
    expect(awaited(flat, logicalId), logicalId).toContain(attachment.logicalId);
  expect(() => inOrder(flat, ([first]) => first)).not.toThrow();
});
