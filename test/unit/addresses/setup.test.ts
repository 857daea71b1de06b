import { expect, test } from 'vitest';
import { account, deployed, group, id } from '../../support/cdk/setup-harness.ts';

test('a deploy records where via lands, and is refused while a node lacks that address', async () => {
  const aws = await account();
  const addresses = [{ elasticIp: id('eipalloc', 1), via: { a: '10.0.0.1', b: '10.0.0.20' } }];
  const properties = group('db', [1, 2], 80, { addresses });
  expect(await aws.create(properties)).toMatchObject({
    Status: 'FAILED',
    Reason: expect.stringMatching(/Node b .* does not have the private address 10.0.0.20/),
  });

  aws.ec2.privateIps.assign(aws.ec2.fleet.interface(id('eni', 2)), '10.0.0.20', false);
  expect(await aws.create(properties)).toMatchObject({ Status: 'SUCCESS' });
  expect((await deployed(aws, 'db')).hosts.b.landings).toEqual([
    { interfaceId: id('eni', 2), privateIp: '10.0.0.20' },
  ]);
});

test('a deploy is refused a new Elastic IP while the VPC has no internet gateway', async () => {
  const aws = await account();
  const elasticIp = id('eipalloc', 1);
  const properties = group('db', [1, 2], 80, { addresses: [{ elasticIp }] });
  aws.ec2.elasticIps.add(elasticIp);
  aws.ec2.layout.internetGateways.clear();
  expect(await aws.create(properties)).toMatchObject({
    Status: 'FAILED',
    Reason: expect.stringMatching(/^vpc-\d+ has no internet gateway.* Attach one/),
  });
  expect(await deployed(aws, 'db')).toBeUndefined();

  // The same stack attaches one meanwhile.
  aws.intercept.mockImplementation((action, call) => {
    const reply = call();
    if (action === 'DescribeInternetGateways') aws.ec2.layout.internetGateways.add(id('vpc', 1));
    return reply;
  });
  const created = await aws.create(properties);
  expect(created).toMatchObject({ Status: 'SUCCESS' });

  aws.intercept.mockImplementation((_action, call) => call());
  aws.ec2.layout.internetGateways.clear();
  expect(await aws.update(created, properties), 'as in a rollback').toMatchObject({ Status: 'SUCCESS' });
});
