import { describe, expect, test } from 'vitest';
import { CloudError } from '../../../lib/base/errors.ts';
import { systemClock } from '../../../lib/base/time.ts';
import { AwsError } from '../../../lib/local/model/errors.ts';
import { keys } from '../../../lib/store/table.ts';
import {
  account,
  deployed,
  editState,
  group,
  id,
  OTHER,
  QUARANTINE,
  SHARED,
  stateOf,
  WATCHERS,
} from '../../support/cdk/setup-harness.ts';

const SUCCESS = { Status: 'SUCCESS' };
const failed = (reason) => ({ Status: 'FAILED', Reason: expect.stringMatching(reason) });

/** Puts node a, on instance 1, in quarantine as a takeover does. */
async function quarantine(aws, steps) {
  aws.regroup(1, QUARANTINE);
  const before = { state: 'running', groups: { [id('eni', 1)]: [SHARED] } };
  await editState(aws, 'db', ({ breadcrumb }) => {
    const fence = {
      id: 'fence',
      node: 'a',
      instanceId: id('i', 1),
      at: 0,
      cause: 'operator',
      phase: 'fencing',
    };
    breadcrumb.fences.a = { ...fence, attempts: {}, standby: {}, undo: { before, ...steps } };
  });
}

/** Returns a function that counts the hints so far. */
function failNextHint({ ports: { store }, table }) {
  const put = store.put.bind(store);
  store.put = (item, expected) => {
    if (item.sort !== keys.hints(0).sort) return put(item, expected);
    store.put = put;
    throw new CloudError('unavailable', 'throttled');
  };
  return async () => (await table.read(keys.hints(0))).value.count;
}

describe('a create', () => {
  test('hints to the watchers even if its first attempt to fails', async () => {
    const aws = await account();
    const hinted = failNextHint(aws);
    expect(await aws.create(group('db', [1, 2], 80))).toMatchObject(SUCCESS);
    expect(await hinted()).toBe(1);
  });

  test('writes the deployment, after opening every probe port on the nodes and in quarantine', async () => {
    const aws = await account();
    const interfaces = [5, 6].map((n) => ({
      interfaceId: id('eni', n),
      privateIp: `10.0.0.${n}`,
      groups: [OTHER],
    }));
    aws.launch(5, { interfaces });
    aws.launch(7, { autoPublicIp: true });
    const portsAtWrite: number[][] = [];
    const put = aws.ports.store.put.bind(aws.ports.store);
    aws.ports.store.put = (item, expected) => {
      if (!item.partition.startsWith('setup')) portsAtWrite.push(aws.openPorts(QUARANTINE));
      return put(item, expected);
    };
    const warm = { service: { commands: { promote: 'p', demote: 'd' } }, role: { tcp: { port: 81 } } };
    const answer = await aws.create(group('db', [5, 7], 80, warm));

    expect(answer).toMatchObject({ ...SUCCESS, StackId: 'stack', LogicalResourceId: 'Group' });
    expect(await deployed(aws, 'db')).toMatchObject({
      document: 'db-document',
      quarantineGroupId: QUARANTINE,
      hosts: {
        a: {
          instanceId: id('i', 5),
          zone: 'zone-5',
          interfaceId: id('eni', 5),
          privateIp: '10.0.0.5',
          hasPublicIp: false,
        },
        b: { hasPublicIp: true },
      },
    });
    expect(portsAtWrite[0]).toEqual([80, 81]);
    for (const instance of [5, 7]) {
      expect(aws.ec2.mayConnect({ groups: [WATCHERS] }, id('i', instance), 81)).toBe(true);
      expect(aws.ec2.mayConnect({ groups: [SHARED] }, id('i', instance), 81)).toBe(false);
    }
  });

  test.each([
    ['a missing instance', group('db', [1, 9], 80), /Node b: i-0+9 is terminated, or does not exist/],
    [
      'an instance in another VPC',
      group('db', [1, 8], 80),
      /Node b \(i-0+8\) is in vpc-0+2, but the watchers are in vpc-0+1/,
    ],
    ['one instance twice', group('db', [1, 1], 80), /already node a/],
    [
      "a node that carries the watchers' calls",
      { ...group('db', [1, 2], 80), WatchersPath: `rtb-1,${id('i', 2)}` },
      /reach AWS through node b/,
    ],
    [
      "the route that carries the watchers' calls",
      {
        ...group('db', [1, 2], 80, {
          addresses: [{ route: { destination: '0.0.0.0/0', routeTableIds: [id('rtb', 1)] } }],
        }),
        WatchersPath: id('rtb', 1),
      },
      /by a route that this group moves/,
    ],
    ['a config that is not JSON', { ...group('db', [1, 2], 80), Config: '{' }, /JSON/],
    [
      'a service without a document',
      { ...group('db', [1, 2], 80), Document: undefined },
      /needs the property Document/,
    ],
  ])('refuses %s, and the delete that follows spares the live group', async (_, properties, reason) => {
    const aws = await account();
    aws.launch(8, { vpcId: id('vpc', 2) });
    await aws.create(group('db', [1, 2], 5432));
    const answer = await aws.create(properties);
    expect(answer).toMatchObject(failed(reason));
    expect(await aws.remove(answer)).toMatchObject(SUCCESS);
    expect(await deployed(aws, 'db')).toBeDefined();
    expect(aws.openPorts(SHARED)).toEqual([5432]);
  });

  test('rides out throttling, a new permission, a new instance, a lost reply and a failed answer', async () => {
    const aws = await account();
    aws.hazards.throttleChance = 0.3;
    aws.statuses.push(503);
    const once = new Map([
      ['DescribeInstances', new AwsError('InvalidInstanceID.NotFound', 'not yet')],
      ['DescribeSecurityGroups', new AwsError('UnauthorizedOperation', 'not yet', 403)],
      ['AuthorizeSecurityGroupIngress', new Error('socket hang up')],
    ]);
    aws.intercept.mockImplementation((action, call) => {
      const [reply, error] = [call(), once.get(action)];
      if (once.delete(action)) throw error;
      return reply;
    });
    const answer = await aws.create(group('db', [1, 2], 80));
    expect([answer, once.size]).toMatchObject([SUCCESS, 0]);
    await aws.remove(answer);
    expect([aws.openPorts(SHARED), aws.openPorts(QUARANTINE)]).toEqual([[], []]);
  });

  test('that fails halfway leaves no rule after its delete', async () => {
    const aws = await account();
    aws.intercept.mockImplementation((action, call) => {
      if (!action.startsWith('Authorize') || aws.openPorts(SHARED).length === 0) return call();
      throw new AwsError('RulesPerSecurityGroupLimitExceeded', 'Too many rules.');
    });
    const answer = await aws.create(group('db', [1, 2], 80));
    expect(answer).toMatchObject(failed(/Opening port 80 of sg-0+2 .*Too many rules/));
    expect(await aws.remove(answer)).toMatchObject(SUCCESS);
    expect(aws.openPorts(SHARED)).toEqual([]);
  });

  test('is answered before the function times out', async () => {
    const aws = await account();
    aws.ports.clock = systemClock;
    aws.ports.store.get = () => new Promise(() => {});
    const answer = await aws.request(
      { RequestType: 'Create', ResourceProperties: group('db', [1, 2], 80) },
      200,
    );
    expect(answer).toMatchObject(failed(/ran out of time/));
  });
});

describe('probe rules', () => {
  test('stay while any group needs them, however the requests interleave', async () => {
    const aws = await account();
    const [db, web] = await Promise.all([
      aws.create(group('db', [1, 2], 80)),
      aws.create(group('web', [3, 4], 81)),
    ]);
    await Promise.all([aws.update(db, group('db', [1, 2], 81)), aws.update(web, group('web', [3, 4], 80))]);
    expect(aws.openPorts(SHARED)).toEqual([80, 81]);
    await aws.update(web, group('web', [3, 4], 81));
    expect(aws.openPorts(SHARED)).toEqual([81]);
    await aws.remove(db);
    expect([aws.openPorts(SHARED), aws.openPorts(QUARANTINE)]).toEqual([[81], [81]]);
    const again = await aws.create(group('db', [1, 2], 81));
    await Promise.all([aws.remove(again), aws.remove(web)]);
    expect([aws.openPorts(SHARED), aws.openPorts(QUARANTINE)]).toEqual([[], []]);
  });

  test('close only once a watcher that missed the hint has had time to read the new spec', async () => {
    const aws = await account();
    const db = await aws.create(group('db', [1, 2], 80));
    const times = {};
    aws.intercept.mockImplementation((action, call) => {
      times[action] ??= aws.ports.clock.now();
      return call();
    });
    await aws.update(db, group('db', [1, 2], 81));
    expect(times.RevokeSecurityGroupIngress - times.AuthorizeSecurityGroupIngress).toBeGreaterThanOrEqual(
      30_000 + 10_000,
    );
  });

  test('that the user made are used, and left', async () => {
    const aws = await account();
    aws.launch(5, {
      interfaces: [{ interfaceId: id('eni', 5), privateIp: '10.0.0.5', groups: [SHARED, OTHER] }],
    });
    aws.launch(6, { interfaces: [{ interfaceId: id('eni', 6), privateIp: '10.0.0.6', groups: [OTHER] }] });
    const UserIdGroupPairs = [{ GroupId: WATCHERS }];
    aws.ec2.securityGroups.authorize(OTHER, [
      { IpProtocol: 'tcp', FromPort: 80, ToPort: 80, UserIdGroupPairs },
    ]);
    const db = await aws.create(group('db', [5, 6], 80));
    expect(aws.openPorts(SHARED)).toEqual([]);
    await aws.remove(db);
    expect([aws.openPorts(OTHER), aws.openPorts(QUARANTINE)]).toEqual([[80], []]);
  });

  test('reach the own groups of nodes in quarantine, if those are on record', async () => {
    const aws = await account();
    aws.regroup(2, OTHER);
    const db = await aws.create(group('db', [1, 2], 80));
    await quarantine(aws, { isolation: 'done' });
    expect(await aws.update(db, group('db', [1, 2], 81))).toMatchObject(SUCCESS);
    expect([aws.openPorts(SHARED), aws.openPorts(QUARANTINE)]).toEqual([[81], [81]]);

    aws.regroup(3, QUARANTINE);
    expect(await aws.create(group('web', [3, 4], 80))).toMatchObject(failed(/not on record.*eni-0+3/));
  });
});

test("another controller's quarantine is never taken for a node's own group", async () => {
  const aws = await account();
  aws.ec2.securityGroups.add(OTHER, [], { name: 'understudy-quarantine-other' });
  aws.regroup(1, OTHER);
  expect(await aws.create(group('db', [1, 2], 80))).toMatchObject(failed(/in quarantine.*not on record/));
  expect(aws.openPorts(OTHER)).toEqual([]);
});

test.each([
  ['alias/aws/sns', failed(/CloudWatch cannot publish/)],
  ['alias/ops', SUCCESS],
])('an imported topic with the key %s', async (KmsMasterKeyId, answer) => {
  const aws = await account();
  aws.ports.sns.send.mockResolvedValue({ Attributes: { KmsMasterKeyId } });
  const event = {
    RequestType: 'Create',
    ResourceType: 'Custom::UnderstudyTopic',
    ResourceProperties: { TopicArn: 'topic' },
  };
  expect(await aws.request(event)).toMatchObject(answer);
});

describe('an update', () => {
  test("keeps the group's state and the resource's id", async () => {
    const aws = await account();
    const db = await aws.create(group('db', [1, 2], 80));
    await editState(aws, 'db', ({ breadcrumb }) => void (breadcrumb.epoch = 7));
    const { PhysicalResourceId } = db;
    expect(await aws.update(db, group('db', [1, 2], 81))).toMatchObject({ ...SUCCESS, PhysicalResourceId });
    expect((await stateOf(aws, 'db')).breadcrumb.epoch).toBe(7);
  });

  test.each([
    [{ stop: 'done', isolation: 'done' }, ['demote', 'isolate'], /fenced by stop.*until a has rejoined/],
    [{ isolation: 'sent' }, ['demote'], /fenced by isolate/],
  ])('may not take away the means to release a node fenced by %j', async (steps, methods, reason) => {
    const aws = await account();
    const db = await aws.create(group('db', [1, 2], 80));
    await quarantine(aws, steps);
    expect(await aws.update(db, group('db', [1, 2], 80, { fencing: { methods } }))).toMatchObject(
      failed(reason),
    );
    expect(await aws.update(db, group('db', [1, 2], 80, { fencing: { methods: ['stop'] } }))).toMatchObject(
      SUCCESS,
    );
  });

  test('that replaces the active is refused with the steps to take, and its rollback leaves no trace', async () => {
    const aws = await account();
    const db = await aws.create(group('db', [1, 2], 80));
    await editState(aws, 'db', ({ breadcrumb }) => {
      breadcrumb.active = { node: 'a', instanceId: id('i', 1), since: 0, epoch: 0 };
    });
    expect(await aws.update(db, group('db', [3, 2], 81))).toMatchObject(failed(/understudy switchover db/));
    expect(aws.openPorts(SHARED)).toContain(80);
    expect(await aws.update(db, group('db', [1, 2], 80))).toMatchObject(SUCCESS);
    expect((await deployed(aws, 'db')).hosts.a.instanceId).toBe(id('i', 1));
    expect(aws.openPorts(SHARED)).toEqual([80]);
  });

  test('can be rolled back to an instance that is gone', async () => {
    const aws = await account();
    const db = await aws.create(group('db', [1, 2], 80));
    aws.ec2.fleet.terminate(aws.ec2.fleet.instance(id('i', 2)));
    expect(await aws.update(db, group('db', [1, 3], 80))).toMatchObject(SUCCESS);
    expect(await aws.update(db, group('db', [1, 2], 80))).toMatchObject(SUCCESS);
    expect((await deployed(aws, 'db')).hosts.b.privateIp).toBe('10.0.0.2');
  });

  test('never gives one service two groups by renaming it', async () => {
    const aws = await account();
    const db = await aws.create(group('db', [1, 2], 80));
    const renamed = { ...group('db', [1, 2], 80), Group: 'new' };
    expect(await aws.update(db, renamed)).toMatchObject(failed(/deploy its removal/));
    expect(await aws.create(renamed)).toMatchObject(failed(/deploy its removal/));
    await aws.remove(db);
    expect(await aws.create(renamed)).toMatchObject(SUCCESS);
  });
});

describe('a delete', () => {
  test('retires the group, touches no node, says what is left, and can be repeated', async () => {
    const aws = await account();
    const db = await aws.create(group('db', [1, 2], 80));
    await quarantine(aws, { isolation: 'done' });
    aws.intercept.mockClear();
    const left = new RegExp(`no longer watched.*a \\(i-0+1\\) is left fenced.*--groups ${SHARED}.*repeat`);
    expect([await aws.remove(db), await aws.remove(db)]).toMatchObject([failed(left), SUCCESS]);
    expect(await deployed(aws, 'db')).toBeUndefined();
    expect(aws.intercept.mock.calls.filter(([action]) => !action.includes('SecurityGroup'))).toEqual([]);
    expect(aws.logs.join('\n')).toContain(SHARED);
  });

  test('of a group at rest passes at once, and tells the topic even after a failed hint', async () => {
    const aws = await account();
    const db = await aws.create(group('db', [1, 2], 80));
    await editState(aws, 'db', ({ breadcrumb }) => {
      breadcrumb.active = { node: 'a', instanceId: id('i', 1), since: 0, epoch: 0 };
    });
    const hinted = failNextHint(aws);
    expect(await aws.remove(db)).toMatchObject(SUCCESS);
    expect(await hinted()).toBe(2);
    expect(aws.ports.sns.send.mock.calls.map(([{ input }]) => input)).toMatchObject([
      { TopicArn: 'topic', Message: expect.stringContaining('a is left active') },
    ]);
  });

  test.each([
    ['a replacement', 'old', 81],
    ['the rollback of a replacement', 'fresh', 80],
  ])('after %s leaves the group to the other resource', async (_, removed, port) => {
    const aws = await account();
    const old = await aws.create(group('db', [1, 2], 80));
    await editState(aws, 'db', ({ breadcrumb }) => void (breadcrumb.epoch = 7));
    const fresh = await aws.create(group('db', [1, 2], 81));
    await aws.remove({ old, fresh }[removed]);
    expect((await deployed(aws, 'db')).config.health).toEqual({ tcp: { port } });
    expect((await stateOf(aws, 'db')).breadcrumb.epoch).toBe(7);
    expect(aws.openPorts(SHARED)).toEqual([port]);
  });

  test.each([
    ['a replacement', 'old', 82],
    ['its rollback', 'fresh', 81],
  ])('after %s never goes back to a resource that was abandoned earlier', async (_, removed, port) => {
    const aws = await account();
    const create = (RequestId, ResourceProperties) =>
      aws.request({ RequestType: 'Create', RequestId, ResourceProperties });
    await create('abandoned', group('db', [1, 2], 80));
    const old = await create('old', group('db', [1, 2], 81));
    const fresh = await create('fresh', group('db', [1, 2], 82));
    await aws.remove({ old, fresh }[removed]);
    expect((await deployed(aws, 'db')).config.health).toEqual({ tcp: { port } });
  });
});

test('a list of groups that was replaced removes no group when it is deleted', async () => {
  const aws = await account();
  const list = { ResourceType: 'Custom::UnderstudyGroupList', ResourceProperties: { Groups: 'db' } };
  const old = await aws.create(group('db', [1, 2], 80));
  const { PhysicalResourceId } = await aws.request({ ...list, RequestType: 'Create' });
  await aws.create(group('db', [1, 2], 81));
  await aws.request({ ...list, RequestType: 'Create' });
  await aws.request({ ...list, RequestType: 'Delete', PhysicalResourceId });
  await aws.remove(old);
  expect((await deployed(aws, 'db')).config.health).toEqual({ tcp: { port: 81 } });
});

test('the lookup gives every interface of the instances that exist', async () => {
  const aws = await account();
  aws.launch(5, {
    interfaces: [5, 6].map((n) => ({ interfaceId: id('eni', n), privateIp: `10.0.0.${n}`, groups: [] })),
  });
  const answer = await aws.request({
    RequestType: 'Create',
    ResourceType: 'Custom::UnderstudyInterfaces',
    ResourceProperties: { InstanceIds: [1, 5, 9].map((number) => id('i', number)), ArnPrefix: 'arn/' },
  });
  expect(answer.Data).toEqual({ Arns: [1, 5, 6].map((number) => `arn/${id('eni', number)}`).join() });
});
