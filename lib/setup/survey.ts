import { type Host, QUARANTINE_PREFIX } from '../base/cloud.ts';
import type { GroupState } from '../failover/state/state.ts';
import { probePorts } from '../spec/deployment.ts';
import type { GroupSpec } from '../spec/group.ts';
import type { Setup } from './context.ts';
import { findInstance, type Found, hostFor } from './instances.ts';
import { describeGroups, type ProbeRule, rulesFor, without } from './probe-rules.ts';
import type { GroupProperties } from './resources.ts';

/** What EC2 says of a group's nodes. */
export interface Survey {
  /** By node. Undefined where the instance is gone. */
  hosts: Record<string, Host | undefined>;
  rules: ProbeRule[];
}

/** `states` gives the states of all groups that use an instance, since any of them may have quarantined it. */
export async function survey(
  setup: Setup,
  { QuarantineGroupId: quarantineId, WatcherGroupId: source }: GroupProperties,
  spec: GroupSpec,
  states: (instanceId: string) => Promise<GroupState[]>,
): Promise<Survey> {
  const ports = probePorts(spec);
  const quarantine = await describeGroups(setup, [quarantineId]);
  const nodes = await Promise.all(
    Object.entries(spec.nodes).map(async ([node, { instanceId }]) => {
      const found = await findInstance(setup, instanceId);
      if (!found) return { node, rules: [] };
      checkVpc(node, found, quarantine[0]?.VpcId);
      let own = await ownGroups(setup, found.securityGroups, quarantineId);
      if (own.length === 0) {
        own = await ownGroups(setup, recordedGroups(found.host, await states(instanceId)), quarantineId);
      }
      if (own.length === 0) throw notOnRecord(node, found.host);
      return { node, host: hostFor(node, found, spec), rules: rulesFor(own, source, ports) };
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

/** A node's own security groups, leaving out any controller's quarantine group. */
async function ownGroups(setup: Setup, ids: string[], quarantineId: string) {
  const others = ids.filter((id) => id !== quarantineId);
  const groups = others.length > 0 ? await describeGroups(setup, others) : [];
  return groups.filter(({ GroupName }) => !GroupName?.startsWith(QUARANTINE_PREFIX));
}

function recordedGroups({ interfaceId }: Host, states: GroupState[]): string[] {
  const records = [
    ...states.flatMap(({ breadcrumb }) =>
      Object.values(breadcrumb.fences).map(({ undo }) => undo?.before.groups),
    ),
    ...states.flatMap(({ inspections }) => Object.values(inspections).map(({ groups }) => groups)),
  ];
  return records.map((record) => record?.[interfaceId]).find((ids) => ids?.length) ?? [];
}

function notOnRecord(node: string, { instanceId, interfaceId }: Host): Error {
  return new Error(
    `Node ${node} (${instanceId}) is in quarantine, and its own security groups are not on record; make sure ` +
      'that it is not active, then give them back with "aws ec2 modify-network-interface-attribute ' +
      `--network-interface-id ${interfaceId} --groups ..." and deploy again.`,
  );
}
