import { describe, expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../../lib/base/time.ts';
import * as faults from '../faults.ts';
import { probeOf } from '../world/setup.ts';
import { callsIn } from './sets-support.ts';
import {
  A_WHILE,
  acting,
  answer,
  converges,
  holder,
  holdUp,
  prepare,
  settlesOn,
  start,
  THREE_NODES,
} from './support.ts';

const COLD = { service: { kind: 'systemd', promoteMs: 20 * SECOND } } as const;
const EVERY_METHOD = { require: 'address', methods: ['demote', 'isolate', 'stop'] };

describe('a host that falls silent', () => {
  test.each([
    ['cut off', faults.partition('a')],
    ['paused', faults.freezeHost('a', 8 * SECOND)],
  ])('and is only %s for 8 s runs on as the active', async (_, fault) => {
    const { world, deeds } = await start();
    world.inject(fault, 8 * SECOND);
    await world.run(A_WHILE);
    expect(deeds).toEqual([]);
    expect(await world.status()).toMatchObject({ active: 'a', alarms: [], takeover: null });
    expect((await world.history()).slice(-2).map(({ code }) => code)).toEqual([
      'takeover-called-off',
      'recovered',
    ]);
  });

  test.each([
    [undefined, 10],
    ['4s', 4],
    ['30s', 30],
  ])('for good is stopped when waitBefore.stop, %s, has passed', async (stop, seconds) => {
    const { world, deeds } = await start({ config: { waitBefore: { stop } } });
    world.inject(faults.loseHost('a'));
    const tookMs = await world.until(() => deeds.includes('stop a'));
    expect(tookMs).toBeGreaterThan(seconds * SECOND);
    expect(tookMs).toBeLessThan((seconds + 2) * SECOND);
    await settlesOn(world, 'b');
  });

  test('and cannot be stopped is not cut off either, so it serves again when it is back', async () => {
    const { world, deeds } = await start({ nodes: { a: { stopProtection: true }, b: {} } });
    world.inject(faults.partition('a'), MINUTE);
    await world.run(MINUTE + A_WHILE);
    expect([deeds, (await world.status()).active]).toEqual([[], 'a']);
  });

  test('and is back as a standby after it was replaced gets a new chance to stand down', async () => {
    const { world, deeds } = await start({ config: { fencing: EVERY_METHOD }, restartMs: 100 });
    world.inject(faults.loseHost('a'), 8 * SECOND);
    world.inject(faults.loseAgent('a'), 12 * SECOND);
    await world.run(MINUTE);
    expect([world.active, deeds]).toEqual(['b', ['promote b', 'demote a']]);
  });

  test('and is back, with its service still to start, is not taken for one whose process has died', async () => {
    const { world, deeds } = await start({ service: { scripts: [] }, config: { fencing: EVERY_METHOD } });
    world.inject(faults.loseHost('a'), 4 * SECOND);
    world.time.after(9 * SECOND, () => world.node('a').startService());
    await world.run(MINUTE);
    expect([world.active, deeds.includes('isolate a')]).toEqual(['b', false]);
  });

  test('and that an operator asks to have fenced is stopped without the wait', async () => {
    const { world, deeds } = await start({ config: { waitBefore: { stop: '5m' }, fencing: EVERY_METHOD } });
    world.inject(faults.loseHost('a'));
    await settlesOn(world, 'b');
    await world.finish(world.operator.request({ verb: 'fence', node: 'a' }));
    expect(await world.until(() => deeds.includes('stop a'))).toBeLessThan(5 * SECOND);
  });

  test('now and then does not use up the failovers that flapping allows', async () => {
    const { world } = await start({ config: { flapping: { after: 1 } } });
    for (let blips = 0; blips < 4; blips++) {
      world.inject(faults.partition('a'), 5 * SECOND);
      await world.run(20 * SECOND);
    }
    world.inject(faults.crash('a'));
    expect(await settlesOn(world, 'b')).toBeLessThan(2 * SECOND);
  });
});

describe('a cold service', () => {
  test.each([faults.sicken, faults.hang, faults.hide])(
    'whose process lives rides out 8 s of trouble',
    async (fault) => {
      const { world, deeds } = await start(COLD);
      world.inject(fault('a'), 8 * SECOND);
      await world.run(MINUTE);
      expect([deeds, (await world.status()).epoch]).toEqual([[], 1]);
    },
  );

  test.each([
    ['sick', faults.sicken, undefined, 10],
    ['sick', faults.sicken, '2s', 2],
    ['dead', faults.crash, undefined, 0],
  ])('that is %s for good is moved in its time', async (_, fault, coldMove, seconds) => {
    const { world, deeds } = await start({ ...COLD, config: { waitBefore: { coldMove } } });
    world.inject(fault('a'));
    const tookMs = await world.until(() => deeds.includes('demote a'));
    expect(tookMs).toBeGreaterThan(seconds * SECOND);
    expect(tookMs).toBeLessThan((seconds + 2) * SECOND);
  });
});

test.each([faults.hide, faults.partition, faults.sicken, faults.hang])(
  'trouble that all nodes share moves nothing, though the active is the last to recover: %#',
  async (fault) => {
    for (const seed of [1, 2, 3, 4]) {
      const { world, deeds } = await start({ seed });
      world.inject(faults.sharedTrouble(fault, 300), 15 * SECOND + seed * 311);
      await world.run(25 * SECOND);
      expect([deeds, (await world.status()).epoch]).toEqual([[], 1]);
    }
  },
);

describe.each([
  ['drops every call', [faults.weather({ service: 'ssm', dropped: 1 })]],
  ['refuses every call', [faults.weather({ service: 'ssm', refused: 1 })]],
  ['reaches no agent', [faults.loseAgent('a'), faults.loseAgent('b')]],
])('while SSM %s', (_, outage) => {
  test.each([2, 60])('an active that is sick for %i s is down for no longer', async (seconds) => {
    const { world, deeds } = await start();
    for (const fault of outage) world.inject(fault);
    const { downMs } = world.checker;
    world.inject(faults.sicken('a'), seconds * SECOND);
    await world.run(2 * MINUTE);
    expect([deeds, (await world.status()).active]).toEqual([[], 'a']);
    expect(world.checker.downMs - downMs).toBeLessThan((seconds + 1) * SECOND);
  });
});

test.each([2000, 7000])(
  'an active that recovers while a demotion is on its way, and fails %i ms before that is given up, has its waits afresh',
  async (beforeMs) => {
    const { world, deeds } = await start({ config: { fencing: EVERY_METHOD } });
    world.inject(faults.loseAgent('a'));
    const heal = world.inject(faults.hang('a'));
    await world.until(() => world.shown.takeover !== null);
    heal();
    await world.run(16 * SECOND - beforeMs);
    world.inject(faults.hang('a'));
    expect(await world.until(() => deeds.includes('stop a'))).toBeGreaterThan(9 * SECOND);
  },
);

test('a restart in place that SSM has not taken is called off once a supervisor has brought the active back', async () => {
  const { world, deeds } = await start({
    service: { scripts: ['restart'], remembersRole: true },
    config: { restart: { first: true } },
    restartMs: SECOND,
  });
  world.inject(faults.weather({ action: 'SendCommand', throttled: 1 }), 9 * SECOND);
  world.inject(faults.crash('a'));
  await world.run(MINUTE);
  expect([world.active, deeds]).toEqual(['a', []]);
});

test.each([
  ['level', 'b'],
  ['behind', 'a'],
  ['drained', 'a'],
])(
  'a restart that lands after it was called off needs no operator, with the standby %s',
  async (standby, active) => {
    const { world } = await start({
      service: { scripts: ['restart'], remembersRole: true },
      config: { restart: { first: true }, ready: probeOf('/ready') },
      restartMs: SECOND,
    });
    if (standby === 'behind') world.inject(faults.lag('b'));
    if (standby === 'drained') await world.ask({ verb: 'drain', node: 'b' });
    await world.run(8 * SECOND);
    world.inject(faults.hazards({ lateChance: 1, lateness: [9 * SECOND, 9 * SECOND] }), 2 * SECOND);
    world.inject(faults.crash('a'));
    await world.run(30 * SECOND);
    expect(world.active).toBe(active);
  },
);

test('a hung active whose host is then lost is replaced promptly, though one watcher cannot use SSM', async () => {
  const { world } = await start({ config: { fencing: { methods: ['command'], command: 'power' } } });
  const other = world.setup.watchers.find((name) => name !== holder(world));
  world.inject(faults.weather({ service: 'ssm', caller: other, throttled: 1 }));
  world.inject(faults.hang('a'));
  await world.run(3 * SECOND);
  world.inject(faults.loseHost('a'));
  expect(await settlesOn(world, 'b')).toBeLessThan(20 * SECOND);
});

test('time under a mistyped probe does not shorten the wait before a stop', async () => {
  const { world, deeds } = await start();
  await world.deploy({ health: { http: { port: 1, path: '/mistyped' } } });
  await world.run(A_WHILE);
  world.inject(faults.partition('a'), 8 * SECOND);
  // If SSM reached it before the probes did, it could rightly be asked to step down.
  world.inject(faults.loseAgent('a'), 11 * SECOND);
  await world.deploy({});
  await world.run(A_WHILE);
  expect([world.active, deeds]).toEqual(['a', []]);
});

test('a second active that is slow to step down does not hold up a failover', async () => {
  const { world } = await start({
    ...THREE_NODES,
    service: { scripts: [], remembersRole: true },
    restartMs: SECOND,
  });
  world.inject(faults.badDemotion('c', 'hangs'));
  world.inject(faults.activateByHand('c'));
  await world.until(() => world.timesTold('c acts as active beside a') === 2, 5 * MINUTE);
  world.inject(faults.loseHost('a'));
  expect(await world.until(() => world.active === 'b', 2 * MINUTE)).toBeLessThan(30 * SECOND);
});

test.each(['east', 'west'])(
  'a hung active is not taken for lost because %s alone cannot reach it',
  async (watcher) => {
    const { world } = await start({ config: { fencing: { methods: ['command'], command: 'lies' } } });
    world.inject(faults.hang('a'), 40 * SECOND);
    world.inject(faults.loseAgent('a'));
    world.inject(faults.hide('a', watcher));
    await world.run(45 * SECOND);
    expect(acting(world)).toEqual(['a']);
  },
);

describe('an instance that its owner stops', () => {
  const hazards = { osShutdown: [40 * SECOND, 40 * SECOND], staleReadChance: 0 };

  test('is left to shut down, is not started, and rejoins when its owner starts it', async () => {
    const { world } = await start({ hazards });
    const a = world.node('a');
    world.inject(faults.stopByHand('a'));
    expect(await world.until(() => !a.powered)).toBeGreaterThanOrEqual(40 * SECOND);
    await settlesOn(world, 'b');
    await world.run(10 * MINUTE);
    expect([a.instance.state, (await world.status()).needs]).toEqual([
      'stopped',
      [{ code: 'start-instance', node: 'a' }],
    ]);
    await converges(world);
  });

  test('is not taken to have been started on a read from before its stop', async () => {
    const { world } = await start({ hazards: { ...hazards, osShutdown: [SECOND, SECOND] } });
    const land = holdUp(world, 'StopInstances');
    world.inject(faults.stopByHand('a'));
    await settlesOn(world, 'b');
    world.inject(faults.hazards({ staleReadChance: 1, staleReadAge: [3 * MINUTE, 3 * MINUTE] }), 2 * MINUTE);
    const calls = callsIn(world);
    await world.run(2 * MINUTE);
    expect(calls.filter(({ action }) => action === 'DescribeInstances').length).toBeLessThan(200);
    land();
    await world.run(8 * MINUTE);
    expect(world.node('a').instance.state).toBe('stopped');
  });

  test('is forced once timeouts.shutdown has passed, and is still not started', async () => {
    const { world } = await start({
      hazards: { ...hazards, osShutdown: [60 * MINUTE, 60 * MINUTE] },
      config: { timeouts: { shutdown: '1m' } },
    });
    world.inject(faults.stopByHand('a'));
    await settlesOn(world, 'b');
    await world.run(2 * MINUTE);
    expect(world.node('a').instance.state).toBe('stopped');
  });

  test('is not touched once it is down, while its standby does not answer', async () => {
    const { world, deeds } = await start({ hazards: { ...hazards, osShutdown: [MINUTE, MINUTE] } });
    world.inject(faults.stopByHand('a'));
    await world.until(() => world.shown.reason.includes('to shut down'), MINUTE);
    await world.run(A_WHILE);
    const mend = world.inject(faults.loseAgent('b'));
    await world.run(MINUTE);
    expect(deeds).toEqual([]);
    mend();
    await settlesOn(world, 'b');
  });

  test('before the first deploy has adopted it is not moved for that Spot notice either', async () => {
    const { world, deeds } = prepare({
      hazards,
      nodes: { a: { spot: 'persistent' }, b: {} },
      config: { firstActive: undefined },
    });
    world.inject(faults.stopByHand('a'));
    await world.begin();
    await world.until(() => world.node('a').instance.state === 'stopped');
    world.cloud.ec2.fleet.start(world.node('a').instance);
    await world.until(() => world.node('a').well);
    world.inject(faults.activateByHand('a'));
    await world.run(MINUTE);
    expect([world.active, deeds]).toEqual(['a', []]);
  });

  test('and starts again is not moved for the Spot notice that the stop caused', async () => {
    const { world } = await start({
      hazards,
      service: { kind: 'no-roles' },
      nodes: { a: { spot: 'persistent' }, b: {} },
    });
    const mend = world.inject(faults.sicken('b'));
    await world.run(5 * SECOND);
    world.inject(faults.stopByHand('a'));
    await world.until(() => world.node('a').instance.state === 'stopped');
    world.cloud.ec2.fleet.start(world.node('a').instance);
    await world.until(() => world.node('a').well);
    mend();
    await world.run(MINUTE);
    expect(world.active).toBe('a');
  });

  test.each([21, 24, 27])(
    'nor is it if its probes were mistyped for the %i s of its shutdown',
    async (seconds) => {
      const { world } = await start({
        hazards: { ...hazards, osShutdown: [seconds * SECOND, seconds * SECOND], start: [200, 200] },
        service: { kind: 'no-roles' },
        nodes: { a: { spot: 'persistent' }, b: {} },
      });
      await world.deploy({ health: probeOf('/mistyped') });
      world.inject(faults.stopByHand('a'));
      await world.until(() => world.node('a').instance.state === 'stopped');
      world.cloud.ec2.fleet.start(world.node('a').instance);
      await world.deploy({ health: probeOf('/health-too') });
      await world.run(MINUTE);
      expect(world.active).toBe('a');
    },
  );

  test('nor while it is healthy again and has yet to show its role', async () => {
    const { world, deeds } = await start({
      hazards: { osShutdown: [25 * SECOND, 25 * SECOND], start: [200, 200] },
      service: { remembersRole: true },
      nodes: { a: { spot: 'persistent' }, b: {} },
    });
    const mend = world.inject(faults.sicken('b'));
    await world.run(5 * SECOND);
    world.inject(faults.answerSlowly('a', (path) => (path === '/active' ? 900 : 2)));
    world.inject(faults.stopByHand('a'));
    await world.until(() => world.node('a').instance.state === 'stopped');
    world.cloud.ec2.fleet.start(world.node('a').instance);
    await world.until(() => world.node('a').well);
    await world.run(SECOND / 2);
    mend();
    await world.run(MINUTE);
    expect([world.active, deeds]).toEqual(['a', []]);
  });

  test('nor is it after a restart in place has been given up meanwhile', async () => {
    const { world } = await start({
      hazards: { ...hazards, osShutdown: [25 * SECOND, 25 * SECOND] },
      service: { scripts: ['kill', 'restart'], remembersRole: true },
      config: { timeouts: { start: '8s' } },
      nodes: { a: { spot: 'persistent' }, b: {} },
    });
    const mends = [faults.sicken('b'), faults.loseAgent('a')].map((fault) => world.inject(fault));
    await world.run(5 * SECOND);
    world.inject(faults.stopByHand('a'));
    await world.until(() => world.node('a').instance.state === 'stopped');
    world.cloud.ec2.fleet.start(world.node('a').instance);
    await world.until(() => world.timesTold('its restart is called off') > 0, MINUTE);
    for (const mend of mends) mend();
    await world.run(MINUTE);
    expect(world.active).toBe('a');
  });

  test.each([0, 10, 60])(
    'with its standby %i s later stays stopped, and both come back in the morning',
    async (seconds) => {
      const { world } = await start({ hazards });
      world.inject(faults.stopByHand('a'));
      await world.run(seconds * SECOND);
      world.inject(faults.stopByHand('b'));
      await world.run(15 * MINUTE);
      expect(world.nodes.map(({ instance }) => instance.state)).toEqual(['stopped', 'stopped']);
      await converges(world);
    },
  );
});

describe('a switchover whose active is slow to step down', () => {
  test('waits for it', async () => {
    const { world, deeds } = await start({ service: { stepDownMs: 15 * SECOND } });
    expect(await world.ask({ verb: 'switchover' })).toMatchObject(answer('done'));
    expect(deeds).toEqual(['demote a', 'promote b']);
  });

  test('is finished by the next watcher, though the command fails once it has stopped the service', async () => {
    const { world, deeds } = await start({
      service: { scripts: ['rejoin', 'restart'], stepDownMs: 25 * SECOND, stopsToStepDown: true },
      config: { rejoin: 'always' },
    });
    world.time.after(2 * SECOND, () => world.inject(faults.killWatcher(holder(world))));
    expect(await world.ask({ verb: 'switchover' })).toMatchObject(answer('done'));
    await world.run(MINUTE);
    expect([deeds.includes('stop a'), deeds.includes('rejoin a'), world.node('a').well]).toEqual([
      false,
      true,
      true,
    ]);
  });

  test('is called off after timeouts.switchover, and the standby takes over if the active does step down', async () => {
    const { world, deeds } = await start({
      service: { stepDownMs: 15 * SECOND },
      config: { timeouts: { switchover: '5s' } },
    });
    expect(await world.ask({ verb: 'switchover' })).toMatchObject(answer('failed', 'so it stays active'));
    await world.run(A_WHILE);
    await converges(world);
    expect(deeds).not.toContain('kill a');
  });

  test('is not rolled back to it if it dies meanwhile', async () => {
    const { world } = await start({ service: { stepDownMs: 15 * SECOND } });
    world.time.after(5 * SECOND, () => world.inject(faults.crash('a')));
    await world.ask({ verb: 'switchover' });
    await settlesOn(world, 'b');
  });
});

test.each(['repairs its command', 'keeps it active'])(
  'an active that works again is not powered off because its lease was revoked, and an operator %s',
  async (remedy) => {
    const { world, deeds } = await start({
      service: { scripts: [] },
      config: { fencing: { methods: ['demote', 'lease', 'isolate', 'stop'] } },
      watchdogMs: null,
    });
    const mend = world.inject(faults.badDemotion('a', 'fails'));
    const recover = world.inject(faults.sicken('a'));
    await world.until(() => world.shown.reason.includes('lease is revoked'));
    recover();
    await world.run(30 * SECOND);
    expect([world.active, deeds.includes('stop a')]).toEqual(['a', false]);
    expect((await world.status()).needs).toEqual([{ code: 'repair-demote', node: 'a' }]);
    if (remedy === 'repairs its command') mend();
    else await world.ask({ verb: 'failover', to: 'a' });
    await settlesOn(world, remedy === 'keeps it active' ? 'a' : 'b');
  },
);

test.each([
  ['cold', { health: { http: { port: 8081, path: '/mistyped' } } }],
  ['warm', { role: probeOf('/mistyped') }],
  ['warm', { health: probeOf('/mistyped') }],
])('a mistyped probe that is deployed during a blip does not move a %s active', async (kind, probes) => {
  const { world, deeds } = await start({
    service: { kind },
    config: kind === 'cold' ? { waitBefore: { coldMove: '20s', stop: '20s' } } : {},
  });
  world.inject(faults.partition('a'), 7 * SECOND);
  await world.run(4 * SECOND);
  await world.deploy(probes);
  await world.run(90 * SECOND);
  expect([world.active, deeds]).toEqual(['a', []]);
});

test('a deploy that changes the probes does not stop the takeover from a sick active that has since died', async () => {
  const { world } = await start();
  world.inject(faults.loseAgent('a'));
  world.inject(faults.sicken('a'));
  await world.until(() => world.shown.takeover !== null);
  world.inject(faults.crash('a'));
  await world.run(SECOND);
  await world.deploy({ failAfter: { hung: '20s' } });
  await settlesOn(world, 'b');
});

test('nor from one that hung, and was then seen to be sick', async () => {
  const { world } = await start({ config: { waitBefore: { stop: '30s' } } });
  world.inject(faults.loseAgent('a'));
  const thaw = world.inject(faults.hang('a'));
  await world.until(() => world.shown.takeover !== null);
  thaw();
  world.inject(faults.sicken('a'));
  await world.run(8 * SECOND);
  await world.deploy({ waitBefore: { stop: '30s' }, failAfter: { hung: '20s' } });
  await settlesOn(world, 'b');
});

test('nor from a crashed one that cannot be stopped, and has been rebooted since', async () => {
  const { world } = await start({ config: { fencing: { methods: ['demote'] } } });
  world.inject(faults.crash('a'));
  await world.until(() => world.shown.takeover !== null);
  world.inject(faults.loseHost('a'), 30 * SECOND);
  await world.run(10 * SECOND);
  await world.deploy({ failAfter: { hung: '20s' } });
  await settlesOn(world, 'b');
});

test('a deploy that changes the probes does not stop the takeover from a lost host', async () => {
  const { world } = await start();
  world.inject(faults.loseHost('a'));
  await world.until(() => world.shown.takeover !== null);
  await world.deploy({ failAfter: { hung: '20s' } });
  await settlesOn(world, 'b');
});

test('the time for which SSM has vouched for a hidden active does not count toward its stop', async () => {
  const { world } = await start({ watchers: ['east'] });
  world.inject(faults.hide('a'));
  await world.run(30 * SECOND);
  world.inject(faults.loseAgent('a'), 9 * SECOND);
  await world.run(30 * SECOND);
  expect(world.timesTold('its instance is being stopped')).toBe(0);
});

test.each([100, 300, 500, 700, 900, 1100, 1300, 1500, 1700, 1900])(
  'a service that has just come up is not replaced for its start when its watcher hands over: %i ms',
  async (afterMs) => {
    const { world, deeds } = await start({
      watchers: ['east'],
      service: { kind: 'cold', promoteMs: SECOND },
      config: { probeEvery: '1s', failAfter: { unhealthy: '2s' }, rejoin: 'manual' },
    });
    world.inject(faults.crash('a'));
    await world.until(() => world.shown.takeover?.step === 'promoting');
    await world.run(afterMs);
    world.watcher('east').invoke();
    await world.run(20 * SECOND);
    expect([world.active, deeds.slice(deeds.indexOf('promote b'))]).toEqual(['b', ['promote b']]);
  },
);
