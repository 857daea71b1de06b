import { groupSchema } from '../../../lib/spec/rules.ts';
import type { World } from '../world/world.ts';

export const NODES = { a: { instanceId: 'i-0000000a' }, b: { instanceId: 'i-0000000b' } };

/** What is wrong with a group, as `path: message`. */
export function complaints(group): string[] {
  const issues = groupSchema.safeParse({ nodes: NODES, ...group }).error?.issues ?? [];
  return issues.map(({ path, message }) => `${path.join('.')}: ${message}`);
}

export const settlesOn = (world: World, node: string) =>
  world.until(() => world.active === node && !world.shown.takeover);

export const story = async (world: World) => (await world.history()).map(({ reason }) => reason).join('\n');

/** Every call on EC2 and SSM that lands from now on, apart from dry runs. */
export function callsIn({ cloud }: World) {
  const calls = [];
  const call = cloud.call.bind(cloud);
  cloud.call = (service, action, input) => {
    const output = call(service, action, input);
    if (!('DryRun' in input && input.DryRun)) calls.push({ action, ...input });
    return output;
  };
  return calls;
}

export const hardFences = (calls) =>
  calls.filter(({ action }) => /^(StopInstances|ModifyNetworkInterfaceAttribute)$/.test(action));
