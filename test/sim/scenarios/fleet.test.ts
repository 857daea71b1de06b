import { expect, test } from 'vitest';
import { Fleet } from '../../../bench/scale/fleet.ts';
import { liveThrough, loseZone } from '../../../bench/scale/simulated.ts';
import { SECOND } from '../../../lib/base/time.ts';
import { staleWarning } from '../../../lib/cli/operate/status-view.ts';

test('groups in three shards are adopted, fail over and rejoin, and the rest are left alone', async () => {
  expect(await liveThrough({ groups: 12, shards: 3 }, SECOND)).toMatchObject({ struck: 2, unsound: [] });
});

test('a zone that takes more actives than the buckets hold is made good within 1.5 times what they allow', async () => {
  const { ratio, calls } = await loseZone({ groups: 80 }, 'hosts');
  expect(calls.DisassociateAddress.throttled).toBeGreaterThan(0);
  expect(calls.StopInstances.sent).toBeLessThan(80);
  expect(ratio).toBeLessThanOrEqual(1.5);
}, 120_000);

test('lookups of addresses that throttling has scattered come together again', async () => {
  const fleet = new Fleet({ groups: 10 });
  fleet.cloud.hazards.throttleChance = 0.7;
  await fleet.start();
  fleet.cloud.hazards.throttleChance = 0;
  await fleet.run(5 * SECOND);
  const call = fleet.cloud.call.bind(fleet.cloud);
  const sizes: number[] = [];
  fleet.cloud.call = (service, action, input) => {
    if (action === 'DescribeAddresses') sizes.push(input.AllocationIds.length);
    return call(service, action, input);
  };
  await fleet.run(120 * SECOND);
  // The locks may be split between the two watchers.
  expect(Math.max(...sizes)).toBeGreaterThanOrEqual(5);
});

test('an instance that cannot be stopped holds up no other group', async () => {
  const fleet = new Fleet({ groups: 12 });
  await fleet.start();
  const [stuck, ...others] = fleet.pairs.toReversed();
  fleet.cloud.ec2.fleet.instance(stuck.a.host.instanceId).stopProtection = true;
  for (const pair of fleet.pairs) {
    pair.isStruck = true;
    pair.a.powerOff();
  }
  // No instance is stopped before it has failed for 10 s.
  expect(await fleet.until(others, (pair) => pair.isServedBy(pair.b))).toBeLessThan(22 * SECOND);
  expect(fleet.state(stuck).reason).toContain('cannot be fenced');
});

test("a watcher reads no other shard's groups, and status tells which shard is unwatched", async () => {
  const fleet = new Fleet({ groups: 6, shards: 2 });
  await fleet.start();
  const call = fleet.table.call.bind(fleet.table);
  const listed = new Set();
  fleet.table.call = (action, input) => {
    const output = call(action, input);
    if (!input.IndexName) for (const { pk, sk } of output.Items ?? []) if (pk.S === 'specs') listed.add(sk.S);
    return output;
  };
  await fleet.run(35 * SECOND);
  expect([...listed]).toEqual(fleet.shards[0].groups);

  expect(await fleet.admin({ call: 'status' })).toMatchObject({ stale: false });
  fleet.loseWatchers('east', 1);
  fleet.loseWatchers('west', 1);
  await fleet.run(6 * SECOND);
  expect(staleWarning(await fleet.admin({ call: 'status' }))).toContain('a shard has no live watcher');
  expect(await fleet.admin({ call: 'status', group: 'group-1' })).toMatchObject({ stale: true });
  const { stale, watchers } = await fleet.admin({ call: 'status', group: 'group-0' });
  expect([stale, Object.keys(watchers)]).toEqual([false, ['east', 'west']]);
});
