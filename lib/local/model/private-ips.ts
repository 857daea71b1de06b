import { contains, isReserved } from '../../base/cidr.ts';
import type { ElasticIps } from './elastic-ips.ts';
import { AwsError } from './errors.ts';
import type { Fleet, ModelInterface } from './fleet.ts';
import { ADDRESSES_PER_INTERFACE } from './instance-view.ts';
import type { Layout } from './layout.ts';
import type { Machines } from './machines.ts';

/** Secondary private addresses as they really are. Reading and changing them here is not an API call. */
export class PrivateIps {
  readonly #fleet: Fleet;
  readonly #layout: Layout;
  readonly #elasticIps: ElasticIps;
  readonly #machines: Machines;

  constructor(fleet: Fleet, layout: Layout, elasticIps: ElasticIps, machines: Machines) {
    this.#fleet = fleet;
    this.#layout = layout;
    this.#elasticIps = elasticIps;
    this.#machines = machines;
  }

  holder(ip: string, vpcId?: string): ModelInterface | undefined {
    return [...this.#fleet.interfaces.values()].find(
      ({ privateIp, secondaryIps, instance }) =>
        (privateIp === ip || secondaryIps.includes(ip)) &&
        instance.state !== 'terminated' &&
        (vpcId === undefined || instance.vpcId === vpcId),
    );
  }

  /** An Elastic IP follows an address that is reassigned. */
  assign(eni: ModelInterface, ip: string, allowReassignment: boolean): void {
    const range = this.#layout.subnets.get(eni.subnetId ?? '')?.range;
    if (range && !contains(range, ip)) {
      throw new AwsError('InvalidParameterValue', "Address does not fall within the subnet's address range");
    }
    if (range && isReserved(ip, range)) {
      throw new AwsError('InvalidParameterValue', `Address ${ip} is in subnet's reserved range.`);
    }
    const holder = this.holder(ip, eni.instance.vpcId);
    if (holder && (!allowReassignment || holder.privateIp === ip)) throw alreadyAssigned(ip);
    if (holder !== eni && 1 + eni.secondaryIps.length >= ADDRESSES_PER_INTERFACE) {
      throw new AwsError('PrivateIpAddressLimitExceeded', 'Number of private addresses will exceed limit.');
    }
    const follower = holder && this.#elasticIps.on(holder, ip);
    if (holder) this.unassign(holder, ip);
    this.#fleet.setSecondaryIps(eni, [...eni.secondaryIps, ip]);
    if (follower) this.#elasticIps.associate(follower, eni, true, ip);
    this.#machines.associationChanged?.(ip, eni.instance.instanceId);
  }

  /** An Elastic IP on the address is detached. */
  unassign(eni: ModelInterface, ip: string): void {
    if (!eni.secondaryIps.includes(ip)) {
      const message = `Some of the specified addresses are not assigned to interface ${eni.interfaceId}`;
      throw new AwsError('InvalidParameterValue', message);
    }
    const follower = this.#elasticIps.on(eni, ip);
    if (follower) this.#elasticIps.disassociate(follower);
    const others = eni.secondaryIps.filter((other) => other !== ip);
    this.#fleet.setSecondaryIps(eni, others);
    this.#machines.associationChanged?.(ip, undefined);
  }
}

/** EC2's list of errors has `Resource.AlreadyAssigned` for this, but its users report this code. */
export function alreadyAssigned(ip: string): AwsError {
  return new AwsError('InvalidParameterValue', `[${ip}] assigned, but move is not allowed.`);
}
