import { MINUTE, SECOND } from '../../lib/base/time.ts';
import type { GroupConfig } from '../../lib/spec/group.ts';
import { Fleet, type FleetOptions } from './fleet.ts';
import type { Pair } from './pair.ts';

/** EC2's bucket for each change of an Elastic IP. */
const ADDRESS_BUCKET = { size: 50, perSecond: 5 };

/** `hosts`: EC2 can still stop them. `ec2`: it cannot, so only a group that needs no proof fails over. */
const LOSSES = {
  hosts: {},
  ec2: { fencing: { require: 'address' } },
} satisfies Record<string, Partial<GroupConfig>>;

export type Loss = keyof typeof LOSSES;

function callsOf({ calls }: Fleet) {
  const seen = Object.fromEntries([...calls].sort(([one], [other]) => (one < other ? -1 : 1)));
  calls.clear();
  return seen;
}

const hasMoved = (pair: Pair) => pair.isServedBy(pair.b);

/** All adopt and rest; then one active in twenty crashes, as many lose their hosts, and they all come back. */
export async function liveThrough(options: FleetOptions, restMs = 2 * MINUTE) {
  const fleet = new Fleet(options);
  const protectedMs = await fleet.start();
  fleet.calls.clear();
  await fleet.run(restMs);
  const atRest = callsOf(fleet);

  const struck = fleet.pairs.filter((_, index) => index % 10 === 0);
  for (const [index, pair] of struck.entries()) {
    pair.isStruck = true;
    if (index % 2 === 0) pair.a.service.become('down', 'crashed');
    else pair.a.powerOff();
  }
  const failoverMs = await fleet.until(struck, hasMoved);
  for (const { a } of struck) if (a.guard) a.service.become('standby', 'started');
  const rejoinMs = await fleet.until(struck, (pair) => fleet.state(pair).reason.includes('a can take over'));

  // Status goes by the watchers' reports, which follow the state by a heartbeat or two.
  await fleet.run(3 * SECOND);
  const { groups } = await fleet.admin({ call: 'status' });
  const isSound = (pair: Pair) => {
    const [active, standby] = pair.isStruck ? (['b', 'a'] as const) : (['a', 'b'] as const);
    const status = groups[pair.name];
    return pair.isServedBy(pair[active]) && status?.active === active && status.nodes[standby]?.ready;
  };
  const unsound = fleet.pairs
    .filter((pair) => !isSound(pair))
    .map(({ name }) => `${name}: ${JSON.stringify(groups[name])}`);
  return {
    shards: fleet.shards.length,
    protectedMs,
    restMs,
    atRest,
    struck: struck.length,
    failoverMs,
    rejoinMs,
    unsound,
  };
}

/** The zone takes every active with it, and half of the watchers. Times are until clients reach the last standby. */
export async function loseZone(options: FleetOptions, loss: Loss) {
  const outage = async (changes: Partial<FleetOptions>) => {
    const fleet = new Fleet({ ...options, config: LOSSES[loss], ...changes });
    await fleet.start();
    await fleet.run(fleet.dice.between(10 * SECOND, 20 * SECOND));
    fleet.calls.clear();
    fleet.loseWatchers('east');
    if (loss === 'ec2') fleet.cloud.hazards.failedZones.add('east');
    for (const pair of fleet.pairs) {
      pair.isStruck = pair.a.isDestroyed = true;
      pair.a.powerOff();
    }
    return { ms: await fleet.until(fleet.pairs, hasMoved), calls: callsOf(fleet) };
  };
  const alone = await outage({ groups: 1, shards: 1 });
  const { ms, calls } = await outage({});
  // Each address must be detached and attached singly. Every other bucket is larger, or takes many ids in a call.
  const queueMs = (Math.max(0, options.groups - ADDRESS_BUCKET.size) / ADDRESS_BUCKET.perSecond) * SECOND;
  const boundMs = alone.ms + queueMs;
  return { ms, aloneMs: alone.ms, queueMs, boundMs, ratio: ms / boundMs, calls };
}
