import { expect } from 'vitest';
import { SECOND } from '../../../lib/base/time.ts';
import { AwsError } from '../../../lib/local/model/errors.ts';
import { Recovery } from '../recovery.ts';
import { QUARANTINE } from '../world/node.ts';
import { type Options, probeOf } from '../world/setup.ts';
import { World } from '../world/world.ts';

export const THREE_NODES = { nodes: { a: {}, b: {}, c: {} } };
export const MANUAL = { config: { mode: 'manual' } } satisfies Options;
export const WITH_READY = { config: { ready: probeOf('/ready') } };
export const WITHOUT_KILL = { service: { scripts: [] } };

/** Far longer than a failover takes, for showing that none comes. */
export const A_WHILE = 12 * SECOND;

/**
 * Unless told otherwise: a warm service on nodes a (active) and b, an Elastic IP, and watchers east and west.
 * Whatever a test expects, the checker also fails it on two actives, a stale writer or harm to a healthy active.
 */
export async function start(options?: Options) {
  const world = await World.start(options);
  return { world, deeds: deedsIn(world) };
}

/** Likewise, but no watcher has run yet, no node is active, and a is to be the first. */
export function prepare(options?: Options) {
  const world = new World({
    alreadyActive: [],
    ...options,
    config: { firstActive: 'a', ...options?.config },
  });
  return { world, deeds: deedsIn(world) };
}

/** What is done to the nodes from now on, in order: each command that runs, and each hard fence once. */
function deedsIn(world: World): string[] {
  const deeds: string[] = [];
  for (const { name, service } of world.nodes) {
    const run = service.start.bind(service);
    service.start = (script, ...rest) => {
      deeds.push(`${script} ${name}`);
      return run(script, ...rest);
    };
  }
  const note = (deed, { instanceId }) => {
    const text = `${deed} ${world.machine(instanceId).name}`;
    if (!deeds.includes(text)) deeds.push(text);
  };
  aroundCalls(world, (action, input, call) => {
    const output = call();
    if (action === 'StopInstances') for (const instanceId of input.InstanceIds) note('stop', { instanceId });
    if (action === 'ModifyNetworkInterfaceAttribute' && input.Groups.includes(QUARANTINE))
      note('isolate', world.cloud.ec2.fleet.interface(input.NetworkInterfaceId).instance);
    return output;
  });
  return deeds;
}

/** The next such call fails for its caller, and is held up. Returns a function that lets it land. */
export function holdUp(world: World, heldAction: string, isMeant = (_input) => true) {
  let held;
  aroundCalls(world, (action, input, call) => {
    if (held || action !== heldAction || input.DryRun || !isMeant(input)) return call();
    held = () => world.checker.judgeCall(action, input, call);
    throw new AwsError('InternalError', 'An internal error has occurred', 500);
  });
  return () => held();
}

function aroundCalls({ cloud }: World, around): void {
  const call = cloud.call.bind(cloud);
  cloud.call = (service, action, input) => around(action, input, () => call(service, action, input));
}

/** The command takes effect as usual, and returns this much later. */
export function delayExit(world: World, node: string, slow: string, ms: number): void {
  const { service } = world.node(node);
  const run = service.start.bind(service);
  service.start = (script, epoch, exit, ...rest) =>
    run(
      script,
      epoch,
      script === slow ? (status) => world.time.after(ms, () => exit(status)) : exit,
      ...rest,
    );
}

/** Runs until clients reach the node and its takeover has ended. */
export function settlesOn(world: World, node: string): Promise<number> {
  return world.until(() => world.active === node && !world.shown.takeover, 2 * 60 * SECOND);
}

/** Heals every fault. One active and ready standbys must follow, with no help from an operator. */
export async function converges(world: World): Promise<void> {
  const recovery = new Recovery(world);
  await recovery.converge();
  expect(recovery.interventions).toEqual([]);
}

export const holder = (world: World) => world.shown.holder;
export const bystander = (world: World) => (holder(world) === 'east' ? 'west' : 'east');
export const acting = (world: World) => world.nodes.filter(({ acts }) => acts).map(({ name }) => name);
export const promotions = (deeds: string[]) => deeds.filter((deed) => deed.startsWith('promote'));
export const answer = (outcome: string, words = '') => ({ outcome, reason: expect.stringContaining(words) });
