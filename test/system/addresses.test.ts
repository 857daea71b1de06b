import { expect, test } from 'vitest';
import { KINDS, VIA } from '../support/addresses.ts';
import { watch } from '../support/end-to-end.ts';
import { eventually, greeting, pair, startCloud } from '../support/local-cloud.ts';

test('every kind of address carries connections, and follows a failover through the real SDK', async () => {
  const addresses = Object.values(KINDS).map((one) => (one.privateIp ? one : { ...one, via: VIA }));
  const cloud = await startCloud({ web: pair(1, { addresses }) });
  const group = watch(cloud, 'web');
  const expectAllOn = (node) =>
    eventually(async () => {
      const answers = await Promise.all(cloud.listeners.web.map((listener) => greeting(listener)));
      expect(answers).toMatchObject(addresses.map(() => ({ node })));
    });
  await group.untilSteady('a');
  await expectAllOn('a');
  await cloud.fault('web', 'a', 'crash');
  await expectAllOn('b');
  await group.until({ active: 'b', takeover: null });
  expect(cloud.addresses.web).toBe(cloud.listeners.web[0]);
  expect(cloud.model.route53.lookUp('ZONE', 'db.example.com', 'served')).toBe(VIA.b);
});
