import { expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../../lib/base/time.ts';
import * as faults from '../faults.ts';
import { settlesOn, start } from './support.ts';

const NO_ROLES = { service: { kind: 'no-roles' }, jitter: 0 } as const;
const HOOKS = { ...NO_ROLES, config: { hooks: { gained: 'up', lost: 'down' } } };

test.each([
  ['SSM is down', [faults.weather({ service: 'ssm', refused: 1 })]],
  ['both hooks hang', [faults.badDemotion('a', 'hangs'), faults.badPromotion('b', 'hangs')]],
  ['no agent answers', [faults.loseAgent('a'), faults.loseAgent('b')]],
])('the addresses move there and back at once when %s', async (_, troubles) => {
  const { world, deeds } = await start(HOOKS);
  world.node('b').service.notes = ['unwritable /var/lib/understudy'];
  await world.run(6 * MINUTE);
  const heals = troubles.map((trouble) => world.inject(trouble));
  for (const [from, to] of ['ab', 'ba', 'ab']) {
    const heal = world.inject(faults.crash(from));
    expect(await settlesOn(world, to)).toBeLessThan(2 * SECOND);
    heal();
    await world.run(6 * MINUTE);
  }
  const { findings } = await world.finish(world.operator.doctor());
  expect(findings).toContainEqual(
    expect.objectContaining({ check: 'hooks', severity: 'warning', node: 'b' }),
  );

  for (const heal of heals) heal();
  deeds.length = 0;
  await world.run(7 * MINUTE);
  expect(new Set(deeds)).toEqual(new Set(['demote a', 'promote b']));
});

test('hooks that a later deploy adds run only from the next move', async () => {
  const { world, deeds } = await start(NO_ROLES);
  await world.ask({ verb: 'switchover' });
  await world.deploy(HOOKS.config);
  await world.run(MINUTE);
  expect(deeds).toEqual([]);
  await world.ask({ verb: 'switchover' });
  await world.run(5 * SECOND);
  expect(deeds.toSorted()).toEqual(['demote b', 'promote a']);
});
