import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { SECOND } from '../../../lib/base/time.ts';
import { privateIp } from '../../../lib/kinds/resources/private-ip/definition.ts';
import * as faults from '../faults.ts';
import { answer, promotions, settlesOn, start } from './support.ts';

// No kind of address needs to be there before the promotion, so a private IP stands in for one that does.
const { describe } = privateIp;
beforeEach(() => {
  vi.spyOn(privateIp, 'describe').mockImplementation((ip) => ({
    ...describe(ip),
    when: () => 'before-promote',
  }));
});
afterEach(() => vi.restoreAllMocks());

const deny = (action) => faults.weather({ action, denied: 1 });

test('the promotion waits for the resource, and says why', async () => {
  const { world, deeds } = await start({ addresses: ['privateIp'] });
  const heal = world.inject(deny('AssignPrivateIpAddresses'));
  world.inject(faults.sicken('a'));
  await world.run(6 * SECOND);
  expect([deeds, (await world.status()).reason]).toEqual([
    ['demote a'],
    expect.stringMatching(/once it has 10.0.0.250 \(.+\)/),
  ]);
  heal();
  await settlesOn(world, 'b');
});

test('a switchover is rolled back if AWS keeps refusing to move it', async () => {
  const { world, deeds } = await start({ addresses: ['privateIp'] });
  world.inject(deny('UnassignPrivateIpAddresses'));
  expect(await world.ask({ verb: 'switchover' })).toMatchObject(answer('failed', 'b cannot get 10.0.0.250'));
  expect([promotions(deeds), world.active]).toEqual([['promote a'], 'a']);
});
