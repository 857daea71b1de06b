import {
  DescribeInstancesCommand,
  DescribeNatGatewaysCommand,
  DescribeRouteTablesCommand,
  DescribeSecurityGroupsCommand,
  DescribeSubnetsCommand,
  DescribeVpcEndpointsCommand,
  type IpPermission,
  type RouteTable,
} from '@aws-sdk/client-ec2';
import { CloudError } from '../core/cloud.ts';
import type { AwsService, Hop, Network, Peers } from '../core/readiness-network.ts';
import type { Caller } from './call.ts';
import type { Ec2Client } from './ec2.ts';
import { serves, type WatcherSubnet } from './setup/paths.ts';
import { type FoundEndpoint, readEndpoint, routing } from './setup/vpc.ts';

type Endpoint = FoundEndpoint & { id: string; subnetIds: string[] };

const SERVICES: Record<AwsService, string> = { DynamoDB: 'dynamodb', EC2: 'ec2', SSM: 'ssm' };
const AGENT_SERVICES = ['ssm', 'ssmmessages'];
const HTTPS = 443;

const filters = (values: Record<string, string[]>) => ({
  Filters: Object.entries(values).map(([Name, Values]) => ({ Name, Values })),
});

/** Reads what carries a subnet's calls to AWS. A path beyond the VPC, as through a transit gateway, is not followed. */
export class NetworkReader {
  readonly #client: Ec2Client;
  readonly #caller: Caller;

  constructor(client: Ec2Client, caller: Caller) {
    this.#client = client;
    this.#caller = caller;
  }

  async read(subnetId: string | undefined, quarantineGroupId: string): Promise<Network> {
    if (subnetId === undefined) throw new CloudError('rejected', 'it was not told its subnet');
    const { zone, vpcId } = await this.#subnet(subnetId);
    const endpoints = await this.#endpoints(vpcId);
    const table =
      (await this.#routeTable({ 'association.subnet-id': [subnetId] })) ??
      (await this.#routeTable({ 'vpc-id': [vpcId], 'association.main': ['true'] }));
    const subnet = { id: subnetId, ...(table ? routing(subnetId, [table]) : { routeTableId: '' }) };
    const exit = await this.#exit(subnet);

    const paths: Network['paths'] = {};
    for (const [service, name] of Object.entries(SERVICES)) {
      const endpoint = endpoints.find((one) => serves([one], name, subnet));
      const hop = endpoint ? await this.#onlyZoneOf(endpoint) : exit;
      if (hop) paths[service as AwsService] = hop;
    }
    const forAgents = endpoints.filter(({ service }) => AGENT_SERVICES.includes(service));
    return { zone, paths, ...(await this.#quarantine(quarantineGroupId, forAgents)) };
  }

  async #subnet(id: string): Promise<{ zone: string; vpcId: string }> {
    const command = new DescribeSubnetsCommand({ SubnetIds: [id] });
    const reply = await this.#caller.read('DescribeSubnets', (options) =>
      this.#client.send(command, options),
    );
    const { AvailabilityZone: zone, VpcId: vpcId } = reply.Subnets?.[0] ?? {};
    if (!zone || !vpcId) throw new CloudError('rejected', `EC2 does not list the subnet ${id}`);
    return { zone, vpcId };
  }

  async #endpoints(vpcId: string): Promise<Endpoint[]> {
    const command = new DescribeVpcEndpointsCommand(filters({ 'vpc-id': [vpcId] }));
    const { VpcEndpoints = [] } = await this.#caller.read('DescribeVpcEndpoints', (options) =>
      this.#client.send(command, options),
    );
    return VpcEndpoints.flatMap((one) =>
      readEndpoint(one).map((found) => ({
        ...found,
        id: one.VpcEndpointId ?? '',
        subnetIds: one.SubnetIds ?? [],
      })),
    );
  }

  async #routeTable(matching: Record<string, string[]>): Promise<RouteTable | undefined> {
    const command = new DescribeRouteTablesCommand(filters(matching));
    const reply = await this.#caller.read('DescribeRouteTables', (options) =>
      this.#client.send(command, options),
    );
    return reply.RouteTables?.[0];
  }

  async #exit({ exit }: WatcherSubnet): Promise<Hop | undefined> {
    if (exit?.kind === 'instance') return { id: exit.id, zone: await this.#instanceZone(exit.id) };
    if (exit?.kind !== 'nat-gateway') return undefined;
    const command = new DescribeNatGatewaysCommand({ NatGatewayIds: [exit.id] });
    const reply = await this.#caller.read('DescribeNatGateways', (options) =>
      this.#client.send(command, options),
    );
    // A regional NAT gateway has no subnet.
    const subnetId = reply.NatGateways?.[0]?.SubnetId;
    return subnetId ? { id: exit.id, zone: (await this.#subnet(subnetId)).zone } : undefined;
  }

  async #instanceZone(id: string): Promise<string | undefined> {
    const command = new DescribeInstancesCommand({ InstanceIds: [id] });
    const reply = await this.#caller.read('DescribeInstances', (options) =>
      this.#client.send(command, options),
    );
    return reply.Reservations?.[0]?.Instances?.[0]?.Placement?.AvailabilityZone;
  }

  async #onlyZoneOf({ id, subnetIds: [only, another] }: Endpoint): Promise<Hop | undefined> {
    return only === undefined || another ? undefined : { id, zone: (await this.#subnet(only)).zone };
  }

  async #quarantine(
    id: string,
    endpoints: Endpoint[],
  ): Promise<Pick<Network, 'quarantine' | 'ssmEndpoints'>> {
    const command = new DescribeSecurityGroupsCommand(
      filters({ 'group-id': [id, ...endpoints.flatMap(({ groupIds }) => groupIds)] }),
    );
    const { SecurityGroups = [] } = await this.#caller.read('DescribeSecurityGroups', (options) =>
      this.#client.send(command, options),
    );
    const group = (wanted: string) => SecurityGroups.find(({ GroupId }) => GroupId === wanted);
    return {
      quarantine: group(id) && httpsPeers(group(id)?.IpPermissionsEgress ?? []),
      ssmEndpoints: endpoints.map((endpoint) => ({
        id: endpoint.id,
        groups: endpoint.groupIds,
        admits: httpsPeers(endpoint.groupIds.flatMap((one) => group(one)?.IpPermissions ?? [])),
      })),
    };
  }
}

function httpsPeers(permissions: IpPermission[]): Peers {
  const open = permissions.filter(
    ({ IpProtocol, FromPort = 0, ToPort = 0 }) =>
      IpProtocol === '-1' || (IpProtocol === 'tcp' && FromPort <= HTTPS && HTTPS <= ToPort),
  );
  return {
    cidrs: open.flatMap(({ IpRanges = [] }) => IpRanges.flatMap(({ CidrIp }) => CidrIp ?? [])),
    groups: open.flatMap(({ UserIdGroupPairs = [] }) =>
      UserIdGroupPairs.flatMap(({ GroupId }) => GroupId ?? []),
    ),
    hasPrefixList: open.some(({ PrefixListIds = [] }) => PrefixListIds.length > 0),
  };
}
