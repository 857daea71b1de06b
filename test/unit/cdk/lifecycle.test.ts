import { App, RemovalPolicy } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { CfnEIP } from 'aws-cdk-lib/aws-ec2';
import { beforeAll, expect, test, vi } from 'vitest';
import { ConfigStack } from '../../../lib/cdk/config-stack.ts';
import { Address, FailoverController } from '../../../lib/cdk/index.ts';
import { loadConfig } from '../../../lib/config/load.ts';
import { functionWith, ofType, withController } from '../../support/cdk/harness.ts';

const config = loadConfig('test/support/cdk/understudy.yaml');

function synthesize(changes = {}) {
  vi.stubEnv('CDK_VALIDATION', 'false');
  const app = new App({ context: { 'aws:cdk:disable-asset-staging': true } });
  return Template.fromStack(new ConfigStack(app, { ...config, ...changes })).toJSON();
}

let template;
beforeAll(() => void (template = synthesize()));

function typesWith(policy) {
  const resources = Object.values(template.Resources);
  return new Set(resources.filter(({ DeletionPolicy }) => DeletionPolicy === policy).map(({ Type }) => Type));
}

// A changed id replaces its resource in every user's stack. Add lines to the file; never change one.
test('logical ids stay as they are', async () => {
  const ids = Object.entries(template.Resources).map(([logicalId, { Type }]) => `${logicalId} ${Type}\n`);
  await expect(ids.sort().join('')).toMatchFileSnapshot('logical-ids.txt');
});

test('a change of probe and timing rewrites specs, and nothing else', () => {
  const { ledger } = config.groups;
  const changed = synthesize({
    groups: {
      ...config.groups,
      ledger: { config: { ...ledger.config, health: { tcp: { port: 1 } }, probeEvery: '100ms' } },
    },
  });
  const differing = Object.keys({ ...template.Resources, ...changed.Resources }).filter(
    (logicalId) =>
      JSON.stringify(template.Resources[logicalId]?.Properties) !==
      JSON.stringify(changed.Resources[logicalId]?.Properties),
  );
  expect(differing.map((logicalId) => changed.Resources[logicalId].Type)).toEqual([
    'Custom::UnderstudyInterfaces',
    'Custom::UnderstudyGroup',
  ]);
});

test('a destroy retires the groups while watchers and topic still work, and keeps table and logs', () => {
  const outliving = [
    ...functionWith(template, { UNDERSTUDY_WATCHER: true }),
    ...['AWS::Scheduler::Schedule', 'AWS::SNS::Subscription'].flatMap((type) => ofType(template, type)),
  ];
  for (const { DependsOn } of ofType(template, 'Custom::UnderstudyGroup')) {
    expect(DependsOn).toEqual(expect.arrayContaining(outliving.map(({ logicalId }) => logicalId)));
  }
  expect(typesWith('RetainExceptOnCreate')).toEqual(new Set(['AWS::DynamoDB::Table', 'AWS::Logs::LogGroup']));
});

test('a failed creation keeps nothing, and no late log line can make a log group again', () => {
  expect(typesWith('Retain')).toEqual(new Set());
  expect(JSON.stringify(template)).not.toMatch(/logs:CreateLogGroup|BasicExecutionRole/);
});

test('an Elastic IP that the app makes is kept, unless the user says otherwise', () => {
  const made = withController({ dashboard: false });
  const addresses = ['Kept', 'Chosen'].map((id) => new CfnEIP(made.stack, id));
  addresses[1].applyRemovalPolicy(RemovalPolicy.DESTROY);
  for (const [index, { attrAllocationId }] of addresses.entries()) {
    made.group(`db${index}`, index, { addresses: [Address.elasticIp(attrAllocationId)] });
  }
  expect(ofType(made.template(), 'AWS::EC2::EIP').map(({ DeletionPolicy }) => DeletionPolicy)).toEqual([
    'RetainExceptOnCreate',
    'Delete',
  ]);
});

// https://github.com/hashicorp/terraform/issues/2018
test('the template does not say where any address is, so no deploy can put one back', () => {
  const made = withController({ dashboard: false });
  made.group('db', 1, {
    addresses: [
      Address.elasticIp('eipalloc-0123456789abcdef0'),
      Address.privateIp('10.0.1.50'),
      Address.route({ destination: '192.168.0.1', routeTableIds: ['rtb-0123456789abcdef0'] }),
      Address.dns({ hostedZoneId: 'Z123', name: 'db.example.com' }),
    ],
  });
  const naming = Object.values(made.template().Resources)
    .filter((resource) => /eipalloc-0123|10\.0\.1\.50|192\.168|db\.example/.test(JSON.stringify(resource)))
    .map(({ Type }) => Type);
  expect(naming).toContain('Custom::UnderstudyGroup');
  expect(naming.filter((type) => /^AWS::(EC2|Route53)::/.test(type))).toEqual([]);
});

test('two controllers share no name, even with the same groups on the same instances', () => {
  const made = withController();
  const second = new FailoverController(made.stack, 'Second', { controllerName: 'prod-2', vpc: made.vpc });
  made.group('db', 1);
  made.group('again', 1, { controller: second, groupName: 'db', addresses: [] });
  const names = Object.values(made.template().Resources).flatMap(({ Properties }) =>
    ['Name', 'FunctionName', 'GroupName', 'AlarmName', 'DashboardName', 'TableName', 'RoleName']
      .flatMap((key) => Properties[key] ?? [])
      .map((name) => JSON.stringify(name))
      .filter((name) => name.includes('understudy')),
  );
  expect(names).toHaveLength(32);
  expect(new Set(names).size).toBe(names.length);
});
