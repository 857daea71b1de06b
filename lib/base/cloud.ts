/** The facts about the cloud that the controller uses, free of the SDK's types. */
import { MINUTE, SECOND } from './time.ts';

export type InstanceState = 'pending' | 'running' | 'stopping' | 'stopped' | 'shutting-down' | 'terminated';

export interface InstanceFacts {
  state: InstanceState;
  /** Security group ids by interface id, for every interface. */
  groups: Record<string, string[]>;
  /** Which of its security groups are quarantine groups, whether of this controller or another. */
  quarantines?: string[];
  /** What a stop would destroy, as a clause: "it has instance storage". */
  stopHazard?: string;
  spotRequestId?: string;
  /** EC2's own words, while it is stopped. */
  whyStopped?: string;
  /** When it was last started, by EC2's clock. */
  startedAt?: number;
}

/** A read that says `running` may be from before a stop, so the start time decides if the earlier one is known. */
export function hasStartedSince(
  { state, startedAt = -Infinity }: InstanceFacts,
  lastStart?: number,
): boolean {
  return lastStart === undefined ? state === 'running' : startedAt > lastStart;
}

export const STOP_HAZARDS = {
  autoScaling: 'its Auto Scaling group would terminate it',
  oneTimeSpot: 'it is a one-time Spot Instance',
  spotRequest: 'its Spot request is cancelled, or part of a fleet or group',
  root: 'its root volume is instance storage',
  storage: 'it has instance storage',
};

/** A warning that EC2 is going to take an instance away. */
export interface Notice {
  /** Completes "node a …". */
  words: string;
  /** The earliest time, in milliseconds since 1970. Absent if it may be any moment. */
  from?: number;
}

/** Where an address was seen. An address with parts, such as a route in many tables, may be in several places. */
export interface Placement {
  /** The node that holds all of the address's movable parts. */
  node?: string;
  /** If no node holds them all, the first node that holds some part. */
  partlyOn?: string;
  /** AWS has yet to finish giving it to that node, or taking it away. */
  transit?: 'arriving' | 'leaving';
  /** A holder of the address, or of a part, that is not one of the group's nodes. Nothing is ever taken from it. */
  stranger?: string;
  /** A part that does not exist, such as a route table that was deleted. */
  missing?: string;
  /** No part of the address may be moved. */
  isOutOfReach?: boolean;
  /** What a guarded move must name, such as the association id. */
  token?: string;
  /** An earlier move named this token and may yet land, so the address must get a new token even if it stays put. */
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
  /** The instance's private addresses that the group's addresses name in `via`. */
  landings?: { interfaceId: string; privateIp: string }[];
}

/** What the setup Lambda learned about an interface that follows the active. None of it can change. */
export interface MovingInterface {
  mac: string;
  /** Its primary address, and the router of its subnet. */
  ip: string;
  router: string;
  zone: string;
}

/** AWS accepts a signed request for this long, which is the only bound on a late call. */
export const LATE_CALL_MS = 5 * MINUTE;
/** A call is signed within this time of being recorded, or never sent. This allows for waiting on a rate limit. */
export const SIGNED_WITHIN_MS = 30 * SECOND;

/** Every quarantine group's name starts with this, so a controller can tell any of them from a node's own groups. */
export const QUARANTINE_PREFIX = 'understudy-quarantine-';

/** An EBS volume as one read showed it. The read may be some seconds out of date. */
export interface VolumeFacts {
  /** The zone in which it can be used now. */
  zone: string;
  /** Without those that have ended. */
  attachments: Attachment[];
  /** The second copy of a Multi-AZ volume. `objection` says, as a clause, why it may not be made the active one. */
  replica?: { zone: string; objection?: string };
  /** Why it can be attached to no node at all, as a clause: "it does not exist". */
  defect?: string;
}

export interface Attachment {
  /** An instance's id, or whatever else EC2 names as the holder. */
  holder: string;
  state: 'attaching' | 'attached' | 'detaching' | 'busy';
  /** When the attach began, in milliseconds since 1970. */
  since: number;
}
