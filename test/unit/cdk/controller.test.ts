import { Annotations, Match } from 'aws-cdk-lib/assertions';
import { SecurityGroup } from 'aws-cdk-lib/aws-ec2';
import { User } from 'aws-cdk-lib/aws-iam';
import { beforeAll, describe, expect, test } from 'vitest';
import { NAME_PATTERN } from '../../../lib/base/fields.ts';
import {
  evaluate,
  functionWith,
  id,
  ofType,
  permissionsOf,
  withController,
} from '../../support/cdk/harness.ts';

const watchersOf = (template) => functionWith(template, { UNDERSTUDY_WATCHER: true });
const quarantineOf = (template) =>
  ofType(template, 'AWS::EC2::SecurityGroup').find(({ GroupDescription }) =>
    /quarantine/.test(GroupDescription),
  );

describe('by default', () => {
  let template;
  beforeAll(() => {
    const made = withController();
    made.controller.grantView(new User(made.stack, 'Viewer'));
    made.controller.grantOperate(new User(made.stack, 'Operator'));
    template = made.template();
  });

  test('the table is kept, backed up, and has an id that must never change', () => {
    expect(ofType(template, 'AWS::DynamoDB::Table')).toMatchObject([
      {
        logicalId: 'ControllerTable4B4ABDED',
        DeletionPolicy: 'RetainExceptOnCreate',
        UpdateReplacePolicy: 'Retain',
        BillingMode: 'PAY_PER_REQUEST',
        KeySchema: [{ AttributeName: 'pk' }, { AttributeName: 'sk' }],
        TimeToLiveSpecification: { AttributeName: 'expiresAt', Enabled: true },
        PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true },
      },
    ]);
  });

  test('two zones get a watcher each, scheduled every minute and never retried', () => {
    const watchers = watchersOf(template);
    expect(watchers.map(({ VpcConfig }) => VpcConfig.SubnetIds)).toEqual([
      [id('subnet', 1)],
      [id('subnet', 2)],
    ]);
    for (const watcher of watchers) {
      expect(watcher).toMatchObject({
        Runtime: 'nodejs24.x',
        Architectures: ['arm64'],
        MemorySize: 256,
        Timeout: 300,
      });
      expect(watcher).not.toHaveProperty('ReservedConcurrentExecutions');
      expect(watcher.Environment.Variables.UNDERSTUDY_WATCHER).toMatch(NAME_PATTERN);
    }
    const once = { MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60 };
    expect(ofType(template, 'AWS::Lambda::EventInvokeConfig')).toMatchObject(
      watchers.map(({ logicalId }) => ({ ...once, FunctionName: { Ref: logicalId } })),
    );
    expect(evaluate(template, ofType(template, 'AWS::Scheduler::Schedule'))).toMatchObject(
      watchers.map(({ logicalId }) => ({
        ScheduleExpression: 'rate(1 minute)',
        Target: { Arn: logicalId, RetryPolicy: once },
      })),
    );
  });

  test("the watchers' role can delete interfaces until their security group is gone", () => {
    const [{ Role, VpcConfig }] = watchersOf(template);
    const { role, group } = evaluate(template, { role: Role, group: VpcConfig.SecurityGroupIds[0] });
    expect(template.Resources[group].DependsOn).toContain(role);
    expect(JSON.stringify(template.Resources[role])).toContain('ec2:DeleteNetworkInterface');
  });

  test('viewing reads the table and nothing else, and is a grant of its own', () => {
    const [view] = functionWith(template, { UNDERSTUDY_ACCESS: 'view' });
    const [operate] = functionWith(template, { UNDERSTUDY_ACCESS: 'operate' });
    expect([view.FunctionName, operate.FunctionName]).toEqual([
      'understudy-prod-view',
      'understudy-prod-operate',
    ]);
    expect([view.VpcConfig, operate.VpcConfig]).toEqual([undefined, undefined]);
    const actions = (lambda) =>
      Object.keys(permissionsOf(template, lambda)).filter((one) => !one.startsWith('logs:'));
    expect(actions(view)).toEqual(['dynamodb:GetItem', 'dynamodb:Query']);
    expect(actions(operate)).toEqual([...actions(view), 'dynamodb:PutItem']);
    const grants = ofType(template, 'AWS::IAM::Policy').map(
      ({ PolicyDocument }) => PolicyDocument.Statement[0].Resource,
    );
    expect(evaluate(template, grants)).toEqual([view.logicalId, [view.logicalId, operate.logicalId]]);
  });

  test('every function logs to a group with a retention', () => {
    for (const { LoggingConfig } of ofType(template, 'AWS::Lambda::Function')) {
      expect(template.Resources[LoggingConfig.LogGroup.Ref].Properties.RetentionInDays).toBe(90);
    }
  });

  test('quarantine is known by its name, and is shut until setup opens it', () => {
    expect(quarantineOf(template)).toMatchObject({
      GroupName: 'understudy-quarantine-prod',
      SecurityGroupEgress: [{ CidrIp: '255.255.255.255/32' }],
    });
    expect(quarantineOf(template).SecurityGroupIngress).toBeUndefined();
  });

  test("setup looks at the VPC's name servers on a schedule, and may open quarantine to them", () => {
    const [rule] = evaluate(template, ofType(template, 'AWS::Events::Rule'));
    const [{ Arn, Input }] = rule.Targets;
    const QuarantineGroupId = quarantineOf(template).logicalId;
    expect(rule.ScheduleExpression).toBe('rate(15 minutes)');
    expect(JSON.parse(Input)).toEqual({ VpcId: id('vpc', 1), QuarantineGroupId, NameServers: 'closed' });
    expect(evaluate(template, ofType(template, 'AWS::Lambda::Permission'))).toContainEqual(
      expect.objectContaining({ FunctionName: Arn, SourceArn: rule.logicalId }),
    );
    expect(permissionsOf(template, template.Resources[Arn].Properties)).toHaveProperty(
      'ec2:DescribeDhcpOptions',
    );
  });

  test('reordering subnets renames no watcher', () => {
    const reordered = withController((vpc) => ({
      vpcSubnets: { subnets: vpc.privateSubnets.slice(0, 2).reverse() },
    }));
    expect(watchersOf(reordered.template()).reverse()).toEqual(watchersOf(template));
  });
});

test('given SSM endpoints, quarantine reaches those alone', () => {
  const made = withController((vpc, stack) => ({ ssmEndpoints: [new SecurityGroup(stack, 'Ssm', { vpc })] }));
  const template = made.template();
  const { logicalId, SecurityGroupEgress } = quarantineOf(template);
  expect(SecurityGroupEgress).toBeUndefined();
  const [egress, ingress] = ['Egress', 'Ingress'].map((way) =>
    evaluate(template, ofType(template, `AWS::EC2::SecurityGroup${way}`)),
  );
  expect(egress).toMatchObject([
    { GroupId: logicalId, ToPort: 443, DestinationSecurityGroupId: ingress[0].GroupId },
  ]);
  expect(ingress).toMatchObject([{ SourceSecurityGroupId: logicalId, ToPort: 443 }]);
});

test('watchers in one zone draw a warning', () => {
  const { stack } = withController((vpc) => ({ vpcSubnets: { subnets: vpc.privateSubnets.slice(0, 1) } }));
  expect(Annotations.fromStack(stack).findWarning('*', Match.stringLikeRegexp('one zone'))).toHaveLength(1);
});

test.each([
  ['a bad name', () => ({ controllerName: 'my prod' }), /controllerName: "my prod" is not a controller name/],
  ['no subnet', () => ({ vpcSubnets: { subnets: [] } }), /selects 0 subnets/],
  ['an unknown service', () => ({ createEndpoints: ['ssmm'] }), /createEndpoints.*ssm/],
  [
    'a subnet twice',
    ({ privateSubnets: [one] }) => ({ vpcSubnets: { subnets: [one, one] } }),
    /subnet twice/,
  ],
])('refuses %s', (_, props, error) => {
  expect(() => withController(props)).toThrow(error);
});
