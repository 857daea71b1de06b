import { Aspects, CfnParameter, CfnWaitConditionHandle } from 'aws-cdk-lib';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import { Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { beforeAll, describe, expect, test } from 'vitest';
import { Address, GroupCondition } from '../../../lib/cdk/index.ts';
import { awaited, fromConfigs, inOrder, read, shardsOf } from '../../support/cdk/assembly.ts';
import { expectDeployable, fleet, member } from '../../support/cdk/fleet.ts';
import { arn, evaluate, functionWith, id, ofType, withController } from '../../support/cdk/harness.ts';
import { allowedBy } from '../../support/permissions/policy.ts';

const KINDS = [
  {},
  { service: undefined },
  { fencing: { methods: ['demote'] }, addresses: [] },
  { followers: { tag: { key: 'role', value: 'worker' }, hostname: 'head' } },
];
const mixed = (number) =>
  member(
    number,
    number % 7 === 0
      ? { addresses: [{ dns: { hostedZoneId: 'Z123', name: `g${number}.example.com` } }] }
      : KINDS[number % KINDS.length],
    number % 10 === 0 ? 5 : 2,
  );

describe('120 groups of many kinds', () => {
  let made;
  beforeAll(() => void (made = fromConfigs(fleet(120, mixed))));

  test('stay within every limit, in three shards', () => {
    expectDeployable(made, 120);
    expect([...shardsOf(made.flat).keys()]).toEqual([0, 1, 2]);
    for (const { watchers } of shardsOf(made.flat).values())
      expect(watchers[0].memoryMb).toBeGreaterThan(256);
  });

  test("have each alarm for silence made after its watcher's schedule, and deleted before it", () => {
    const { flat } = made;
    const schedules = evaluate(flat, ofType(flat, 'AWS::Scheduler::Schedule'));
    for (const { name, logicalId } of [...shardsOf(flat).values()].flatMap(({ watchers }) => watchers)) {
      const alarm = ofType(flat, 'AWS::CloudWatch::Alarm').find(({ AlarmName }) => AlarmName.endsWith(name));
      const schedule = schedules.find(({ Target }) => Target.Arn === logicalId);
      expect(awaited(flat, alarm.logicalId)).toContain(schedule.logicalId);
      expect(alarm).toHaveProperty('WarmUpConfiguration');
    }
  });

  test('tell each watcher how many shards share the request rates', () => {
    expect(functionWith(made.flat, { UNDERSTUDY_SHARDS: '3' })).toHaveLength(6);
  });

  test("let a shard act on its nodes' interfaces, and on no other", () => {
    const [{ Config, Shard = 0 }] = ofType(made.flat, 'Custom::UnderstudyGroup').filter(
      ({ Group }) => Group === 'g4',
    );
    const own = JSON.parse(Config).nodes.n0.instanceId.replace('i-', 'eni-');
    const allowed = [...shardsOf(made.flat)].flatMap(([shard, { managed }]) => {
      const statements = managed.flatMap((policy) => JSON.parse(policy).Statement);
      const request = (eni) => ({
        action: 'ec2:AssociateAddress',
        resource: arn(`network-interface/${eni}`),
      });
      return [own, id('eni', 9)]
        .filter((eni) => allowedBy(statements, request(eni)).length > 0)
        .map((eni) => [shard, eni]);
    });
    expect(allowed).toEqual([[Shard, own]]);
  });

  test('share equal documents, one security group and one subscription to the logs', () => {
    expect(ofType(made.flat, 'AWS::SSM::Document')).toHaveLength(2);
    expect(ofType(made.flat, 'AWS::Logs::SubscriptionFilter')).toHaveLength(1);
    const watchers = ofType(made.flat, 'AWS::Lambda::Function').filter(({ VpcConfig }) => VpcConfig);
    const shared = watchers.map((one) => JSON.stringify([one.VpcConfig.SecurityGroupIds, one.LoggingConfig]));
    expect(new Set(shared).size).toBe(1);
  });

  test('may be stopped only by their own shard, and only if they ask for it', () => {
    const groups = ofType(made.flat, 'Custom::UnderstudyGroup');
    for (const [shard, { managed }] of shardsOf(made.flat)) {
      const stoppable = managed
        .flatMap((policy) => JSON.parse(policy).Statement)
        .filter(({ Action }) => Action.includes('ec2:StopInstances'))
        .flatMap(({ Resource }) => Resource.join().match(/i-\d+/g));
      const asking = groups
        .filter(
          ({ Shard = 0, Config }) => Shard === shard && /"service"/.test(Config) && !/"methods"/.test(Config),
        )
        .flatMap(({ Config }) => Config.match(/i-\d+/g));
      expect(new Set(stoppable)).toEqual(new Set(asking));
    }
  });

  test('are all on the dashboard', () => {
    const body = evaluate(made.flat, ofType(made.flat, 'AWS::CloudWatch::Dashboard')[0].DashboardBody);
    const widget = (title) => JSON.parse(body).widgets.find(({ properties }) => title.test(properties.title));
    expect(widget(/^Silent/).properties.alarms).toHaveLength(4);
    for (const title of [/in trouble/, /heartbeats/])
      expect(JSON.stringify(widget(title))).toContain('SEARCH(');
  });

  test('keep their resources as they are when one is removed', () => {
    const { g60: _, ...rest } = fleet(120, mixed);
    const { Resources } = fromConfigs(rest).flat;
    const changed = Object.entries(made.flat.Resources).filter(
      ([logicalId, { Properties }]) =>
        JSON.stringify(Properties) !== JSON.stringify(Resources[logicalId]?.Properties),
    );
    expect(changed.filter(([, { Type }]) => Type === 'Custom::UnderstudyGroup')).toMatchObject([
      [expect.any(String), { Properties: { Group: 'g60' } }],
    ]);
    const others = changed.filter(([, { Type }]) => Type !== 'Custom::UnderstudyGroupList');
    expect(new Set(others.map(([logicalId]) => /Shard\d/.exec(logicalId)?.[0])).size).toBe(1);
  });
});

test("23 groups fit in the controller's own stack, and 50 in one shard", () => {
  const name = 'c'.repeat(32);
  const longNamed = (count) =>
    Object.fromEntries(Object.entries(fleet(count)).map(([group, one]) => [group.padStart(32, 'g'), one]));
  const [few, more] = [23, 50].map((count) => fromConfigs(longNamed(count), { name }));
  expectDeployable(few, 23);
  expectDeployable(more, 50);
  expect([few.texts.length, shardsOf(more.flat).size]).toEqual([1, 1]);
});

test('in an app, shards take tokens, dependencies and the actions of alarms', () => {
  const { stack, controller, group } = withController();
  const topic = new Topic(stack, 'Pager');
  for (const alarm of controller.alarms) alarm.addAlarmAction(new SnsAction(topic));
  const token = (name) => new CfnParameter(stack, name).valueAsString;
  const groups = Array.from({ length: 60 }, (_, n) =>
    group(`db${n}`, n, {
      nodes: { a: { instanceId: token(`A${n}`) }, b: { instanceId: id('i', n) } },
      addresses: [Address.elasticIp(token(`Eip${n}`))],
    }),
  );
  groups[0].node.addDependency(new CfnWaitConditionHandle(stack, 'Before'), controller);
  new CfnWaitConditionHandle(stack, 'After').node.addDependency(groups[0]);
  groups[0].grantAgent(new Role(stack, 'Node', { assumedBy: new ServicePrincipal('ec2.amazonaws.com') }));
  for (const [index, one] of groups.slice(2).entries()) one.node.addDependency(groups[index + 1]);
  controller
    .metricGroups(GroupCondition.STUCK)
    .createAlarm(stack, 'Own', { threshold: 2, evaluationPeriods: 1 });

  const made = read(stack);
  expectDeployable(made, 60);
  const alarms = ofType(made.flat, 'AWS::CloudWatch::Alarm');
  const silent = alarms.filter(({ AlarmName }) => AlarmName?.includes('silent'));
  expect(silent.map(({ AlarmActions }) => AlarmActions)).toEqual(
    Array(4).fill([stack.resolve(topic.topicArn)]),
  );
  expect(JSON.stringify(alarms.find(({ AlarmName }) => !AlarmName).Metrics)).toMatch(/GROUP BY .* ORDER BY/);
  const own = /^(Before|After|db0Agent)|Groupsdb0Deployment/;
  // Whatever is free to go first does, so only a dependency can keep this order.
  for (const eager of [/^After/, /Shard|Controller/]) {
    const order = inOrder(made.flat, (ready) => ready.find((one) => eager.test(one)) ?? ready[0]);
    expect(order.filter((one) => own.test(one)).slice(2)).toEqual([
      expect.stringContaining('Deployment'),
      'After',
    ]);
  }
});

describe('refuses', () => {
  const beside = (number) => ({ ...member(number, { addresses: [] }).nodes, n0: { instanceId: id('i', 0) } });
  test.each([
    ['too many groups', fleet(1001), /g1001: a controller holds 1000 groups at most/],
    [
      'too many documents',
      fleet(251, (number) => member(number, { service: { systemd: [`unit${number}`] } })),
      /251 different SSM documents, and the limit is 250/,
    ],
    [
      'too many ports',
      fleet(61, (number) => member(number, { health: { tcp: { port: number } } })),
      /61 different ports/,
    ],
    [
      'too many groups around one instance',
      fleet(200, (number) =>
        member(number, { nodes: beside(number), service: { systemd: [`unit${number}`] }, addresses: [] }),
      ),
      /g1 and 199 more are linked by shared instances/,
    ],
  ])('%s', (_, configs, error) => {
    expect(() => fromConfigs(configs)).toThrow(error);
  });

  test('a group that comes after the others were placed', () => {
    const { stack, group, template } = withController();
    const db = group('db', 1);
    Aspects.of(db).add({ visit: () => stack.node.tryFindChild('late') ?? group('late', 2) });
    expect(template).toThrow(/late: .*before synthesis/);
  });

  test('a count of groups that was made before there were shards', () => {
    const { controller, group, template } = withController();
    controller.metricGroups(GroupCondition.STUCK);
    for (let number = 1; number <= 51; number++) group(`db${number}`, number);
    expect(template).toThrow(/call it after adding the last group/);
  });
});
