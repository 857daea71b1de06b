import { describe, expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../../lib/base/time.ts';
import * as faults from '../faults.ts';
import { serviceConfig } from '../world/setup.ts';
import type { World } from '../world/world.ts';
import {
  A_WHILE,
  answer,
  converges,
  delayExit,
  prepare,
  promotions,
  settlesOn,
  start,
  THREE_NODES,
} from './support.ts';

// Whatever a test expects, the checker also fails it if an acknowledged commit is lost, or if commits go on waiting.

const POSTGRES = { kind: 'postgres', synchronous: true } as const;

async function paired(options = {}) {
  const started = await start({ ...options, service: { ...POSTGRES, ...options.service } });
  expect(await synchronous(started.world)).toBe('b');
  return { ...started, a: started.world.node('a'), b: started.world.node('b') };
}

async function synchronous(world: World) {
  const { nodes } = await world.status();
  return Object.keys(nodes).find((name) => nodes[name].synchronous);
}

const commits = (world: World, withinMs = A_WHILE) => {
  const from = world.time.now() + SECOND;
  return world.until(() => world.checker.commits.acknowledgedAt > from, withinMs);
};

const pairs = (world: World, node: string) => {
  const told = () => world.timesTold(`${node} is the synchronous standby`);
  const before = told();
  return world.until(() => told() > before, MINUTE);
};

describe('a standby that is lost', () => {
  test.each([faults.loseHost, faults.cutFromPeers])(
    'is given up though waiting clients fill the primary (%#)',
    async (fault) => {
      const { world } = await paired({ service: { fillsUp: true } });
      world.inject(fault('b'));
      expect(await commits(world, MINUTE)).toBeLessThan(A_WHILE);
    },
  );

  test('is given up in a pause too', async () => {
    const { world } = await paired();
    await world.ask({ verb: 'pause' });
    world.inject(faults.loseHost('b'));
    await commits(world);
    expect(await synchronous(world)).toBeUndefined();
  });

  test('is given up after a takeover was called off, whose demotion had reached the primary', async () => {
    const { world } = await paired();
    world.inject(faults.badDemotion('a', 'hangs'));
    await world.deploy({ timeouts: { demote: '1s', switchover: '2s' } });
    expect(await world.ask({ verb: 'switchover' })).toMatchObject(answer('failed', 'stays active'));
    await world.deploy({});
    world.inject(faults.loseHost('b'));
    await commits(world);
  });

  test('is given up as soon as an order gets through in time', async () => {
    const { world, a } = await paired();
    const run = a.runGuard.bind(a);
    a.runGuard = (parameters) => {
      if (parameters.action !== 'replicate') return run(parameters);
      a.runGuard = run;
      return run({ ...parameters, deadline: '0' });
    };
    world.inject(faults.loseHost('b'));
    await commits(world, 8 * SECOND);
  });
});

describe('the choice of standby', () => {
  test('passes to one in another zone as soon as that is ready', async () => {
    const { world } = await paired(THREE_NODES);
    const heal = world.inject(faults.loseHost('b'));
    await pairs(world, 'c');
    heal();
    await pairs(world, 'b');
    world.inject(faults.loseZone('east'));
    await settlesOn(world, 'b');
  });

  test.each([0, 200, 400, 600, 800, 1000, 1400])(
    'leaves one that can take over when the primary is lost %i ms into a change',
    async (ms) => {
      const { world, a } = await paired(THREE_NODES);
      const heal = world.inject(faults.loseHost('b'));
      await pairs(world, 'c');
      heal();
      await world.until(() => a.copy.waitsFor.includes('b'), MINUTE);
      await world.run(ms);
      world.inject(faults.loseHost('a'));
      await commits(world, A_WHILE);
    },
  );

  test('is not changed under a takeover by a reply that comes late', async () => {
    const { world, a, deeds } = await paired({ ...THREE_NODES, service: { promoteMs: 8 * SECOND } });
    const heal = world.inject(faults.loseHost('b'));
    await pairs(world, 'c');
    const run = a.runGuard.bind(a);
    const late = [];
    a.runGuard = async (parameters) => {
      const reply = await run(parameters);
      if (parameters.action === 'replicate') await new Promise((resolve) => late.push(resolve));
      return reply;
    };
    heal();
    await world.until(() => late.length > 0, MINUTE);
    world.inject(faults.crash('a'));
    await world.until(() => world.timesTold('c is being promoted') > 0, MINUTE);
    a.runGuard = run;
    for (const deliver of late) deliver();
    await world.run(2 * SECOND);
    expect(await synchronous(world)).toBe('c');
    await settlesOn(world, 'c');
    expect(promotions(deeds)).toHaveLength(1);
  });

  test.each([
    [THREE_NODES, 'c'],
    [{}, 'b'],
  ])('leaves one that must be mended only for another (%#)', async (options, chosen) => {
    const { world, b } = await paired(options);
    b.service.notes = ['mount srv.mount'];
    await world.run(6 * MINUTE);
    expect((await world.status()).nodes.b.obstacle).toContain('not mounted');
    expect(await synchronous(world)).toBe(chosen);
  });

  test('leaves a drained node out', async () => {
    const { world } = await paired(THREE_NODES);
    await world.ask({ verb: 'drain', node: 'b' });
    await pairs(world, 'c');
    world.inject(faults.loseHost('b'));
    expect(await commits(world)).toBeLessThan(2 * SECOND);
  });

  test('binds a failover, and not a switchover', async () => {
    const { world } = await paired(THREE_NODES);
    expect(await world.ask({ verb: 'failover', to: 'c' })).toMatchObject(answer('refused', 'only b'));
    expect(await world.ask({ verb: 'switchover', to: 'c' })).toMatchObject(answer('done'));
    await converges(world);
  });

  test('binds an automatic takeover, though another standby is there', async () => {
    const { world, deeds } = await paired(THREE_NODES);
    world.inject(faults.cutFromPeers('c'));
    await world.run(SECOND);
    world.inject(faults.loseHost('a'));
    const heal = world.inject(faults.loseHost('b'));
    await world.run(40 * SECOND);
    expect([promotions(deeds), world.shown.reason]).toEqual([[], expect.stringContaining('only b')]);
    heal();
    await settlesOn(world, 'b');
  });
});

describe('a promotion that is given up', () => {
  test('may have taken commits that no probe saw, so the old primary is not taken back', async () => {
    const { world, b, deeds } = await paired({ config: { timeouts: { start: '3s' } } });
    // As if every probe fell just before the promotion or after the crash.
    for (const watcher of world.watchers) watcher.readings.set('b/active', { kind: 'no' });
    await world.finish(world.operator.request({ verb: 'switchover' }));
    await world.until(() => b.acts);
    await commits(world);
    b.service.isRewriting = true;
    world.inject(faults.crash('b'));
    for (const watcher of world.watchers) watcher.readings.clear();
    await world.run(20 * SECOND);
    expect(world.shown.reason).toContain('b may have acknowledged commits');
    b.service.isRewriting = false;
    await converges(world);
    expect(promotions(deeds)).toEqual(['promote b', 'promote b']);
  });

  test('is rolled back once a position shows that it never happened', async () => {
    const { world } = await paired();
    world.inject(faults.badPromotion('b', 'fails'));
    expect(await world.ask({ verb: 'switchover' })).toMatchObject(answer('failed', 'a is active again'));
    await converges(world);
  });
});

test('an order that comes after a later one is not obeyed', async () => {
  const { world } = await paired();
  const letGo = world.inject(faults.holdCommand('a'));
  world.inject(faults.hide('b'), 5 * SECOND);
  await pairs(world, 'b');
  letGo();
  await world.run(SECOND);
  world.inject(faults.partition('a'));
  await settlesOn(world, 'b');
});

test.each([true, false])(
  'a standby that was away while the primary restarted needs no operator (synchronous: %s)',
  async (mode) => {
    const { world } = await start({ service: { ...POSTGRES, synchronous: mode } });
    world.inject(faults.hide('b'));
    await world.run(5 * SECOND);
    world.inject(faults.restart('a', 100));
    await world.run(A_WHILE);
    await converges(world);
  },
);

test('before any other standby is promoted, the primary is powered off', async () => {
  const { world, deeds } = await paired(THREE_NODES);
  for (const fault of [faults.hide, faults.loseAgent]) world.inject(fault('a'));
  await world.ask({ verb: 'failover', to: 'c', allowNotReady: true });
  expect(deeds.filter((deed) => /^(stop|promote)/.test(deed))).toEqual(['stop a', 'promote c']);
});

test('a primary that is shut out is not powered off late in a takeover while its successor does not answer', async () => {
  const { world, a } = await paired();
  world.inject(faults.weather({ service: 'ec2', refused: 1 }), 40 * SECOND);
  world.inject(faults.weather({ service: 'ec2', action: 'AssociateAddress', denied: 1 }));
  world.inject(faults.partition('a'));
  await world.until(() => world.shown.takeover?.step === 'placing');
  world.inject(faults.loseAgent('b'));
  await world.run(MINUTE);
  expect(a.powered).toBe(true);
});

test('a primary that comes back while no standby can be promoted keeps its role', async () => {
  const { world, deeds } = await paired();
  world.inject(faults.loseAgent('b'));
  world.inject(faults.partition('a'), 8 * SECOND);
  await world.run(20 * SECOND);
  expect([world.active, promotions(deeds)]).toEqual(['a', []]);
});

describe('letting go', () => {
  test.each([
    ['a release', (world: World) => world.ask({ verb: 'release' })],
    ['a removal', (world: World) => world.finish(world.operator.retire())],
    ['observe mode', (world: World) => world.deploy({ mode: 'observe' }).then(() => world.run(3 * SECOND))],
  ])('after %s the primary needs neither a standby nor a promotion', async (_, letGo) => {
    const { world, a } = await paired();
    await letGo(world);
    world.inject(faults.loseHost('b'));
    world.inject(faults.restart('a', 100));
    await commits(world);
    expect(a.serves).toBe(true);
  });

  test('a release says which node it is waiting for', async () => {
    const { world } = await paired();
    world.inject(faults.loseAgent('a'));
    const ask = () => world.finish(world.operator.request({ verb: 'release' }, 'repeated'));
    await ask();
    await world.run(3 * SECOND);
    expect((await ask()).reason).toContain('Waiting for a to be set up');
  });

  test('a release fails if the primary cannot be told', async () => {
    const { world } = await paired();
    world.inject(faults.loseAgent('a'));
    expect(await world.ask({ verb: 'release' })).toMatchObject(answer('failed', 'has not been set up'));
  });

  test('a first deploy in observe mode sends no order', async () => {
    const { world, deeds } = await start({ service: POSTGRES, config: { mode: 'observe' } });
    expect([deeds, world.node('a').service.startsAsActive]).toEqual([[], true]);
  });

  test('another kind of service is deployed only after a release', async () => {
    const { world } = await paired();
    const other = serviceConfig({ ...world.setup.service, kind: 'warm' });
    await expect(world.deploy(other)).rejects.toThrow('understudy release');
    await world.ask({ verb: 'release' });
    await world.deploy(other);
  });
});

test('a deploy that turns synchronous off ends the wait, and a lost host is then powered off first', async () => {
  const { world, deeds, a } = await paired();
  await world.deploy(serviceConfig({ ...world.setup.service, synchronous: false }));
  await world.until(() => a.copy.waitsFor.length === 0, A_WHILE);
  await world.run(5 * SECOND);
  world.inject(faults.partition('a'));
  await settlesOn(world, 'b');
  expect(deeds.filter((deed) => /^(stop|promote)/.test(deed))).toEqual(['stop a', 'promote b']);
});

describe('a table that has lost writes', () => {
  test('is not believed about the synchronous standby', async () => {
    const { world, deeds } = await paired();
    const backup = world.table.backup();
    world.inject(faults.cutFromPeers('b'));
    await world.run(A_WHILE);
    world.inject(faults.restoreTable(backup), 2 * MINUTE);
    world.inject(faults.loseHost('a'));
    await world.run(3 * MINUTE);
    expect([promotions(deeds), await synchronous(world)]).toEqual([[], undefined]);
  });

  test.each([{}, { addresses: [] }])('needs no operator while the standby follows (%j)', async (options) => {
    const { world } = await paired(options);
    world.inject(faults.restoreTable(world.table.backup()), 2 * MINUTE);
    await world.run(4 * MINUTE);
    expect([world.timesTold('The table was restored'), await synchronous(world)]).toEqual([1, 'b']);
  });

  test.each([{}, { addresses: [] }])(
    'does not bring back a primary that was replaced and still runs (%j)',
    async (options) => {
      const { world, a } = await paired(options);
      const backup = world.table.backup();
      world.inject(faults.weather({ service: 'ec2', action: 'StopInstances', denied: 1 }));
      world.inject(faults.weather({ service: 'ec2', action: 'ModifyNetworkInterfaceAttribute', denied: 1 }));
      const heal = world.inject(faults.partition('a'));
      await world.until(() => world.timesTold('b is active.') > 0, MINUTE);
      await commits(world);
      world.inject(faults.restoreTable(backup), 2 * MINUTE);
      const startAgain = world.inject(faults.crash('b'));
      await world.run(MINUTE);
      heal();
      await world.run(3 * MINUTE);
      expect(world.shown.reason).toContain('may have replaced it and hold later commits');
      expect(a.copy.waitsFor).toEqual(['b']);
      startAgain();
      await world.run(A_WHILE);
      expect(await world.ask({ verb: 'failover', to: 'b', allowNotReady: true })).toMatchObject(
        answer('done'),
      );
    },
  );

  test('or is new, outranks the orders that the primary has had', async () => {
    const { world } = prepare({ service: POSTGRES, alreadyActive: ['a'] });
    const order = { action: 'replicate', epoch: '40', order: '7,released,none', timeout: '60' };
    await world.finish(world.node('a').runGuard({ ...order, deadline: '9999999999' }));
    await world.begin();
    expect(await pairs(world, 'b')).toBeLessThan(A_WHILE);
  });
});

test('a standby that lacks more than the primary keeps is copied afresh', async () => {
  const { world, deeds } = await paired({ service: { keptRows: 20 } });
  world.inject(faults.cutFromPeers('b'), 20 * SECOND);
  await pairs(world, 'b');
  expect(deeds).toContain('rejoin b');
});

test('Redis that is emptied after it was chosen is not promoted', async () => {
  const { world } = await start({ service: { kind: 'redis', restartsEmpty: true, promoteMs: 500 } });
  const answered = world.operator.ask({ verb: 'switchover' });
  await world.until(() => world.shown.takeover?.step === 'promoting');
  world.inject(faults.restart('b', 20));
  expect(await world.finish(answered)).toMatchObject(answer('failed', 'a is active again'));
  await converges(world);
});

test('Redis that comes back empty is not promoted beside a replica with data', async () => {
  const { world, deeds } = await start({ ...THREE_NODES, service: { kind: 'redis', restartsEmpty: true } });
  for (const node of ['a', 'b']) world.inject(faults.restart(node, 100));
  await settlesOn(world, 'c');
  await converges(world);
  expect(promotions(deeds)).toEqual(['promote c']);
});

test('a request to rejoin a sound standby does not outlast a takeover that leaves it with the most data', async () => {
  const { world, deeds } = await start({
    nodes: { a: {}, b: { lagMs: 600 }, c: { priority: 0 } },
    service: { kind: 'postgres', synchronous: false },
  });
  await world.run(A_WHILE);
  world.time.after(700, () => world.inject(faults.crash('a')));
  await world.ask({ verb: 'rejoin', node: 'c' });
  await world.run(4 * A_WHILE);
  expect(world.active).toBe('b');
  expect(deeds).not.toContain('rejoin c');
});

test("an emptied Redis primary's replica keeps its data when a copy from another history is made active", async () => {
  const { world } = await start({
    nodes: { a: {}, b: {}, c: { priority: 0 } },
    service: { kind: 'redis', restartsEmpty: true },
  });
  // This leaves c with the lower position, which shows nothing once b has a history of its own.
  const reconnect = world.inject(faults.cutFromPeers('c'));
  await world.run(A_WHILE);
  world.inject(faults.activateByHand('b'));
  await world.run(A_WHILE);
  world.inject(faults.restart('a', 100));
  await world.run(A_WHILE);
  reconnect();
  expect(await world.ask({ verb: 'failover', to: 'b', allowNotReady: true })).toMatchObject(answer('done'));
  await world.run(A_WHILE);
  expect((await world.status()).needs).toContainEqual({ code: 'rejoin', node: 'c' });
});

describe('a request to rejoin a broken standby', () => {
  async function broken() {
    const { world } = await start({ ...THREE_NODES, service: POSTGRES });
    const heal = world.inject(faults.hang('c'));
    await world.run(A_WHILE);
    return { world, heal };
  }

  test('waits for an active that has just missed a probe', async () => {
    const { world, heal } = await broken();
    const show = world.inject(faults.hide('a'));
    await world.run(600);
    world.time.after(1500, show);
    world.time.after(5 * SECOND, heal);
    expect(await world.ask({ verb: 'rejoin', node: 'c' })).toMatchObject({
      outcome: 'done',
      code: 'rejoined',
    });
  });

  test('waits for the watchers to notice a failure that is a moment old', async () => {
    const { world } = await start({ ...THREE_NODES, service: POSTGRES });
    await world.run(A_WHILE);
    world.inject(faults.restart('c', 10 * SECOND));
    expect(await world.ask({ verb: 'rejoin', node: 'c' })).toMatchObject({ code: 'rejoined' });
  });

  test('is refused while no active works', async () => {
    const { world } = await broken();
    await world.ask({ verb: 'pause' });
    world.inject(faults.hang('a'));
    await world.run(A_WHILE);
    expect(await world.ask({ verb: 'rejoin', node: 'c' })).toMatchObject({
      outcome: 'refused',
      code: 'no-active',
    });
  });
});

test('what a PostgreSQL primary wrote while it was cut off is kept, however soon it is stopped', async () => {
  const { world } = await start({
    service: { kind: 'postgres', synchronous: false },
    config: { waitBefore: { stop: '0s' } },
  });
  const heal = world.inject(faults.partition('a'));
  await world.until(() => world.active === 'b');
  heal();
  await world.run(MINUTE);
  expect((await world.status()).needs).toContainEqual({ code: 'rejoin', node: 'a' });
});

test('a Redis replica that is tried again is not passed over for being slower to give its position', async () => {
  const { world } = await start({
    nodes: { a: { priority: 0 }, b: { priority: 9 }, c: { lagMs: 1200 } },
    service: { kind: 'redis', flushes: false },
  });
  world.inject(faults.answerSlowly('b', (path) => (path.includes('position') ? 30 : 2)));
  const troubles = [faults.badPromotion('b', 'works-then-fails'), faults.badPromotion('c', 'fails')];
  const mends = troubles.map((fault) => world.inject(fault));
  world.inject(faults.crash('a'));
  await world.until(() => world.timesTold('has given up making c active') > 0);
  for (const mend of mends) mend();
  await world.until(() => world.active !== undefined && !world.shown.takeover, 2 * MINUTE);
  expect(world.active).toBe('b');
});

test('a synchronous standby that crashes just after its promotion serves again, though another had received more', async () => {
  const { world, b } = await paired(THREE_NODES);
  const catchUp = world.inject(faults.lag('b'));
  await world.run(1.5 * SECOND);
  delayExit(world, 'b', 'promote', 2 * SECOND);
  world.inject(faults.crash('a'));
  await world.until(() => b.acts);
  await world.run(SECOND / 2);
  world.inject(faults.crash('b'));
  catchUp();
  await world.until(() => world.timesTold('has given up making b active') > 0, 5 * MINUTE);
  await settlesOn(world, 'b');
  expect((await world.status()).needs).toEqual([]);
});

test('a synchronous standby that crashes before its promotion has taken effect serves again too', async () => {
  const { world } = await paired(THREE_NODES);
  const catchUp = world.inject(faults.lag('b'));
  await world.run(1.5 * SECOND);
  const mend = world.inject(faults.badPromotion('b', 'fails'));
  delayExit(world, 'b', 'promote', 2 * SECOND);
  world.inject(faults.loseHost('a'));
  await world.until(() => world.shown.takeover?.step === 'promoting');
  await world.run(SECOND / 2);
  world.inject(faults.crash('b'));
  await world.until(() => world.timesTold('has given up making b active') > 0);
  for (const heal of [catchUp, mend]) heal();
  await settlesOn(world, 'b');
  expect(world.node('c').copy.hasActed).toBe(false);
});

test('a synchronous standby that had lost rows before it was tried does not overwrite a node that kept them', async () => {
  const { world, b } = await paired(THREE_NODES);
  const mend = world.inject(faults.badPromotion('b', 'fails'));
  const revivals = world.watchers.map(({ name }) => world.inject(faults.killWatcher(name)));
  world.inject(faults.loseHost('a'));
  const reconnect = world.inject(faults.partition('c'));
  world.inject(faults.crash('b'));
  // As when its disk has been put back to a snapshot.
  b.copy.rows = b.copy.rows.slice(0, 5);
  const { rows } = world.node('c').copy;
  await world.run(SECOND);
  for (const revive of revivals) revive();
  await world.until(() => world.timesTold('has given up making b active') > 0, 5 * MINUTE);
  reconnect();
  await world.run(3 * SECOND);
  mend();
  await world.run(2 * MINUTE);
  expect([world.active, world.node('c').copy.rows]).toEqual([undefined, rows]);
  expect((await world.status()).reason).toMatch(/restarted, so it may hold less than c/);
});

describe('a standby that is not the synchronous one, and goes out of sight during a switchover to it,', () => {
  async function givenUp() {
    const { world } = await paired(THREE_NODES);
    delayExit(world, 'c', 'promote', 2 * SECOND);
    void world.operator.ask({ verb: 'switchover', to: 'c' });
    await world.until(() => world.node('c').acts);
    const reconnect = world.inject(faults.partition('c'));
    await world.until(() => world.timesTold('has given up making c active') > 0);
    return { world, reconnect, copy: world.node('c').copy };
  }

  test('serves once it is back', async () => {
    const { world, reconnect } = await givenUp();
    reconnect();
    await settlesOn(world, 'c');
  });

  test('is not promoted if it has lost rows meanwhile', async () => {
    const { world, reconnect, copy } = await givenUp();
    for (const node of ['b', 'c']) world.inject(faults.crash(node));
    copy.rows = copy.rows.slice(0, 5);
    for (const { name } of world.watchers) world.inject(faults.killWatcher(name), 2 * SECOND);
    await world.run(10 * SECOND);
    reconnect();
    await world.run(MINUTE);
    expect([world.active, (await world.status()).needs]).toEqual([undefined, [{ code: 'accept-loss' }]]);
  });
});

test('a node whose data is half replaced is copied afresh, though the record of its rejoin is gone', async () => {
  const { world } = await paired(THREE_NODES);
  const { service } = world.node('c');
  service.become('down', 'crashed');
  service.isRewriting = true;
  await world.until(() => world.node('c').well, MINUTE);
  await converges(world);
});
