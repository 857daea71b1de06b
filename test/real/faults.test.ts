import { expect, test } from 'vitest';
import { changesIn } from '../support/end-to-end.ts';
import { startLedger } from './support.ts';

const changes = ({ calls }) => changesIn(calls.recent.list()).map(({ action }) => action);

test('a crash and a freeze each fail over without a stop', async () => {
  const { cloud, untilSteady, untilWriting, audit } = await startLedger({ timeouts: { demote: '4s' } });
  for (const [fault, from, to] of [
    ['crash', 'a', 'b'],
    ['freeze', 'b', 'a'],
  ]) {
    await cloud.fault('ledger', from, fault);
    await untilWriting(to);
    await cloud.fault('ledger', from, 'heal');
    await untilSteady(to);
  }
  expect(audit()).toBe('a b a');
  expect(changes(cloud)).not.toContain('StopInstances');
});

test('a lost host and one that is cut off from everyone are stopped, and rejoin once healed', async () => {
  const { rig, cloud, untilSteady, untilWriting, audit } = await startLedger();
  await cloud.fault('ledger', 'a', 'host-loss');
  await untilWriting('b');
  await cloud.fault('ledger', 'a', 'heal');
  await untilSteady('b');

  const heal = await rig.cut(rig.node('ledger', 'b'), 'everyone');
  await untilWriting('a');
  await heal();
  await untilSteady('a');
  expect(audit()).toBe('a b a');
  expect(changes(cloud).filter((action) => action === 'StopInstances').length).toBeGreaterThanOrEqual(2);
});
