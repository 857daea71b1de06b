import { expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../../lib/base/time.ts';
import { loseHost } from '../faults.ts';
import { QUARANTINE } from '../world/node.ts';
import { World } from '../world/world.ts';

const out = (IpProtocol, port, CidrIp) => ({
  IpProtocol,
  FromPort: port,
  ToPort: port,
  IpRanges: [{ CidrIp }],
});

test('doctor names each name server that quarantine cannot ask over both UDP and TCP', async () => {
  const world = await World.start();
  const { securityGroups, dhcp } = world.cloud.ec2;
  const findings = async () => {
    await world.run(6 * SECOND);
    return (await world.finish(world.operator.doctor())).findings;
  };
  securityGroups.revoke(QUARANTINE, [out('-1', undefined, '0.0.0.0/0')], 'out');
  securityGroups.authorize(QUARANTINE, [out('tcp', 443, '0.0.0.0/0')], 'out');
  expect(await findings()).toEqual([]);

  dhcp.associate('vpc', { 'domain-name-servers': ['10.0.0.53', '10.0.1.53'] });
  securityGroups.authorize(
    QUARANTINE,
    [out('udp', 53, '10.0.0.0/16'), out('tcp', 53, '10.0.0.53/32')],
    'out',
  );
  expect(await findings()).toMatchObject([
    { check: 'quarantine', problem: expect.stringContaining('name servers at 10.0.1.53/32.') },
  ]);
  securityGroups.authorize(QUARANTINE, [out('tcp', 53, '10.0.1.53/32')], 'out');
  expect(await findings()).toEqual([]);
});

test('a node that boots in quarantine rejoins only once it can ask a name server', async () => {
  const world = await World.start();
  const { securityGroups, dhcp } = world.cloud.ec2;
  securityGroups.revoke(QUARANTINE, [out('-1', undefined, '0.0.0.0/0')], 'out');
  dhcp.associate('vpc', { 'domain-name-servers': ['10.0.0.53'] });
  const heal = world.inject(loseHost('a'));
  await world.until(() => world.active === 'b');
  heal();
  await world.run(2 * MINUTE);
  expect(world.node('a')).toMatchObject({ powered: true, isolated: true });
  securityGroups.authorize(QUARANTINE, [out('udp', 53, '10.0.0.53/32')], 'out');
  await world.until(() => world.node('a').hasOwnGroups, MINUTE);
});
