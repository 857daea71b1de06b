import type { Address } from '@aws-sdk/client-ec2';
import type { Context } from './context.ts';
import { AwsError, find } from './errors.ts';
import { Eventual } from './eventual.ts';
import type { Fleet, ModelInterface } from './fleet.ts';
import type { Machines } from './machines.ts';

export interface ElasticIp {
  allocationId: string;
  publicIp: string;
  association?: { id: string; eni: ModelInterface };
  view: Eventual<Address>;
}

/** The Elastic IPs as they really are. Reading and changing them here is not an API call. */
export class ElasticIps {
  readonly all = new Map<string, ElasticIp>();
  /** Every association made, since AWS may bill each. */
  remaps = 0;
  readonly #context: Context;
  readonly #fleet: Fleet;
  readonly #machines: Machines;

  constructor(context: Context, fleet: Fleet, machines: Machines) {
    this.#context = context;
    this.#fleet = fleet;
    this.#machines = machines;
  }

  add(allocationId: string, publicIp = `203.0.113.${this.all.size + 1}`): void {
    const view = new Eventual(this.#context, describe({ allocationId, publicIp }));
    this.all.set(allocationId, { allocationId, publicIp, view });
  }

  get(allocationId: string): ElasticIp {
    return find(this.all, allocationId, 'InvalidAllocationID', 'allocation ID');
  }

  /** The instance that the address is on. */
  holder(allocationId: string): string | undefined {
    return this.get(allocationId).association?.eni.instance.instanceId;
  }

  withAssociation(associationId: string): ElasticIp | undefined {
    return [...this.all.values()].find(({ association }) => association?.id === associationId);
  }

  /** Returns the association id. An address already on the interface is displaced. */
  associate(address: ElasticIp, eni: ModelInterface, allowReassociation: boolean): string {
    const held = address.association;
    if (held && held.eni !== eni && !allowReassociation) {
      const message = `resource ${address.allocationId} is already associated with associate-id ${held.id}`;
      throw new AwsError('Resource.AlreadyAssociated', message);
    }
    this.remaps++;
    if (held?.eni === eni) return held.id;
    for (const other of this.all.values()) {
      if (other === address || other.association?.eni === eni) this.disassociate(other);
    }
    const id = `eipassoc-${this.#context.hex(17)}`;
    address.association = { id, eni };
    this.#changed(address, eni);
    return id;
  }

  disassociate(address: ElasticIp): void {
    const held = address.association;
    address.association = undefined;
    if (held) this.#changed(address, held.eni);
  }

  #changed(address: ElasticIp, eni: ModelInterface): void {
    this.#fleet.setElasticIp(eni, address.association && address.publicIp);
    address.view.publish(describe(address));
    this.#machines.associationChanged?.(address.allocationId, this.holder(address.allocationId));
  }
}

function describe({ allocationId, publicIp, association }: Omit<ElasticIp, 'view'>): Address {
  return {
    AllocationId: allocationId,
    PublicIp: publicIp,
    Domain: 'vpc',
    AssociationId: association?.id,
    InstanceId: association?.eni.instance.instanceId,
    NetworkInterfaceId: association?.eni.interfaceId,
    PrivateIpAddress: association?.eni.privateIp,
  };
}
