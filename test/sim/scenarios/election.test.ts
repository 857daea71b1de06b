import { describe, expect, test } from 'vitest';
import { readStatus } from '../../../lib/admin/status.ts';
import { MINUTE, SECOND } from '../../../lib/base/time.ts';
import { AwsError } from '../../../lib/local/model/errors.ts';
import { deployGroup, retireGroup } from '../../../lib/setup/deploy.ts';
import { groupSchema } from '../../../lib/spec/rules.ts';
import { DynamoStore } from '../../../lib/store/dynamodb.ts';
import { keys, Table } from '../../../lib/store/table.ts';
import * as faults from '../faults.ts';
import { QUARANTINE } from '../world/node.ts';
import { GROUP } from '../world/operator.ts';
import { probeOf } from '../world/setup.ts';
import { showing } from '../world/shown.ts';
import {
  A_WHILE,
  answer,
  bystander,
  converges,
  holder,
  holdUp,
  prepare,
  promotions,
  settlesOn,
  start,
  THREE_NODES,
} from './support.ts';

// Comments name the tests of Hadoop's that pose the same situation. The plainest cases are in ../transcripts.

const tableDown = () => faults.weather({ service: 'table', refused: 1 });
const tableOf = ({ link, time, dice }) =>
  new Table(new DynamoStore(link.client('table', 'operator', time), 'table', time), time, dice);

/** From now on every write lands, and its caller is told that it failed. */
function loseReplies({ table }) {
  const call = table.call.bind(table);
  table.call = (action, input) => {
    const output = call(action, input);
    if (action === 'PutItem') throw new AwsError('InternalServerError', 'Internal server error', 500);
    return output;
  };
}

describe('the election', () => {
  // testJoinElectionException
  test('a node without an instance is refused', () => {
    const nodes = { a: { instanceId: 'i-0000000a' }, b: {} };
    const { error } = groupSchema.safeParse({ nodes, health: probeOf('/'), service: { systemd: ['app'] } });
    expect(error?.issues.map(({ path }) => path.join('.'))).toEqual(['nodes.b.instanceId']);
  });

  // testSuccessiveStandbyCalls
  test('a standby that is passed over again and again is sent nothing', async () => {
    const { world, deeds } = await start(THREE_NODES);
    for (const to of ['b', 'a'])
      expect(await world.ask({ verb: 'switchover', to })).toMatchObject(answer('done'));
    expect(deeds.filter((deed) => deed.endsWith(' c'))).toEqual([]);
  });

  // testGetActiveData
  test('asking who is active gives a node, nobody, or an error', async () => {
    const { world } = prepare({ config: { mode: 'manual' } });
    await world.begin();
    await world.run(3 * SECOND);
    expect((await world.status()).active).toBeNull();
    await world.ask({ verb: 'failover', to: 'b' });
    expect((await world.status()).active).toBe('b');
    world.inject(tableDown());
    await expect(world.status()).rejects.toThrow(/connect/);
  });

  // testBecomeActiveBeforeServiceHealthy
  test('nodes that were never healthy are not promoted when the table comes back', async () => {
    const { world, deeds } = prepare();
    for (const node of ['a', 'b']) world.inject(faults.sicken(node));
    await world.begin();
    world.inject(tableDown(), 4 * SECOND);
    await world.run(A_WHILE);
    expect(deeds).toEqual([]);
    expect((await world.status()).reason).toContain('cannot be promoted: it fails its health probe');
  });

  // testHandleSessionExpirationOfStandby
  test('a node that was withdrawn ignores a promotion that arrives late', async () => {
    const { world, deeds } = await start();
    const land = holdUp(world, 'SendCommand', ({ Parameters }) => Parameters.action[0] === 'promote');
    await world.ask({ verb: 'switchover' });
    await world.ask({ verb: 'drain', node: 'b' });
    land();
    await world.run(2 * SECOND);
    expect(promotions(deeds)).toEqual(['promote b', 'promote a']);
  });
});

describe('trouble with the table', () => {
  // testCreateNodeResultRetryBecomeActive; https://github.com/cirello-io/dynamolock/issues/280
  test('a watcher recognises its own writes when their replies are lost, and keeps the lock', async () => {
    const { world, deeds } = await start();
    const before = holder(world);
    loseReplies(world);
    await world.run(5 * SECOND);
    world.inject(faults.sicken('a'));
    await settlesOn(world, 'b');
    expect([holder(world), world.shown.epoch]).toEqual([before, 2]);
    expect(deeds).toEqual(['demote a', 'promote b']);
  });

  // testCreateNodeResultRetryBecomeStandby
  test('of rival watchers whose replies are all lost, one wins, and promotes once', async () => {
    const { world, deeds } = prepare({ watchers: ['east', 'west', 'north'] });
    loseReplies(world);
    await world.begin();
    await settlesOn(world, 'a');
    expect([deeds, world.shown.epoch]).toEqual([['demote b', 'promote a'], 1]);
  });

  // testCreateNodeResultRetryNoNode
  test('nothing is done on a write that never landed, and it is made again', async () => {
    const { world, deeds } = await start();
    const heal = world.inject(faults.weather({ action: 'PutItem', dropped: 1 }));
    world.inject(faults.sicken('a'));
    await world.run(A_WHILE);
    expect(deeds).toEqual([]);
    heal();
    await settlesOn(world, 'b');
  });

  test('a promotion whose record never landed is not sent, so losing that candidate leaves no second active', async () => {
    const { world, deeds } = await start(THREE_NODES);
    world.inject(faults.sicken('a'));
    await world.until(() => deeds.includes('demote a'));
    world.inject(faults.weather({ action: 'PutItem', dropped: 1 }), 8 * SECOND);
    await world.run(1.5 * SECOND);
    world.inject(faults.killWatcher(holder(world)));
    world.inject(faults.partition('b'));
    await settlesOn(world, 'c');
    expect(promotions(deeds)).toEqual(['promote c']);
  });

  // testZooKeeperFailure, testStatNodeRetry, testStatNodeError
  test.each(['refused', 'throttled', 'denied'])(
    'while every call is %s, and after, no role changes',
    async (how) => {
      const { world, deeds } = await start();
      const heal = world.inject(faults.weather({ service: 'table', [how]: 1 }));
      await world.run(A_WHILE);
      heal();
      expect((await world.finish(readStatus(tableOf(world), GROUP))).stale).toBe(true);
      await converges(world);
      expect([deeds, world.shown.epoch]).toEqual([[], 1]);
    },
  );

  // testProcessCallbackEventNone
  test('a watcher that wakes after another has ended its takeover does not go on with it', async () => {
    const { world, deeds } = await start();
    const heal = world.inject(faults.sicken('a'));
    await world.until(() => deeds.includes('demote a'));
    world.inject(faults.freezeWatcher(holder(world), 20 * SECOND), 20 * SECOND);
    await settlesOn(world, 'b');
    heal();
    expect(await world.ask({ verb: 'switchover' })).toMatchObject(answer('done', 'a is active'));
    await world.run(20 * SECOND);
    expect(promotions(deeds)).toEqual(['promote b', 'promote a']);
  });

  // testProcessCallbackEventNode
  test('when the record vanishes, the active is adopted again, and epochs go on rising', async () => {
    const { world, deeds } = await start();
    await world.ask({ verb: 'switchover' });
    const { store } = tableOf(world);
    const item = await world.finish(store.get(keys.state(GROUP)));
    await world.finish(store.delete(keys.state(GROUP), item.writeId));
    await world.until(() => world.shown.active === 'b', MINUTE);
    expect(deeds).toEqual(['demote a', 'promote b']);
    await world.ask({ verb: 'switchover' });
    expect(world.node('a').service.epoch).toBeGreaterThan(world.node('b').service.epoch);
  });
});

// Hadoop deposes the active whose session expires. Here the session is a watcher's, and says nothing of the node.
describe('a lapsed lease', () => {
  // testAutoFailoverOnLostZKSession, testExpireBackAndForth
  test('moves the lock back and forth, and never the active', async () => {
    const { world, deeds } = await start();
    for (let round = 0; round < 4; round++) {
      const next = bystander(world);
      world.inject(faults.freezeWatcher(holder(world), 5 * SECOND), 5 * SECOND);
      await world.run(7 * SECOND);
      expect(holder(world)).toBe(next);
    }
    expect([deeds, world.active]).toEqual([[], 'a']);
  });

  // testHandleSessionExpiration
  test('of the only watcher is regained, and it can still fail over', async () => {
    const { world, deeds } = await start({ watchers: ['east'] });
    world.inject(faults.freezeWatcher('east', 5 * SECOND), 5 * SECOND);
    await world.run(A_WHILE);
    expect(deeds).toEqual([]);
    world.inject(faults.crash('a'));
    await settlesOn(world, 'b');
  });

  // testHandleSessionExpirationOfStandby
  test('of the watcher without the lock changes nothing', async () => {
    const { world, deeds } = await start();
    const before = holder(world);
    world.inject(faults.freezeWatcher(bystander(world), 5 * SECOND), 5 * SECOND);
    await world.run(A_WHILE);
    expect([deeds, holder(world)]).toEqual([[], before]);
  });
});

describe('setting up', () => {
  // testFormatZK
  test('before a group is deployed, watchers touch nothing and requests are refused', async () => {
    const { world, deeds } = prepare();
    world.watcher('east').invoke();
    await world.run(3 * SECOND);
    await expect(world.ask({ verb: 'failover' })).rejects.toThrow('none is deployed');
    expect(deeds).toEqual([]);
  });

  // testFormatOneClusterLeavesOtherClustersAlone
  test('deploying and removing another group leaves this one alone', async () => {
    const { world, deeds } = await start();
    const before = [await world.status(), await world.history()];
    const hosts = { c: world.launch('a').host, d: world.launch('b').host };
    const nodes = { c: { instanceId: hosts.c.instanceId }, d: { instanceId: hosts.d.instanceId } };
    const config = { nodes, health: probeOf('/health'), addresses: [{ elasticIp: 'eipalloc-0000000f' }] };
    await world.finish(
      deployGroup(tableOf(world), 'other', { config, hosts, quarantineGroupId: QUARANTINE }),
    );
    const other = showing(world.table, 'other');
    await world.until(() => other().holder !== null, A_WHILE);
    await world.finish(retireGroup(tableOf(world), 'other'));
    await world.run(3 * SECOND);
    expect([deeds, await world.status(), await world.history()]).toEqual([[], ...before]);
  });

  // testNoZK
  test('a watcher that cannot reach the table gives up in time for the next to try', async () => {
    const { world } = prepare();
    world.inject(tableDown());
    const watcher = world.watcher('east');
    watcher.invoke();
    expect(await world.until(() => watcher.invocations.size === 0)).toBeLessThan(1.1 * MINUTE);
  });
});

test.each(['when-safe', 'manual'])(
  'one of two stand-ins is demoted while nobody may be promoted (rejoin: %s)',
  async (rejoin) => {
    const nodes = { a: {}, b: {}, c: { priority: 0 }, d: { priority: 0 } };
    const { world } = await start({ nodes, config: rejoin === 'manual' ? { rejoin } : {} });
    world.inject(faults.terminate('a'));
    await world.until(() => world.shown.takeover?.step === 'promoting', MINUTE);
    world.inject(faults.terminate('b'));
    await world.run(3 * MINUTE);
    for (const node of ['c', 'd']) world.inject(faults.activateByHand(node));
    await world.run(20 * SECOND);
    expect(world.nodes.filter((node) => node.acts)).toHaveLength(1);
  },
);

test('of two stand-ins, the one that has the address is spared', async () => {
  const { world } = await start({ nodes: { a: {}, b: {}, c: { priority: 0 }, d: { priority: 0 } } });
  world.inject(faults.terminate('a'));
  await world.until(() => world.shown.takeover?.step === 'promoting', MINUTE);
  world.inject(faults.terminate('b'));
  await world.run(3 * MINUTE);
  world.inject(faults.moveAddressByHand('d'));
  await world.run(2 * MINUTE);
  for (const node of ['c', 'd']) world.inject(faults.activateByHand(node));
  await world.run(20 * SECOND);
  expect(world.nodes.filter((node) => node.acts).map(({ name }) => name)).toEqual(['d']);
});

test('of two stand-ins that an operator has fenced, one is demoted again', async () => {
  const { world } = await start({ nodes: { a: {}, b: {}, c: { priority: 0 }, d: { priority: 0 } } });
  for (const node of ['c', 'd']) await world.ask({ verb: 'fence', node });
  world.inject(faults.terminate('a'));
  await world.until(() => world.shown.takeover?.step === 'promoting', MINUTE);
  world.inject(faults.terminate('b'));
  await world.run(3 * MINUTE);
  for (const node of ['c', 'd']) world.inject(faults.activateByHand(node));
  await world.run(20 * SECOND);
  expect(world.nodes.filter((node) => node.acts)).toHaveLength(1);
});
