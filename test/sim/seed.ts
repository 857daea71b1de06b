import { SECOND } from '../../lib/core/time.ts';
import { type Rule, Violation } from './checker.ts';
import { Dice } from './engine/dice.ts';
import { Recovery } from './recovery.ts';
import { besiege, laySiege } from './siege.ts';
import { drawWorld, Swarm } from './swarm.ts';
import { World } from './world/world.ts';

const SIEGE_EVERY = 5;

export interface Outcome {
  seed: number;
  simulatedMs: number;
  failovers: number;
  interventions: string[];
  broken?: { rule: Rule; message: string };
}

/** One life of one group: a first deploy, a spell of trouble, and the recovery. */
export async function runSeed(seed: number): Promise<{ outcome: Outcome; world: World }> {
  const dice = new Dice(~seed);
  const isSiege = seed % SIEGE_EVERY === 0;
  const drawn = drawWorld(dice, seed);
  const world = new World(isSiege ? besiege(dice, drawn) : drawn);
  const recovery = new Recovery(world);
  let broken: Outcome['broken'];
  try {
    await world.begin();
    await world.run(dice.chance(0.1) ? dice.between(0, SECOND) : dice.between(3 * SECOND, 6 * SECOND));
    await (isSiege ? laySiege : trouble)(world, dice);
    await recovery.converge();
  } catch (error) {
    broken =
      error instanceof Violation
        ? { rule: error.rule, message: error.message }
        : { rule: 'crash', message: String((error as Error).stack) };
  }
  const { interventions } = recovery;
  return {
    world,
    outcome: {
      seed,
      simulatedMs: world.time.now(),
      failovers: world.checker.failovers,
      interventions,
      broken,
    },
  };
}

async function trouble(world: World, dice: Dice): Promise<void> {
  const swarm = new Swarm(world, dice);
  swarm.setClimate();
  for (let strikes = dice.pick([2, 4, 6, 9, 14]); strikes > 0; strikes--) {
    swarm.strike();
    // Half of the strikes are aimed just after the controller's next step.
    const { record } = world;
    const stepped = () => world.record !== record;
    if (dice.chance(0.5))
      await world.runAtMost(4 * SECOND, stepped).then(() => world.run(dice.spread(1, 300)));
    else await world.run(dice.spread(300, 20 * SECOND));
  }
  await world.run(dice.spread(SECOND, 10 * SECOND));
  // A restore takes its minutes.
  await world.until(() => world.table.exists);
  for (const heal of world.faults.values()) heal();
  await world.runAtMost(2 * 60 * SECOND, () => swarm.busy === 0);
}
