import { describe, expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../../lib/base/time.ts';
import * as faults from '../faults.ts';
import { A_WHILE, converges, prepare, settlesOn, start, THREE_NODES } from './support.ts';

const doctor = (world) => world.finish(world.operator.doctor());

describe("an SSM agent's connection that stays broken for a minute", () => {
  test.each([0, 1])(
    'costs the candidate neither its promotion nor its host, with a chance of %i that SSM refuses',
    async (refuseAbsentAgentChance) => {
      const { world, deeds } = await start({ hazards: { refuseAbsentAgentChance } });
      world.inject(faults.loseAgent('b'), MINUTE);
      world.inject(faults.crash('a'));
      await settlesOn(world, 'b');
      expect(deeds).toEqual(['demote a', 'kill a', 'promote b']);
      expect(world.shown.epoch).toBe(2);
    },
  );

  test('does not keep the next standby waiting for ever', async () => {
    const { world } = await start(THREE_NODES);
    world.inject(faults.loseAgent('b'));
    world.inject(faults.crash('a'));
    await world.until(() => world.active === 'c', 3 * MINUTE);
  });
});

describe('a node that was stopped', () => {
  async function stopActive() {
    const { world } = await start();
    const a = world.node('a');
    const run = a.service.start.bind(a.service);
    // Its demote command finds nothing to do, and says that it has stepped down.
    a.service.start = (script, epoch, exit, ...rest) =>
      run(script, epoch, (status) => exit(script === 'demote' ? 0 : status), ...rest);
    const startService = a.startService.bind(a);
    a.startService = () => {};
    const heal = world.inject(faults.loseHost('a'));
    await settlesOn(world, 'b');
    heal();
    await world.run(MINUTE);
    a.startService = startService;
    return { world, a };
  }

  test('stays in quarantine until its service shows that it is a standby', async () => {
    const { world, a } = await stopActive();
    expect([a.powered, a.hasOwnGroups]).toEqual([true, false]);
    world.activateByHand(a);
    await world.until(() => !a.acts || a.hasOwnGroups);
    expect(a.hasOwnGroups).toBe(false);
    await converges(world);
  });

  test('gets its network back in the end, since its service may need that to start', async () => {
    const { world, a } = await stopActive();
    await world.until(() => a.hasOwnGroups, 5 * MINUTE);
  });

  test('is no candidate while a mount is missing', async () => {
    const { world } = await start();
    const { service } = world.node('a');
    const heal = world.inject(faults.loseHost('a'));
    await settlesOn(world, 'b');
    service.notes = ['mount srv.mount'];
    heal();
    await world.until(() => world.shown.roles.a === 'standby');
    await world.run(SECOND);
    expect((await world.status()).nodes.a).toMatchObject({
      ready: false,
      obstacle: 'srv.mount is not mounted',
    });
    service.notes = [];
    await world.run(A_WHILE);
    expect((await world.status()).nodes.a.ready).toBe(true);
  });
});

test('doctor goes on warning of a promotion that failed, until one works', async () => {
  const { world } = await start();
  const warned = async () => (await doctor(world)).findings.filter(({ check }) => check === 'promotion');
  world.node('b').service.promotion = 'fails';
  await world.ask({ verb: 'switchover' });
  await world.run(MINUTE);
  expect(await warned()).toMatchObject([{ severity: 'warning', node: 'b' }]);
  world.node('b').service.promotion = 'works';
  await world.ask({ verb: 'switchover' });
  expect(await warned()).toEqual([]);
});

test('a standby without the unit is no candidate, and doctor names the node and what mends it', async () => {
  const { world, deeds } = await start({ service: { kind: 'systemd' } });
  world.node('b').service.notes = ['absent app masked'];
  expect(await world.ask({ verb: 'switchover' })).toMatchObject({
    outcome: 'refused',
    reason: expect.stringContaining('app is masked'),
  });
  expect(deeds).toEqual([]);
  await world.deploy({ probeEvery: '300ms' });
  await world.run(A_WHILE);
  expect((await doctor(world)).findings).toContainEqual(
    expect.objectContaining({
      severity: 'blocker',
      node: 'b',
      remedy: expect.stringContaining('systemctl unmask app'),
    }),
  );
});

test('a unit that outlived the kill of its service is dealt with again before the promotion', async () => {
  const { world, deeds } = await start();
  world.node('a').service.afterKill = () => ['spared app.service'];
  world.inject(faults.hang('a'));
  await settlesOn(world, 'b');
  expect(deeds).toEqual(['demote a', 'kill a', 'kill a', 'promote b']);
});

test('the history says so when the precaution before a first election fails', async () => {
  const { world } = prepare();
  world.node('b').service.demotion = 'fails';
  await world.begin();
  await settlesOn(world, 'a');
  expect((await world.history()).map(({ reason }) => reason)).toContainEqual(
    expect.stringMatching(/^Demoting b as a precaution failed \(.+\), so only its probes/),
  );
});
