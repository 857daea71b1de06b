import {
  type Address,
  AssociateAddressCommand,
  DescribeAddressesCommand,
  DisassociateAddressCommand,
  type NetworkInterface,
} from '@aws-sdk/client-ec2';
import { CloudError, type Placement } from '../../core/cloud.ts';
import type { Host } from '../../core/deployment.ts';
import type { Finding } from '../../core/findings.ts';
import type { Landing } from '../../core/landing.ts';
import { hasCode } from '../errors.ts';
import type { Ec2Calls } from './ec2-calls.ts';
import { type AddressKind, blocker, heldBy, type Target, warning } from './kind.ts';

/** A placement's token is the association id and its holder, with a space between them. */
export class ElasticIp implements AddressKind<string> {
  readonly #calls: Ec2Calls;

  constructor(calls: Ec2Calls) {
    this.#calls = calls;
  }

  async locate(allocationId: string, hosts: Record<string, Host>): Promise<Placement> {
    const address = await this.#describe(allocationId);
    if (!address.AssociationId) return {};
    const holder = address.InstanceId || address.NetworkInterfaceId;
    return { ...heldBy(holder, hosts), token: `${address.AssociationId} ${holder}` };
  }

  async move(allocationId: string, seen: Placement, to: Omit<Target, 'node'>): Promise<void> {
    const [associationId, holder] = seen.token?.split(' ') ?? [];
    if (holder === to.instanceId && !seen.isDoomed) return;
    const denial = associationId === undefined ? undefined : await this.#detach(associationId);
    const command = new AssociateAddressCommand(attachment(allocationId, to));
    try {
      await this.#calls.change('AssociateAddress', (ec2, options) => ec2.send(command, options));
    } catch (error) {
      throw denial && hasCode(error, 'Resource.AlreadyAssociated') ? denial : error;
    }
  }

  async preflight(allocationId: string, targets: Target[]): Promise<Finding[]> {
    const address = await this.#describe(allocationId);
    return this.#calls.checkTargets(targets, async (target, eni) => [
      ...displacement(address, target, eni),
      ...dualStackRefusal(address, target, eni),
      ...(await this.#tryOut(allocationId, address, target)),
    ]);
  }

  /** Tries detaching it from the node that has it, and attaching it to any other. */
  #tryOut(allocationId: string, { InstanceId, AssociationId }: Address, to: Target): Promise<Finding[]> {
    const detach = new DisassociateAddressCommand({ AssociationId, DryRun: true });
    const attach = new AssociateAddressCommand({ ...attachment(allocationId, to), DryRun: true });
    return InstanceId === to.instanceId
      ? this.#calls.tryOut('DisassociateAddress', allocationId, (ec2, all) => ec2.send(detach, all), to.node)
      : this.#calls.tryOut('AssociateAddress', allocationId, (ec2, all) => ec2.send(attach, all), to.node);
  }

  async #describe(allocationId: string): Promise<Address> {
    const command = new DescribeAddressesCommand({ AllocationIds: [allocationId] });
    const reply = await this.#calls.read('DescribeAddresses', (ec2, options) => ec2.send(command, options));
    const address = reply.Addresses?.[0];
    if (!address) throw new CloudError('rejected', `EC2 does not list the Elastic IP ${allocationId}`);
    return address;
  }

  /** Returns a denial, which may only mean that the association is gone: no narrow policy covers that one. */
  async #detach(associationId: string): Promise<unknown> {
    const command = new DisassociateAddressCommand({ AssociationId: associationId });
    try {
      await this.#calls.change('DisassociateAddress', (ec2, options) => ec2.send(command, options));
    } catch (error) {
      if (hasCode(error, 'UnauthorizedOperation')) return error;
      // Already gone. If the address has since gone elsewhere, it is the attaching that fails.
      if (!hasCode(error, 'InvalidAssociationID.NotFound')) throw error;
    }
    return undefined;
  }
}

function attachment(AllocationId: string, to: Landing) {
  return {
    AllocationId,
    NetworkInterfaceId: to.interfaceId,
    PrivateIpAddress: to.privateIp,
    AllowReassociation: false,
  };
}

function displacement(address: Address, { node, privateIp }: Target, eni: NetworkInterface): Finding[] {
  const own = eni.PrivateIpAddresses?.find((one) => one.PrivateIpAddress === privateIp)?.Association;
  if (!own || own.IpOwnerId === 'amazon' || own.PublicIp === address.PublicIp) return [];
  const problem = `${node} has the Elastic IP ${own.PublicIp} on ${privateIp}, and would lose it to ${address.PublicIp}.`;
  return [warning(problem, 'Give each node a secondary private address, and name them in via.', node)];
}

function dualStackRefusal(address: Address, { node, privateIp }: Target, eni: NetworkInterface): Finding[] {
  const hasOtherPublicIp = eni.PrivateIpAddresses?.some(
    ({ Primary, Association }) => !Primary && Association,
  );
  const isDualStack = eni.PublicIpDnsNameOptions?.DnsHostnameType === 'public-dual-stack-dns-name';
  if (!isDualStack || privateIp !== eni.PrivateIpAddress || hasOtherPublicIp) return [];
  return [
    blocker(
      `${node} has a dual-stack public DNS name, so EC2 would refuse to detach ${address.PublicIp} from it.`,
      `Run \`aws ec2 modify-public-ip-dns-name-options --network-interface-id ${eni.NetworkInterfaceId} ` +
        '--hostname-type public-ipv4-dns-name`.',
      node,
    ),
  ];
}
