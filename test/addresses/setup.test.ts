import { expect, test } from 'vitest';
import { account, deployed, group, id } from '../cdk/setup-harness.ts';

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
