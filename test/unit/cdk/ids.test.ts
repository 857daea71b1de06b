import { CfnParameter, Fn } from 'aws-cdk-lib';
import { CfnInstance, CfnNetworkInterfaceAttachment, CfnVPCGatewayAttachment } from 'aws-cdk-lib/aws-ec2';
import { describe, expect, test } from 'vitest';
import { Address } from '../../../lib/cdk/index.ts';
import { MemoryTable } from '../../../lib/elector/memory-table.ts';
import { AwsError } from '../../../lib/local/model/errors.ts';
import { awaited, fromConfigs, inOrder, read } from '../../support/cdk/assembly.ts';
import { fleet, member } from '../../support/cdk/fleet.ts';
import { id, ofType, withController } from '../../support/cdk/harness.ts';
import { account, group } from '../../support/cdk/setup-harness.ts';

const IDS = 'Custom::UnderstudyIds';
const VPC = id('vpc', 1);

describe('the template', () => {
  test.each([
    ['one stack', 1],
    ['nested stacks', 19],
  ])('makes no watcher or endpoint in %s until every id has been checked', (_, count) => {
    const configs = fleet(count, (number) => member(number, {}, 9));
    configs.g1.addresses.push(
      { route: { destination: '192.168.0.1', routeTableIds: [id('rtb', 1)] } },
      { dns: { hostedZoneId: 'Z1', name: 'db.example.com' } },
    );
    const alarmTopicArn = 'arn:aws:sns:us-east-1:123456789012:ops';
    const { flat } = fromConfigs(configs, { alarmTopicArn, createEndpoints: ['ec2'] });
    const checked = ofType(flat, IDS).flatMap(({ Groups }) => Object.values(Groups).join().split(','));
    expect(new Set(checked)).toEqual(new Set(JSON.stringify(configs).match(/\w+-\d{17}|Z1/g)));

    const checks = [IDS, 'Custom::UnderstudyNetwork', 'Custom::UnderstudyTopic']
      .flatMap((type) => ofType(flat, type))
      .map(({ logicalId }) => logicalId);
    const watchers = ofType(flat, 'AWS::Lambda::Function').filter(({ VpcConfig }) => VpcConfig);
    expect(watchers).toHaveLength(count === 1 ? 2 : 4);
    for (const { logicalId } of [...watchers, ...ofType(flat, 'AWS::EC2::VPCEndpoint')])
      expect(awaited(flat, logicalId)).toEqual(expect.arrayContaining(checks));
  });

  test("checks parameters and imports, and leaves the app's own instances free to wait for the network", () => {
    const { stack, controller, group: add } = withController({ dashboard: false });
    const instance = new CfnInstance(stack, 'Own', { imageId: id('ami', 1) });
    instance.node.addDependency(controller.networkReady);
    add('db', 1, {
      nodes: {
        a: { instanceId: instance.ref },
        b: { instanceId: new CfnParameter(stack, 'B').valueAsString },
      },
      addresses: [Address.elasticIp(Fn.importValue('address'))],
    });
    const { flat } = read(stack);
    expect(ofType(flat, IDS).map(({ Groups }) => Groups)).toEqual([
      { db: { 'Fn::Join': ['', [{ Ref: 'B' }, ',', { 'Fn::ImportValue': 'address' }]] } },
    ]);
    expect(() => inOrder(flat, ([first]) => first)).not.toThrow();
  });

  test.each([
    ['is left for later if the group waits for something', 'waits', ''],
    ['is checked', 'nothing', `,10.0.1.60@${id('i', 11)},10.0.1.61@${id('i', 12)}`],
    ['is left for later if the app attaches an interface', 'attaches', ''],
  ])('a via address %s', (_, twist, landings) => {
    const { stack, group: add } = withController({ dashboard: false });
    const attachment = { deviceIndex: '1', instanceId: id('i', 1), networkInterfaceId: id('eni', 9) };
    if (twist === 'attaches') new CfnNetworkInterfaceAttachment(stack, 'Second', attachment);
    const via = { a: '10.0.1.60', b: '10.0.1.61' };
    const db = add('db', 1, { addresses: [Address.elasticIp(id('eipalloc', 1), { via })] });
    if (twist === 'waits') db.node.addDependency(new CfnInstance(stack, 'Own', { imageId: id('ami', 1) }));
    expect(ofType(read(stack).flat, IDS)[0].Groups.db).toBe(
      `${id('i', 11)},${id('i', 12)},${id('eipalloc', 1)}${landings}`,
    );
  });

  test('waits for a gateway that the same stack attaches', () => {
    const { stack, group: add } = withController({ dashboard: false });
    new CfnVPCGatewayAttachment(stack, 'Gateway', { vpcId: VPC, internetGatewayId: id('igw', 1) });
    new CfnVPCGatewayAttachment(stack, 'Other', { vpcId: id('vpc', 2), internetGatewayId: id('igw', 2) });
    add('db', 1, { addresses: [Address.elasticIp(id('eipalloc', 1))] });
    const { flat } = read(stack);
    const before = awaited(flat, ofType(flat, IDS)[0].logicalId);
    expect([before.includes('Gateway'), before.includes('Other')]).toEqual([true, false]);
  });

  test('has a new check for new ids, so that a rollback has none to repeat', () => {
    const [one, other] = [1, 2].map((number) => ofType(fromConfigs({ db: member(number) }).flat, IDS)[0]);
    expect(one.logicalId).not.toBe(other.logicalId);
  });
});

describe('setup', () => {
  const RIGHT = [id('i', 1), id('i', 2), id('eipalloc', 1), id('rtb', 1), 'Z1'];

  async function prepared() {
    const aws = await account(new MemoryTable());
    const { elasticIps, routeTables, fleet: instances } = aws.ec2;
    aws.hazards.pageSize = 1;
    aws.launch(8, { vpcId: id('vpc', 2) });
    instances.terminate(instances.instance(id('i', 4)));
    elasticIps.add(id('eipalloc', 1));
    routeTables.add(id('rtb', 2), { vpcId: id('vpc', 2) });
    routeTables.add(id('rtb', 1), { vpcId: VPC });
    const check = (ids, RequestType = 'Create') =>
      aws.request({
        RequestType,
        PhysicalResourceId: 'ids',
        ResourceType: IDS,
        ResourceProperties: { VpcId: VPC, Groups: { web: id('i', 3), db: ids.join() } },
      });
    return { aws, check };
  }

  test.each([
    [id('i', 9), 'is terminated, or does not exist'],
    [id('i', 4), 'is terminated, or does not exist'],
    [id('i', 8), `is in ${id('vpc', 2)}, but the watchers are in ${VPC}`],
    [id('eipalloc', 9), 'does not exist'],
    [id('rtb', 9), `is not a route table of ${VPC}`],
    [id('rtb', 2), `is not a route table of ${VPC}`],
    ['Z9', 'is not a hosted zone'],
  ])('refuses %s, which %s, and lets the rollback pass', async (wrong, problem) => {
    const { check } = await prepared();
    expect(await check([...RIGHT, wrong])).toMatchObject({
      Status: 'FAILED',
      Reason: expect.stringMatching(`^In group db, ${wrong} ${problem}[^.]*\\.$`),
    });
    for (const request of ['Update', 'Delete'])
      expect(await check([wrong], request)).toMatchObject({ Status: 'SUCCESS' });
  });

  test('refuses a via address that its node lacks, and says which it has', async () => {
    const { check } = await prepared();
    expect((await check([...RIGHT, `10.0.0.1@${id('i', 1)}`, `10.0.0.9@${id('i', 2)}`])).Reason).toBe(
      `In group db, 10.0.0.9 is not an address of ${id('i', 2)}; assign it, or in via give one of 10.0.0.2.`,
    );
  });

  test('refuses an Elastic IP in a VPC with no internet gateway', async () => {
    const { aws, check } = await prepared();
    aws.ec2.layout.internetGateways.clear();
    expect((await check(RIGHT)).Reason).toMatch(/^In group db, eipalloc-\d+ cannot .* no internet gateway/);
  });

  test('names every wrong id at once, one that EC2 calls malformed among them', async () => {
    const { aws, check } = await prepared();
    const malformed = 'i-1234567890abcdef0';
    aws.intercept.mockImplementation((_action, call, { InstanceIds }) => {
      if (!InstanceIds?.includes(malformed)) return call();
      throw new AwsError('InvalidInstanceID.Malformed', `Invalid id: "${malformed}"`);
    });
    const { Reason } = await check([malformed, ...RIGHT, id('i', 9), id('eipalloc', 9)]);
    expect(Reason.match(/(?<=In group db, )\S+/g)).toEqual([malformed, id('i', 9), id('eipalloc', 9)]);
  });

  test('waits for what was made a moment ago, and asks about many instances in few calls', async () => {
    const { aws, check } = await prepared();
    const many = Array.from({ length: 150 }, (_, index) => index + 10);
    for (const number of many) aws.launch(number);
    aws.intercept.mockImplementation((action, call) => {
      const reply = call();
      if (action === 'DescribeAddresses') aws.ec2.elasticIps.add(id('eipalloc', 2));
      return reply;
    });
    const answer = await check([...RIGHT, id('eipalloc', 2), ...many.map((number) => id('i', number))]);
    expect(answer).toMatchObject({ Status: 'SUCCESS' });
    expect(aws.intercept.mock.calls.filter(([action]) => action === 'DescribeInstances')).toHaveLength(2);
  });

  test('passes what has gone since it was deployed', async () => {
    const { aws, check } = await prepared();
    await aws.create(group('db', [1, 2], 80, { addresses: [{ elasticIp: id('eipalloc', 1) }] }));
    aws.ec2.fleet.terminate(aws.ec2.fleet.instance(id('i', 2)));
    aws.ec2.elasticIps.all.clear();
    expect(await check(RIGHT)).toMatchObject({ Status: 'SUCCESS' });
  });
});
