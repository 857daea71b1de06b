import {
  AssociateAddressCommand,
  DescribeAddressesCommand,
  DisassociateAddressCommand,
} from '@aws-sdk/client-ec2';
import { CloudError, type Placement } from '../../core/cloud.ts';
import type { Host } from '../../core/deployment.ts';
import type { Clock } from '../../core/time.ts';
import { Caller } from '../call.ts';
import { EC2_DEADLINE, type Ec2Client } from '../ec2.ts';
import { hasCode } from '../errors.ts';
import type { AddressKind } from './kind.ts';

/** A placement's token is the association id and its holder, with a space between them. */
export class ElasticIp implements AddressKind<string> {
  readonly #client: Ec2Client;
  readonly #caller: Caller;

  constructor(client: Ec2Client, clock: Clock) {
    this.#client = client;
    this.#caller = new Caller(clock, EC2_DEADLINE);
  }

  async locate(allocationId: string, hosts: Record<string, Host>): Promise<Placement> {
    const command = new DescribeAddressesCommand({ AllocationIds: [allocationId] });
    const reply = await this.#caller.read('DescribeAddresses', (options) =>
      this.#client.send(command, options),
    );
    const address = reply.Addresses?.[0];
    if (!address) throw new CloudError('rejected', `EC2 does not list the Elastic IP ${allocationId}`);
    if (!address.AssociationId) return {};
    // Any interface of a node counts, so that an address found working there is left alone.
    const holder = address.InstanceId || address.NetworkInterfaceId;
    const node = Object.keys(hosts).find((name) => hosts[name]?.instanceId === holder);
    const token = `${address.AssociationId} ${holder}`;
    return node === undefined ? { stranger: holder, token } : { node, token };
  }

  async move(allocationId: string, seen: Placement, to: Host): Promise<void> {
    const [associationId, holder] = seen.token?.split(' ') ?? [];
    if (holder === to.instanceId) return;
    if (associationId !== undefined) await this.#detach(associationId);
    const command = new AssociateAddressCommand({
      AllocationId: allocationId,
      NetworkInterfaceId: to.interfaceId,
      PrivateIpAddress: to.privateIp,
      AllowReassociation: false,
    });
    await this.#caller.change('AssociateAddress', (options) => this.#client.send(command, options));
  }

  async #detach(associationId: string): Promise<void> {
    const command = new DisassociateAddressCommand({ AssociationId: associationId });
    try {
      await this.#caller.change('DisassociateAddress', (options) => this.#client.send(command, options));
    } catch (error) {
      // Already gone. If the address has since gone elsewhere, it is the attaching that fails.
      if (!hasCode(error, 'InvalidAssociationID.NotFound')) throw error;
    }
  }
}
