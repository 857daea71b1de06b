import { expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../../lib/base/time.ts';
import * as faults from '../faults.ts';
import { awaitService } from '../lasting.ts';
import { QUARANTINE } from '../world/node.ts';
import { PORT, probeOf } from '../world/setup.ts';
import {
  A_WHILE,
  acting,
  answer,
  converges,
  delayExit,
  holder,
  holdUp,
  prepare,
  promotions,
  settlesOn,
  start,
  THREE_NODES,
} from './support.ts';

const story = async (world) => (await world.history()).map(({ reason }) => reason).join('\n');

test.each([
  ['start', { kind: 'systemd', portMs: 75 * SECOND }],
  ['promote', { kind: 'warm', promoteMs: 150 * SECOND }],
])(
  'a service that needs longer than timeouts.%s comes up, and the reason names that',
  async (key, service) => {
    const { world } = await start({ service, restartMs: SECOND });
    world.inject(faults.crash('a'));
    await world.until(() => world.active !== undefined && !world.shown.takeover, 8 * MINUTE);
    expect(await story(world)).toContain(`timeouts.${key} has run out, and the next try gets 120 s`);
    expect((await world.finish(world.operator.doctor())).findings).toContainEqual(
      expect.objectContaining({ check: 'timeouts' }),
    );
  },
);

test.each([false, true])(
  'a promotion that does nothing earns no credit, and the old active returns',
  async (readyNeedsActive) => {
    const { world, deeds } = await start({
      service: { scripts: ['kill', 'rejoin'], readyNeedsActive },
      config: { ready: probeOf('/ready') },
    });
    world.inject(faults.badPromotion('b', 'does-nothing'));
    world.inject(faults.sicken('a'), 2 * SECOND);
    await world.run(2 * MINUTE);
    expect([promotions(deeds), world.active]).toEqual([['promote b', 'promote a'], 'a']);
    expect(deeds).not.toContain('rejoin a');
    await converges(world);
  },
);

test('a dead standby is restarted, so the next failure is survived too', async () => {
  const { world } = await start({ service: { scripts: ['kill', 'restart'] } });
  world.inject(faults.crash('a'));
  await settlesOn(world, 'b');
  expect(await world.until(() => world.node('a').well)).toBeLessThan(10 * SECOND);
  await world.run(A_WHILE);
  world.inject(faults.loseHost('b'));
  await settlesOn(world, 'a');
});

test('a standby that does not come up is restarted ever less often', async () => {
  const { world, deeds } = await start({ service: { scripts: ['restart'] } });
  world.setup.service.portMs = 60 * MINUTE;
  world.inject(faults.crash('b'));
  await world.run(8 * MINUTE);
  expect(deeds).toEqual(Array(4).fill('restart b'));
});

test.each([{ position: probeOf('/position') }, { restart: { first: true } }])(
  'an active that had to be killed is restarted and returns, if its standby cannot be promoted: %j',
  async (config) => {
    const { world } = await start({ service: { scripts: ['kill', 'restart'] }, config });
    world.inject(faults.badPromotion('b', 'fails'));
    world.inject(faults.hang('a'));
    await world.run(A_WHILE);
    await settlesOn(world, 'a');
  },
);

test.each([
  ['a cold service', { service: { kind: 'systemd' } }, 8000],
  ['one with a patient failAfter', { config: { failAfter: { unhealthy: '10s' } } }, 8000],
  ['one whose every lapse is under a second', {}, 800],
])('an active that is sick for 8 parts in 9 is replaced within a minute: %s', async (_, options, sickMs) => {
  const { world } = await start(options);
  // Its watchers hand over meanwhile.
  await world.run(30 * SECOND);
  for (const { name } of world.watchers) world.time.after(15 * SECOND, () => world.watcher(name).invoke());
  world.inject(faults.flap('a', sickMs, sickMs / 8));
  expect(await settlesOn(world, 'b')).toBeLessThan(MINUTE);
});

test('an active that is sick for a moment in every few seconds is left alone', async () => {
  const { world, deeds } = await start();
  world.inject(faults.flap('a', 700, 2 * SECOND));
  await world.run(5 * MINUTE);
  expect(deeds).toEqual([]);
});

test('a frozen process that passes a tcp probe is found by the role probe that hangs', async () => {
  const { world } = await start({ config: { health: { tcp: { port: PORT } } } });
  world.inject(faults.hang('a'));
  expect(await settlesOn(world, 'b')).toBeLessThan(10 * SECOND);
});

test('a request to rejoin is answered, though its node is made active instead', async () => {
  const { world } = await start({
    ...THREE_NODES,
    service: { scripts: ['kill', 'rejoin'] },
    config: { rejoin: 'always' },
  });
  await world.ask({ verb: 'fence', node: 'c' });
  world.inject(faults.loseHost('a'));
  await world.until(() => world.shown.takeover?.step === 'promoting');
  world.inject(faults.loseHost('b'));
  await world.run(MINUTE);
  expect(await world.ask({ verb: 'rejoin', node: 'c' })).toMatchObject(answer('done', 'being made active'));
  await settlesOn(world, 'c');
});

test('a fenced node that has come back as active is fenced again on request', async () => {
  const { world } = await start({ config: { mode: 'manual' } });
  await world.ask({ verb: 'fence', node: 'b' });
  world.inject(faults.activateByHand('b'));
  await world.run(5 * SECOND);
  expect(await world.ask({ verb: 'fence', node: 'b' })).toMatchObject(answer('done'));
  expect(world.node('b').acts).toBe(false);
});

test('a set that has lost one member is not taken to have recovered once it is being replaced', async () => {
  const { world } = await start({
    service: { kind: 'set' },
    config: { fencing: { methods: ['stop'] }, restart: { attempts: 0 } },
  });
  world.inject(faults.weather({ action: 'SendCommand', throttled: 1 }), 5 * SECOND);
  world.inject(faults.crashMember('a', 'three'));
  await settlesOn(world, 'b');
  expect((await world.history()).filter(({ kind }) => kind === 'abandoned')).toEqual([]);
});

test('a second active that comes back after each kill is given the time to step down', async () => {
  const service = { scripts: ['kill'], remembersRole: true, stepDownMs: 15 * SECOND };
  const { world, deeds } = await start({
    service,
    restartMs: SECOND,
    config: { fencing: { methods: ['demote'] } },
  });
  world.inject(faults.activateByHand('b'));
  await world.run(2 * MINUTE);
  expect([world.node('b').acts, deeds]).toEqual([false, ['demote b', 'kill b', 'demote b']]);
});

test.each([
  [500, 0],
  [5000, 0],
  [500, 4000],
])('so is one that the fencing command reboots in %i ms, returning %i ms later', async (bootMs, lateMs) => {
  const { world } = await start({
    service: { scripts: [], remembersRole: true, stepDownMs: 25 * SECOND },
    config: { fencing: { methods: ['demote', 'command'], command: 'power' } },
  });
  const [{ service }, b] = world.nodes;
  const fence = service.fence.bind(service);
  service.fence = (victim, exit) => fence(victim, (status) => world.time.after(lateMs, () => exit(status)));
  world.activateByHand(b);
  await world.until(() => !b.powered, MINUTE);
  for (let ms = 0; ms < 3 * MINUTE; ms += bootMs) {
    await world.run(bootMs);
    b.boot();
  }
  expect(b.service.savedRole).toBe('standby');
});

test('so is one that has no kill command, and stays active if its demote command is cut short', async () => {
  const { world } = await start({
    service: { scripts: [], stepDownMs: 15 * SECOND },
    config: { fencing: { methods: ['demote'] } },
  });
  const { service } = world.node('b');
  const run = service.start.bind(service);
  service.start = (...command) => {
    const end = run(...command);
    return () => {
      service.isSteppingDown = false;
      end();
    };
  };
  world.inject(faults.activateByHand('b'));
  await world.run(MINUTE);
  expect(acting(world)).toEqual(['a']);
});

test('so is one whose supervisor is too quick for the kill to be seen', async () => {
  const service = { scripts: ['kill'], remembersRole: true, stepDownMs: 15 * SECOND };
  const { world } = await start({ service, restartMs: 20, config: { fencing: { require: 'address' } } });
  world.inject(faults.activateByHand('b'));
  await world.run(MINUTE);
  expect(world.node('b').acts).toBe(false);
});

test.each([
  [40 * SECOND, 'works', false],
  [0, 'hangs', true],
])(
  'it is cut off meanwhile, if the group has the means: %i ms, and it %s',
  async (stepDownMs, demotion, staysOut) => {
    const { world } = await start({
      service: { scripts: ['kill'], remembersRole: true, stepDownMs },
      restartMs: SECOND,
    });
    const b = world.node('b');
    b.service.demotion = demotion;
    world.inject(faults.activateByHand('b'));
    let [spell, longest] = [0, 0];
    for (let seconds = 0; seconds < 240; seconds++) {
      await world.run(SECOND);
      spell = b.acts && !b.isolated ? spell + 1 : 0;
      longest = Math.max(longest, spell);
    }
    if (!staysOut) await converges(world);
    expect(longest).toBeLessThan(25);
    expect(b.service.savedRole === 'active').toBe(staysOut);
  },
);

test('so is one that comes back after an operator has fenced it, and it is not rejoined while it acts', async () => {
  const service = { scripts: ['kill', 'rejoin'], remembersRole: true, stepDownMs: 15 * SECOND };
  const { world, deeds } = await start({
    service,
    restartMs: 4 * SECOND,
    config: { mode: 'manual', fencing: { methods: ['demote'] } },
  });
  world.inject(faults.activateByHand('b'));
  await world.ask({ verb: 'fence', node: 'b' });
  await world.run(A_WHILE);
  expect(await world.ask({ verb: 'rejoin', node: 'b' })).toMatchObject(answer('refused', 'acts as active'));
  await world.ask({ verb: 'fence', node: 'b' });
  await world.run(A_WHILE);
  expect([world.node('b').acts, deeds]).toEqual([false, ['demote b', 'kill b', 'demote b']]);
});

test('an active that is asked to rejoin while it is being replaced stays active if it recovers', async () => {
  const { world } = await start();
  world.inject(faults.partition('a'), 8 * SECOND);
  await world.until(() => world.shown.takeover !== null);
  expect(await world.ask({ verb: 'rejoin', node: 'a' })).toMatchObject(answer('done', 'called off'));
  await settlesOn(world, 'a');
});

test('an active that stopped to step down is taken back, though two standbys take turns to fail', async () => {
  const { world } = await start({
    ...THREE_NODES,
    service: { scripts: ['restart'], stopsToStepDown: true },
    config: { position: probeOf('/position') },
  });
  for (const node of ['b', 'c']) world.inject(faults.badPromotion(node, 'does-nothing'));
  world.inject(faults.sicken('a'), 2 * SECOND);
  await world.run(A_WHILE);
  expect(await world.until(() => world.active === 'a', 20 * MINUTE)).toBeLessThan(4 * MINUTE);
});

test('a failed switchover ends, though the old active stopped to step down and only a lease can fence its successor', async () => {
  const { world } = await start({
    service: { scripts: ['restart'], stopsToStepDown: true },
    config: { fencing: { methods: ['lease'] } },
  });
  world.inject(faults.badPromotion('b', 'fails'));
  expect(await world.ask({ verb: 'switchover' })).toMatchObject(answer('failed'));
  expect(world.timeline.text()).toContain('The agent on b has demoted it.');
});

test('a scheduled switchover is answered when the group is released', async () => {
  const { world } = await start();
  const wish = { verb: 'switchover', at: Math.round(world.time.wallTime()) + MINUTE } as const;
  await world.finish(world.operator.request(wish, 'later'));
  await world.ask({ verb: 'release' });
  expect(await world.finish(world.operator.request(wish, 'later'))).toMatchObject(
    answer('refused', 'released'),
  );
});

test('while an address is held outside the group, a switchover is refused, and a failover is not called done', async () => {
  const { world, deeds } = await start();
  world.placeAddress(world.addresses[0], world.launch('a'));
  world.checker.excuse();
  for (const dryRun of [true, false])
    expect(await world.ask({ verb: 'switchover', dryRun })).toMatchObject(
      answer('refused', 'outside the group'),
    );
  expect(deeds).toEqual([]);
  expect(await world.ask({ verb: 'failover' })).toMatchObject(answer('failed', 'b is active, but'));
});

test.each([1500, 2500])(
  'a standby that takes %i ms over each probe holds up no failover',
  async (answerMs) => {
    const { world } = await start();
    world.inject(faults.answerSlowly('b', () => answerMs));
    await world.run(A_WHILE);
    world.inject(faults.loseHost('a'));
    expect(await settlesOn(world, 'b')).toBeLessThan(30 * SECOND);
  },
);

test('a standby that is always slow, so that some probe is always waiting for it, is promoted', async () => {
  const { world } = await start({ config: { position: probeOf('/position') } });
  // Each kind of probe takes a time of its own, so they are never all answered together.
  world.inject(faults.answerSlowly('b', (path) => (path === '/health' ? 2600 : 2800)));
  await world.run(A_WHILE);
  for (let looks = 0; looks < 20; looks++) {
    await world.run(700);
    expect(await world.ask({ verb: 'switchover', dryRun: true })).toMatchObject(answer('done'));
  }
  world.inject(faults.loseHost('a'));
  expect(await settlesOn(world, 'b')).toBeLessThan(30 * SECOND);
});

test('a standby that notices a sick active before the watchers do is still taken to be caught up', async () => {
  const { world } = await start({
    service: { readyNeedsActive: true },
    config: { ready: probeOf('/ready'), probeEvery: '1s' },
  });
  const { service } = world.node('b');
  const usual = service.answer.bind(service);
  service.answer = (path) => {
    if (path === '/ready' && world.faults.size === 0) world.inject(faults.sicken('a'));
    return usual(path);
  };
  expect(await settlesOn(world, 'b')).toBeLessThan(10 * SECOND);
});

test.each([0, 300, 600])(
  'so is one whose active wakes from a hang %i ms into a demotion that then stops it',
  async (afterMs) => {
    const { world } = await start({
      service: { scripts: [], readyNeedsActive: true, stopsToStepDown: true },
      config: { ready: probeOf('/ready') },
    });
    const wake = world.inject(faults.hang('a'));
    await world.until(() => world.shown.takeover !== null);
    world.inject(faults.hazards({ lateChance: 1, lateness: [1500, 1500] }));
    await world.run(afterMs);
    wake();
    await settlesOn(world, 'b');
    expect(await story(world)).not.toContain('can no longer take over');
  },
);

test('an old active that holds the most goes on rejoining while the comparison waits for it', async () => {
  const { world } = await start({
    service: { scripts: [], flushes: false },
    config: { position: probeOf('/position') },
    restartMs: SECOND,
  });
  world.inject(faults.lag('b'));
  await world.run(5 * SECOND);
  const reveal = world.inject(faults.partition('a'));
  await world.until(() => world.node('a').isolated);
  holdUp(world, 'ModifyNetworkInterfaceAttribute', ({ Groups }) => !Groups.includes(QUARANTINE));
  const revive = world.inject(faults.loseHost('b'));
  reveal();
  await world.run(30 * SECOND);
  revive();
  await world.until(() => world.shown.reason.includes('a holds more than b'));
  expect(await world.until(() => world.active === 'a')).toBeLessThan(6 * MINUTE);
});

test('a set that half runs after its switchover has timed out is replaced, not promoted again', async () => {
  const { world } = await start({ service: { kind: 'set' }, config: { timeouts: { switchover: '20s' } } });
  await world.finish(world.operator.request({ verb: 'switchover' }));
  await world.until(() => world.shown.takeover !== null);
  world.inject(faults.weather({ action: 'GetCommandInvocation', dropped: 1 }), 50 * SECOND);
  world.inject(faults.badDemotion('a', 'hangs'));
  world.inject(faults.crashMember('a', 'three'));
  await world.run(2 * MINUTE);
  expect(await story(world)).not.toContain('so a is being made active');
  await settlesOn(world, 'b');
});

test('units that run behind a closed port at first contact raise an alarm', async () => {
  const { world, deeds } = prepare({ service: { kind: 'systemd' }, alreadyActive: ['a'] });
  await world.begin({ health: { tcp: { port: 1 } } });
  await world.run(A_WHILE);
  expect([deeds, (await world.status()).needs]).toEqual([[], [{ code: 'name-active' }]]);
});

test('a promotion that arrives after the demotion in its epoch is refused', async () => {
  const { world, deeds } = await start({ config: { timeouts: { promote: '5m' } } });
  const b = world.node('b');
  const runGuard = b.runGuard.bind(b);
  let late;
  b.runGuard = (parameters) => {
    if (parameters.action !== 'promote') return runGuard(parameters);
    late = parameters;
    return new Promise(() => {});
  };
  const revive = world.inject(faults.crash('a'));
  await world.until(() => late !== undefined);
  const heal = world.inject(faults.partition('b'));
  await world.until(() => !world.shown.takeover);
  await world.ask({ verb: 'drain', node: 'b' });
  heal();
  await world.until(() => deeds.includes('demote b') && world.shown.roles.b === 'standby');
  revive();
  await world.run(A_WHILE);
  await world.ask({ verb: 'failover', to: 'a', allowNotReady: true });
  await settlesOn(world, 'a');
  expect(await world.finish(runGuard(late))).toContain('stale');
});

test('two that stand in for an active which only SSM can reach are demoted', async () => {
  const { world } = await start({ ...THREE_NODES, watchers: ['east'] });
  world.inject(faults.hide('a'));
  await world.run(A_WHILE);
  for (const node of ['b', 'c']) world.inject(faults.activateByHand(node));
  await world.run(A_WHILE);
  expect(acting(world)).toEqual(['a']);
});

test('an active that is found in quarantine raises an alarm, though it passes its probes', async () => {
  const { world } = await start();
  for (const { interfaceId } of world.node('a').instance.interfaces)
    world.cloud.call('ec2', 'ModifyNetworkInterfaceAttribute', {
      NetworkInterfaceId: interfaceId,
      Groups: [QUARANTINE],
    });
  await world.run(6 * MINUTE);
  await awaitService(world);
  expect(await world.status()).toMatchObject({
    alarms: ['stuck'],
    needs: [{ code: 'leave-quarantine', node: 'a' }],
  });
});

test('a rejoin raises an alarm if the node is in quarantine and its own groups were never seen', async () => {
  const { world } = prepare();
  const regroup = (groupsOf) => {
    for (const { interfaceId } of world.node('b').instance.interfaces)
      world.cloud.call('ec2', 'ModifyNetworkInterfaceAttribute', {
        NetworkInterfaceId: interfaceId,
        Groups: groupsOf(interfaceId),
      });
  };
  regroup(() => [QUARANTINE]);
  await world.begin();
  await world.run(A_WHILE);
  const answered = world.operator.ask({ verb: 'rejoin', node: 'b' });
  await world.run(MINUTE);
  const { alarms, needs } = await world.status();
  expect([alarms.includes('stuck'), needs]).toEqual([true, [{ code: 'leave-quarantine', node: 'b' }]]);
  regroup((interfaceId) => [interfaceId.replace('eni', 'sg')]);
  expect(await world.finish(answered)).toMatchObject(answer('done'));
});

test('a node that is forgotten in quarantine is no candidate', async () => {
  const { world } = await start({
    service: { scripts: [] },
    config: { fencing: { require: 'isolated' }, rejoin: 'manual' },
    restartMs: 15 * SECOND,
  });
  world.inject(faults.crash('a'));
  await settlesOn(world, 'b');
  await world.until(() => world.node('a').well);
  await world.run(3 * SECOND);
  expect(await world.ask({ verb: 'forget', node: 'a' })).toMatchObject(answer('done'));
  expect(world.node('a').isolated).toBe(true);
  expect((await world.status()).nodes.a.obstacle).toContain('quarantine');
});

test('a lease is proof against a host that was lost with a probe unanswered', async () => {
  const { world } = await start({ config: { fencing: { methods: ['demote', 'lease'] } } });
  world.inject(faults.hang('a'));
  await world.run(SECOND);
  world.inject(faults.loseHost('a'));
  expect(await settlesOn(world, 'b')).toBeLessThan(20 * SECOND);
  expect(await story(world)).toMatch(/without answering[^]*The lease of a has run out/);
});

test('a dead standby is left alone in manual mode', async () => {
  const { world, deeds } = await start({ service: { scripts: ['restart'] }, config: { mode: 'manual' } });
  world.inject(faults.crash('b'));
  await world.run(MINUTE);
  expect(deeds).toEqual([]);
});

test('a standby is not restarted for a port that no standby has ever answered on', async () => {
  const { world, deeds } = prepare({ service: { scripts: ['restart'] }, alreadyActive: ['a'] });
  const { service } = world.node('b');
  const usual = service.answer.bind(service);
  service.answer = (path) => (path === '/health' ? 'refused' : usual(path));
  await world.begin();
  await world.run(MINUTE);
  expect([world.active, deeds]).toEqual(['a', []]);
});

test('a restart in place that runs out of time is not repeated while a standby waits', async () => {
  const { world, deeds } = await start({
    service: { kind: 'systemd' },
    config: { restart: { first: true } },
  });
  world.inject(faults.badPromotion('a', 'hangs'));
  world.inject(faults.crash('a'));
  await settlesOn(world, 'b');
  expect(promotions(deeds)).toEqual(['promote a', 'promote b']);
});

test('a switchover whose active lost its host, and could not be stopped, ends once that is back', async () => {
  const { world } = await start({ nodes: { a: { spot: 'one-time' }, b: {} } });
  await world.finish(world.operator.request({ verb: 'switchover' }));
  await world.until(() => world.shown.takeover !== null);
  world.inject(faults.loseHost('a'), 20 * SECOND);
  world.inject(faults.loseAgent('a'), 2 * MINUTE);
  await world.run(2 * MINUTE);
  await settlesOn(world, 'b');
});

test('a set that hangs while a failed switchover is rolled back is replaced, though its start outlasts every watcher', async () => {
  const { world } = await start({ service: { kind: 'set', scripts: [] } });
  const mend = world.inject(faults.badDemotion('a', 'fails'));
  void world.operator.request({ verb: 'switchover' }).catch(() => undefined);
  await world.until(() => world.shown.takeover?.cause === 'rollback');
  mend();
  for (const member of ['one', 'two']) world.inject(faults.crashMember('a', member));
  const a = world.node('a');
  const run = a.runGuard.bind(a);
  a.runGuard = (parameters) => {
    if (parameters.members === 'two') a.service.hung = true;
    return run(parameters);
  };
  for (let times = 0; times < 12 && world.active !== 'b'; times++) {
    await world.run(MINUTE);
    world.inject(faults.killWatcher(holder(world)), 10 * SECOND);
  }
  expect([world.active, a.acts]).toEqual(['b', false]);
});

test('a node that was made active by hand is not settled until it has been given its epoch', async () => {
  const { world } = await start({ config: { timeouts: { promote: '5s' } } });
  const b = world.node('b');
  const run = b.runGuard.bind(b);
  const deafUntil = world.time.now() + 40 * SECOND;
  b.runGuard = (parameters) =>
    parameters.action === 'promote' && world.time.now() < deafUntil
      ? new Promise(() => undefined)
      : run(parameters);
  world.inject(faults.stepDown('a'));
  world.inject(faults.activateByHand('b'));
  await world.until(() => world.shown.takeover?.step === 'promoting');
  await settlesOn(world, 'b');
  expect(world.time.now()).toBeGreaterThan(deafUntil);
});

/** Makes b active by hand while its SSM agent is down. Returns a function that brings the agent back. */
async function moveByHandWithoutAgent(world) {
  const mend = world.inject(faults.loseAgent('b'));
  world.inject(faults.stepDown('a'));
  world.inject(faults.activateByHand('b'));
  await world.run(2 * MINUTE);
  return mend;
}

test('while such a node cannot be given its epoch, it has the address, and a second active is demoted', async () => {
  const { world } = await start();
  await moveByHandWithoutAgent(world);
  expect((await world.status()).needs).toEqual([{ code: 'repair-agent', node: 'b' }]);
  world.inject(faults.activateByHand('a'));
  await world.run(A_WHILE);
  expect(world.nodes.filter(({ acts }) => acts).map(({ name }) => name)).toEqual(['b']);
  expect(world.node('b').serves).toBe(true);
});

test('such a node is not promoted once it has restarted', async () => {
  const { world } = await start({ service: { restartsEmpty: true }, config: { ready: probeOf('/ready') } });
  const mend = await moveByHandWithoutAgent(world);
  await world.ask({ verb: 'pause' });
  world.inject(faults.restart('b', 2 * SECOND));
  // A promotion that was sent before the restart cannot be taken back, and waits in SSM until it expires.
  await world.run(3 * MINUTE);
  mend();
  await world.run(3 * A_WHILE);
  expect(world.node('b').acts).toBe(false);
});

test("once a standby has come back, the watchers' sessions are as small as before", async () => {
  const { world } = await start();
  let session = '';
  const call = world.table.call.bind(world.table);
  world.table.call = (action, input) => {
    if (action === 'PutItem' && JSON.stringify(input).includes('payload')) session = JSON.stringify(input);
    return call(action, input);
  };
  world.inject(faults.restart('b', 3 * SECOND));
  await world.run(2.5 * SECOND);
  expect(session).toContain('health');
  await world.run(A_WHILE);
  expect(session).not.toContain('health');
});

test('a fenced node can be asked to rejoin while a restart in place drags on', async () => {
  const { world } = await start({ service: { kind: 'systemd' }, config: { rejoin: 'manual' } });
  await world.ask({ verb: 'failover' });
  world.inject(faults.badPromotion('b', 'hangs'));
  world.inject(faults.crash('b'));
  await world.run(A_WHILE);
  expect((await world.status()).needs).toEqual([{ code: 'rejoin', node: 'a' }]);
  await world.ask({ verb: 'rejoin', node: 'a' });
  await settlesOn(world, 'a');
});

test('a fenced node that has won an election may be asked to rejoin, and is then the active', async () => {
  const { world } = await start({
    service: { kind: 'self-electing' },
    config: { rejoin: 'manual', fencing: { require: 'inactive', methods: ['demote', 'stop'] } },
  });
  const a = world.node('a');
  const mend = world.inject(faults.loseHost('a'));
  await settlesOn(world, 'b');
  mend();
  a.giveBackGroups();
  world.cloud.ec2.fleet.start(a.instance);
  await world.until(() => a.well);
  world.inject(faults.loseHost('b'));
  await world.until(() => a.acts);
  await world.run(A_WHILE);
  expect(await world.ask({ verb: 'rejoin', node: 'a' })).toMatchObject({ outcome: 'done' });
  await settlesOn(world, 'a');
});

test("a standby that freezes for a while as the active's host is lost keeps its yes", async () => {
  const config = { ready: probeOf('/ready'), health: { tcp: { port: PORT } } };
  const { world } = await start({ service: { readyNeedsActive: true }, config });
  world.inject(faults.loseHost('a'));
  world.inject(faults.hang('b'), 8 * SECOND);
  await settlesOn(world, 'b');
});

test('a rollback to an old active that hangs is given up before it is promoted', async () => {
  const { world, deeds } = await start({ config: { position: probeOf('/position') } });
  const mend = world.inject(faults.badPromotion('b', 'fails'));
  await world.finish(world.operator.request({ verb: 'switchover' }));
  await world.until(() => world.shown.takeover?.cause === 'rollback');
  world.inject(faults.hang('a'));
  mend();
  await settlesOn(world, 'b');
  expect(deeds).not.toContain('promote a');
});

test('an active that owes a reply, and restarts in its old role, is still given its epoch', async () => {
  const { world } = await start({ service: { remembersRole: true } });
  const mend = await moveByHandWithoutAgent(world);
  await world.ask({ verb: 'pause' });
  world.inject(faults.restart('b', 2 * SECOND));
  await world.run(2 * MINUTE);
  mend();
  await settlesOn(world, 'b');
  expect(world.node('b').service.epoch).toBe((await world.status()).epoch);
});

test("a takeover is not given up on one watcher's doubt before the other has said that the standby is ready", async () => {
  const { world } = await start({ config: { ready: probeOf('/ready') } });
  const show = world.inject(faults.hide('b', holder(world)));
  await world.run(A_WHILE);
  world.inject(faults.hang('a'));
  show();
  await settlesOn(world, 'b');
  expect(await story(world)).not.toContain('given up');
});

test('a switchover ends if its active seems lost for a while, and then hangs', async () => {
  const { world } = await start({ config: { timeouts: { switchover: '30s' } } });
  world.inject(faults.badDemotion('a', 'hangs'));
  await world.finish(world.operator.request({ verb: 'switchover' }));
  await world.until(() => world.shown.roles.a === 'fencing');
  world.inject(faults.hang('a'));
  await world.run(SECOND);
  world.inject(faults.freezeHost('a', 20 * SECOND), 20 * SECOND);
  await settlesOn(world, 'b');
});

test('where no proof is required, a dead service that cannot be demoted is restarted if nobody serves', async () => {
  const { world } = await start({
    service: { scripts: ['restart'] },
    config: { fencing: { require: 'address', methods: ['demote'] } },
  });
  world.inject(faults.badPromotion('b', 'hangs'));
  world.inject(faults.crash('a'));
  await world.until(() => world.shown.takeover?.step === 'promoting');
  world.inject(faults.crash('b'));
  await world.run(5 * MINUTE);
  expect(world.active).toBe('a');
});

test('so is one whose takeover was given up while the fencing command ran', async () => {
  const { world } = await start({
    service: { scripts: ['restart'] },
    config: { position: probeOf('/position'), fencing: { methods: ['demote', 'command'], command: 'kill' } },
  });
  const b = world.node('b');
  const fence = b.service.fence.bind(b.service);
  b.service.fence = (victim, exit) => {
    world.inject(faults.sicken('b'));
    return fence(victim, (status) => world.time.after(6 * SECOND, () => exit(status)));
  };
  world.inject(faults.crash('a'));
  await world.run(A_WHILE);
  await awaitService(world);
  await settlesOn(world, 'a');
});

test('an old active that comes back in its role while the takeover waits is demoted again', async () => {
  const { world, deeds } = await start({ config: { ready: probeOf('/ready') } });
  await world.finish(world.operator.request({ verb: 'switchover' }));
  await world.until(() => world.shown.takeover !== null);
  world.inject(faults.lag('b'));
  await world.until(() => world.shown.roles.a === 'fenced');
  world.inject(faults.activateByHand('a'));
  await world.run(4 * SECOND);
  expect([world.node('a').acts, deeds]).toEqual([false, ['demote a', 'demote a']]);
});

test('a standby that someone promotes while a takeover waits for a stop is demoted before the promotion', async () => {
  const { world, deeds } = await start({ ...THREE_NODES, config: { waitBefore: { stop: '30s' } } });
  world.inject(faults.loseHost('a'));
  await world.until(() => world.shown.takeover !== null);
  world.inject(faults.activateByHand('c'));
  await settlesOn(world, 'b');
  expect(deeds.filter((deed) => !deed.endsWith(' a'))).toEqual(['demote c', 'promote b']);
});

test('so is an old active that comes back in its role while positions are compared', async () => {
  const { world, deeds } = await start({ config: { position: probeOf('/position') } });
  world.inject(faults.lag('b'));
  await world.run(SECOND);
  await world.finish(world.operator.request({ verb: 'switchover' }));
  await world.until(() => world.shown.takeover?.step === 'comparing');
  world.inject(faults.activateByHand('a'));
  await world.run(3 * SECOND);
  expect([world.node('a').acts, deeds]).toEqual([false, ['demote a', 'demote a']]);
});

test('so is a standby that someone promotes while the active is restarted in place', async () => {
  const { world, deeds } = await start({
    service: { scripts: ['kill', 'restart'], portMs: 20 * SECOND },
    config: { restart: { first: true } },
  });
  world.inject(faults.crash('a'));
  await world.run(3 * SECOND);
  world.inject(faults.activateByHand('b'));
  await settlesOn(world, 'a');
  expect(deeds).toEqual(['restart a', 'demote b', 'promote a']);
});

test('so is one that is promoted while the restart of a cold service is held up in SSM', async () => {
  const { world, deeds } = await start({ service: { kind: 'cold' }, config: { restart: { first: true } } });
  world.inject(faults.loseAgent('a'), 4 * SECOND);
  world.inject(faults.crash('a'));
  await world.until(() => world.shown.takeover?.step === 'restarting');
  world.inject(faults.activateByHand('b'));
  await settlesOn(world, 'a');
  expect(deeds).toEqual(['demote a', 'demote b', 'promote a']);
});

test.each(['hangs', 'does-nothing'])(
  'so is one that is promoted beside a promotion that %s, before the next',
  async (promotion) => {
    const { world, deeds } = await start({
      nodes: { a: {}, b: { priority: 3 }, c: { priority: 2 }, d: { priority: 0 } },
    });
    world.node('b').service.promotion = promotion;
    world.inject(faults.crash('a'));
    await world.run(3 * SECOND);
    world.inject(faults.activateByHand('d'));
    await world.until(() => deeds.includes('promote c'), 5 * MINUTE);
    expect(world.node('d').acts).toBe(false);
  },
);

test('one that is promoted beside a restart that comes to nothing is seen before the next promotion', async () => {
  const { world } = await start({
    ...THREE_NODES,
    service: { kind: 'cold' },
    config: { restart: { first: true, attempts: 1 }, probeEvery: '500ms' },
  });
  world.node('a').service.promotion = 'does-nothing';
  world.inject(faults.crash('a'));
  await world.run(3 * SECOND);
  world.inject(faults.activateByHand('c'));
  await world.run(2 * MINUTE);
  expect(acting(world)).toEqual(['c']);
});

test('one that has stood in while nobody could be promoted is not forgotten as the roles are read afresh', async () => {
  const { world, deeds } = await start({
    nodes: { a: {}, b: {}, c: { priority: 0 } },
    service: { kind: 'systemd' },
    config: { fencing: { require: 'isolated' } },
  });
  world.inject(faults.answerSlowly('c', () => 400));
  const letGo = world.inject(faults.holdCommand('b'));
  world.inject(faults.terminate('a'));
  await world.until(() => world.shown.takeover?.step === 'promoting');
  const heal = world.inject(faults.partition('b'));
  await world.until(() => world.shown.reason.includes('none can be promoted'), 5 * MINUTE);
  world.inject(faults.activateByHand('c'));
  await world.run(30 * SECOND);
  letGo();
  heal();
  await settlesOn(world, 'b');
  expect(deeds.slice(-2)).toEqual(['demote c', 'promote b']);
});

test('one that is promoted during a restart which then fails is left acting', async () => {
  const { world, deeds } = await start({
    service: { scripts: ['kill', 'restart'], portMs: 60 * MINUTE },
    config: { restart: { first: true } },
  });
  world.inject(faults.crash('a'));
  await world.run(10 * SECOND);
  world.inject(faults.activateByHand('b'));
  await world.run(3 * MINUTE);
  expect([acting(world), deeds.includes('demote b')]).toEqual([['b'], false]);
});

test.each(['always', 'manual'])(
  'two that are promoted during a restart are not, with rejoin: %s',
  async (rejoin) => {
    const { world } = await start({
      ...THREE_NODES,
      service: { scripts: ['kill', 'restart', 'rejoin'], portMs: MINUTE },
      config: { restart: { first: true }, rejoin },
    });
    world.inject(faults.crash('a'));
    await world.run(3 * SECOND);
    for (const node of ['b', 'c']) world.inject(faults.activateByHand(node));
    await world.run(5 * SECOND);
    expect(acting(world).length).toBeLessThan(2);
  },
);

test('a second active is demoted while the promotion, which has taken effect, has yet to return', async () => {
  const { world, deeds } = await start({ ...THREE_NODES, service: { scripts: ['kill', 'follow'] } });
  world.node('b').service.promotion = 'works-then-hangs';
  world.inject(faults.crash('a'));
  await world.until(() => world.node('b').acts);
  world.inject(faults.activateByHand('c'));
  await world.run(A_WHILE);
  expect([acting(world), promotions(deeds)]).toEqual([['b'], ['promote b']]);
});

test('their demotion does not begin the restart again', async () => {
  const { world, deeds } = await start({
    ...THREE_NODES,
    service: { scripts: ['kill', 'restart', 'rejoin'] },
    config: { restart: { first: true } },
  });
  delayExit(world, 'a', 'restart', 20 * SECOND);
  world.inject(faults.crash('a'));
  await world.run(3 * SECOND);
  for (const node of ['b', 'c']) world.inject(faults.activateByHand(node));
  await settlesOn(world, 'a');
  expect(deeds.filter((deed) => deed === 'restart a')).toHaveLength(1);
});

test('with no hard fence, an old active that comes back during every comparison is given the time to step down', async () => {
  const { world } = await start({
    ...THREE_NODES,
    restartMs: 500,
    service: { remembersRole: true, stepDownMs: 40 * SECOND },
    config: { position: probeOf('/position'), fencing: { methods: ['demote'] } },
  });
  world.node('c').service.answerMs = (path) => (path === '/position' ? MINUTE : 2);
  await world.run(5 * SECOND);
  await world.finish(world.operator.request({ verb: 'failover', to: 'b' }));
  await settlesOn(world, 'b');
  expect(world.node('a').acts).toBe(false);
});

test('a stop that a restored table does not show is undone with the rest of its fence', async () => {
  const { world } = await start({
    service: { kind: 'no-roles' },
    config: { fencing: { require: 'inactive' }, rejoin: 'manual' },
  });
  const heal = world.inject(faults.crash('a'));
  await world.until(() => world.shown.reason.includes('to recover before'));
  await world.run(SECOND / 2);
  const backup = world.table.backup();
  await settlesOn(world, 'b');
  heal();
  world.inject(faults.restoreTable(backup), 2 * MINUTE);
  await world.run(4 * MINUTE);
  void world.operator.request({ verb: 'rejoin', node: 'a' });
  await world.until(() => world.shown.reason.includes('a can take over'), 10 * MINUTE);
  expect(world.node('a').hasOwnGroups).toBe(true);
});

test('a node that its owner stops in quarantine gets its network back, and its rejoin ends', async () => {
  const { world } = await start({
    service: { kind: 'no-roles' },
    config: { fencing: { require: 'isolated', methods: ['isolate'] }, rejoin: 'manual' },
  });
  world.inject(faults.sicken('a'));
  await settlesOn(world, 'b');
  world.inject(faults.stopByHand('a'));
  await world.run(MINUTE);
  expect(await world.ask({ verb: 'rejoin', node: 'a' })).toMatchObject({ outcome: 'done' });
  expect([world.node('a').hasOwnGroups, world.node('a').instance.state]).toEqual([true, 'stopped']);
});

test('a rejoin that would let another node serve is still asked for while one that has failed is tried again', async () => {
  const { world, deeds } = await start({ service: { kind: 'systemd' }, config: { rejoin: 'manual' } });
  for (const node of ['a', 'b']) world.inject(faults.badPromotion(node, 'hangs'));
  void world.operator.request({ verb: 'failover' });
  await world.until(() => promotions(deeds).length === 3, 20 * MINUTE);
  await world.run(5 * SECOND);
  expect((await world.status()).needs).toContainEqual({ code: 'rejoin', node: 'b' });
});

test('but not the start of an instance that has been started meanwhile', async () => {
  const { world, deeds } = await start({ service: { kind: 'systemd' } });
  world.inject(faults.badPromotion('b', 'hangs'));
  world.inject(faults.stopByHand('a'));
  await world.until(() => promotions(deeds).length === 3, 20 * MINUTE);
  world.inject(faults.startByHand('a'));
  await world.run(90 * SECOND);
  expect((await world.status()).needs).toEqual([]);
});

test('a group that never stops an instance does not start one after a restore of the table', async () => {
  const { world } = await start({
    service: { kind: 'no-roles' },
    config: { fencing: { require: 'isolated', methods: ['isolate'] }, rejoin: 'manual' },
  });
  world.inject(faults.sicken('a'));
  await settlesOn(world, 'b');
  world.inject(faults.stopByHand('a'));
  await world.run(3 * MINUTE);
  world.inject(faults.restoreTable(world.table.backup()), 2 * MINUTE);
  await world.run(4 * MINUTE);
  await world.ask({ verb: 'rejoin', node: 'a' });
  expect([world.node('a').instance.state, world.node('a').hasOwnGroups]).toEqual(['stopped', true]);
});

test('a rejoin that waits for an instance which its owner has stopped in quarantine asks for it to be started', async () => {
  const { world } = await start({
    config: { fencing: { require: 'isolated', methods: ['isolate'] }, rejoin: 'manual' },
  });
  world.inject(faults.hang('a'));
  await settlesOn(world, 'b');
  world.inject(faults.stopByHand('a'));
  await world.run(MINUTE);
  void world.operator.request({ verb: 'rejoin', node: 'a' });
  await world.run(6 * MINUTE);
  expect((await world.status()).needs).toEqual([{ code: 'start-instance', node: 'a' }]);
});

test("a lone watcher that wakes from a freeze does not go by SSM's silence from before it", async () => {
  const { world, deeds } = await start({ watchers: ['east'] });
  world.inject(faults.hide('a'));
  await world.until(() => world.shown.reason.includes('answers through SSM'));
  const mend = world.inject(faults.loseAgent('a'));
  await world.until(() => world.shown.reason.includes('given a moment'));
  world.inject(faults.freezeWatcher('east', 15 * SECOND));
  mend();
  await world.run(MINUTE);
  expect([deeds, world.shown.reason]).toEqual([[], expect.stringContaining('answers through SSM')]);
});
