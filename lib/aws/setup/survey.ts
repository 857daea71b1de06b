import type { Host } from '../../core/deployment.ts';
import type { GroupSpec } from '../../core/spec.ts';
import type { GroupState } from '../../core/state.ts';
import type { Setup } from './context.ts';
import { type Found, findInstance } from './instances.ts';
import { describeGroups, type ProbeRule, probePorts, rulesFor, without } from './probe-rules.ts';
import type { GroupProperties } from './resources.ts';

/** What EC2 says of a group's nodes. */
export interface Survey {
  /** By node. Undefined where the instance is gone. */
  hosts: Record<string, Host | undefined>;
  rules: ProbeRule[];
}

/** `states` gives those of the controller's groups, any of which may have put a node in quarantine. */
export async function survey(
  setup: Setup,
  { QuarantineGroupId: quarantineId, WatcherGroupId: source }: GroupProperties,
  spec: GroupSpec,
  states: () => Promise<GroupState[]>,
): Promise<Survey> {
  const ports = probePorts(spec);
  const quarantine = await describeGroups(setup, [quarantineId]);
  const nodes = await Promise.all(
    Object.entries(spec.nodes).map(async ([node, { instanceId }]) => {
      const found = await findInstance(setup, instanceId);
      if (!found) return { node, rules: [] };
      checkVpc(node, found, quarantine[0]?.VpcId);
      let own = found.securityGroups.filter((id) => id !== quarantineId);
      if (own.length === 0) own = groupsBeforeQuarantine(node, found.host, await states());
      return { node, host: found.host, rules: rulesFor(await describeGroups(setup, own), source, ports) };
    }),
  );
  return {
    hosts: Object.fromEntries(nodes.map(({ node, host }) => [node, host])),
    rules: without([...nodes.flatMap(({ rules }) => rules), ...rulesFor(quarantine, source, ports)], []),
  };
}

function checkVpc(node: string, { host, vpcId }: Found, watchersVpc: string | undefined): void {
  if (!vpcId || !watchersVpc || vpcId === watchersVpc) return;
  throw new Error(
    `Node ${node} (${host.instanceId}) is in ${vpcId}, but the watchers are in ${watchersVpc}; ` +
      'use an instance of that VPC, or give this group a controller in its own.',
  );
}

function groupsBeforeQuarantine(
  node: string,
  { instanceId, interfaceId }: Host,
  states: GroupState[],
): string[] {
  const records = [
    ...states.flatMap(({ breadcrumb }) =>
      Object.values(breadcrumb.fences).map(({ before }) => before?.groups),
    ),
    ...states.flatMap(({ checkups }) => Object.values(checkups).map(({ groups }) => groups)),
  ];
  const groups = records.map((record) => record?.[interfaceId]).find((ids) => ids?.length);
  if (groups) return groups;
  throw new Error(
    `Node ${node} (${instanceId}) is in quarantine, and its own security groups are not on record; make sure ` +
      'that it is not active, then give them back with "aws ec2 modify-network-interface-attribute ' +
      `--network-interface-id ${interfaceId} --groups ..." and deploy again.`,
  );
}
