import { describe, expect, test, vi } from 'vitest';
import { MINUTE, SECOND } from '../../../lib/base/time.ts';
import * as faults from '../faults.ts';
import { awaitService } from '../lasting.ts';
import { PORT, probeOf } from '../world/setup.ts';
import type { World } from '../world/world.ts';
import {
  A_WHILE,
  acting,
  answer,
  bystander,
  converges,
  delayExit,
  prepare,
  promotions,
  settlesOn,
  start,
  THREE_NODES,
} from './support.ts';

const ready = probeOf('/ready');
const position = probeOf('/position');
const rows = (world: World, node: string) => world.node(node).copy.rows.length;
const needs = async (world: World) => (await world.status()).needs;
const doctor = (world: World) => world.finish(world.operator.doctor());

describe('an active that restarts', () => {
  const inMemory = { restartsEmpty: true, readyNeedsActive: true };

  test.each([20, 120, 900])(
    'empty, within %i ms, gives way to the standby that was ready',
    async (afterMs) => {
      const { world } = await start({ service: inMemory, config: { ready } });
      const written = rows(world, 'a');
      world.inject(faults.restart('a', afterMs));
      await settlesOn(world, 'b');
      await converges(world);
      expect(Math.min(rows(world, 'a'), rows(world, 'b'))).toBeGreaterThanOrEqual(written - 1);
    },
  );

  describe('before its fence arrives, while c lags and no probe gives a position,', () => {
    const emptied = { ...inMemory, remembersRole: true };

    async function restartBesideLagging(service, backAfterMs) {
      const started = await start({ ...THREE_NODES, service, config: { ready } });
      const { world } = started;
      const catchUp = world.inject(faults.lag('c'));
      await world.run(10 * SECOND);
      world.inject(faults.hazards({ delivery: [2500, 2500] }));
      world.inject(faults.restart('a', backAfterMs));
      return { ...started, catchUp };
    }

    test.each([1000, 1800])(
      'and is active and empty after %i ms, leaves the choice to an operator',
      async (backAfterMs) => {
        const { world, deeds } = await restartBesideLagging(emptied, backAfterMs);
        await world.run(A_WHILE);
        expect([promotions(deeds), await needs(world)]).toEqual([[], [{ code: 'accept-loss' }]]);
        expect((await world.status()).reason).toMatch(/b: it may have copied a .* hold less than c/);
        await world.ask({ verb: 'failover', to: 'c', allowNotReady: true });
        await settlesOn(world, 'c');
        expect(rows(world, 'c')).toBeGreaterThan(0);
      },
    );

    test('and is active and whole, does not give way to c, which is ready once it has nobody to copy', async () => {
      const service = { remembersRole: true, readyNeedsActive: false };
      const { world, deeds, catchUp } = await restartBesideLagging(service, 1000);
      await world.run(5 * SECOND);
      catchUp();
      await world.run(A_WHILE);
      expect([promotions(deeds), await needs(world)]).toEqual([[], [{ code: 'accept-loss' }]]);
    });

    /** The nodes pass `ready` again while a is down, since what they lack has stopped growing. */
    async function passWhileDown(service, nodes, laggedMs = 600) {
      const started = await start({ ...THREE_NODES, service, config: { ready } });
      const { world } = started;
      const lags = nodes.map((node) => world.inject(faults.lag(node)));
      await world.run(laggedMs);
      world.inject(faults.hazards({ delivery: [6000, 6000] }));
      world.inject(faults.restart('a', 4500));
      await world.run(1);
      for (const end of lags) end();
      await world.run(4498);
      return started;
    }

    test('and is active and empty, does not give way to b because c passed while a was down', async () => {
      const { world, deeds } = await passWhileDown({ ...emptied, readyNeedsActive: false }, ['c']);
      world.inject(faults.lag('c'));
      await world.run(A_WHILE);
      expect([promotions(deeds), await needs(world)]).toEqual([[], [{ code: 'accept-loss' }]]);
    });

    test('and is active, gives way to a standby if both lagged and both passed while a was down', async () => {
      const { world } = await passWhileDown({ remembersRole: true }, ['b', 'c']);
      await world.run(A_WHILE);
      expect(['b', 'c']).toContain(world.active);
    });

    test('and is active, leaves no two standbys that lagged waiting for each other', async () => {
      const { world } = await passWhileDown(
        { remembersRole: true, readyNeedsActive: false },
        ['b', 'c'],
        1200,
      );
      await world.run(A_WHILE);
      expect(['b', 'c']).toContain(world.active);
    });

    test.each([1300, 2200])(
      'and is active, empty and unhealthy after %i ms, does not give way to b',
      async (backAfterMs) => {
        const { world, deeds } = await restartBesideLagging(emptied, backAfterMs);
        await world.run(backAfterMs + 1);
        world.inject(faults.sicken('a'));
        await world.run(A_WHILE);
        expect([promotions(deeds), await needs(world)]).toEqual([[], [{ code: 'accept-loss' }]]);
      },
    );

    test('and is an empty standby that then turns active, does not give way to b', async () => {
      const { world, deeds } = await restartBesideLagging(inMemory, 300);
      await world.run(1000);
      world.inject(faults.activateByHand('a'));
      await world.run(A_WHILE);
      expect([promotions(deeds), await needs(world)]).toEqual([[], [{ code: 'accept-loss' }]]);
    });

    test.each([0, 400])('and is a standby, after %i ms of loading, gives way to b', async (loadingMs) => {
      const { world } = await restartBesideLagging(inMemory, 1000);
      await world.run(1001);
      if (loadingMs > 0) world.inject(faults.sicken('a'), loadingMs);
      await world.run(A_WHILE);
      expect(world.active).toBe('b');
    });
  });

  test.each([{ ready }, { ready, position }])(
    'empty, with no standby ready, is not promoted until an operator accepts the loss: %j',
    async (config) => {
      const { world, deeds } = await start({ service: { ...inMemory, scripts: ['restart'] }, config });
      world.inject(faults.lag('b'));
      await world.run(5 * SECOND);
      world.inject(faults.crash('a'));
      await world.run(MINUTE);
      expect([deeds, await needs(world)]).toEqual([['restart a'], [{ code: 'accept-loss' }]]);
      expect((await world.status()).reason).toMatch(/has restarted.*--allow-not-ready/);
      expect(await world.ask({ verb: 'failover', to: 'a' })).toMatchObject(
        answer('refused', '--allow-not-ready'),
      );
      expect(await world.ask({ verb: 'failover', to: 'a', allowNotReady: true })).toMatchObject(
        answer('done'),
      );
    },
  );

  test('empty is promoted again by itself once positions show that no node holds more', async () => {
    const { world } = await start({
      service: { ...inMemory, scripts: ['restart'] },
      config: { ready, position },
    });
    world.inject(faults.lag('b'));
    await world.run(5 * SECOND);
    for (const node of ['a', 'b']) world.inject(faults.crash(node));
    await world.run(A_WHILE);
    await awaitService(world);
    expect(acting(world)).toEqual(['a']);
  });

  test('empty is promoted again beside a blank instance, however slowly that gives its position', async () => {
    const { world } = await start({ watchers: ['east'], service: inMemory, config: { ready, position } });
    await replaceInPause(world, 'b', () => {
      world.node('b').service.answerMs = (path) => (path === '/position' ? 200 : 2);
      world.inject(faults.lag('b'));
    });
    await world.run(A_WHILE);
    world.inject(faults.restart('a', SECOND));
    await world.run(A_WHILE);
    await awaitService(world, MINUTE);
    await settlesOn(world, 'a');
  });

  test.each([
    ['a position shows that it has lost nothing', { position }, faults.lag('b')],
    ['restart.first says that its data lasts', { restart: { first: true } }, faults.lag('b')],
    ['no other node is up', {}, faults.loseHost('b')],
  ])('is promoted again by itself if %s', async (_, config, fault) => {
    const { world, deeds } = await start({ service: { scripts: ['restart'] }, config: { ready, ...config } });
    world.inject(fault);
    await world.run(5 * SECOND);
    world.inject(faults.crash('a'));
    await settlesOn(world, 'a');
    expect(deeds).toEqual(['restart a', 'promote a']);
  });

  test.each([
    ['a', 'no probe shows that a standby is caught up', {}, {}],
    ['a', 'its position shows that nothing was lost', { ready, position }, {}],
    ['b', 'its position shows a loss', { position }, { restartsEmpty: true }],
    ['b', 'only the standby is known to hold the data', { ready }, {}],
  ])(
    'in a pause leaves the role with %s if %s, and resume says so first',
    async (node, _, config, service) => {
      const { world } = await start({ service, config });
      await world.ask({ verb: 'pause' });
      world.inject(faults.restart('a', 2 * SECOND));
      await world.run(6 * SECOND);
      const { onResume, nodes } = await world.status();
      expect([onResume, nodes.a.role]).toEqual([expect.stringContaining(`will promote ${node}`), 'standby']);
      expect(onResume.includes('nothing shows that it has kept its data')).toBe(
        !config.ready && !config.position,
      );
      expect(await world.ask({ verb: 'resume' })).toMatchObject(answer('done', `will promote ${node}`));
      await settlesOn(world, node);
    },
  );

  test('keeps the role each time that it holds more, if no ready probe allows a loss', async () => {
    const { world, deeds } = await start({ config: { position } });
    world.inject(faults.lag('b'));
    for (let times = 0; times < 3; times++) {
      await world.run(A_WHILE);
      world.inject(faults.restart('a', 120));
    }
    await world.run(A_WHILE);
    expect(promotions(deeds)).toEqual(['promote a', 'promote a', 'promote a']);
  });

  test.each([
    ['cut off', faults.partition('a')],
    ['sick', faults.sicken('a')],
  ])('soon after it was %s for a while is not taken for one that has stepped down', async (_, fault) => {
    const { world, deeds } = await start({ service: { restartsEmpty: true, scripts: [] } });
    // A demotion that is on its way when a recovers must fail too.
    world.inject(faults.badDemotion('a', 'fails'), 6 * SECOND);
    world.inject(fault, 5 * SECOND);
    await world.run(A_WHILE);
    expect((await world.history()).slice(-2).map(({ code }) => code)).toEqual([
      'takeover-called-off',
      'recovered',
    ]);
    world.inject(faults.restart('a', 20));
    await settlesOn(world, 'b');
    expect(promotions(deeds)).toEqual(['promote b']);
  });

  test('and keeps the role need not be followed afresh by a standby that was never sent its promotion', async () => {
    const { world, deeds } = await start({
      service: { scripts: ['kill', 'follow'] },
      config: { position, fencing: { methods: ['stop'] } },
    });
    const mend = world.inject(faults.loseAgent('b'));
    world.inject(faults.restart('a', 2 * SECOND));
    await world.until(() => deeds.includes('promote a'), MINUTE);
    mend();
    await converges(world);
    expect(deeds).toEqual(['promote a']);
  });

  test('just before a failover that comes to nothing is not promoted again', async () => {
    const { world, deeds } = await start({
      service: inMemory,
      config: { ready, failAfter: { unhealthy: '5s' } },
    });
    world.inject(faults.weather({ service: 'ssm', denied: 1 }), 15 * SECOND);
    world.inject(faults.restart('a', 20));
    await world.ask({ verb: 'failover' });
    await settlesOn(world, 'b');
    expect(promotions(deeds)).toEqual(['promote b']);
  });

  test('once it has been seen working after a pause is not taken for part of that', async () => {
    const { world, deeds } = await start({
      service: { restartsEmpty: true },
      config: { failAfter: { unhealthy: '3s' } },
    });
    await world.ask({ verb: 'pause' });
    await world.ask({ verb: 'resume' });
    await world.run(2 * SECOND);
    world.inject(faults.restart('a', 20));
    await settlesOn(world, 'b');
    expect(promotions(deeds)).toEqual(['promote b']);
  });

  test('just before a switchover is not taken for one that has stepped down', async () => {
    const { world, deeds } = await start({
      service: inMemory,
      config: { ready, failAfter: { unhealthy: '5s' } },
    });
    world.inject(faults.restart('a', 20));
    await world.run(1.5 * SECOND);
    expect(await world.ask({ verb: 'switchover' })).toMatchObject(
      answer('refused', 'not seen to act as active'),
    );
    await settlesOn(world, 'b');
    expect(promotions(deeds)).toEqual(['promote b']);
  });

  test('out of sight is not taken for one that a late demotion has reached', async () => {
    const { world, deeds } = await start({ ...THREE_NODES, service: { restartsEmpty: true } });
    world.inject(faults.hazards({ lateChance: 1, lateness: [2 * SECOND, 2 * SECOND] }));
    const reveal = world.inject(faults.hide('a'));
    await world.until(() => world.shown.roles.a === 'fencing');
    world.inject(faults.restart('a', 20));
    await world.run(100);
    reveal();
    await world.run(SECOND);
    world.inject(faults.crash('b'));
    await settlesOn(world, 'c');
    expect(deeds).not.toContain('promote a');
  });

  test('while it is being fenced is not taken back before its role has been read', async () => {
    const { world, deeds } = await start({
      service: inMemory,
      config: { ready, fencing: { methods: ['lease'] } },
    });
    const { service } = world.node('a');
    const usual = service.answer.bind(service);
    // Its role probe gets no answer, so only its health is known.
    service.answer = (path) => (path === '/active' && service.state === 'standby' ? 'silent' : usual(path));
    world.inject(faults.sicken('a'));
    await world.until(() => service.state === 'standby');
    world.inject(faults.restart('a', 20));
    world.inject(faults.loseAgent('b'));
    await world.run(2 * MINUTE);
    expect(deeds).not.toContain('promote a');
  });

  test("after Understudy's own kill is in doubt like any other", async () => {
    const { world, deeds } = await start({ service: { restartsEmpty: true }, restartMs: 500 });
    world.inject(faults.badPromotion('b', 'fails'), 9 * SECOND);
    world.inject(faults.hang('a'));
    await settlesOn(world, 'b');
    expect(deeds).not.toContain('promote a');
  });
});

test.each([{ ready }, { position }])(
  'a standby that restarts empty along with the active is not promoted beside one that kept its data: %j',
  async (config) => {
    const { world, deeds } = await start({
      nodes: { a: {}, b: {}, c: { priority: 0 } },
      service: { restartsEmpty: true },
      config,
    });
    const written = rows(world, 'c');
    world.inject(faults.restart('b', 4 * SECOND));
    world.inject(faults.restart('a', 3 * SECOND));
    await world.run(MINUTE);
    expect([deeds, await needs(world)]).toEqual([[], [{ code: 'accept-loss' }]]);
    expect((await world.status()).nodes.b.obstacle).toContain('may hold less than c');
    expect(rows(world, 'c')).toBeGreaterThanOrEqual(written);
  },
);

test.each([{ ready }, {}])(
  'a blank instance inherits nothing from the active that it replaces: %j',
  async (config) => {
    const { world, deeds } = await start({ service: { scripts: ['rejoin'] }, config });
    const heal = world.inject((config.ready ? faults.lag : faults.hide)('b'));
    await world.run(5 * SECOND);
    world.inject(faults.terminate('a'));
    await world.run(A_WHILE);
    await world.ask({ verb: 'forget', node: 'a' });
    world.nodes[0] = world.launch('a');
    await world.deploy({});
    await world.run(MINUTE);
    expect([acting(world), deeds, await needs(world)]).toEqual([[], [], [{ code: 'accept-loss' }]]);
    expect((await world.status()).nodes.a.obstacle).toContain('may hold nothing');
    const survived = rows(world, 'b');
    heal();
    if (config.ready) await world.ask({ verb: 'failover', to: 'b', allowNotReady: true });
    await settlesOn(world, 'b');
    await world.until(() => rows(world, 'a') > survived);
  },
);

describe('with positions', () => {
  const nodes = { a: {}, b: { priority: 9, lagMs: 1200 }, c: {} };
  const service = { scripts: ['kill', 'rejoin', 'follow'] };

  test.each([faults.crash, faults.loseHost])(
    'the furthest standby wins, and the history says how far it was behind',
    async (fault) => {
      const { world, deeds } = await start({ nodes, service, config: { ready, position } });
      const { b, c } = (await world.status()).nodes;
      expect(b.lag).toBeGreaterThan(c.lag + 2);
      world.inject(fault('a'));
      await settlesOn(world, 'c');
      expect(promotions(deeds)).toEqual(['promote c']);
      const history = await world.history();
      expect(history.map(({ reason }) => reason)).toContainEqual(
        expect.stringMatching(/c is \d+ ahead of b/),
      );
      expect(history.find(({ kind }) => kind === 'promotion')).toMatchObject({
        node: 'c',
        behind: expect.any(Number),
      });
      await converges(world);
    },
  );

  test('priority breaks a tie', async () => {
    const { world } = await start({ nodes: { a: {}, b: {}, c: { priority: 2 } }, config: { position } });
    await world.ask({ verb: 'switchover' });
    expect(world.active).toBe('c');
  });

  test('a standby that was out of sight, and turns out to hold more, is neither pointed at the active nor compared', async () => {
    const { world, deeds } = await start({ nodes, service, config: { ready, position } });
    const heal = world.inject(faults.hide('c'));
    await world.run(5 * SECOND);
    world.inject(faults.crash('a'));
    await settlesOn(world, 'b');
    heal();
    await world.run(MINUTE);
    expect(await needs(world)).toEqual(['a', 'c'].map((node) => ({ code: 'rejoin', node })));
    expect([(await world.status()).nodes.c.lag, deeds.filter((deed) => deed.endsWith(' c'))]).toEqual([
      null,
      [],
    ]);
    for (const node of ['a', 'c'])
      expect(await world.ask({ verb: 'rejoin', node })).toMatchObject(answer('done'));
    await converges(world);
  });

  test('a standby that holds more, and cannot be promoted, is not passed over unasked', async () => {
    const { world } = await start({ nodes, service, config: { position } });
    world.inject(faults.loseAgent('c'));
    await world.run(6 * MINUTE);
    world.inject(faults.crash('a'));
    await world.run(MINUTE);
    expect([acting(world), await needs(world)]).toEqual([[], [{ code: 'accept-loss', node: 'b' }]]);
    expect(await world.ask({ verb: 'failover', to: 'b', allowNotReady: true })).toMatchObject(answer('done'));
    await world.run(A_WHILE);
    expect(await needs(world)).toContainEqual({ code: 'rejoin', node: 'c' });
  });

  test.each([700, 5000])('nor because it is out of sight for %i ms', async (ms) => {
    const { world, deeds } = await start({
      nodes,
      service: { scripts: [], flushes: false },
      config: { position },
    });
    world.inject(faults.loseAgent('c'));
    await world.run(6 * MINUTE);
    world.inject(faults.terminate('a'));
    await world.until(() => world.shown.reason.includes('accept the loss'));
    const show = world.inject(faults.hide('c'));
    await world.run(ms);
    show();
    await world.run(MINUTE);
    expect(promotions(deeds)).toEqual([]);
    world.inject(faults.crash('c'));
    expect(await settlesOn(world, 'b')).toBeLessThan(3 * SECOND);
  });

  test('nor because another node rejoins, and the watchers read the positions again', async () => {
    const { world, deeds } = await start({
      nodes: { ...nodes, d: { priority: 0 } },
      service: { scripts: [], flushes: false },
      config: { position },
    });
    world.inject(faults.loseAgent('c'));
    await world.run(6 * MINUTE);
    const free = world.inject(faults.lackCapacity('d', 'refused'));
    world.inject(faults.loseHost('d'));
    await world.ask({ verb: 'fence', node: 'd' });
    void world.operator.request({ verb: 'rejoin', node: 'd' });
    await world.run(A_WHILE);
    world.inject(faults.terminate('a'));
    await world.until(() => world.shown.reason.includes('accept the loss'));
    free();
    await world.until(() => world.shown.roles.d === 'standby', 10 * MINUTE);
    await world.run(A_WHILE);
    expect(promotions(deeds)).toEqual([]);
  });

  test('a switchover that would lose a row is rolled back', async () => {
    const { world } = await start({
      nodes: { a: {}, b: nodes.b },
      service: { flushes: false },
      config: { ready, position },
    });
    expect(await world.ask({ verb: 'switchover' })).toMatchObject({
      ...answer('failed', 'ahead of b'),
      active: 'a',
    });
  });

  test('a switchover from an active that stops as it steps down must reach its last position', async () => {
    const { world, deeds } = await start({ service: { stopsToStepDown: true }, config: { position } });
    world.inject(faults.lag('b'));
    await world.run(A_WHILE);
    expect(await world.ask({ verb: 'switchover' })).toMatchObject(answer('failed', 'behind'));
    await world.run(A_WHILE);
    expect([promotions(deeds), await needs(world)]).toEqual([[], [{ code: 'accept-loss' }]]);
    world.node('a').startService();
    await settlesOn(world, 'a');
  });

  test.each([0, 500])(
    'an old active that was seen to be further is not overwritten, though the standby was ready (%#)',
    async (laterMs) => {
      const { world, deeds } = await start({
        nodes: { a: {}, b: { lagMs: 1700 } },
        service: { ...service, flushes: false },
        restartMs: 3 * SECOND,
        config: { ready, position },
      });
      await world.run(A_WHILE + laterMs);
      world.inject(faults.crash('a'));
      await world.run(MINUTE);
      expect([world.active, await needs(world)]).toEqual(['b', [{ code: 'rejoin', node: 'a' }]]);
      expect(deeds).not.toContain('rejoin a');
    },
  );

  test.each(['a', 'b'])('a switchover is refused beforehand if %s gives no position', async (node) => {
    const { world, deeds } = await start({ service, config: { ready, position } });
    const model = world.node(node).service;
    const usual = model.answer.bind(model);
    model.answer = (path) => (path === '/position' ? 'no' : usual(path));
    await world.run(5 * SECOND);
    expect(await world.ask({ verb: 'switchover' })).toMatchObject(
      answer('refused', `${node} gives no position`),
    );
    expect(deeds).toEqual([]);
  });

  test('a switchover is not rolled back to an active that has come back empty meanwhile', async () => {
    const { world, deeds } = await start({
      nodes,
      service: { restartsEmpty: true, stopsToStepDown: true, flushes: false },
      restartMs: 50,
      config: { ready, position },
    });
    await world.ask({ verb: 'switchover', to: 'b' });
    await settlesOn(world, 'c');
    expect(promotions(deeds)).toEqual(['promote c']);
  });

  test('a standby that was passed over is kept, even if the promotion has to be tried again', async () => {
    const { world, deeds } = await start({
      nodes: { ...nodes, c: { priority: 0 } },
      service: { ...service, flushes: false },
      config: { position },
    });
    const mend = world.inject(faults.badPromotion('b', 'works-then-hangs'));
    // Otherwise a, which holds more, might be back before b is tried again.
    world.inject(faults.lackCapacity('a', 'refused'));
    world.inject(faults.loseHost('a'));
    await world.until(() => world.node('b').acts);
    await world.run(5 * SECOND);
    world.inject(faults.stepDown('b'));
    mend();
    await settlesOn(world, 'b');
    await world.run(A_WHILE);
    expect([promotions(deeds), deeds.includes('follow c')]).toEqual([['promote b', 'promote b'], false]);
  });

  test('a standby whose promotion was given up is not made to follow one that had less', async () => {
    const { world, deeds } = await start({
      nodes: { a: {}, b: { priority: 9 }, c: { lagMs: 1200 } },
      service: { scripts: ['kill', 'follow'] },
      config: { position },
    });
    world.inject(faults.badPromotion('b', 'works-then-fails'));
    world.inject(faults.crash('a'));
    await settlesOn(world, 'c');
    await world.run(A_WHILE);
    expect([deeds.includes('follow b'), await needs(world)]).toEqual([
      false,
      [{ code: 'rejoin', node: 'b' }],
    ]);
  });

  test('a standby whose promotion was given up is not tried again once another has got further', async () => {
    const { world } = await start({
      nodes: { a: { priority: 0 }, b: { priority: 9, lagMs: 1200 }, c: { lagMs: 1200 } },
      service: { scripts: ['kill', 'follow'], flushes: true },
      config: { position, ready },
    });
    const troubles = [faults.badPromotion('b', 'works-then-fails'), faults.badPromotion('c', 'fails')];
    const mends = troubles.map((fault) => world.inject(fault));
    world.inject(faults.crash('a'));
    await world.until(() => world.timesTold('has given up making c active') > 0);
    world.node('a').startService();
    await world.until(() => rows(world, 'c') > rows(world, 'b'));
    await world.run(2 * SECOND);
    await world.until(() => !world.shown.takeover);
    for (const mend of mends) mend();
    await world.until(() => world.active !== undefined && !world.shown.takeover, 3 * MINUTE);
    expect(world.active).toBe('c');
  });

  describe('an active that came back empty, and has copied a node that was tried and then lost,', () => {
    async function refill(others, emptyForMs = 3 * SECOND) {
      const { world } = await start({
        nodes: { a: {}, b: { lagMs: 1200 }, ...others },
        service: { scripts: ['kill', 'rejoin'], restartsEmpty: true, flushes: false },
        config: { position },
      });
      world.inject(faults.badPromotion('b', 'works-then-hangs'));
      const written = rows(world, 'a');
      for (const name of Object.keys(others)) world.inject(faults.cutFromPeers(name));
      world.inject(faults.crash('a'));
      await world.until(() => world.node('b').acts);
      await world.until(() => rows(world, 'b') > written + 2);
      const reconnect = world.inject(faults.cutFromPeers('a'));
      world.node('a').startService();
      await world.run(emptyForMs);
      reconnect();
      await world.until(() => rows(world, 'a') > written + 2);
      world.inject(faults.terminate('b'));
      await world.run(3 * MINUTE);
      return world;
    }

    test('is promoted if no other copy is left', async () => {
      expect((await refill({})).active).toBe('a');
    });

    test.each([0, 3000])(
      'is not promoted beside a kept copy that has what it lost: empty for %i ms',
      async (ms) => {
        expect(await needs(await refill({ c: { priority: 0 } }, ms))).toContainEqual({ code: 'accept-loss' });
      },
    );
  });

  test('an old active that could not be stopped, and then steps down with more, keeps the role', async () => {
    const { world, deeds } = await start({
      nodes: { a: { stopProtection: true, autoScalingGroup: 'fleet' }, b: {} },
      service: { scripts: ['rejoin'], flushes: false, writesWhenSick: true },
      config: { position },
    });
    world.inject(faults.lag('b'));
    world.inject(faults.badDemotion('a', 'fails'), 20 * SECOND);
    world.inject(faults.sicken('a'));
    await world.until(() => !world.node('a').acts);
    world.node('a').service.sick = false;
    await settlesOn(world, 'a');
    expect(promotions(deeds)).toEqual(['promote a']);
  });

  test('a copy with more is kept when an operator names another node after the record is lost', async () => {
    const { world, deeds } = await start({
      nodes: { a: {}, b: {}, c: { lagMs: 0 } },
      service,
      config: { position },
    });
    world.inject(faults.lag('b'));
    await world.run(A_WHILE);
    await world.ask({ verb: 'release' });
    world.inject(faults.stepDown('a'));
    await world.ask({ verb: 'resume' });
    await world.run(A_WHILE);
    await world.ask({ verb: 'failover', to: 'b', allowNotReady: true });
    await world.run(A_WHILE);
    expect(deeds).not.toContain('follow c');
    expect(await needs(world)).toContainEqual({ code: 'rejoin', node: expect.any(String) });
  });

  test('an active that restarts empty is in doubt beside a kept copy, even if it was never seen to hold more', async () => {
    const { world, deeds } = await start({
      service: { ...service, restartsEmpty: true },
      config: { position },
    });
    world.inject(faults.lag('b'));
    world.inject(faults.restart('b', 20));
    await world.run(A_WHILE);
    await world.finish(world.operator.request({ verb: 'failover', to: 'b', allowNotReady: true }));
    // No client reaches it, so its position stays at 0.
    world.inject(faults.weather({ action: 'AssociateAddress', denied: 1 }));
    await world.until(() => world.shown.takeover?.step === 'placing' || world.shown.active === 'b');
    await world.run(5 * SECOND);
    world.inject(faults.restart('b', 20));
    await world.run(A_WHILE);
    expect([promotions(deeds), await needs(world)]).toEqual([['promote b'], [{ code: 'accept-loss' }]]);
  });

  test('one wild answer from the active is forgotten while it works on', async () => {
    const { world } = await start({ config: { position } });
    const { copy } = world.node('a');
    copy.showPosition = () => 1e15;
    await world.run(3 * SECOND);
    Reflect.deleteProperty(copy, 'showPosition');
    await world.run(15 * SECOND);
    expect((await world.status()).nodes.b.lag).toBeLessThan(10);
  });

  test('a probe that gives no number holds up no failover, and doctor names it', async () => {
    const { world } = await start({ config: { position: probeOf('/mistyped') } });
    expect(await doctor(world)).toMatchObject({ verdict: 'unknown', findings: [{ check: 'data' }] });
    world.inject(faults.crash('a'));
    expect(await settlesOn(world, 'b')).toBeLessThan(5 * SECOND);
  });
});

test('a switchover is refused while its target may be copying from a second active', async () => {
  const { world } = await start({ ...THREE_NODES, config: { position, mode: 'manual' } });
  world.inject(faults.activateByHand('c'));
  await world.run(A_WHILE);
  expect(await world.ask({ verb: 'switchover', to: 'b' })).toMatchObject(
    answer('refused', 'c acts as active too'),
  );
});

describe('the other standbys', () => {
  test('are not ready on a yes from before they were pointed at the active', async () => {
    const { world, deeds } = await start({
      ...THREE_NODES,
      service: { scripts: ['kill', 'follow'] },
      config: { ready },
    });
    const mend = world.inject(faults.badFollow('c'));
    world.inject(faults.crash('a'));
    await world.run(MINUTE);
    const { service } = world.node('c');
    const usual = service.start.bind(service);
    service.start = (script, ...rest) => {
      world.inject(faults.crash('b'));
      return usual(script, ...rest);
    };
    mend();
    await world.run(MINUTE);
    expect(promotions(deeds)).toEqual(['promote b']);
  });

  test.each(['switchover', 'crash'])(
    'follow one that had restarted and caught up again before a %s',
    async (move) => {
      const { world } = await start({
        nodes: { a: {}, b: { priority: 2 }, c: {} },
        service: { scripts: ['kill', 'follow'], restartsEmpty: true },
        config: { ready, position },
      });
      await world.run(2 * MINUTE);
      world.inject(faults.restart('b', 500));
      await world.run(7 * SECOND);
      if (move === 'crash') world.inject(faults.crash('a'));
      else await world.ask({ verb: 'switchover' });
      await settlesOn(world, 'b');
      await converges(world);
    },
  );

  test('are not pointed at a node that has copied an empty active while they were away', async () => {
    const { world, deeds } = await start({
      nodes: { a: {}, b: {}, c: {} },
      service: { scripts: ['follow'], restartsEmpty: true, remembersRole: true, writesWhenSick: true },
      config: { position },
    });
    const heal = world.inject(faults.partition('c'));
    const kept = rows(world, 'c');
    world.inject(faults.weather({ service: 'ssm', refused: 1 }), 14 * SECOND);
    world.inject(faults.restart('a', 20));
    await world.run(30);
    world.inject(faults.sicken('a'));
    await settlesOn(world, 'b');
    heal();
    await world.run(A_WHILE);
    expect([deeds.includes('follow c'), rows(world, 'c')]).toEqual([false, kept]);
  });

  const options = { ...THREE_NODES, service: { scripts: ['kill', 'follow'] }, config: { ready } };

  test.each(['switchover', 'failover'] as const)('are pointed at the new active after a %s', async (verb) => {
    const { world, deeds } = await start(options);
    await world.ask({ verb, to: 'b' });
    await converges(world);
    expect(deeds.filter((deed) => deed.startsWith('follow')).sort()).toEqual(['follow a', 'follow c']);
  });

  test('raise an alarm, and cannot take over, while that fails', async () => {
    const { world } = await start(options);
    world.inject(faults.badFollow('c'));
    await world.ask({ verb: 'switchover', to: 'b' });
    await world.run(A_WHILE);
    expect(await world.status()).toMatchObject({
      alarms: ['stuck'],
      needs: [{ code: 'repair-follow', node: 'c' }],
      nodes: { c: { ready: false } },
    });
    expect(await doctor(world)).toMatchObject({
      verdict: 'ready',
      findings: [{ severity: 'warning', node: 'c' }],
    });
    await converges(world);
  });
});

describe("a standby's old yes", () => {
  const options = { service: { scripts: ['kill', 'rejoin'], writesWhenSick: true }, config: { ready } };

  test('does not outlast a hidden active that goes on writing', async () => {
    const { world, deeds } = await start(options);
    world.inject(faults.partition('a'));
    world.inject(faults.weather({ service: 'ec2', dropped: 1 }), 2 * MINUTE);
    await world.run(4 * MINUTE);
    expect([deeds, world.active, await needs(world)]).toEqual([[], 'a', [{ code: 'accept-loss' }]]);
  });

  test('is gone from status within seconds of a no, while a sick active is paused', async () => {
    const { world, deeds } = await start(options);
    await world.ask({ verb: 'pause' });
    world.inject(faults.sicken('a'));
    await world.run(5 * SECOND);
    world.inject(faults.lag('b'));
    await world.run(7 * SECOND);
    expect((await world.status()).nodes.b.ready).toBe(false);
    await world.ask({ verb: 'resume' });
    await world.run(MINUTE);
    expect(deeds).toEqual([]);
  });

  test('lapses while a lost zone holds up the fence, and the answers lead the operator on', async () => {
    const { world } = await start({ service: { readyNeedsActive: true }, config: { ready } });
    world.inject(faults.failEc2InZone('east'));
    world.inject(faults.loseHost('a'));
    await world.run(MINUTE);
    const confirm = { verb: 'confirm-fenced', node: 'a' } as const;
    expect(await world.ask(confirm)).toMatchObject(answer('refused', '--allow-not-ready'));
    await world.finish(world.operator.request({ verb: 'failover', to: 'b', allowNotReady: true }));
    await world.run(5 * SECOND);
    expect(await world.ask(confirm)).toMatchObject(answer('done'));
    await world.until(() => world.node('b').acts, A_WHILE);
  });

  test.each(['1s', '10s'])(
    'is enough for a promotion after a prompt fence, but not for overwriting the old active (failAfter.unhealthy: %s)',
    async (unhealthy) => {
      const { world, deeds } = await start({ ...options, config: { ready, failAfter: { unhealthy } } });
      world.inject(faults.partition('a'), 30 * SECOND);
      await settlesOn(world, 'b');
      await world.run(MINUTE);
      expect(deeds).not.toContain('rejoin a');
      expect(await needs(world)).toEqual([{ code: 'rejoin', node: 'a' }]);
    },
  );

  test('allows no overwriting of an old active that was replaced without proof', async () => {
    const { world, deeds } = await start({
      ...options,
      addresses: [],
      config: { ready, fencing: { require: 'address', methods: ['demote'] } },
    });
    world.inject(faults.partition('a'), 30 * SECOND);
    await world.run(2 * MINUTE);
    expect([deeds.includes('rejoin a'), await needs(world)]).toEqual([
      false,
      [{ code: 'rejoin', node: 'a' }],
    ]);
  });

  test('and a level position allow no overwriting of an old active that will not step down', async () => {
    const { world, deeds } = await start({
      service: { scripts: ['rejoin'] },
      addresses: [],
      config: { ready, position, fencing: { require: 'address', methods: ['demote'] } },
    });
    world.inject(faults.badDemotion('a', 'fails'), 20 * SECOND);
    await world.ask({ verb: 'failover', to: 'b' });
    await world.run(2 * MINUTE);
    expect([deeds.includes('rejoin a'), await needs(world)]).toEqual([
      false,
      [{ code: 'rejoin', node: 'a' }],
    ]);
  });

  test('is not made up for by the position of an old active that has started afresh and written on', async () => {
    const service = { scripts: ['kill', 'rejoin'], restartsEmpty: true, remembersRole: true };
    const { world, deeds } = await start({
      service,
      config: { position, fencing: { require: 'isolated', methods: ['demote', 'isolate'] } },
    });
    await world.run(MINUTE);
    world.inject(faults.partition('a'), 30 * SECOND);
    await world.run(2 * SECOND);
    world.inject(faults.restart('a', 20));
    await world.run(2 * MINUTE);
    expect([deeds.includes('rejoin a'), await needs(world)]).toEqual([
      false,
      [{ code: 'rejoin', node: 'a' }],
    ]);
  });

  test('is not renewed by a node whose own promotion was given up', async () => {
    const { world, deeds } = await start(options);
    const mend = world.inject(faults.badPromotion('b', 'works-then-fails'));
    world.inject(faults.partition('a'), 40 * SECOND);
    await world.until(() => world.timesTold('has given up making b active') > 0);
    world.inject(faults.partition('b'), 6 * SECOND);
    mend();
    await world.run(2 * MINUTE);
    expect([promotions(deeds).length > 1, world.active, deeds.includes('rejoin a')]).toEqual([
      true,
      'b',
      false,
    ]);
  });

  test('holds for good once the active is dead, even if every watcher is replaced', async () => {
    const { world } = await start({ ...options, service: { ...options.service, readyNeedsActive: true } });
    await world.ask({ verb: 'pause' });
    world.inject(faults.crash('a'));
    await world.run(2 * SECOND);
    for (const { name } of world.watchers) world.inject(faults.killWatcher(name), 5 * MINUTE);
    await world.run(6 * MINUTE);
    await world.ask({ verb: 'resume' });
    await settlesOn(world, 'b');
    await converges(world);
  });
});

describe('the rejoin command', () => {
  const service = { scripts: ['kill', 'rejoin'] };

  test('waits for an operator if nothing showed the standby to be caught up, as doctor has warned', async () => {
    const { world, deeds } = await start({ service, restartMs: SECOND });
    world.inject(faults.lag('b'));
    expect(await doctor(world)).toMatchObject({
      verdict: 'unknown',
      unknownOfData: expect.stringContaining('no ready or position probe'),
      findings: [{ check: 'data', problem: expect.stringContaining('rejoin will wait for an operator') }],
    });
    world.inject(faults.crash('a'));
    const kept = rows(world, 'a');
    await world.run(MINUTE);
    expect(await world.status()).toMatchObject({ active: 'b', needs: [{ code: 'rejoin', node: 'a' }] });
    expect(await world.ask({ verb: 'release' })).toMatchObject(answer('done'));
    await world.ask({ verb: 'resume' });
    await world.run(A_WHILE);
    expect([deeds.includes('rejoin a'), rows(world, 'a')]).toEqual([false, kept]);
    expect(await world.ask({ verb: 'rejoin', node: 'a' })).toMatchObject(answer('done'));
    expect(deeds).toContain('rejoin a');
  });

  test.each([{ ready }, { position }, { rejoin: 'always' }])('runs by itself with %j', async (config) => {
    const { world, deeds } = await start({ service, config });
    await world.ask({ verb: 'switchover' });
    await converges(world);
    expect(deeds).toContain('rejoin a');
  });

  test('raises an alarm while it fails, even if another standby is ready', async () => {
    const { world } = await start({ ...THREE_NODES, service, config: { ready } });
    const model = world.node('a').service;
    const usual = model.start.bind(model);
    model.start = (script, epoch, exit, ...more) =>
      usual(script, epoch, script === 'rejoin' ? () => exit(7) : exit, ...more);
    await world.ask({ verb: 'switchover' });
    await world.run(A_WHILE);
    expect(await world.status()).toMatchObject({
      alarms: ['stuck'],
      needs: [{ code: 'repair-rejoin', node: 'a' }],
      reason: expect.stringContaining('the rejoin command failed'),
    });
    expect(await world.ask({ verb: 'rejoin', node: 'a' })).toMatchObject(
      answer('failed', 'keeps failing on a'),
    );
    model.start = usual;
    await converges(world);
  });

  test('is said to be needed once, however often the watchers hand over', async () => {
    const { world } = await start({
      service: { ...service, flushes: false },
      restartMs: 20 * SECOND,
      config: { position },
    });
    world.inject(faults.lag('b'));
    await world.run(5 * SECOND);
    world.inject(faults.crash('a'));
    await world.run(5 * MINUTE);
    expect(
      (await world.history()).filter(({ reason }) => reason.includes('writes that b never had')),
    ).toHaveLength(1);
  });

  test('is not run on an old active for being behind a node that someone else has promoted', async () => {
    const { world, deeds } = await start({
      service: { ...service, flushes: false },
      addresses: [],
      config: { position },
    });
    world.inject(faults.lag('b'));
    await world.run(3 * SECOND);
    for (const { name } of world.watchers) world.inject(faults.freezeWatcher(name, 8 * SECOND));
    world.inject(faults.stepDown('a'));
    world.inject(faults.activateByHand('b'));
    await world.run(MINUTE);
    expect(rows(world, 'b')).toBeGreaterThan(rows(world, 'a'));
    expect([deeds.includes('rejoin a'), await needs(world)]).toEqual([
      false,
      [{ code: 'rejoin', node: 'a' }],
    ]);
  });

  test('is not run on the word of a standby that may have been copying a second active', async () => {
    const { world, deeds } = await start({
      ...THREE_NODES,
      service: { ...service, flushes: false },
      config: { ready, mode: 'manual' },
    });
    world.inject(faults.activateByHand('c'));
    world.node('b').copy.pointAt(world.node('c'));
    await world.run(3 * A_WHILE);
    await world.ask({ verb: 'failover', to: 'b' });
    await world.run(A_WHILE);
    expect([deeds.includes('rejoin a'), await needs(world)]).toEqual([
      false,
      expect.arrayContaining([{ code: 'rejoin', node: 'a' }]),
    ]);
  });

  test('is not run on an active that wrote on out of sight before it died', async () => {
    const { world, deeds } = await start({ service, config: { position } });
    const heals = ['a', 'b'].map((node) => world.inject(faults.partition(node)));
    await world.run(A_WHILE);
    const revive = world.inject(faults.crash('a'));
    for (const heal of heals) heal();
    await settlesOn(world, 'b');
    revive();
    await world.run(A_WHILE);
    expect([deeds.includes('rejoin a'), await needs(world)]).toEqual([
      false,
      [{ code: 'rejoin', node: 'a' }],
    ]);
  });

  test.each([
    [{ ready }, '4s'],
    [{ ready, position }, '0s'],
  ])(
    'is not run on one that wrote on while cut off, though it is stopped early: %j',
    async (probes, stop) => {
      const { world } = await start({
        service: { scripts: ['rejoin'] },
        config: { ...probes, waitBefore: { stop } },
      });
      const heal = world.inject(faults.partition('a'));
      await settlesOn(world, 'b');
      heal();
      await world.run(MINUTE);
      expect(await needs(world)).toEqual([{ code: 'rejoin', node: 'a' }]);
    },
  );

  test('is not run on one that was cut off just before an operator asked for a failover', async () => {
    const { world } = await start({ service: { scripts: ['rejoin'] }, config: { ready, position } });
    const heal = world.inject(faults.partition('a'));
    await world.run(SECOND / 2);
    await world.ask({ verb: 'failover', to: 'b' });
    heal();
    await world.run(MINUTE);
    expect(await needs(world)).toEqual([{ code: 'rejoin', node: 'a' }]);
  });

  test.each([{ ready }, { ready, position }])(
    'is not run on one that wrote on, cut off from its standby, while its probes hung: %j',
    async (config) => {
      const { world, deeds } = await start({ service: { scripts: ['kill', 'rejoin'] }, config });
      const { service } = world.node('a');
      vi.spyOn(service, 'takesWrites', 'get').mockImplementation(() => service.state === 'active');
      const reconnect = world.inject(faults.cutFromPeers('a'));
      world.inject(faults.hang('a'));
      await settlesOn(world, 'b');
      reconnect();
      world.node('a').startService();
      await world.run(MINUTE);
      expect(deeds).not.toContain('rejoin a');
    },
  );

  test.each([1100, 1500, 2000])(
    'is not run on an old active that someone has promoted again just before its successor, with SSM %i ms late',
    async (lateMs) => {
      const { world, deeds } = await start({
        addresses: [],
        service: { scripts: ['kill', 'rejoin'] },
        config: { ready },
      });
      await world.finish(world.operator.request({ verb: 'switchover' }));
      await world.until(() => world.shown.takeover?.step === 'promoting');
      world.inject(faults.activateByHand('a'));
      world.inject(faults.loseAgent('a'), lateMs);
      await world.run(A_WHILE);
      expect(deeds).not.toContain('rejoin a');
    },
  );

  test('nor on one that comes back in its role before the promotion of its successor has returned', async () => {
    const { world, deeds } = await start({
      service: { scripts: ['kill', 'rejoin'], remembersRole: true },
      addresses: [],
      config: { ready },
    });
    delayExit(world, 'b', 'promote', 20 * SECOND);
    const revive = world.inject(faults.crash('a'));
    await world.until(() => world.node('b').acts);
    world.inject(faults.badDemotion('a', 'hangs'), 15 * SECOND);
    revive();
    await world.run(3 * A_WHILE);
    expect([acting(world), deeds.includes('rejoin a')]).toEqual([['b'], false]);
  });

  test('does not wait for a dead service to show its role', async () => {
    const { world, deeds } = await start({ service: { scripts: ['kill', 'rejoin'] }, config: { ready } });
    world.inject(faults.crash('a'));
    await world.until(() => world.node('b').serves);
    await world.run(SECOND / 2);
    expect(deeds).toContain('rejoin a');
    await settlesOn(world, 'b');
  });

  test('that SSM delivers again is refused by a node that has acted as active since', async () => {
    const { world, deeds } = await start({ service, config: { ready } });
    const a = world.node('a');
    const run = a.runGuard.bind(a);
    let rejoin;
    a.runGuard = (parameters) => run(parameters.action === 'rejoin' ? (rejoin = parameters) : parameters);
    await world.ask({ verb: 'switchover' });
    await world.run(2 * SECOND);
    world.inject(faults.activateByHand('a'));
    await world.run(5 * SECOND);
    expect(await world.finish(run(rejoin))).toContain('stale');
    expect(deeds.filter((deed) => deed === 'rejoin a')).toHaveLength(1);
  });

  test('is not asked for while an old active that is starting up may still show that it holds nothing more', async () => {
    // Without `follow` it would copy the new active as it starts, and its position would show nothing.
    const scripts = [...service.scripts, 'follow'];
    const { world, deeds } = await start({
      service: { scripts },
      config: { position },
      restartMs: 20 * SECOND,
    });
    world.inject(faults.hang('a'));
    await world.until(() => deeds.includes('rejoin a'));
    expect((await world.history()).filter(({ reason }) => reason.includes('may hold writes'))).toEqual([]);
  });

  test('that an operator asks for starts the instance, if that was stopped meanwhile', async () => {
    const { world, deeds } = await start({ service, addresses: [], config: { ready } });
    world.inject(faults.activateByHand('b'));
    await world.run(A_WHILE);
    world.inject(faults.stopByHand('b'));
    await world.run(5 * MINUTE);
    expect(await world.ask({ verb: 'rejoin', node: 'b' })).toMatchObject(answer('done'));
    expect(deeds).toContain('rejoin b');
  });

  test('is needed by a node that someone made active, and is not run on it unasked', async () => {
    const { world, deeds } = await start({ service, addresses: [], config: { ready } });
    world.inject(faults.activateByHand('b'));
    await world.run(A_WHILE);
    expect([deeds, await needs(world)]).toEqual([['demote b'], [{ code: 'rejoin', node: 'b' }]]);
    expect(await world.ask({ verb: 'switchover' })).toMatchObject(answer('refused'));
  });

  test('spares a node that came back from its crash as active, out of sight of everyone', async () => {
    const { world, deeds } = await start({
      service: { scripts: ['kill', 'rejoin'], remembersRole: true, readyNeedsActive: true },
      config: { ready },
    });
    const mendAgent = world.inject(faults.loseAgent('a'));
    const mendEc2 = world.inject(faults.weather({ service: 'ec2', refused: 1 }));
    const restart = world.inject(faults.crash('a'));
    await world.until(() => world.shown.takeover !== null);
    const reconnect = world.inject(faults.partition('a'));
    restart();
    await world.run(15 * SECOND);
    mendEc2();
    await world.until(() => world.active === 'b', MINUTE);
    for (const mend of [mendAgent, reconnect]) mend();
    await world.run(7 * MINUTE);
    expect([deeds.includes('rejoin a'), await needs(world)]).toEqual([
      false,
      [{ code: 'rejoin', node: 'a' }],
    ]);
  });

  test('spares a node that served for a while, though one watcher learned of its promotion only later', async () => {
    const { world, deeds } = await start({ service: { kind: 'cold', scripts: ['kill', 'rejoin'] } });
    const mendFirst = world.inject(
      faults.weather({ service: 'table', caller: bystander(world), refused: 1 }),
    );
    await world.run(A_WHILE);
    world.inject(faults.crash('a'));
    await world.until(() => world.node('b').acts);
    const mendAll = world.inject(faults.weather({ service: 'table', refused: 1 }));
    await world.run(A_WHILE);
    world.inject(faults.crash('b'));
    await world.run(3 * SECOND);
    for (const mend of [mendFirst, mendAll]) mend();
    await world.until(() => world.timesTold('has given up making b active') > 0, 5 * MINUTE);
    await world.run(MINUTE);
    expect([world.active, deeds.includes('rejoin b')]).toEqual(['a', false]);
    expect(await needs(world)).toEqual([{ code: 'rejoin', node: 'b' }]);
  });
});

describe('first contact', () => {
  test.each([
    ['an inverted role probe', { config: { role: probeOf('/standby') } }, 'is on a'],
    ['a role probe that never passes', { config: { role: probeOf('/mistyped') } }, 'only the probes say so'],
    [
      'that and no address',
      { addresses: [], config: { role: probeOf('/mistyped') } },
      'only the probes say so',
    ],
    [
      'a mistyped port',
      { addresses: [], service: { kind: 'cold' }, config: { health: { tcp: { port: 1 } } } },
      'set firstActive',
    ],
  ])('with %s moves nothing, and raises an alarm', async (_, options, words) => {
    const { world, deeds } = prepare({
      ...options,
      alreadyActive: ['a'],
      config: { ...options.config, firstActive: undefined },
    });
    await world.begin();
    await world.run(MINUTE);
    expect([deeds, world.active, (await doctor(world)).verdict]).toEqual([[], 'a', 'not-ready']);
    expect(await world.status()).toMatchObject({
      alarms: expect.arrayContaining(['stuck']),
      reason: expect.stringContaining(words),
    });
    await world.deploy({
      role: options.service ? undefined : probeOf('/active'),
      health: probeOf('/health'),
    });
    await world.run(A_WHILE);
    expect([deeds, (await world.status()).active]).toEqual([[], 'a']);
  });

  test.each(['warm', 'cold', 'systemd'])(
    'promotes the firstActive of a %s service, whatever the priorities',
    async (kind) => {
      const { world } = prepare({
        service: { kind },
        nodes: { a: { priority: 9 }, b: {} },
        config: { firstActive: 'b' },
      });
      await world.begin();
      await settlesOn(world, 'b');
    },
  );

  /** Adopts a, whose position is read some writes before that of b. */
  async function adoptBusyActive(config = {}, options = {}) {
    const service = { scripts: ['kill', 'rejoin', 'follow'] };
    const { world, deeds } = prepare({
      ...options,
      service,
      alreadyActive: ['a'],
      config: { position, ...config },
    });
    for (const node of world.nodes)
      node.service.answerMs = (path) => (path !== '/position' ? 550 : node.name === 'b' ? 400 : 2);
    const positions = vi.spyOn(world.node('b').copy, 'showPosition');
    await world.begin();
    await world.until(() => world.shown.active === 'a');
    return { world, deeds, lead: positions.mock.results.at(-1)?.value };
  }

  test.each(['auto', 'always'])(
    'holds nothing against a standby whose position is read after that of a busy active, with rejoin: %s',
    async (rejoin) => {
      const { world, deeds } = await adoptBusyActive({ rejoin });
      await world.run(A_WHILE);
      await converges(world);
      expect(deeds).toEqual([]);
    },
  );

  test.each([4000, 4250, 4500, 4750])(
    'nor if writes pause there for %i ms, and it then lags',
    async (pauseMs) => {
      const { world, lead } = await adoptBusyActive();
      const [a, b] = world.nodes;
      a.copy.rows.length = b.copy.rows.length = lead;
      const paused = vi.spyOn(a.service, 'takesWrites', 'get').mockReturnValue(false);
      await world.run(pauseMs);
      expect(world.timeline.text()).toContain('b: it may hold writes that the active never had');
      Object.assign(b.copy, { lagMs: 700 });
      paused.mockRestore();
      await world.run(A_WHILE);
      expect(await needs(world)).toEqual([]);
    },
  );

  test('nor if the active is cut off just then, and the standby is slow to copy it afterwards', async () => {
    const { world, lead } = await adoptBusyActive({ waitBefore: { stop: '2m' } });
    const [a, b] = world.nodes;
    b.copy.rows.length = lead;
    world.inject(faults.lag('b'), 14 * SECOND);
    world.inject(faults.hide('a', 'east', 'west'), 12 * SECOND);
    await world.run(MINUTE);
    expect([world.active, await needs(world)]).toEqual([a.name, []]);
  });

  test('does not take such a standby to follow the next active', async () => {
    const { world } = await adoptBusyActive({}, THREE_NODES);
    await world.run(SECOND);
    world.inject(faults.crash('a'));
    await settlesOn(world, 'c');
    await world.run(A_WHILE);
    expect(await needs(world)).toContainEqual({ code: 'rejoin', node: 'b' });
  });

  test.each([12, 15])(
    'keeps a standby that is %i rows ahead, though the active soon has as many',
    async (length) => {
      const service = { scripts: ['rejoin', 'follow'] };
      const { world } = prepare({ service, alreadyActive: ['a'], config: { position } });
      const { copy } = world.node('b');
      copy.rows = Array.from({ length }, () => ({ at: 0, term: copy.term }));
      copy.hasActed = true;
      await world.begin();
      await world.run(A_WHILE);
      expect(await needs(world)).toEqual([{ code: 'rejoin', node: 'b' }]);
    },
  );

  test('goes on keeping the copy of a second active that acts again, even with rejoin: always', async () => {
    const { world, deeds } = prepare({
      service: { scripts: ['rejoin', 'follow'] },
      alreadyActive: ['a', 'b'],
      addresses: [],
      config: { position, rejoin: 'always' },
    });
    await world.begin();
    for (const fault of [faults.stepDown('b'), faults.activateByHand('b')]) {
      await world.run(A_WHILE);
      world.inject(fault);
    }
    await world.run(A_WHILE);
    expect(deeds).toEqual(['demote b']);
  });

  test('keeps the copy of a second active that has become a standby before the first is adopted', async () => {
    const { world, deeds } = prepare({
      service: { scripts: ['rejoin', 'follow'] },
      alreadyActive: ['a', 'b'],
      config: { ready },
    });
    await world.begin();
    await world.run(A_WHILE);
    world.inject(faults.stepDown('b'));
    await world.run(A_WHILE);
    expect([world.active, deeds, await needs(world)]).toEqual(['a', [], [{ code: 'rejoin', node: 'b' }]]);
  });

  test('keeps the copy of a second active that became a standby while the other had yet to be heard', async () => {
    const { world, deeds } = prepare({
      service: { scripts: ['rejoin', 'follow'] },
      alreadyActive: ['a', 'b'],
    });
    world.inject(faults.hang('a'), 3 * SECOND);
    await world.begin();
    await world.run(2 * SECOND);
    world.inject(faults.stepDown('b'));
    await world.run(A_WHILE);
    expect([world.active, deeds, await needs(world)]).toEqual(['a', [], [{ code: 'rejoin', node: 'b' }]]);
  });

  test('keeps the copy of a second active, though the one that is named has got further', async () => {
    const { world, deeds } = prepare({
      service: { scripts: ['rejoin'] },
      alreadyActive: ['a', 'b'],
      addresses: [],
      config: { position },
    });
    await world.begin();
    await world.run(A_WHILE);
    await world.ask({ verb: 'failover', to: 'a' });
    await world.run(A_WHILE);
    expect([deeds.includes('rejoin b'), await needs(world)]).toEqual([
      false,
      [{ code: 'rejoin', node: 'b' }],
    ]);
  });

  test('holds nothing against a standby that only a mistyped probe has shown as active', async () => {
    const { world } = prepare({ service: { scripts: ['rejoin'] }, alreadyActive: ['a'] });
    await world.begin({ role: probeOf('/position') });
    await world.run(A_WHILE);
    await world.deploy({});
    await converges(world);
  });

  test.each(['warm', 'cold'])(
    'remembers a second %s active across a change of the health probe',
    async (kind) => {
      const { world } = prepare({ service: { kind, scripts: ['rejoin'] }, alreadyActive: ['a', 'b'] });
      await world.begin();
      await world.run(3 * SECOND);
      world.inject(faults.hide('b'), 5 * SECOND);
      world.inject(faults.stepDown('b'));
      await world.run(2 * SECOND);
      await world.deploy({ health: probeOf('/health/deep') });
      await world.run(A_WHILE);
      expect(await needs(world)).toEqual([{ code: 'rejoin', node: 'b' }]);
    },
  );

  test('remembers one across a mistyped role probe that is put right again', async () => {
    const { world } = prepare({
      service: { scripts: ['rejoin'] },
      alreadyActive: ['a', 'b'],
      config: { firstActive: undefined },
    });
    await world.begin();
    await world.run(3 * SECOND);
    await world.deploy({ role: probeOf('/mistyped') });
    await world.run(A_WHILE);
    world.inject(faults.stepDown('b'));
    await world.deploy({});
    await world.run(A_WHILE);
    expect(await needs(world)).toEqual([{ code: 'rejoin', node: 'b' }]);
  });

  test('runs no command on the real active that an inverted probe has shown in both roles', async () => {
    const { world, deeds } = prepare({
      addresses: [],
      service: { scripts: ['kill', 'follow'] },
      config: { firstActive: undefined },
    });
    await world.begin({ role: probeOf('/standby') });
    await world.run(A_WHILE);
    world.inject(faults.activateByHand('a'));
    await world.run(A_WHILE);
    expect([deeds, await needs(world)]).toEqual([[], [{ code: 'rejoin', node: 'a' }]]);
  });

  test('goes on asking for another node while a firstActive that has failed is tried again', async () => {
    const { world, deeds } = prepare();
    world.inject(faults.badPromotion('a', 'hangs'));
    await world.begin();
    await world.until(() => promotions(deeds).length === 2, 10 * MINUTE);
    await world.run(5 * SECOND);
    expect(await needs(world)).toEqual([{ code: 'name-active' }]);
    expect(await world.ask({ verb: 'failover', to: 'b' })).toMatchObject({ outcome: 'done' });
  });

  test('and begins to ask if another becomes fit only then', async () => {
    const { world, deeds } = prepare();
    world.inject(faults.badPromotion('a', 'hangs'));
    await world.begin();
    await world.until(() => promotions(deeds).length === 1);
    const mend = world.inject(faults.sicken('b'));
    await world.until(() => promotions(deeds).length === 2, 10 * MINUTE);
    mend();
    await world.run(20 * SECOND);
    expect(await needs(world)).toEqual([{ code: 'name-active' }]);
  });

  test('keeps the writes of a second active that is there before any standby has been seen', async () => {
    const { world, deeds } = prepare({
      ...THREE_NODES,
      addresses: [],
      service: { kind: 'cold', promoteMs: 1800, scripts: ['kill', 'rejoin'] },
    });
    await world.begin();
    await world.until(() => world.node('a').acts);
    world.inject(faults.activateByHand('c'));
    await world.run(MINUTE);
    expect([world.node('c').acts, deeds.includes('rejoin c')]).toEqual([false, false]);
  });

  test('does not go by firstActive once another node has served', async () => {
    const { world, deeds } = prepare();
    await world.begin();
    await settlesOn(world, 'a');
    await world.ask({ verb: 'switchover' });
    await world.ask({ verb: 'release' });
    world.inject(faults.stepDown('b'));
    await world.ask({ verb: 'resume' });
    await world.run(A_WHILE);
    expect([promotions(deeds), await needs(world)]).toEqual([
      ['promote a', 'promote b'],
      [{ code: 'name-active' }],
    ]);
  });
});

test.each(['Understudy', 'an operator'])(
  'a late follow spares what a second active wrote, once %s has demoted it',
  async (who) => {
    const { world, deeds } = await start({
      ...THREE_NODES,
      service: { scripts: ['kill', 'follow', 'rejoin'] },
    });
    world.inject(faults.crash('a'));
    await world.until(() => world.node('b').acts);
    const mend = world.inject(faults.hazards({ lateChance: 1, lateness: [20 * SECOND, 20 * SECOND] }));
    await world.run(3 * SECOND);
    mend();
    if (who === 'an operator') await world.ask({ verb: 'pause' });
    world.inject(faults.activateByHand('c'));
    await world.run(3 * SECOND);
    if (who === 'an operator') await world.ask({ verb: 'fence', node: 'c' });
    await world.run(MINUTE);
    expect([acting(world), deeds.includes('follow c')]).toEqual([['b'], false]);
  },
);

test.each(['refused', 'silent', 'unwatched'])(
  'rejoin spares an old active whose position was %s before it died',
  async (how) => {
    const { world, deeds } = await start({ service: { scripts: ['kill', 'rejoin'] }, config: { position } });
    const { service } = world.node('a');
    const usual = service.answer.bind(service);
    if (how === 'unwatched')
      for (const { name } of world.watchers) world.inject(faults.freezeWatcher(name, 15 * SECOND));
    else service.answer = (path) => (path === '/position' && service.state === 'active' ? how : usual(path));
    await world.run(2 * SECOND);
    world.inject(faults.lag('b'));
    await world.run(A_WHILE);
    const revive = world.inject(faults.crash('a'));
    await settlesOn(world, 'b');
    revive();
    await world.run(40 * SECOND);
    expect([deeds.includes('rejoin a'), await needs(world)]).toEqual([
      false,
      [{ code: 'rejoin', node: 'a' }],
    ]);
  },
);

test.each([
  ['follow', 'watched'],
  ['follow', 'unwatched'],
  ['rejoin', 'unwatched'],
] as const)(
  '%s spares an old active that came back empty out of sight, and wrote: %s',
  async (script, how) => {
    const { world, deeds } = await start({
      service: { scripts: ['kill', script], restartsEmpty: true, remembersRole: true },
      config: { position, fencing: { require: 'isolated', allowDestructiveStop: false } },
    });
    await world.run(MINUTE);
    if (how === 'unwatched')
      for (const { name } of world.watchers) world.inject(faults.killWatcher(name), 2 * SECOND);
    const reconnect = world.inject(faults.partition('a'));
    world.inject(faults.restart('a', 200));
    await settlesOn(world, 'b');
    reconnect();
    await world.run(MINUTE);
    expect(deeds).not.toContain(`${script} a`);
    expect(await needs(world)).toEqual([{ code: 'rejoin', node: 'a' }]);
  },
);

test.each([
  ['b', 'works'],
  ['c', 'hangs'],
] as const)(
  'the furthest standby is tried once more after it was lost while being promoted: %s serves if that %s',
  async (node, how) => {
    const { world, deeds } = await start({
      nodes: { a: {}, b: { priority: 1 }, c: { priority: 2, lagMs: 1200 } },
      service: { scripts: ['kill'], flushes: false },
      config: { position, fencing: { require: 'address' } },
    });
    // An earlier failure does not use that try up.
    world.inject(faults.badPromotion('b', 'fails'), A_WHILE);
    await world.ask({ verb: 'switchover', to: 'b' });
    await world.run(2 * MINUTE);
    deeds.length = 0;
    const mend = world.inject(faults.badPromotion('b', 'hangs'));
    world.inject(faults.crash('a'));
    await world.until(() => world.shown.takeover?.step === 'promoting');
    const returns = [faults.loseHost('b'), faults.partition('c')].map((fault) => world.inject(fault));
    await world.until(() => world.timesTold('has given up making b active') > 1);
    await world.ask({ verb: 'pause' });
    for (const heal of [mend, ...returns]) heal();
    world.inject(faults.badPromotion('b', how));
    await world.run(2 * MINUTE);
    await world.ask({ verb: 'resume' });
    await world.until(() => world.active === node, 3 * MINUTE);
    expect(promotions(deeds).filter((deed) => deed === 'promote b')).toHaveLength(1);
  },
);

describe('a node that is made active by hand while the health probe is mistyped', () => {
  async function strayed() {
    const started = await start({
      ...THREE_NODES,
      addresses: [],
      service: { scripts: ['kill', 'rejoin'] },
      config: { position },
    });
    const { world } = started;
    await world.deploy({ health: probeOf('/mistyped') });
    world.inject(faults.activateByHand('c'));
    await world.run(A_WHILE);
    return started;
  }

  test('has its copy kept once the probe is mended, though it is a standby again by then', async () => {
    const { world } = await strayed();
    world.inject(faults.stepDown('c'));
    await world.run(A_WHILE);
    await world.deploy({});
    await world.run(A_WHILE);
    expect([world.active, await needs(world)]).toEqual(['a', [{ code: 'rejoin', node: 'c' }]]);
  });

  test('is not promoted when the active has died, and the active keeps its copy', async () => {
    const { world, deeds } = await strayed();
    for (const fault of [faults.lag('b'), faults.crash('a'), faults.stepDown('c')]) {
      world.inject(fault);
      await world.run(5 * SECOND);
    }
    await world.deploy({});
    await world.run(MINUTE);
    expect(deeds.filter((deed) => ['promote c', 'rejoin a'].includes(deed))).toEqual([]);
  });

  test('is not chosen for an operator who accepts a loss and names no node', async () => {
    const { world, deeds } = await strayed();
    for (const fault of [faults.crash('b'), faults.crash('a'), faults.stepDown('c')]) {
      world.inject(fault);
      await world.run(5 * SECOND);
    }
    await world.deploy({});
    await world.run(MINUTE);
    expect(await world.ask({ verb: 'failover', allowNotReady: true })).toMatchObject(answer('refused'));
    expect(promotions(deeds)).toEqual([]);
  });

  test('does not put itself, or a standby that copied it, ahead of the active', async () => {
    const { world, deeds } = await strayed();
    for (const fault of [faults.lag('a'), faults.stepDown('a')]) world.inject(fault);
    await world.run(A_WHILE);
    world.inject(faults.stepDown('c'));
    await world.run(A_WHILE);
    await world.deploy({});
    await world.run(A_WHILE);
    expect([promotions(deeds), deeds.includes('rejoin c')]).toEqual([['promote a'], false]);
  });
});

const roleByCommand = { role: { command: '/active' } };
const outOfSight = faults.hide('a', 'east', 'west');

test.each([
  ['in sight', {}, undefined],
  ['out of sight', {}, outOfSight],
  ['out of sight, with a command as its health probe', { health: { command: '/health' } }, outOfSight],
  ['with a command as its role probe', roleByCommand, undefined],
])(
  'a rejoin that has waited in SSM spares a dead active that has come back as active %s',
  async (_how, config, trouble) => {
    const { world, deeds } = await start({
      addresses: [],
      service: { scripts: ['kill', 'rejoin'], remembersRole: true },
      config: { ready, ...config },
    });
    const revive = world.inject(faults.crash('a'));
    await world.until(() => world.shown.takeover?.step === 'promoting');
    world.inject(faults.loseAgent('a'), 8 * SECOND);
    await world.until(() => world.active === 'b' && !world.shown.takeover);
    await world.run(SECOND);
    if (trouble) world.inject(trouble, 30 * SECOND);
    revive();
    await world.run(90 * SECOND);
    expect([deeds.includes('rejoin a'), await needs(world)]).toEqual([
      false,
      [{ code: 'rejoin', node: 'a' }],
    ]);
  },
);

describe('an old active that runs but does not show its role', () => {
  const slowRole = faults.answerSlowly('a', (path) => (path === '/active' ? 10 * MINUTE : 2));

  async function unread(config, fault) {
    const started = await start({
      ...THREE_NODES,
      service: { scripts: ['kill', 'rejoin'] },
      config: { ready, ...config },
    });
    const { world } = started;
    const revive = world.inject(faults.crash('a'));
    await world.until(() => world.shown.takeover?.step === 'promoting');
    world.inject(faults.loseAgent('a'), 8 * SECOND);
    const mend = world.inject(fault);
    revive();
    await world.run(2 * MINUTE);
    return { ...started, mend };
  }

  test.each([
    ['its role probe hangs', {}, slowRole],
    ['its role command hangs', roleByCommand, slowRole],
    ['it listens on the loopback address alone', {}, faults.listenLocally('a')],
  ])('is overwritten when an operator says so, if %s', async (_how, config, fault) => {
    const { world, deeds } = await unread(config, fault);
    expect([deeds.includes('rejoin a'), await needs(world)]).toEqual([
      false,
      [{ code: 'rejoin', node: 'a' }],
    ]);
    expect(await world.ask({ verb: 'rejoin', node: 'a' })).toMatchObject(answer('done'));
    expect(deeds).toContain('rejoin a');
  });

  test('rejoins by itself once it shows that it is a standby', async () => {
    const { world, deeds, mend } = await unread({}, slowRole);
    mend();
    await world.run(2 * MINUTE);
    expect([deeds.includes('rejoin a'), await needs(world)]).toEqual([true, []]);
  });

  test.each([faults.crash, faults.hang, faults.loseHost])(
    'keeps its copy, as the operator was told, when it fails afterwards: %#',
    async (fault) => {
      const { world, deeds } = await unread({}, slowRole);
      world.inject(fault('a'));
      await world.run(2 * MINUTE);
      expect(deeds).not.toContain('rejoin a');
      expect(await needs(world)).toContainEqual({ code: 'rejoin', node: 'a' });
    },
  );

  test('keeps its copy if a second active is found meanwhile', async () => {
    const { world, deeds, mend } = await unread({}, slowRole);
    world.inject(faults.activateByHand('c'));
    await world.run(A_WHILE);
    mend();
    await world.run(2 * MINUTE);
    expect(deeds).not.toContain('rejoin a');
    expect(await needs(world)).toContainEqual({ code: 'rejoin', node: 'a' });
  });
});

describe('a standby that acts as active while no command reaches it', () => {
  async function unreachable(script = 'rejoin') {
    const started = await start({
      service: { scripts: ['kill', script] },
      config: { position, waitBefore: { stop: '2m' } },
    });
    return { ...started, reconnect: started.world.inject(faults.loseAgent('b')) };
  }

  test('is pointed at the active again, though an operator had begun to fence it before', async () => {
    const { world, deeds, reconnect } = await unreachable('follow');
    deeds.length = 0;
    const fenced = world.ask({ verb: 'fence', node: 'b' });
    await world.run(2 * SECOND);
    for (const fault of [faults.activateByHand('b'), faults.stepDown('b')]) {
      world.inject(fault);
      await world.run(3 * SECOND);
    }
    reconnect();
    await fenced;
    await world.ask({ verb: 'rejoin', node: 'b' });
    await world.run(A_WHILE);
    expect(deeds).toContain('follow b');
  });

  test('is refused a rejoin until it has been fenced', async () => {
    const { world, deeds, reconnect } = await unreachable();
    world.inject(faults.activateByHand('b'));
    await world.run(3 * SECOND);
    expect(await world.ask({ verb: 'rejoin', node: 'b' })).toMatchObject(answer('refused'));
    reconnect();
    await world.run(MINUTE);
    expect(await world.ask({ verb: 'rejoin', node: 'b' })).toMatchObject(answer('done'));
    expect(deeds).toContain('rejoin b');
  });
});

test('a node whose position went down as it rejoined is preferred at once if it is the furthest', async () => {
  const { world } = await start({
    nodes: { a: {}, b: { priority: 2 }, c: { lagMs: 1200 } },
    service: { scripts: ['kill', 'rejoin', 'follow'], flushes: false },
    config: { position },
  });
  const catchUps = ['b', 'c'].map((node) => world.inject(faults.lag(node)));
  await world.run(MINUTE);
  await world.ask({ verb: 'failover', to: 'b', allowNotReady: true });
  for (const catchUp of catchUps) catchUp();
  await world.run(A_WHILE);
  await world.ask({ verb: 'rejoin', node: 'a' });
  await world.run(3 * SECOND);
  world.inject(faults.lag('a'));
  world.inject(faults.lag('c'));
  await world.run(SECOND);
  world.inject(faults.sicken('b'));
  await settlesOn(world, 'a');
});

test('follow spares an old active that holds more, though it acts again during the promotion', async () => {
  const { world, deeds } = await start({
    service: { scripts: ['kill', 'follow'], remembersRole: true },
    config: { position },
  });
  delayExit(world, 'b', 'promote', 5 * SECOND);
  world.inject(faults.lag('b'));
  await world.run(5 * SECOND);
  const revive = world.inject(faults.crash('a'));
  await world.until(() => world.node('b').acts);
  revive();
  await world.run(2 * A_WHILE);
  expect([deeds.includes('follow a'), await needs(world)]).toEqual([false, [{ code: 'rejoin', node: 'a' }]]);
});

test('and one that wrote on out of sight, though its successor has since written more', async () => {
  const { world, deeds } = await start({
    service: { scripts: ['kill', 'follow'], flushes: false },
    config: { position, fencing: { require: 'address' }, timeouts: { start: '8s' } },
  });
  const heal = world.inject(faults.partition('a'));
  await world.until(() => world.shown.takeover?.step === 'promoting');
  const show = world.inject(faults.hide('b'));
  await world.until(() => world.timesTold('has given up making b active') > 0);
  heal();
  show();
  await world.until(() => !world.node('a').acts && !world.node('b').acts);
  await world.ask({ verb: 'failover', to: 'b', allowNotReady: true });
  await world.run(MINUTE);
  expect([world.active, deeds.includes('follow a')]).toEqual(['b', false]);
});

test('and one whose number is lower than that of the kept copy which an operator goes back to', async () => {
  const { world, deeds } = await start({
    service: { scripts: ['kill', 'follow'], flushes: false },
    config: { position },
  });
  const heal = world.inject(faults.cutFromPeers('b'));
  await world.run(MINUTE);
  world.inject(faults.crash('a'));
  await settlesOn(world, 'b');
  heal();
  world.node('a').startService();
  await world.run(A_WHILE);
  await world.ask({ verb: 'failover', to: 'a', allowNotReady: true });
  await world.run(A_WHILE);
  expect([deeds.includes('follow b'), await needs(world)]).toEqual([false, [{ code: 'rejoin', node: 'b' }]]);
});

test('and one that is out of sight when a promotion is tried for the second time', async () => {
  const { world, deeds } = await start({ service: { scripts: ['kill', 'follow'] }, config: { position } });
  const { service } = world.node('b');
  service.promotion = 'works-then-hangs';
  world.inject(faults.lag('b'));
  await world.run(5 * SECOND);
  const revive = world.inject(faults.crash('a'));
  await world.until(() => world.timesTold('has given up making b active') > 0);
  service.promotion = 'works';
  await world.run(A_WHILE);
  await settlesOn(world, 'b');
  revive();
  await world.run(2 * A_WHILE);
  expect([deeds.includes('follow a'), await needs(world)]).toEqual([false, [{ code: 'rejoin', node: 'a' }]]);
});

test('rejoin spares an active that is promoted again, and takes writes out of sight', async () => {
  const { world, deeds } = await start({
    service: { scripts: ['rejoin'], promoteMs: 800 },
    config: { ready, position },
  });
  world.inject(faults.restart('a', 20));
  await world.until(() => deeds.includes('promote a'));
  const heal = world.inject(faults.partition('a'));
  await settlesOn(world, 'b');
  heal();
  await world.run(MINUTE);
  expect([deeds.includes('rejoin a'), await needs(world)]).toEqual([false, [{ code: 'rejoin', node: 'a' }]]);
});

test.each([100, 300])(
  'an active that thaws %i ms before its kill leaves its standby ready',
  async (earlyMs) => {
    const { world, deeds } = await start({
      service: { readyNeedsActive: true, restartsEmpty: true },
      config: { ready, position, health: { tcp: { port: PORT } } },
    });
    const thaw = world.inject(faults.hang('a'));
    world.inject(faults.badDemotion('a', 'hangs'));
    await world.until(() => deeds.includes('demote a'));
    await world.run(SECOND - earlyMs);
    thaw();
    await world.until(() => deeds.includes('kill a'));
    await settlesOn(world, 'b');
    expect(promotions(deeds)).toEqual(['promote b']);
  },
);

test('a standby that was never compared, and has acted as active in a pause, still gets rejoin', async () => {
  const { world, deeds } = await start({
    ...THREE_NODES,
    service: { scripts: ['kill', 'rejoin', 'follow'] },
    config: { position, rejoin: 'always' },
  });
  world.inject(faults.lag('c'));
  const show = world.inject(faults.hide('c'));
  await world.run(A_WHILE);
  world.inject(faults.crash('a'));
  await settlesOn(world, 'b');
  await world.ask({ verb: 'pause' });
  world.inject(faults.activateByHand('c'));
  show();
  await world.run(5 * SECOND);
  world.inject(faults.stepDown('c'));
  await world.run(5 * SECOND);
  await world.ask({ verb: 'resume' });
  await world.run(A_WHILE);
  expect(deeds).toContain('rejoin c');
});

test('follow spares a further standby that is out of sight when a promotion is tried again', async () => {
  const { world, deeds } = await start({
    ...THREE_NODES,
    service: { scripts: ['kill', 'follow'], restartsEmpty: true },
    config: { position },
  });
  const { service } = world.node('b');
  service.promotion = 'works-then-hangs';
  world.inject(faults.lag('b'));
  await world.run(5 * SECOND);
  const reconnect = world.inject(faults.partition('c'));
  await world.run(5 * SECOND);
  world.inject(faults.crash('a'));
  await world.until(() => world.timesTold('has given up making b active') > 0);
  service.promotion = 'works';
  await world.run(A_WHILE);
  await settlesOn(world, 'b');
  reconnect();
  await world.run(2 * A_WHILE);
  expect(deeds).not.toContain('follow c');
  expect(await needs(world)).toContainEqual({ code: 'rejoin', node: 'c' });
});

test('the yes of a standby that has restarted does not let rejoin overwrite the old active', async () => {
  const { world, deeds } = await start({
    ...THREE_NODES,
    service: { scripts: ['kill', 'rejoin'], restartsEmpty: true, flushes: false },
    config: { ready, mode: 'manual' },
  });
  world.inject(faults.lag('c'));
  await world.run(2 * A_WHILE);
  world.inject(faults.stepDown('a'));
  world.inject(faults.restart('b', 4 * SECOND));
  world.node('b').copy.pointAt(undefined);
  await world.run(A_WHILE);
  await world.ask({ verb: 'failover', to: 'b', allowNotReady: true });
  await world.run(A_WHILE);
  expect([deeds.includes('rejoin a'), await needs(world)]).toEqual([false, [{ code: 'rejoin', node: 'a' }]]);
});

test('follow spares a standby that has copied an active which came back empty', async () => {
  const { world, deeds } = await start({
    ...THREE_NODES,
    service: { scripts: ['kill', 'follow'], restartsEmpty: true, remembersRole: true },
    config: { position, mode: 'manual' },
  });
  world.inject(faults.lag('b'));
  world.inject(faults.restart('a', 2 * SECOND));
  await world.run(4 * SECOND);
  world.inject(faults.crash('a'));
  await world.run(2 * SECOND);
  await world.ask({ verb: 'failover', to: 'b', allowNotReady: true });
  await world.run(A_WHILE);
  expect([deeds.includes('follow c'), await needs(world)]).toEqual([false, [{ code: 'rejoin', node: 'c' }]]);
});

test('an active that restarts intact is not kept out by the lead of a standby that has yet to follow it', async () => {
  const { world } = await start({
    ...THREE_NODES,
    service: { scripts: ['kill', 'follow'] },
    config: { position },
  });
  world.inject(faults.badFollow('c'));
  world.inject(faults.crash('a'));
  await settlesOn(world, 'b');
  await world.run(3 * SECOND);
  // As if it had gone on copying an earlier active.
  const { copy } = world.node('c');
  copy.showPosition = () => 1000;
  world.inject(faults.restart('b', 2 * SECOND));
  await world.run(A_WHILE);
  expect(world.active).toBe('b');
});

test('a new instance of a cold service gets its data from rejoin before it can take over', async () => {
  const { world } = await start({ service: { kind: 'cold', scripts: ['rejoin'] } });
  world.inject(faults.terminate('b'));
  world.nodes[1] = world.launch('b');
  await world.deploy({});
  await world.run(A_WHILE);
  expect(await world.ask({ verb: 'switchover' })).toMatchObject(answer('refused'));
  expect(await world.ask({ verb: 'rejoin', node: 'b' })).toMatchObject(answer('done'));
  await world.run(3 * SECOND);
  expect(await world.ask({ verb: 'switchover' })).toMatchObject(answer('done'));
  expect(rows(world, 'b')).toBeGreaterThan(40);
});

describe('a standby that has missed writes is not ready on a yes from after the active died', () => {
  /** The active a dies empty while b is away. Only c, which is drained, still has the data. */
  async function missWrites(fault, config = {}, whileAway = (_world) => Promise.resolve()) {
    const { world, deeds } = await start({
      ...THREE_NODES,
      service: { restartsEmpty: true, scripts: ['kill', 'rejoin'] },
      config: { ready, ...config },
    });
    await world.ask({ verb: 'drain', node: 'c' });
    const comeBack = world.inject(fault('b'));
    await whileAway(world);
    await world.run(3 * A_WHILE);
    world.inject(faults.crash('a'));
    await world.run(SECOND);
    return { world, deeds, comeBack };
  }

  async function expectNoPromotion({ world, deeds, comeBack }) {
    comeBack();
    await world.run(4 * A_WHILE);
    expect([promotions(deeds), await needs(world)]).toEqual([[], [{ code: 'accept-loss' }]]);
  }

  test.each([
    ['down', faults.crash, {}],
    ['down, in a group with positions', faults.crash, { position }],
    ['lost with its host', faults.loseHost, {}],
    ['frozen', faults.hang, {}],
    ['frozen behind a tcp probe', faults.hang, { health: { tcp: { port: PORT } } }],
  ])('if it was %s', async (_, fault, config) => expectNoPromotion(await missWrites(fault, config)));

  test('if it was still catching up when the watchers handed over', async () => {
    const missed = await missWrites(faults.lag, {}, async (world) => {
      world.inject(faults.restart('b', 4 * SECOND));
      await world.run(MINUTE);
    });
    await expectNoPromotion(missed);
  });

  test('though every watcher starts afresh', async () => {
    const missed = await missWrites(faults.hang);
    const { world } = missed;
    for (const { name } of world.watchers) world.inject(faults.killWatcher(name), 10 * SECOND);
    await world.run(3 * A_WHILE);
    await expectNoPromotion(missed);
  });
});

test('a failed switchover is not rolled back to an old active that has died meanwhile', async () => {
  const { world, deeds } = await start({
    ...THREE_NODES,
    service: { scripts: ['kill'], restartsEmpty: true },
    config: { ready, position },
  });
  void world.operator.request({ verb: 'switchover', to: 'b' }).catch(() => undefined);
  await world.until(() => world.shown.takeover !== null);
  world.inject(faults.hang('a'));
  world.inject(faults.crash('b'));
  await world.until(() => world.shown.takeover?.cause === 'rollback');
  world.inject(faults.crash('a'));
  await world.run(A_WHILE);
  expect(promotions(deeds)).not.toContain('promote a');
  expect([world.timesTold('a is being promoted'), world.shown.active]).toEqual([0, 'c']);
});

test('a long rejoin is not begun again because another node has acted as active', async () => {
  const { world } = await start({
    ...THREE_NODES,
    service: { scripts: ['kill', 'rejoin'] },
    config: { ready },
  });
  const { service } = world.node('a');
  const run = service.start.bind(service);
  let rejoins = 0;
  service.start = (script, ...rest) => {
    if (script !== 'rejoin') return run(script, ...rest);
    rejoins++;
    return world.time.after(20 * SECOND, () => run(script, ...rest));
  };
  await world.ask({ verb: 'switchover', to: 'b' });
  await world.run(5 * SECOND);
  world.inject(faults.activateByHand('c'));
  await world.run(30 * SECOND);
  expect([rejoins, (await world.status()).nodes.a.role]).toEqual([1, 'standby']);
});

test('an old active that holds more gets the role back, though EC2 had been asked to stop it', async () => {
  const { world } = await start({ config: { position } });
  world.inject(faults.lag('b'));
  await world.run(3 * SECOND);
  world.inject(faults.weather({ action: 'StopInstances', throttled: 1 }), 30 * SECOND);
  world.inject(faults.loseHost('a'), 15 * SECOND);
  await world.run(MINUTE);
  expect([world.active, await needs(world)]).toEqual(['a', []]);
});

test('a standby is not ready on a first yes that comes after its new active has died', async () => {
  const { world, deeds } = await start({
    ...THREE_NODES,
    service: { scripts: ['kill', 'rejoin', 'follow'], restartsEmpty: true },
    config: { ready },
  });
  const mend = world.inject(faults.badFollow('a'));
  await world.ask({ verb: 'switchover', to: 'b' });
  await world.run(A_WHILE);
  mend();
  await world.until(
    () => world.node('a').copy.upstream === world.node('b') && world.timesTold('a now follows b') > 0,
  );
  world.inject(faults.crash('b'));
  await world.run(A_WHILE);
  expect(promotions(deeds)).toEqual(['promote b', 'promote c']);
});

test('a sick active is not called fenced, nor may an operator say that it is, while it acts as active', async () => {
  const { world } = await start({ service: { scripts: [] }, config: { fencing: { methods: ['demote'] } } });
  world.inject(faults.badDemotion('a', 'fails'));
  world.inject(faults.sicken('a'));
  await world.run(A_WHILE);
  expect((await world.status()).nodes.a.role).toBe('fencing');
  expect(await world.ask({ verb: 'confirm-fenced', node: 'a' })).toMatchObject(
    answer('refused', 'still answers'),
  );
  world.inject(faults.crash('a'));
  await world.run(2 * SECOND);
  expect(await world.ask({ verb: 'confirm-fenced', node: 'a' })).toMatchObject(answer('done'));
  await settlesOn(world, 'b');
});

test.each([
  [{ service: { kind: 'systemd' } }, 'since it moves none'],
  [{ config: { position } }, 'how much lag is too much'],
  [{ ...THREE_NODES, config: { ready } }, 'which standby holds the most'],
  [{ ...THREE_NODES, config: { ready, position } }, 'no follow command'],
  [{ config: { ready } }, undefined],
])('doctor says what it cannot know of the data: %j', async (options, words) => {
  const { world } = await start(options);
  const { verdict, unknownOfData } = await doctor(world);
  expect([verdict, unknownOfData]).toEqual(['ready', words && expect.stringContaining(words)]);
});

test.each([
  ['stays up', ['promote a']],
  ['restarts', []],
])(
  'a failed switchover is rolled back to an old active that gives no position as a standby, unless it restarts: it %s',
  async (fate, promoted) => {
    const { world, deeds } = await start({ service: { restartsEmpty: true }, config: { position } });
    const { service } = world.node('a');
    const answer = service.answer.bind(service);
    service.answer = (path) => (path === '/position' && service.state === 'standby' ? 'no' : answer(path));
    world.inject(faults.lag('b'));
    await world.run(3 * SECOND);
    const asked = world.operator.ask({ verb: 'switchover' });
    await world.until(() => service.state === 'standby');
    await world.run(SECOND);
    if (fate === 'restarts') world.inject(faults.restart('a', 3 * SECOND));
    await world.finish(asked);
    await world.run(A_WHILE);
    expect(promotions(deeds)).toEqual(promoted);
  },
);

describe('a node whose rejoin command is still running', () => {
  async function startRejoining() {
    const { world } = await start({
      ...THREE_NODES,
      service: { scripts: ['kill', 'rejoin'] },
      config: { ready },
    });
    const { service } = world.node('a');
    const run = service.start.bind(service);
    service.start = (script, ...rest) => (script === 'rejoin' ? () => undefined : run(script, ...rest));
    await world.ask({ verb: 'switchover', to: 'b' });
    world.inject(faults.lag('c'));
    await world.run(A_WHILE);
    return world;
  }

  test('never replaces an active that works', async () => {
    const world = await startRejoining();
    expect(await world.ask({ verb: 'failover', to: 'a', allowNotReady: true })).toMatchObject(
      answer('refused', 'rejoining'),
    );
  });

  test.each([
    ['a', 'a'],
    [undefined, 'c'],
  ])('replaces a lost one only if it is named: %s', async (to, active) => {
    const world = await startRejoining();
    world.inject(faults.loseHost('b'));
    await world.run(A_WHILE);
    await world.ask({ verb: 'failover', to, allowNotReady: true });
    expect(world.active).toBe(active);
  });

  test('must be named again after its promotion has failed', async () => {
    const world = await startRejoining();
    await world.ask({ verb: 'drain', node: 'c' });
    world.inject(faults.terminate('b'));
    await world.run(A_WHILE);
    world.node('a').service.promotion = 'fails';
    expect(await world.ask({ verb: 'failover', to: 'a', allowNotReady: true })).toMatchObject(
      answer('failed'),
    );
    await world.run(A_WHILE);
    expect(await world.ask({ verb: 'failover', allowNotReady: true })).toMatchObject(
      answer('refused', '--to a --allow-not-ready'),
    );
  });
});

describe('a loss that is accepted without naming a node', () => {
  const nodes = { a: { priority: 3 }, b: { priority: 2 }, c: { priority: 1 } };

  test('goes to a standby that is behind, and not to a blank instance', async () => {
    const { world } = await start({ nodes, config: { ready } });
    world.inject(faults.lag('b'));
    world.inject(faults.lag('c'));
    await world.run(5 * SECOND);
    await replaceInPause(world, 'b', () => world.inject(faults.crash('a')));
    await world.run(A_WHILE);
    await world.ask({ verb: 'failover', allowNotReady: true });
    expect(world.active).toBe('c');
  });

  test('nor to one whose follow command keeps failing', async () => {
    const { world } = await start({ nodes, service: { scripts: ['kill', 'follow'] }, config: { ready } });
    await replaceInPause(world, 'b', () => {
      world.node('b').copy.upstream = undefined;
      world.inject(faults.badFollow('b'));
    });
    await world.run(A_WHILE);
    world.inject(faults.lag('c'));
    await world.run(5 * SECOND);
    world.inject(faults.crash('a'));
    await world.run(A_WHILE);
    await world.ask({ verb: 'failover', allowNotReady: true });
    expect(world.active).toBe('c');
  });

  test('nor to an earlier active whose copy is being kept', async () => {
    const { world } = await start({ nodes, service: { scripts: ['kill', 'rejoin'] }, config: { ready } });
    world.inject(faults.lag('b'), 10 * SECOND);
    await world.run(5 * SECOND);
    await world.ask({ verb: 'failover', to: 'b', allowNotReady: true });
    await world.run(MINUTE);
    expect(await world.ask({ verb: 'failover', to: 'a' })).toMatchObject(
      answer('refused', '`understudy failover group --to a --allow-not-ready`'),
    );
    world.inject(faults.lag('c'));
    await world.run(5 * SECOND);
    world.inject(faults.crash('b'));
    await world.run(A_WHILE);
    await world.ask({ verb: 'failover', allowNotReady: true });
    expect(world.active).toBe('c');
  });
});

test('an active that keeps restarting is not isolated while it holds more than its standby', async () => {
  const { world, deeds } = await start({
    config: { position, fencing: { require: 'isolated', methods: ['isolate'] } },
  });
  world.inject(faults.lag('b'));
  for (let times = 0; times < 2; times++) {
    await world.run(A_WHILE);
    world.inject(faults.restart('a', 100));
  }
  await world.run(2 * A_WHILE);
  expect(deeds).toEqual(['promote a', 'promote a']);
});

test('a standby is not ready on its first yes if the watchers hand over just as it is pointed at the active', async () => {
  const { world, deeds } = await start({
    ...THREE_NODES,
    service: { scripts: ['kill', 'follow'], restartsEmpty: true },
    config: { ready },
  });
  const mends = [faults.badFollow('b'), faults.lag('b')].map((fault) => world.inject(fault));
  await world.ask({ verb: 'switchover', to: 'c' });
  await world.ask({ verb: 'drain', node: 'a' });
  await world.run(3 * A_WHILE);
  mends[0]();
  await world.until(() => world.timesTold('b now follows c') > 0);
  for (const watcher of world.watchers) watcher.invoke();
  world.inject(faults.crash('c'));
  await world.run(A_WHILE);
  mends[1]();
  await world.run(A_WHILE);
  expect(promotions(deeds)).toEqual(['promote c']);
});

describe('a standby that had fallen behind, and passes ready only once the active has died', () => {
  test('is passed over for one that was ready all along, whatever their priorities', async () => {
    const { world, deeds } = await start({
      nodes: { a: {}, b: { priority: 9 }, c: {} },
      service: { restartsEmpty: true },
      config: { ready },
    });
    const mend = world.inject(faults.lag('b'));
    await world.run(A_WHILE);
    world.inject(faults.restart('a', 1));
    mend();
    await world.run(A_WHILE);
    expect(promotions(deeds)).toEqual(['promote c']);
  });

  test("is passed over too if the active hangs, and the other's pass has aged meanwhile", async () => {
    const { world, deeds } = await start({ nodes: { a: {}, b: { priority: 9 }, c: {} }, config: { ready } });
    world.inject(faults.lag('b'));
    await world.run(A_WHILE);
    world.inject(faults.hang('a'));
    for (const [name, kind] of [
      ['b', 'yes'],
      ['c', 'no'],
    ]) {
      const { service } = world.node(name);
      const usual = service.answer.bind(service);
      service.answer = (path) => (path === '/ready' && service.state === 'standby' ? kind : usual(path));
    }
    await world.until(() => promotions(deeds).length > 0);
    expect(promotions(deeds)).toEqual(['promote c']);
  });

  test.each([false, true])(
    "is promoted if there is no other, but the old active's copy is kept (handover: %s)",
    async (isHandedOver) => {
      const { world, deeds } = await start({ service: { scripts: ['kill', 'rejoin'] }, config: { ready } });
      const mend = world.inject(faults.lag('b'));
      await world.run(A_WHILE);
      world.inject(faults.restart('a', 1));
      mend();
      await world.run(200);
      for (const watcher of isHandedOver ? world.watchers : []) watcher.invoke();
      await settlesOn(world, 'b');
      await world.run(A_WHILE);
      expect([deeds.includes('rejoin a'), await needs(world)]).toEqual([
        false,
        [{ code: 'rejoin', node: 'a' }],
      ]);
    },
  );
});

describe('a standby that was out of sight when the active last worked', () => {
  test("is promoted if its position is the active's last", async () => {
    const { world } = await start({ config: { ready, position } });
    const show = world.inject(faults.hide('b'));
    await world.run(A_WHILE);
    world.inject(faults.crash('a'));
    await world.run(SECOND);
    show();
    await settlesOn(world, 'b');
  });

  test('is promoted if it is further than one that is ready', async () => {
    const { world, deeds } = await start({
      ...THREE_NODES,
      service: { restartsEmpty: true },
      config: { ready, position },
    });
    const mends = [faults.lag('b'), faults.hide('c')].map((fault) => world.inject(fault));
    await world.run(A_WHILE);
    world.inject(faults.loseHost('a'));
    for (const mend of mends.toReversed()) await world.run(A_WHILE).then(mend);
    await world.run(4 * A_WHILE);
    expect(promotions(deeds)).toEqual(['promote c']);
  });
});

async function replaceInPause(world, name, meanwhile = () => {}) {
  await world.ask({ verb: 'pause' });
  world.inject(faults.terminate(name));
  await world.run(A_WHILE);
  await world.ask({ verb: 'forget', node: name });
  world.nodes = world.nodes.map((node) => (node.name === name ? world.launch(name) : node));
  meanwhile();
  await world.deploy({});
  await world.run(3 * SECOND);
  await world.ask({ verb: 'resume' });
}

test('the furthest standby wins after the lost active has been replaced by a blank instance', async () => {
  const { world } = await start({ ...THREE_NODES, config: { position } });
  world.inject(faults.lag('b'));
  await world.run(3 * SECOND);
  await replaceInPause(world, 'a');
  await settlesOn(world, 'c');
});

test('that instance needs rejoin before it can take over a cold service', async () => {
  const { world } = await start({ service: { kind: 'cold', scripts: ['rejoin'] } });
  await replaceInPause(world, 'a');
  await settlesOn(world, 'b');
  await world.run(A_WHILE);
  expect(await needs(world)).toEqual([{ code: 'rejoin', node: 'a' }]);
});

test('it does so too if an operator has named a kept copy to take over', async () => {
  const { world } = await start({ service: { kind: 'cold', scripts: ['rejoin'] } });
  await world.ask({ verb: 'switchover' });
  await world.run(A_WHILE);
  await replaceInPause(world, 'b');
  await world.ask({ verb: 'failover', to: 'a', allowNotReady: true });
  await world.run(A_WHILE);
  expect(await needs(world)).toEqual([{ code: 'rejoin', node: 'b' }]);
});

test('and if the named copy was about to be overwritten', async () => {
  const { world } = await start({
    service: { kind: 'cold', scripts: ['rejoin'] },
    config: { rejoin: 'always' },
  });
  const free = world.inject(faults.lackCapacity('a', 'refused'));
  world.inject(faults.loseHost('a'));
  await settlesOn(world, 'b');
  await world.run(A_WHILE);
  await replaceInPause(world, 'b');
  free();
  await world.run(8 * MINUTE);
  await world.ask({ verb: 'failover', to: 'a', allowNotReady: true });
  await world.run(MINUTE);
  expect(world.timesTold('b has rejoined as a standby after its rejoin command')).toBe(1);
});

test('the last active keeps its copy if the record is dropped, and an operator names a kept copy', async () => {
  const { world, deeds } = await start({ service: { scripts: ['kill', 'rejoin'] } });
  await world.ask({ verb: 'switchover' });
  await world.run(A_WHILE);
  await world.ask({ verb: 'release' });
  world.inject(faults.activateByHand('a'));
  await world.ask({ verb: 'resume' });
  await world.run(A_WHILE);
  await world.ask({ verb: 'failover', to: 'a', allowNotReady: true });
  await world.run(A_WHILE);
  expect([deeds.includes('rejoin b'), await needs(world)]).toEqual([false, [{ code: 'rejoin', node: 'b' }]]);
});

test('a node that was forgotten while it was stopped, and needs rejoin, is said to need a start', async () => {
  const { world } = await start({ service: { scripts: ['rejoin'] }, config: { ready } });
  world.inject(faults.lackCapacity('a', 'refused'));
  world.inject(faults.loseHost('a'));
  await settlesOn(world, 'b');
  await world.run(A_WHILE);
  await world.ask({ verb: 'forget', node: 'a' });
  await world.run(MINUTE);
  expect(await world.status()).toMatchObject({
    needs: [{ code: 'start-instance', node: 'a' }],
    nodes: { a: { obstacle: 'its instance is stopped' } },
  });
});

test('a standby that has restarted empty vouches for no other by its position', async () => {
  const { world, deeds } = await start({
    ...THREE_NODES,
    service: { restartsEmpty: true },
    config: { ready, position },
  });
  world.inject(faults.lag('b'));
  const show = world.inject(faults.hide('b'));
  await world.run(3 * A_WHILE);
  world.inject(faults.crash('a'));
  world.inject(faults.restart('c', 3 * SECOND));
  await world.run(2 * SECOND);
  show();
  await world.run(3 * A_WHILE);
  expect(promotions(deeds)).not.toContain('promote b');
});

test.each([7000, 7300, 7600])(
  'a hung standby that is quickly restarted after %i ms loses its yes',
  async (afterMs) => {
    const { world, deeds } = await start({
      service: { readyNeedsActive: true, restartsEmpty: true },
      config: { ready, health: { tcp: { port: PORT } } },
    });
    world.inject(faults.loseHost('a'));
    world.inject(faults.hang('b'));
    await world.run(afterMs);
    world.setup.service.portMs = 10;
    world.inject(faults.restart('b', 200));
    await world.run(3 * A_WHILE);
    expect(promotions(deeds)).toEqual([]);
  },
);

test('resume warns that a standby which restarted in the pause may not have its data', async () => {
  const { world } = await start({
    ...THREE_NODES,
    service: { restartsEmpty: true },
    config: { ready, position },
  });
  await world.ask({ verb: 'pause' });
  world.inject(faults.crash('c'));
  for (const node of ['a', 'b']) world.inject(faults.restart(node, 3 * SECOND));
  await world.run(A_WHILE);
  expect((await world.status()).onResume).toContain(
    'promote b, though nothing shows that it has kept its data',
  );
});

test.each([{ position }, { ready }, {}])(
  'a switchover is not rolled back to an active that has restarted unseen, and never answered: %j',
  async (config) => {
    const { world, deeds } = await start({ service: { restartsEmpty: true }, config });
    const a = world.node('a');
    const { service } = a;
    const run = a.runGuard.bind(a);
    a.runGuard = (parameters) => {
      if (world.shown.takeover?.cause !== 'switchover') return run(parameters);
      service.become('down', 'restarting');
      service.become('standby', 'started');
      return new Promise(() => undefined);
    };
    await world.ask({ verb: 'switchover' });
    await settlesOn(world, 'b');
    expect(promotions(deeds)).toEqual(['promote b']);
  },
);

test('nor to one that has restarted while its demote command ran and failed', async () => {
  const { world, deeds } = await start({ service: { restartsEmpty: true }, config: { ready } });
  const mend = world.inject(faults.badDemotion('a', 'fails'));
  delayExit(world, 'a', 'demote', 3 * SECOND);
  void world.operator.request({ verb: 'switchover' });
  await world.until(() => deeds.includes('demote a'));
  await world.run(SECOND);
  mend();
  world.inject(faults.restart('a', 1));
  await settlesOn(world, 'b');
  expect(promotions(deeds)).toEqual(['promote b']);
});

test('nor to one that has restarted while its demote command hung until the switchover was called off', async () => {
  const { world, deeds } = await start({ service: { restartsEmpty: true } });
  const mend = world.inject(faults.badDemotion('a', 'hangs'));
  void world.operator.request({ verb: 'switchover' });
  await world.until(() => deeds.includes('demote a'));
  await world.run(3 * SECOND);
  world.inject(faults.restart('a', 1));
  await world.until(() => world.timesTold('has given up making b active') > 0);
  mend();
  await settlesOn(world, 'b');
  expect([promotions(deeds), world.timesTold('stays active')]).toEqual([['promote b'], 0]);
});

test('an old active that was out of sight keeps its copy if its successor restarted empty', async () => {
  const { world, deeds } = await start({
    service: { scripts: ['kill', 'follow', 'rejoin'] },
    config: { position },
  });
  const b = world.node('b');
  await world.run(MINUTE);
  const letGo = world.inject(faults.holdCommand('b'));
  world.inject(faults.stopByHand('a'));
  await world.until(() => world.shown.takeover?.step === 'promoting', 5 * MINUTE);
  const show = world.inject(faults.answerSlowly('b', (path) => (path === '/position' ? 5 * SECOND : 2)));
  world.inject(faults.restart('b', 1));
  b.copy.rows.length = 0;
  letGo();
  await world.until(() => b.acts && b.copy.rows.length > 0);
  show();
  await world.run(A_WHILE);
  world.inject(faults.startByHand('a'));
  await world.run(3 * MINUTE);
  expect(deeds).not.toContain('rejoin a');
});

test('and so does one whose successor is replaced in turn by a node that holds less', async () => {
  const { world, deeds } = await start({
    ...THREE_NODES,
    service: { scripts: ['kill', 'follow', 'rejoin'] },
    config: { position },
  });
  world.inject(faults.lag('c'));
  await world.run(MINUTE);
  world.inject(faults.stopByHand('a'));
  await settlesOn(world, 'b');
  await world.run(5 * SECOND);
  world.inject(faults.terminate('b'));
  await settlesOn(world, 'c');
  world.inject(faults.startByHand('a'));
  await world.run(3 * MINUTE);
  expect(deeds).not.toContain('rejoin a');
  expect(await needs(world)).toContainEqual({ code: 'rejoin', node: 'a' });
});

test('and so does a standby that was out of sight meanwhile', async () => {
  const { world, deeds } = await start({
    nodes: { a: {}, b: {}, c: {}, d: {} },
    service: { scripts: ['kill', 'follow', 'rejoin'] },
    config: { position },
  });
  world.inject(faults.lag('c'));
  await world.run(MINUTE);
  const heal = world.inject(faults.partition('d'));
  await world.run(5 * SECOND);
  world.inject(faults.terminate('a'));
  await settlesOn(world, 'b');
  await world.run(5 * SECOND);
  world.inject(faults.terminate('b'));
  await settlesOn(world, 'c');
  heal();
  await world.run(MINUTE);
  expect(deeds.filter((deed) => /^(follow|rejoin) d/.test(deed))).toEqual([]);
});

test('but a switchover that is rolled back does not keep an earlier active from rejoining', async () => {
  const { world, deeds } = await start({
    ...THREE_NODES,
    service: { scripts: ['kill', 'follow', 'rejoin'] },
    config: { position },
  });
  world.inject(faults.stopByHand('a'));
  await settlesOn(world, 'b');
  await world.run(20 * SECOND);
  const { service } = world.node('c');
  const run = service.start.bind(service);
  service.start = (script, epoch, exit, ...rest) => {
    service.start = run;
    return run(script, epoch, () => world.time.after(1500, () => exit(1)), ...rest);
  };
  expect(await world.ask({ verb: 'switchover', to: 'c' })).toMatchObject({ outcome: 'failed' });
  await world.run(20 * SECOND);
  world.inject(faults.startByHand('a'));
  await world.run(2 * MINUTE);
  expect(deeds).toContain('rejoin a');
});

test('an active whose demote command steps down and then fails keeps its last writes', async () => {
  const { world, deeds } = await start({
    service: { scripts: ['kill', 'follow', 'rejoin'] },
    config: { ready },
  });
  const { service } = world.node('a');
  const run = service.start.bind(service);
  service.start = (script, epoch, exit, ...rest) => {
    service.start = run;
    world.inject(faults.lag('b'));
    return world.time.after(600, () =>
      run(script, epoch, () => world.time.after(3 * SECOND, () => exit(1)), ...rest),
    );
  };
  expect(await world.ask({ verb: 'switchover' })).toMatchObject({ outcome: 'failed' });
  await world.run(2 * MINUTE);
  expect([world.active, deeds.includes('rejoin a')]).toEqual(['b', false]);
});

test('a standby that came back while the active ran out of sight is preferred once that has restarted', async () => {
  const { world } = await start({ service: { restartsEmpty: true }, watchers: ['east'] });
  const show = world.inject(faults.hide('a'));
  await world.run(5 * SECOND);
  world.inject(faults.restart('b', 3 * SECOND));
  await world.run(3 * A_WHILE);
  world.inject(faults.restart('a', SECOND));
  await world.run(A_WHILE);
  show();
  await settlesOn(world, 'b');
});

test('so is a fenced one that was hidden until the active fell silent', async () => {
  const { world, deeds } = await start({ service: { restartsEmpty: true }, config: { ready } });
  const show = world.inject(faults.hide('a'));
  const stopped = world.inject(faults.stopByHand('a'));
  await settlesOn(world, 'b');
  await world.run(MINUTE);
  stopped();
  world.cloud.ec2.fleet.start(world.node('a').instance);
  await world.run(5 * SECOND);
  const boot = world.inject(faults.loseHost('b'));
  await world.run(5 * SECOND);
  show();
  await world.run(A_WHILE);
  boot();
  await world.run(3 * A_WHILE);
  expect(promotions(deeds).filter((deed) => deed === 'promote b')).toHaveLength(1);
});

test.each([{ ready }, {}])(
  'so is one that was dead until the active fell silent to SSM too: %j',
  async (config) => {
    const { world, deeds } = await start({ service: { restartsEmpty: true }, config });
    const revive = world.inject(faults.crash('b'));
    await world.run(20 * SECOND);
    for (const fault of [faults.hide, faults.loseAgent]) world.inject(fault('a'), 16 * SECOND);
    await world.run(8 * SECOND);
    revive();
    await world.run(6 * SECOND);
    const copied = rows(world, 'b');
    world.inject(faults.restart('a', SECOND));
    await world.run(2 * A_WHILE);
    expect(promotions(deeds)).not.toContain('promote a');
    expect(rows(world, 'b')).toBeGreaterThanOrEqual(copied);
  },
);

describe('a candidate that restarts empty after it has been compared', () => {
  async function startWithHeldPromotion() {
    const started = await start({
      ...THREE_NODES,
      service: { scripts: ['kill', 'follow', 'rejoin'], restartsEmpty: true },
      config: { position },
    });
    const { world } = started;
    await world.run(A_WHILE);
    await world.ask({ verb: 'drain', node: 'c' });
    const letGo = world.inject(faults.holdCommand('b'));
    void world.operator.request({ verb: 'switchover', to: 'b' });
    await world.until(() => world.shown.takeover?.step === 'promoting');
    return { ...started, letGo, written: rows(world, 'b') };
  }

  test.each([5, 3 * SECOND])('is given up, if its promotion arrives %i ms later', async (afterMs) => {
    const { world, letGo, written } = await startWithHeldPromotion();
    world.inject(faults.restart('b', 1));
    await world.run(afterMs);
    letGo();
    await settlesOn(world, 'a');
    expect(rows(world, 'a')).toBeGreaterThanOrEqual(written);
  });

  test.each([SECOND, 20 * SECOND])(
    'is not copied if it comes back as the active after %i ms',
    async (afterMs) => {
      const { world } = await start({
        ...THREE_NODES,
        service: { scripts: ['kill', 'follow', 'rejoin'], restartsEmpty: true, remembersRole: true },
        config: { position },
      });
      await world.run(MINUTE);
      void world.operator.request({ verb: 'switchover', to: 'b' });
      await world.until(() => world.node('b').acts);
      const written = rows(world, 'b');
      world.inject(faults.restart('b', afterMs));
      await world.run(afterMs + 10 * SECOND);
      expect(Math.min(rows(world, 'a'), rows(world, 'c'))).toBeGreaterThanOrEqual(written);
    },
  );

  test('is copied by nobody, if it has taken writes by the time that its position is read', async () => {
    const { world, letGo, written } = await startWithHeldPromotion();
    const show = world.inject(faults.answerSlowly('b', (path) => (path === '/position' ? 5 * SECOND : 2)));
    world.inject(faults.restart('b', 1));
    letGo();
    await world.until(() => world.node('b').acts && rows(world, 'b') > 0);
    show();
    await world.run(A_WHILE);
    expect(Math.min(rows(world, 'a'), rows(world, 'c'))).toBeGreaterThanOrEqual(written);
    expect(await needs(world)).toContainEqual({ code: 'rejoin', node: 'a' });
  });
});

test.each([
  { madeActiveMs: 300, promoteMs: 800 },
  { madeActiveMs: 0, promoteMs: 10 },
])(
  'the old active is kept if its successor may have copied a node that was made active $madeActiveMs ms before',
  async ({ madeActiveMs, promoteMs }) => {
    const { world } = await start({
      ...THREE_NODES,
      service: { scripts: ['kill', 'rejoin'], promoteMs },
      config: { ready },
    });
    await world.run(A_WHILE);
    world.inject(faults.activateByHand('c'));
    await world.run(madeActiveMs);
    world.inject(faults.restart('a', 400));
    await world.run(A_WHILE);
    expect(world.active).toBe('b');
    expect(await needs(world)).toContainEqual({ code: 'rejoin', node: 'a' });
  },
);

test.each(['east', 'west'])(
  'the furthest standby wins though it refuses the probes of %s',
  async (watcher) => {
    const { world, deeds } = await start({
      nodes: { a: {}, b: { priority: 9, lagMs: 1500 }, c: {} },
      service: { scripts: ['kill', 'follow', 'rejoin'] },
      config: { position },
    });
    const { readings } = world.watchers.find(({ name }) => name === watcher);
    for (const path of ['health', 'active', 'position']) readings.set(`c/${path}`, { kind: 'refused' });
    await world.run(A_WHILE);
    world.inject(faults.crash('a'));
    await settlesOn(world, 'c');
    expect(promotions(deeds)).toEqual(['promote c']);
  },
);
