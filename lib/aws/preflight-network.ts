import {
  DescribeInstancesCommand,
  DescribeNatGatewaysCommand,
  DescribeRouteTablesCommand,
  DescribeSecurityGroupsCommand,
  DescribeSubnetsCommand,
  DescribeVpcEndpointsCommand,
  type IpPermission,
  type RouteTable,
  type VpcEndpoint,
} from '@aws-sdk/client-ec2';
import { CloudError } from '../core/cloud.ts';
import type { AwsService, Hop, Network, Peers } from '../core/readiness-network.ts';
import type { Caller } from './call.ts';
import type { Ec2Client } from './ec2.ts';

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
    const egress = await this.#egress(table);

    const paths: Network['paths'] = {};
    for (const [service, name] of Object.entries(SERVICES)) {
      const endpoint = endpoints.find((one) => serves(one, name, table));
      const hop = endpoint ? await this.#onlyZoneOf(endpoint) : egress;
      if (hop) paths[service as AwsService] = hop;
    }
    const forAgents = endpoints.filter((one) => AGENT_SERVICES.some((name) => serves(one, name, table)));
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

  async #endpoints(vpcId: string): Promise<VpcEndpoint[]> {
    const command = new DescribeVpcEndpointsCommand(filters({ 'vpc-id': [vpcId] }));
    const { VpcEndpoints = [] } = await this.#caller.read('DescribeVpcEndpoints', (options) =>
      this.#client.send(command, options),
    );
    // The API's model capitalises the state, and its replies do not.
    return VpcEndpoints.filter(({ State }) => State?.toLowerCase() === 'available');
  }

  async #routeTable(matching: Record<string, string[]>): Promise<RouteTable | undefined> {
    const command = new DescribeRouteTablesCommand(filters(matching));
    const reply = await this.#caller.read('DescribeRouteTables', (options) =>
      this.#client.send(command, options),
    );
    return reply.RouteTables?.[0];
  }

  async #egress(table: RouteTable | undefined): Promise<Hop | undefined> {
    const route = table?.Routes?.find(({ DestinationCidrBlock }) => DestinationCidrBlock === '0.0.0.0/0');
    if (route?.InstanceId) return { id: route.InstanceId, zone: await this.#instanceZone(route.InstanceId) };
    if (!route?.NatGatewayId) return undefined;
    const command = new DescribeNatGatewaysCommand({ NatGatewayIds: [route.NatGatewayId] });
    const reply = await this.#caller.read('DescribeNatGateways', (options) =>
      this.#client.send(command, options),
    );
    // A regional NAT gateway has no subnet.
    const subnetId = reply.NatGateways?.[0]?.SubnetId;
    return subnetId ? { id: route.NatGatewayId, zone: (await this.#subnet(subnetId)).zone } : undefined;
  }

  async #instanceZone(id: string): Promise<string | undefined> {
    const command = new DescribeInstancesCommand({ InstanceIds: [id] });
    const reply = await this.#caller.read('DescribeInstances', (options) =>
      this.#client.send(command, options),
    );
    return reply.Reservations?.[0]?.Instances?.[0]?.Placement?.AvailabilityZone;
  }

  async #onlyZoneOf({ VpcEndpointId: id = '', SubnetIds = [] }: VpcEndpoint): Promise<Hop | undefined> {
    const [only, another] = SubnetIds;
    return only === undefined || another ? undefined : { id, zone: (await this.#subnet(only)).zone };
  }

  async #quarantine(
    id: string,
    endpoints: VpcEndpoint[],
  ): Promise<Pick<Network, 'quarantine' | 'ssmEndpoints'>> {
    const groupsOf = ({ Groups = [] }: VpcEndpoint) => Groups.flatMap(({ GroupId }) => GroupId ?? []);
    const command = new DescribeSecurityGroupsCommand(
      filters({ 'group-id': [id, ...endpoints.flatMap(groupsOf)] }),
    );
    const { SecurityGroups = [] } = await this.#caller.read('DescribeSecurityGroups', (options) =>
      this.#client.send(command, options),
    );
    const group = (wanted: string) => SecurityGroups.find(({ GroupId }) => GroupId === wanted);
    return {
      quarantine: group(id) && httpsPeers(group(id)?.IpPermissionsEgress ?? []),
      ssmEndpoints: endpoints.map((endpoint) => ({
        id: endpoint.VpcEndpointId ?? '',
        groups: groupsOf(endpoint),
        admits: httpsPeers(groupsOf(endpoint).flatMap((one) => group(one)?.IpPermissions ?? [])),
      })),
    };
  }
}

/** An interface endpoint is used only through its private DNS name, and a gateway only by its route tables. */
function serves(endpoint: VpcEndpoint, service: string, table: RouteTable | undefined): boolean {
  const { ServiceName, PrivateDnsEnabled, RouteTableIds = [] } = endpoint;
  const isUsed = PrivateDnsEnabled === true || RouteTableIds.some((id) => id === table?.RouteTableId);
  return isUsed && ServiceName?.split('.').at(-1) === service;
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
