import { type GroupConfig, type GroupSpec, portsOf } from './spec.ts';

/** What the setup Lambda learned about an instance, so that no failover has to look it up. */
export interface Host {
  instanceId: string;
  zone: string;
  /** Primary interface and its primary address: where probes go, and addresses by default. */
  interfaceId: string;
  privateIp: string;
  /** Moving an Elastic IP here could cut the node's path to SSM. */
  hasPublicIp: boolean;
  vpcId?: string;
  /** Those of its private addresses that the group's addresses name in `via`. */
  landings?: { interfaceId: string; privateIp: string }[];
}

/** A group's spec item. */
export interface Deployment {
  config: GroupConfig;
  hosts: Record<string, Host>;
  /** The SSM document that holds the group's commands. Absent in a group without roles. */
  document?: string;
  followerDocument?: string;
  quarantineGroupId: string;
  /** Whose watchers watch it. Absent means 0. */
  shard?: number;
}

/** A deployment as the controller reads it. */
export interface Group extends Omit<Deployment, 'config'> {
  name: string;
  spec: GroupSpec;
  /** Changes with every write of the spec item. */
  version: string;
}

export function shareAnInstance(one: Deployment, other: Deployment): boolean {
  const own = Object.values(one.hosts).map(({ instanceId }) => instanceId);
  return Object.values(other.hosts).some(({ instanceId }) => own.includes(instanceId));
}

/** The ports that a deploy opens to the watchers. */
export function probePorts({ health, role, ready, position }: GroupSpec): number[] {
  const ports = [health, role, ready, position].flatMap((probe) => (probe ? portsOf(probe) : []));
  return [...new Set(ports)];
}

/** The admin Lambda is deployed twice, so that viewing and operating are separate IAM grants. */
export function adminFunctionName(controller: string, access: 'view' | 'operate'): string {
  return `understudy-${controller}-${access}`;
}
