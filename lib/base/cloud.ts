/** What the controller knows of the cloud, in its own words. */
import { MINUTE, SECOND } from './time.ts';

export type InstanceState = 'pending' | 'running' | 'stopping' | 'stopped' | 'shutting-down' | 'terminated';

export interface InstanceFacts {
  state: InstanceState;
  /** Security group ids by interface id, for every interface. */
  groups: Record<string, string[]>;
  /** Those of its groups that are a quarantine, this controller's or another's. */
  quarantines?: string[];
  /** What a stop would destroy, as a clause: "it has instance storage". */
  stopHazard?: string;
  spotRequestId?: string;
}

export const STOP_HAZARDS = {
  autoScaling: 'its Auto Scaling group would terminate it',
  oneTimeSpot: 'it is a one-time Spot Instance',
  spotRequest: 'its Spot request is cancelled, or part of a fleet or group',
  root: 'its root volume is instance storage',
  storage: 'it has instance storage',
};

/** That EC2 is going to take an instance away. */
export interface Notice {
  /** Completes "node a …". */
  words: string;
  /** The earliest time, in milliseconds since 1970. Absent if it may be any moment. */
  from?: number;
}

/** Where an address was seen. One that has parts, such as a route in many tables, may be in several places. */
export interface Placement {
  /** The node that has every part which may be moved. */
  node?: string;
  /** Failing that, the first node that has some part. */
  partlyOn?: string;
  /** What holds it or a part of it, when that is none of the group's nodes. It is never taken from there. */
  stranger?: string;
  /** A part that does not exist, such as a route table that was deleted. */
  missing?: string;
  /** No part of it may be moved. */
  isOutOfReach?: boolean;
  /** What a guarded move must name, such as the association id. */
  token?: string;
  /** An earlier move named this token and may yet land, so the address needs a new one even where it is. */
  isDoomed?: boolean;
}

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

/** AWS accepts a signed request for this long, which is the only bound on a late call. */
export const LATE_CALL_MS = 5 * MINUTE;
/** A call is signed this soon after it is recorded, or not at all. It may first have to wait for its turn. */
export const SIGNED_WITHIN_MS = 30 * SECOND;

/** Begins the name of every controller's quarantine group, so that each can tell the others' from a node's own. */
export const QUARANTINE_PREFIX = 'understudy-quarantine-';
