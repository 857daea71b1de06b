import { readFileSync } from 'node:fs';
import { App, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { vi } from 'vitest';
import { Address, FailoverController, FailoverGroup, Probe, Service } from '../../../lib/cdk/index.ts';
import { id } from '../ids.ts';

export const { context } = JSON.parse(readFileSync('cdk.json', 'utf8'));

export { id };

export function withController(props = {}) {
  // The validator takes seconds to load, so apps.test.ts alone runs it.
  vi.stubEnv('CDK_VALIDATION', 'false');
  const stack = new Stack(new App({ context: { 'aws:cdk:disable-asset-staging': true } }), 'Test');
  const vpc = Vpc.fromVpcAttributes(stack, 'Vpc', {
    vpcId: id('vpc', 1),
    availabilityZones: ['us-east-1a', 'us-east-1b', 'us-east-1c'],
    privateSubnetIds: [1, 2, 3].map((number) => id('subnet', number)),
    privateSubnetRouteTableIds: [1, 2, 3].map((number) => id('rtb', number)),
    publicSubnetIds: [4, 5, 6].map((number) => id('subnet', number)),
    publicSubnetRouteTableIds: [4, 5, 6].map((number) => id('rtb', number)),
  });
  const more = typeof props === 'function' ? props(vpc, stack) : props;
  const controller = new FailoverController(stack, 'Controller', { controllerName: 'prod', vpc, ...more });
  /** Group `number` has the instances 10 × number + 1 and + 2, and the address of its own number. */
  const group = (name, number, overrides = {}) =>
    new FailoverGroup(stack, name, {
      controller,
      nodes: { a: { instanceId: id('i', 10 * number + 1) }, b: { instanceId: id('i', 10 * number + 2) } },
      health: Probe.tcp(5432),
      service: Service.systemd('db'),
      addresses: [Address.elasticIp(id('eipalloc', number))],
      ...overrides,
    });
  return { stack, vpc, controller, group, template: () => Template.fromStack(stack).toJSON() };
}

export function ofType(template, type) {
  return Object.entries(template.Resources)
    .filter(([, resource]) => resource.Type === type)
    .map(([logicalId, resource]) => ({ logicalId, ...resource, ...resource.Properties }));
}

export const ACCOUNT = 'ap-southeast-1:123456789012';
export const arn = (resource, service = 'ec2') => `arn:aws-us-gov:${service}:${ACCOUNT}:${resource}`;

/** Fills a value in as CloudFormation would. Instance i-X has the interfaces eni-X, up to `interfaces`. */
export function evaluate(template, value, interfaces = 1) {
  const fill = (inner) => evaluate(template, inner, interfaces);
  if (Array.isArray(value)) return value.map(fill);
  if (typeof value !== 'object') return value;
  if (value['Fn::Join']) return fill(value['Fn::Join'][1]).join(value['Fn::Join'][0]);
  if (value['Fn::Split']) return fill(value['Fn::Split'][1]).split(value['Fn::Split'][0]);
  if (value.Ref) {
    const [region, account] = ACCOUNT.split(':');
    const pseudo = { 'AWS::Partition': 'aws-us-gov', 'AWS::Region': region, 'AWS::AccountId': account };
    return pseudo[value.Ref] ?? template.Resources[value.Ref]?.Properties?.Name ?? value.Ref;
  }
  if (value['Fn::GetAtt']) {
    const [logicalId, attribute] = value['Fn::GetAtt'];
    if (attribute !== 'Arns') return logicalId;
    const { InstanceIds, ArnPrefix } = fill(template.Resources[logicalId].Properties);
    return InstanceIds.flatMap((one) => Array(interfaces).fill(ArnPrefix + one.replace('i-', 'eni-'))).join();
  }
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, fill(inner)]));
}

export function functionWith(template, variables) {
  return ofType(template, 'AWS::Lambda::Function').filter(({ Environment }) =>
    Object.entries(variables).every(
      ([name, value]) =>
        value === Environment.Variables[name] || (value === true && name in Environment.Variables),
    ),
  );
}

/** Every action that a function may take, with the resources on which it may. */
export function permissionsOf(template, { Role }): Record<string, string[]> {
  const [role] = Role['Fn::GetAtt'];
  const attached = ['AWS::IAM::Policy', 'AWS::IAM::ManagedPolicy']
    .flatMap((type) => ofType(template, type))
    .filter(({ Roles }) => Roles?.some(({ Ref }) => Ref === role));
  const permissions = {};
  for (const { PolicyDocument } of [...template.Resources[role].Properties.Policies, ...attached]) {
    for (const { Action, Resource } of evaluate(template, PolicyDocument).Statement) {
      for (const action of [Action].flat()) (permissions[action] ??= []).push(...[Resource].flat());
    }
  }
  return permissions;
}
