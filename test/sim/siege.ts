import { MINUTE, SECOND } from '../../lib/base/time.ts';
import type { Dice } from './engine/dice.ts';
import * as faults from './faults.ts';
import type { Options } from './world/setup.ts';
import type { World } from './world/world.ts';

// Most rules back each other up, so one alone is tested only when takeovers follow closely, what the last one sent
// is still in flight, and several faults meet at one step. The swarm seldom has that luck; a siege draws only that.

const LONG_AGO = -30 * MINUTE;
const EC2_CHANGES = ['StopInstances', 'ModifyNetworkInterfaceAttribute', 'AssociateAddress'];

/** Lifts the limit on flapping, and may set the nodes' clocks so far back that no command ever expires. */
export function besiege(dice: Dice, drawn: Options): Options {
  const skew = dice.chance(0.7) && { skewMs: LONG_AGO };
  const nodes = Object.entries(drawn.nodes ?? {}).map(([name, node]) => [name, { ...node, ...skew }]);
  const timeouts = { promote: '5s', demote: '3s', start: '8s', rejoin: '10s' };
  return {
    ...drawn,
    nodes: Object.fromEntries(nodes),
    addresses: dice.chance(0.5) ? ['elasticIp'] : drawn.addresses,
    config: { ...drawn.config, timeouts, flapping: { after: 100 } },
  };
}

export async function laySiege(world: World, dice: Dice): Promise<void> {
  const delays = dice.pick([
    [faults.hazards({ lateChance: 0.3, repeatChance: 0.3, lateness: [SECOND, 40 * SECOND] })],
    EC2_CHANGES.map((action) => faults.weather({ action, late: 0.4, lateness: 2 * MINUTE })),
    [],
  ]);
  for (const fault of delays) world.inject(fault);
  const provocation = dice.pick([faults.sicken, faults.crash, faults.partition, faults.loseHost]);
  const ambushChance = delays.length > 0 ? 0.3 : 1;
  const backup = world.table.backup();
  if (world.probes.ready && dice.chance(0.4)) await leaveStandbysBehind(world);

  for (let rounds = dice.pick([2, 3, 5]); rounds > 0; rounds--) {
    const active = world.record.breadcrumb.active?.node ?? dice.pick(world.nodes).name;
    const heal = world.inject(provocation(active));
    const step = dice.pick(['fencing', 'fencing', 'promoting', 'placing']);
    await world.runAtMost(8 * SECOND, () => world.record.breadcrumb.takeover?.step === step);
    if (dice.chance(0.7)) heal();
    if (dice.chance(ambushChance)) await ambush(world, dice);
    await world.runAtMost(20 * SECOND, () => !world.record.breadcrumb.takeover);
    heal();
    await world.run(dice.spread(2 * SECOND, 15 * SECOND));
  }
  if (!dice.chance(0.2)) return;
  world.inject(faults.restoreTable(backup), 2 * MINUTE);
  await world.until(() => world.table.exists);
}

/** For long enough that the checker expects every watcher to know it. */
async function leaveStandbysBehind(world: World): Promise<void> {
  for (const { name, acts } of world.nodes) if (!acts) world.inject(faults.lag(name), 25 * SECOND);
  await world.run(12 * SECOND);
}

/** The candidate and the controller are struck together, just after a step is recorded. */
async function ambush(world: World, dice: Dice): Promise<void> {
  const { lock, breadcrumb } = world.record;
  if (!lock || !breadcrumb.takeover) return;
  await world.run(dice.spread(1, 300));
  const forMs = dice.spread(2 * SECOND, 12 * SECOND);
  const { hide, partition, loseHost, loseAgent } = faults;
  const onCandidate = dice.pick([hide, hide, partition, loseHost, loseAgent]);
  const onController = dice.pick([
    faults.freezeWatcher(lock.session, forMs),
    faults.killWatcher(lock.session),
    faults.weather({ service: 'table', refused: 1 }),
    faults.weather({ action: 'PutItem', throttled: 1 }),
    faults.weather({ action: 'PutItem', caller: lock.session, late: 1, lateness: MINUTE }),
  ]);
  if (dice.chance(0.85)) world.inject(onCandidate(breadcrumb.takeover.candidate.node), forMs + 10 * SECOND);
  if (dice.chance(0.85)) world.inject(onController, forMs);
}
