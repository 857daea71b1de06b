import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { id } from '../../../support/ids.ts';
import { eventually } from '../../../support/local-cloud.ts';
import { PORT } from '../rig/account.ts';
import { withMoto } from '../support.ts';

const start = withMoto();

async function init(moto, instanceIds) {
  const outcome = await moto.understudy('init', ...instanceIds, '--port', String(PORT), '--address-only');
  return { ...outcome, file: join(moto.directory, 'understudy.yaml') };
}

test.each([
  ['a NAT gateway', true, undefined],
  ['no way out', false, ['dynamodb', 'ec2']],
])('in a VPC with %s, what init writes deploys as it is', async (_, hasNat, endpoints) => {
  const { moto, account, stack } = await start({ hasNat });
  const { a, b } = account.nodes;
  const { code, stderr, file } = await init(moto, [a.instanceId, b.instanceId]);
  expect(code, stderr).toBe(0);

  const config = parse(readFileSync(file, 'utf8'));
  expect(config.vpcId).toBe(account.vpcId);
  const { Subnets } = await moto.ec2.describeSubnets({ SubnetIds: config.subnetIds });
  expect(new Set(Subnets.map(({ AvailabilityZone }) => AvailabilityZone))).toEqual(
    new Set(['us-east-1a', 'us-east-1b']),
  );
  expect(config.createEndpoints).toEqual(endpoints);
  expect(config.groups.main).toMatchObject({
    nodes: { a: { instanceId: a.instanceId }, b: { instanceId: b.instanceId } },
    addresses: [{ elasticIp: account.allocationId }],
  });

  account.startService('a');
  account.startService('b');
  await stack.deploy(file);
  stack.startSchedules();
  await eventually(async () => {
    const { main } = JSON.parse((await moto.understudy('status', '--json')).stdout).groups;
    expect(main, main.reason).toMatchObject({ active: 'a', nodes: { b: { ready: true } } });
  }, 90_000);
  const doctor = await moto.understudy('doctor', '--fresh');
  expect(doctor.code, doctor.stdout).toBe(0);
});

test('init names an instance that does not exist or is terminated, and writes nothing', async () => {
  const { moto, account } = await start();
  const { a, b } = account.nodes;
  await moto.ec2.terminateInstances({ InstanceIds: [b.instanceId] });
  for (const [instanceId, problem] of [
    [id('i', 404), 'check the id, the account and the region'],
    [b.instanceId, 'Terminated'],
  ]) {
    const { code, stderr, file } = await init(moto, [a.instanceId, instanceId]);
    expect(code, stderr).toBe(2);
    expect(stderr).toContain(instanceId);
    expect(stderr).toContain(problem);
    expect(existsSync(file)).toBe(false);
  }
});
