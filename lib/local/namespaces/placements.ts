import type { CloudModel } from '../model/cloud.ts';

/** A range of addresses that moves between instances. */
export interface Placement {
  range: string;
  instanceId: string | undefined;
  /** The address of the instance to which packets are handed. Without one, they are the instance's to forward. */
  landsOn: string | undefined;
}

/** Where the model has each floating address now. */
export function placements({ ec2 }: CloudModel): Placement[] {
  return [...ec2.elasticIps.all.values()].map(({ publicIp, association }) => ({
    range: `${publicIp}/32`,
    instanceId: association?.eni.instance.instanceId,
    landsOn: association?.eni.privateIp,
  }));
}
