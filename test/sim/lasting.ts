import { MINUTE, SECOND } from '../../lib/base/time.ts';
import { awaitedStandby } from '../../lib/failover/state/replication.ts';
import type { Dice } from './engine/dice.ts';
import * as faults from './faults.ts';
import type { SimNode } from './world/node.ts';
import type { World } from './world/world.ts';

/** A late call and the doubt about it take five minutes each, and the longest back-offs a few more. */
const BOUND = 15 * MINUTE;
/** A need that stands for this long is Understudy's last word. */
const FINAL_MS = 30 * SECOND;

/** After a spell of trouble, strikes the active with a fault that does not end, and restarts nothing. */
export async function outlast(world: World, dice: Dice): Promise<void> {
  const victim = world.nodes.find(({ acts }) => acts);
  const isVisible = !world.setup.config.health?.tcp;
  const kinds = [faults.crash, faults.loseHost, ...(isVisible ? [faults.hang, faults.sicken] : [])];
  if (victim && dice.chance(0.7)) world.inject(dice.pick(kinds)(victim.name));
  await awaitService(world);
}

/** If some node could serve and lose nothing, then one must, unless Understudy asks for something that only an operator can give. */
export async function awaitService(world: World, boundMs = BOUND): Promise<void> {
  const { time, checker } = world;
  const deadline = time.now() + boundMs;
  let neededSince = Infinity;
  while (!world.active) {
    const able = world.nodes.find((node) => couldServe(world, node));
    if (!able || world.record.wishes.paused || !world.operator.isAsConfigured) return;
    const isExcused = (world.record.needs ?? []).some(({ code }) => isWarranted(world, code, able));
    neededSince = isExcused ? Math.min(neededSince, time.now()) : Infinity;
    if (time.now() > neededSince + FINAL_MS) return;
    if (time.now() > deadline)
      checker.fail('downtime', `${able.name} could serve, and nothing does; "${world.record.reason}"`);
    await world.run(SECOND);
  }
}

/** It runs or could be made to, and both holds every row and can show that. */
function couldServe(world: World, node: SimNode): boolean {
  const { setup, record, checker } = world;
  const { name, service, copy } = node;
  const isAllowed = setup.nodes[name].priority !== 0 && record.wishes.drained[name] === undefined;
  const isUp = node.powered && node.instance.state === 'running' && node.hasOwnGroups && !node.offTheRecord;
  const runs = node.well || (service.state === 'down' && (service.cold || service.has('restart')));
  if (!isAllowed || !isUp || !runs || world.tenants.some(({ record }) => record.needs)) return false;
  if (!world.hasRows) return true;
  const isHolder = node === checker.data.holder;
  if (isHolder && world.nodes.every((one) => one.well && one.copy.rows.length === 0)) return true;
  // One that came back empty in its old role has begun a new line, and lacks what its position once counted.
  if (isHolder && copy.emptiedAt > -Infinity && copy.rows.length < copy.mostShown) return false;
  const isReady = !world.probes.ready || isHolder || service.answer('/ready') === 'yes';
  const isInLine = isHolder || (!copy.hasActed && copy.upstream === checker.data.holder);
  return (
    checker.data.holder !== undefined && isInLine && isReady && checker.data.missingFrom(node).length === 0
  );
}

function isWarranted(world: World, code: string, able: SimNode): boolean {
  const { setup, nodes, record } = world;
  const { fencing, rejoin } = setup.config;
  const isHeld =
    rejoin === 'manual' || Object.values(record.breadcrumb.fences).some((fence) => fence.rejoin === 'held');
  switch (code) {
    case 'confirm-fenced':
      return (
        (fencing?.methods !== undefined && !fencing.methods.includes('stop')) ||
        nodes.some(
          ({ traits }) =>
            traits.stopProtection ?? traits.instanceStore ?? traits.autoScalingGroup ?? traits.spot,
        )
      );
    case 'accept-loss': {
      // Nothing shows that a service has kept its data through a restart, or what a node did while it was unseen.
      const { copies, restarted, tried } = record.breadcrumb.data ?? {};
      if (world.isSynchronous && tried?.some((name) => !world.node(name).well)) return true;
      // A standby that happens to hold every commit cannot show that until its pairing has been confirmed.
      const isPaired = awaitedStandby(record.breadcrumb.replication)?.node === able.name;
      if (world.isSynchronous && able !== world.checker.data.holder && !isPaired) return true;
      const isOutdone = nodes.some(({ well, copy }) => well && copy.rows.length > able.copy.rows.length);
      // One that finds the active by itself may have regained its position from a node that was tried, with other rows.
      const hasKeptCopy = Object.values(copies ?? {}).some(({ is }) => is === 'diverged');
      const mayHaveRefilled = tried !== undefined && hasKeptCopy && !able.service.has('follow');
      const isInDoubt =
        restarted?.[able.name] !== undefined && (!world.probes.position || isOutdone || mayHaveRefilled);
      return (
        isInDoubt || isHeld || !['newest', 'following', 'caught-up'].includes(copies?.[able.name]?.is ?? '')
      );
    }
    case 'rejoin':
      return isHeld;
    default:
      // Nothing has yet shown that the probes are right or who is active, or the failovers have been stopped.
      return ['name-active', 'check-probes', 'resume', 'leave-quarantine', 'free-address'].includes(code);
  }
}
