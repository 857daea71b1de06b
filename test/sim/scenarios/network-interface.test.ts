import { expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../../lib/base/time.ts';
import * as faults from '../faults.ts';
import { stickInterface } from '../interfaces.ts';
import { INTERFACE, INTERFACE_GROUP } from '../world/addresses.ts';
import {
  answer,
  converges,
  holdUp,
  promotions,
  settlesOn,
  start as startWith,
  THREE_NODES,
} from './support.ts';

const QUIET = { probeEvery: '1s', failAfter: { unhealthy: '2s', silent: '3s', hung: '5s' } };

/** Whatever a test expects, it also fails if a node is promoted without the interface. */
async function start({ config, ...options } = {}) {
  const { world, deeds } = await startWith({
    addresses: ['networkInterface'],
    service: { kind: 'systemd', scripts: [] },
    config: { ...QUIET, ...config },
    ...options,
  });
  for (const node of world.nodes) {
    const run = node.service.start.bind(node.service);
    node.service.start = (script, ...rest) => {
      if (script === 'promote' && !node.holdsAddresses)
        world.checker.fail('harm', `${node.name} was promoted without the interface`);
      return run(script, ...rest);
    };
  }
  const { movingInterfaces } = world.cloud.ec2;
  const eni = movingInterfaces.get(INTERFACE);
  return { world, deeds, eni, groups: () => movingInterfaces.groupsOf(eni) };
}

const deny = (action) => faults.weather({ action, denied: 1 });

test('the promotion waits for the interface, and says why', async () => {
  const { world, deeds } = await start();
  const heal = world.inject(stickInterface('detaching'));
  world.inject(faults.crash('a'));
  await world.run(MINUTE);
  expect([promotions(deeds), (await world.status()).reason]).toEqual([
    [],
    expect.stringMatching(/^b is promoted once it has eni-\w+ \(it is being detached from i-\w+\)/),
  ]);
  expect(world.shown.alarms).toContain('no-active');
  heal();
  await settlesOn(world, 'b');
  await converges(world);
});

test('a switchover is rolled back if AWS keeps refusing to detach it', async () => {
  const { world, deeds } = await start();
  world.inject(deny('DetachNetworkInterface'));
  expect(await world.ask({ verb: 'switchover' })).toMatchObject(
    answer('failed', `b cannot get ${INTERFACE}`),
  );
  expect([promotions(deeds), world.active]).toEqual([['promote a'], 'a']);
});

test('it stays out of quarantine, however late an isolation lands, and the old active rejoins', async () => {
  const { world, deeds, groups } = await start();
  const land = holdUp(world, 'ModifyNetworkInterfaceAttribute');
  const heal = world.inject(faults.loseHost('a'));
  await settlesOn(world, 'b');
  land();
  expect(deeds.toSorted()).toEqual(['isolate a', 'promote b', 'stop a']);
  heal();
  await converges(world);
  expect([world.active, groups()]).toEqual(['b', [INTERFACE_GROUP]]);
});

test('where isolation is the proof, a frozen active loses it by force before the promotion', async () => {
  const { world, groups } = await start({ config: { fencing: { require: 'isolated' } } });
  world.inject(faults.freezeHost('a', 2 * MINUTE));
  await settlesOn(world, 'b');
  expect([world.node('a').isolated, groups()]).toEqual([true, [INTERFACE_GROUP]]);
  await converges(world);
});

test.each([
  ['refused', 0],
  ['never finished', 1],
])('it goes back to a node where an attach at the old index is %s', async (_, blockedIndexHangsChance) => {
  const { world, eni } = await start({ hazards: { blockedIndexHangsChance } });
  const heal = world.inject(stickInterface('without-force'));
  expect(await world.ask({ verb: 'switchover' })).toMatchObject(answer('done'));
  heal();
  await converges(world);
  world.inject(faults.loseHost('b'));
  await world.until(() => world.active === 'a', 2 * MINUTE);
  expect(eni.attachment.deviceIndex).toBe(2);
});

test('a late detach misses an active that got the role back', async () => {
  const { world } = await start();
  const land = holdUp(world, 'DetachNetworkInterface');
  const heal = world.inject(faults.weather({ action: 'DetachNetworkInterface', refused: 1 }));
  void world.operator.request({ verb: 'switchover' });
  heal();
  await world.until(() => world.shown.reason.includes('InternalError'));
  world.inject(faults.loseHost('b'));
  await settlesOn(world, 'a');
  await world.run(15 * SECOND);
  expect(land).toThrow(/does not exist/);
});

test.each([true, false])(
  'and one without roles whose successor is lost (it works again first: %s)',
  async (isFirst) => {
    const { world } = await start({
      service: { kind: 'no-roles' },
      config: { fencing: { require: 'address', methods: [] } },
    });
    const land = holdUp(world, 'DetachNetworkInterface');
    const heal = world.inject(faults.sicken('a'));
    await world.until(() => world.shown.reason.includes('InternalError'));
    const mend = world.inject(faults.weather({ action: 'DetachNetworkInterface', refused: 1 }));
    if (isFirst) heal();
    world.inject(faults.loseHost('b'));
    await world.until(() => world.shown.takeover?.candidate !== 'b');
    mend();
    if (!isFirst) heal();
    await settlesOn(world, 'a');
    await world.run(15 * SECOND);
    expect(land).toThrow(/does not exist/);
  },
);

test('in manual mode, an interface that is attached afresh for that reason is not left on no node', async () => {
  const { world } = await start({
    service: { kind: 'no-roles' },
    config: { mode: 'manual', fencing: { require: 'address', methods: [] } },
  });
  const land = holdUp(world, 'DetachNetworkInterface');
  void world.operator.request({ verb: 'failover', to: 'b' });
  await world.until(() => world.shown.reason.includes('InternalError'));
  const mend = world.inject(faults.weather({ action: 'DetachNetworkInterface', refused: 1 }));
  world.inject(faults.loseHost('b'));
  await world.until(() => world.shown.takeover?.candidate !== 'b');
  world.inject(faults.weather({ action: 'AttachNetworkInterface', denied: 1 }), 40 * SECOND);
  mend();
  await world.run(2 * MINUTE);
  expect(world.active).toBe('a');
  expect(land).toThrow(/does not exist/);
});

test('an active that works again is not left as it is once its interface may be taken', async () => {
  const { world } = await start({ config: { fencing: { require: 'address', methods: [] } } });
  const land = holdUp(world, 'DetachNetworkInterface');
  const heal = world.inject(faults.partition('a'));
  await world.until(() => world.shown.reason.includes('InternalError'));
  const mend = world.inject(faults.weather({ action: 'DetachNetworkInterface', refused: 1 }));
  heal();
  await world.run(20 * SECOND);
  mend();
  await settlesOn(world, 'b');
  expect(land).toThrow(/does not exist/);
});

test('a late attach to a candidate that was given up is undone', async () => {
  const { world } = await start(THREE_NODES);
  const land = holdUp(world, 'AttachNetworkInterface');
  world.inject(faults.crash('a'));
  await world.until(() => world.shown.reason.includes('InternalError'));
  const heal = world.inject(faults.weather({ action: 'AttachNetworkInterface', refused: 1 }));
  world.inject(faults.loseHost('b'));
  await world.until(() => /^[ac] is promoted once/.test(world.shown.reason));
  land();
  heal();
  await world.until(() => world.active !== undefined, MINUTE);
  expect(world.timeline.text()).toMatch(/ is on b\n[^]* is on [ac]\n/);
});

test('it is taken from a terminated active, and put back when someone detaches it', async () => {
  const { world } = await start();
  world.inject(faults.terminate('a'));
  await settlesOn(world, 'b');
  world.inject(faults.moveAddressByHand(undefined));
  await world.until(() => world.active === 'b', 2 * MINUTE);
});

test('while an instance outside the group has it, nobody is promoted and an operator is asked', async () => {
  const { world, deeds } = await start();
  world.placeAddress(world.addresses[0], world.launch('b'));
  world.inject(faults.crash('a'));
  await world.run(MINUTE);
  expect(promotions(deeds)).toEqual([]);
  expect(await world.status()).toMatchObject({
    alarms: expect.arrayContaining(['stuck']),
    reason: expect.stringMatching(/held by i-\w+, outside the group.*detach it/),
  });
  world.cloud.addresses.remove(world.addresses[0]);
  await world.until(() => world.active === 'b', 10 * SECOND);
});

test('a dead service is restarted in place though EC2 cannot say where the interface is', async () => {
  const { world, deeds } = await start({ config: { restart: { first: true } } });
  world.inject(faults.weather({ action: 'DescribeNetworkInterfaces', throttled: 1 }));
  world.inject(faults.crash('a'));
  await world.until(() => world.active === 'a', 5 * SECOND);
  expect(promotions(deeds)).toEqual(['promote a']);
});

test('it reaches a standby that was powered off', async () => {
  const { world } = await start({ config: { standby: 'stopped' } });
  await world.until(() => world.node('b').instance.state === 'stopped', 30 * MINUTE);
  world.inject(faults.loseHost('a'));
  await settlesOn(world, 'b');
});

test('without a service it moves all the same, and doctor says that nothing configures it', async () => {
  const { world } = await start({ service: { kind: 'no-roles' } });
  expect(JSON.stringify(await world.finish(world.operator.doctor()))).toContain(
    `whether the nodes configure ${INTERFACE}`,
  );
  world.inject(faults.loseHost('a'));
  await settlesOn(world, 'b');
});
