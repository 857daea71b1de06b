import { Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { expect, test } from 'vitest';
import { zoneLoss } from '../../../lib/doctor/lease.ts';
import { groupSchema } from '../../../lib/spec/rules.ts';
import { id, ofType, withController } from '../../support/cdk/harness.ts';

const fencing = { methods: ['demote', 'lease'] };

test('a node may read its group and write its own claim, until the deployment has gone', () => {
  const { stack, group, template } = withController();
  const role = new Role(stack, 'Node', { assumedBy: new ServicePrincipal('ec2.amazonaws.com') });
  const db = group('db', 1, { fencing });
  db.grantAgent(role, 'a');
  expect(() => db.grantAgent(role, 'c')).toThrow('there is no node c');

  const made = template();
  const policy = ofType(made, 'AWS::IAM::Policy').find(({ logicalId }) => logicalId.startsWith('dbAgent'));
  expect(policy.PolicyDocument.Statement.map(({ Action, Condition }) => [Action, Condition])).toEqual(
    [
      ['dynamodb:GetItem', 'group#db'],
      [['dynamodb:GetItem', 'dynamodb:PutItem'], `lease#db#${id('i', 11)}`],
    ].map(([action, key]) => [action, { 'ForAllValues:StringEquals': { 'dynamodb:LeadingKeys': [key] } }]),
  );
  expect(ofType(made, 'Custom::UnderstudyGroup')[0].DependsOn).toContain(policy.logicalId);
});

test('a lease needs a service, and instances that no other group uses', () => {
  expect(() =>
    withController().group('plain', 1, { service: undefined, fencing: { methods: ['lease'] } }),
  ).toThrow('needs a service');
  const { group, template } = withController();
  group('db', 2, { fencing });
  group('other', 2, { addresses: [] });
  expect(template).toThrow('the lease of db may reset it');
});

test.each([
  [{}, false, 'add lease'],
  [{ fencing }, true, 'by the lease'],
  [{ fencing: { require: 'address' } }, true, 'no proof is required'],
  [{ fencing: { require: 'isolated' } }, false, 'confirm-fenced'],
  [{ fencing, mode: 'manual' }, false, 'manual mode'],
  [{ fencing, addresses: [{ privateIp: '10.0.0.9' }] }, false, 'private IP'],
])('validate says what a zone loss means for %j', (changes, automatic, why) => {
  const nodes = { a: { instanceId: id('i', 1) }, b: { instanceId: id('i', 2) } };
  const spec = groupSchema.parse({
    nodes,
    health: { tcp: { port: 1 } },
    service: { systemd: ['db'] },
    ...changes,
  });
  expect(zoneLoss(spec)).toEqual({ automatic, reason: expect.stringContaining(why) });
});
