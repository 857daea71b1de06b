import { expect, test } from 'vitest';
import { AwsError } from '../../lib/local/model/errors.ts';
import { changesIn, isGuard, startLedger } from '../support/end-to-end.ts';
import { eventually } from '../support/local-cloud.ts';

/** Waits until the watchers have gone on for longer than a lease, by counting their writes. */
function untilWritesPass(cloud, count) {
  const writes = () =>
    Math.min(
      ...Object.values(cloud.stack.watchers).map(({ name }) =>
        cloud.calls.counts.get(`${name} dynamodb:PutItem`),
      ),
    );
  const target = writes() + count;
  return eventually(() => expect(writes()).toBeGreaterThanOrEqual(target));
}

test('handovers, the loss of both watchers and the loss of the table leave a healthy active alone', async () => {
  const { cloud, status, untilSteady, untilWriting, audit } = await startLedger();
  const watchers = Object.values(cloud.stack.watchers);
  const { epoch, holder } = await status();
  const since = Date.now();

  let running = watchers.map((watcher) => watcher.invoke({}));
  await eventually(() => expect(watchers.map(({ concurrency }) => concurrency)).toEqual([1, 1]));
  const relieved = running;
  running = watchers.map((watcher) => watcher.invoke({}));
  for (const outcome of await Promise.all(relieved)) expect(outcome).toHaveProperty('result');
  expect(await status()).toMatchObject({ active: 'a', epoch, holder });

  for (const watcher of watchers) watcher.kill();
  await Promise.all(running);
  await untilWriting('a');
  for (const watcher of watchers) void watcher.invoke({});
  await untilWritesPass(cloud, 2);

  const restore = cloud.calls.intercept((call, proceed) => {
    if (call.service === 'dynamodb') throw new AwsError('InternalServerError', 'The table is away.', 500);
    return proceed();
  });
  const takenAt = Date.now();
  await eventually(() => expect(cloud.calls.recent.list().at(-1).at).toBeGreaterThan(takenAt + 4000));
  await untilWriting('a');
  restore();
  await untilWritesPass(cloud, 2);

  expect(await untilSteady('a')).toMatchObject({ epoch });
  const calls = cloud.calls.recent.list().filter(({ at }) => at >= since);
  expect(changesIn(calls)).toEqual([]);
  expect(calls.filter((call) => call.action === 'SendCommand' && !isGuard('inspect')(call))).toEqual([]);

  await cloud.fault('ledger', 'a', 'crash');
  await untilWriting('b');
  expect(await audit()).toBe('a b');
});
