import {
  AssignPrivateIpAddressesCommand,
  DescribeSubnetsCommand,
  UnassignPrivateIpAddressesCommand,
} from '@aws-sdk/client-ec2';
import { contains } from '../../core/cidr.ts';
import type { Placement } from '../../core/cloud.ts';
import type { Host } from '../../core/deployment.ts';
import type { Finding } from '../../core/findings.ts';
import { hasCode } from '../errors.ts';
import type { Ec2Calls } from './ec2-calls.ts';
import { type AddressKind, blocker, heldBy, type Target } from './kind.ts';

interface Token {
  instanceId?: string;
  interfaceId?: string;
  bearsElasticIp?: boolean;
}

/** A secondary private address, which moves within one subnet. */
export class PrivateIp implements AddressKind<string> {
  readonly #calls: Ec2Calls;

  constructor(calls: Ec2Calls) {
    this.#calls = calls;
  }

  async locate(ip: string, hosts: Record<string, Host>): Promise<Placement> {
    const vpcId = Object.values(hosts).find((host) => host.vpcId)?.vpcId;
    const [eni] = await this.#calls.interfaces({
      'addresses.private-ip-address': [ip],
      ...(vpcId && { 'vpc-id': [vpcId] }),
    });
    if (!eni) return {};
    const { NetworkInterfaceId: interfaceId, Attachment: { InstanceId: instanceId } = {} } = eni;
    const { Primary, Association } = eni.PrivateIpAddresses?.find((one) => one.PrivateIpAddress === ip) ?? {};
    if (Primary) return { stranger: `${interfaceId}, as its primary address`, isOutOfReach: true };
    const token: Token = { instanceId, interfaceId, bearsElasticIp: Association !== undefined };
    return { ...heldBy(instanceId || interfaceId, hosts), token: JSON.stringify(token) };
  }

  async move(ip: string, seen: Placement, to: Omit<Target, 'node'>): Promise<void> {
    const { instanceId, interfaceId, bearsElasticIp = false } = JSON.parse(seen.token ?? '{}') as Token;
    if (instanceId === to.instanceId) return;
    // Unassigning would strip it of its Elastic IP, which follows only a reassignment.
    if (interfaceId !== undefined && !bearsElasticIp) await this.#unassign(ip, interfaceId);
    const command = new AssignPrivateIpAddressesCommand({
      NetworkInterfaceId: to.interfaceId,
      PrivateIpAddresses: [ip],
      AllowReassignment: bearsElasticIp,
    });
    await this.#calls.change('AssignPrivateIpAddresses', (ec2, options) => ec2.send(command, options));
  }

  /** Neither call has a dry run. */
  preflight(ip: string, targets: Target[]): Promise<Finding[]> {
    return this.#calls.checkTargets(targets, async ({ node }, { SubnetId }) => {
      const command = new DescribeSubnetsCommand({ SubnetIds: [SubnetId ?? ''] });
      const reply = await this.#calls.read('DescribeSubnets', (ec2, options) => ec2.send(command, options));
      const range = reply.Subnets?.[0]?.CidrBlock;
      if (range === undefined || contains(range, ip)) return [];
      const problem = `${ip} is outside the subnet of ${node} (${range}), so it could not move there.`;
      return [blocker(problem, 'Put every node in its subnet, or use a route, which crosses zones.', node)];
    });
  }

  async #unassign(ip: string, NetworkInterfaceId: string): Promise<void> {
    const command = new UnassignPrivateIpAddressesCommand({ NetworkInterfaceId, PrivateIpAddresses: [ip] });
    try {
      await this.#calls.change('UnassignPrivateIpAddresses', (ec2, options) => ec2.send(command, options));
    } catch (error) {
      // Already gone. If the address has since gone elsewhere, it is the assigning that fails.
      const isGone =
        hasCode(error, 'InvalidParameterValue') || hasCode(error, 'InvalidNetworkInterfaceID.NotFound');
      if (!isGone) throw error;
    }
  }
}
