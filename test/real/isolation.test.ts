import { expect, test } from 'vitest';
import { HOUR } from '../../lib/base/time.ts';
import { QUARANTINE_GROUP } from '../../lib/local/vpc.ts';
import { isGuard } from '../support/end-to-end.ts';
import { eventually } from '../support/local-cloud.ts';
import { dial, expectSilence, startLedger } from './support.ts';

/** The active can be neither probed nor demoted, but its storage and its clients still reach it. */
function hideActive(rig) {
  return rig.cut(rig.node('ledger', 'a'), [rig.watcher('a'), rig.watcher('b'), 'aws']);
}

test('an isolated node keeps writing on its open connection, so the default fence stops it first', async () => {
  const { rig, cloud, client, stored, untilWriting, audit } = await startLedger();
  const node = `${rig.node('ledger', 'a').ip}:8080`;
  const [eni] = cloud.model.ec2.fleet.interfaces.values();
  expect(await dial(client, node)).not.toBe('silent');

  // EC2 accepts the stop, but the machine runs on until this test cuts its power.
  cloud.model.hazards.osShutdown = [HOUR, HOUR];
  const statesAtPromotion = [];
  cloud.calls.intercept((call, proceed) => {
    if (call.action === 'StopInstances') call.input.SkipOsShutdown = false;
    if (isGuard('promote')(call)) statesAtPromotion.push(eni.instance.state);
    return proceed();
  });
  await hideActive(rig);
  await eventually(() => expect(eni.groupsInForce).toEqual([QUARANTINE_GROUP]));
  expect(eni.instance.state).toBe('stopping');
  await eventually(() => expectSilence(client, node));

  const isolatedAt = stored().length;
  await eventually(() => expect(stored().length).toBeGreaterThan(isolatedAt + 25));
  expect(audit()).toBe('a');
  expect(statesAtPromotion).toEqual([]);

  cloud.model.ec2.fleet.stop(eni.instance, true);
  await untilWriting('b');
  expect(statesAtPromotion[0]).toBe('stopped');
  expect(audit()).toBe('a b');
});

test('with isolation as its only proof, the same ledger has two actives and the judge says so', async () => {
  const { rig, stored, untilWriting, judge } = await startLedger({ fencing: { require: 'isolated' } });
  await hideActive(rig);
  await untilWriting('b');
  const promotedAt = stored().length;
  await eventually(() =>
    expect(stored().slice(promotedAt)).toContainEqual(expect.objectContaining({ node: 'a' })),
  );
  expect(judge().overlaps).not.toEqual([]);
});
