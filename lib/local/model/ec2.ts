import type * as sdk from '@aws-sdk/client-ec2';
import { type BucketSize, Buckets } from './buckets.ts';
import type { Context } from './context.ts';
import { type Association, ElasticIps } from './elastic-ips.ts';
import { AwsError, required } from './errors.ts';
import { type Fields, matching } from './filters.ts';
import { ACCOUNT, Fleet, type ModelInstance, spotRequestId, TYPE_WITH_STORAGE } from './fleet.ts';
import { Layout } from './layout.ts';
import type { Machines } from './machines.ts';
import { PrivateIps } from './private-ips.ts';
import { RouteTables } from './route-tables.ts';
import { SecurityGroups, type Source } from './security-groups.ts';

const DESCRIBE: BucketSize = [100, 20];
const MUTATE: BucketSize = [50, 5];
const MAX_GROUPS_PER_INTERFACE = 5;

const INTERFACE_FIELDS: Fields<sdk.NetworkInterface> = {
  'vpc-id': ({ VpcId }) => [VpcId],
  'network-interface-id': ({ NetworkInterfaceId }) => [NetworkInterfaceId],
  'addresses.private-ip-address': ({ PrivateIpAddresses = [] }) =>
    PrivateIpAddresses.map((one) => one.PrivateIpAddress),
};
const ROUTE_TABLE_FIELDS: Fields<sdk.RouteTable> = {
  'vpc-id': ({ VpcId }) => [VpcId],
  'route-table-id': ({ RouteTableId }) => [RouteTableId],
  'association.subnet-id': ({ Associations = [] }) => Associations.map(({ SubnetId }) => SubnetId),
  'association.main': ({ Associations = [] }) => Associations.map(({ Main }) => String(Main)),
};

/** EC2. Each API action is the method of its name, and throws AwsError. */
export class Ec2Model {
  readonly fleet: Fleet;
  readonly layout = new Layout();
  readonly elasticIps: ElasticIps;
  readonly privateIps: PrivateIps;
  readonly routeTables: RouteTables;
  readonly securityGroups: SecurityGroups;
  readonly #context: Context;
  readonly #buckets: Buckets;

  constructor(context: Context, machines: Machines) {
    this.#context = context;
    this.#buckets = new Buckets(context);
    this.fleet = new Fleet(context, machines);
    this.elasticIps = new ElasticIps(context, this.fleet, machines);
    this.fleet.onTerminated = (instance) => this.elasticIps.releaseFrom(instance);
    this.privateIps = new PrivateIps(this.fleet, this.elasticIps, machines);
    this.routeTables = new RouteTables(context, machines);
    this.securityGroups = new SecurityGroups(context, (groupId) => {
      for (const { groupsInForce, instance } of this.fleet.interfaces.values()) {
        if (groupsInForce.includes(groupId)) machines.securityGroupsChanged?.(instance.instanceId);
      }
    });
  }

  /** Whether security groups let a new TCP connection in to the primary interface. Open ones are not asked again. */
  mayConnect(source: Source, instanceId: string, port: number): boolean {
    const [primary] = this.fleet.instance(instanceId).interfaces;
    return this.securityGroups.admit(primary?.groupsInForce ?? [], source, port);
  }

  describeInstances(input: sdk.DescribeInstancesRequest): sdk.DescribeInstancesResult {
    this.#admit('DescribeInstances', input, input.InstanceIds ? DESCRIBE : [50, 10]);
    const instances = this.#reach(input.InstanceIds ?? [...this.fleet.instances.keys()]);
    return {
      Reservations: instances.map(({ instanceId }) => ({
        OwnerId: ACCOUNT,
        Instances: [this.fleet.read(instanceId)],
      })),
    };
  }

  describeInstanceAttribute(input: sdk.DescribeInstanceAttributeRequest): sdk.InstanceAttribute {
    this.#admit('DescribeInstanceAttribute', input, DESCRIBE);
    if (input.Attribute !== 'disableApiStop') throw notModelled(`the attribute ${input.Attribute}`);
    const [instance] = this.#reach([required(input.InstanceId, 'InstanceId')]);
    return { InstanceId: input.InstanceId, DisableApiStop: { Value: instance?.stopProtection ?? false } };
  }

  describeInstanceStatus(input: sdk.DescribeInstanceStatusRequest): sdk.DescribeInstanceStatusResult {
    this.#admit('DescribeInstanceStatus', input, DESCRIBE);
    return {
      InstanceStatuses: this.#reach(required(input.InstanceIds, 'InstanceId'))
        .filter(({ state }) => state === 'running' || input.IncludeAllInstances)
        .map(({ instanceId, events }) => ({ InstanceId: instanceId, Events: events })),
    };
  }

  describeInstanceTypes(input: sdk.DescribeInstanceTypesRequest): sdk.DescribeInstanceTypesResult {
    this.#admit('DescribeInstanceTypes', input, DESCRIBE);
    return {
      InstanceTypes: required(input.InstanceTypes, 'InstanceType').map((InstanceType) => ({
        InstanceType,
        InstanceStorageSupported: InstanceType === TYPE_WITH_STORAGE,
      })),
    };
  }

  describeSpotInstanceRequests(
    input: sdk.DescribeSpotInstanceRequestsRequest,
  ): sdk.DescribeSpotInstanceRequestsResult {
    this.#admit('DescribeSpotInstanceRequests', input, DESCRIBE);
    const ids = required(input.SpotInstanceRequestIds, 'SpotInstanceRequestId');
    return {
      SpotInstanceRequests: [...this.fleet.instances.values()]
        .filter((instance) => instance.spot && ids.includes(spotRequestId(instance)))
        .map((instance) => ({
          SpotInstanceRequestId: spotRequestId(instance),
          InstanceId: instance.instanceId,
          Type: instance.spot,
          Status: { Code: spotStatus(instance) },
        })),
    };
  }

  stopInstances(input: sdk.StopInstancesRequest): sdk.StopInstancesResult {
    this.#admit('StopInstances', input, MUTATE);
    const instances = this.#reach(required(input.InstanceIds, 'InstanceId'));
    instances.forEach(checkStoppable);
    return { StoppingInstances: instances.map((one) => this.fleet.stop(one, input.SkipOsShutdown ?? false)) };
  }

  startInstances(input: sdk.StartInstancesRequest): sdk.StartInstancesResult {
    this.#admit('StartInstances', input, [5, 2]);
    const instances = this.#reach(required(input.InstanceIds, 'InstanceId'));
    return { StartingInstances: instances.map((one) => this.fleet.start(one)) };
  }

  modifyNetworkInterfaceAttribute(input: sdk.ModifyNetworkInterfaceAttributeRequest): object {
    this.#admit('ModifyNetworkInterfaceAttribute', input, [100, 5]);
    const eni = this.#interface(input.NetworkInterfaceId);
    const groups = input.Groups ?? [];
    if (groups.length === 0) throw new AwsError('InvalidParameterCombination', 'No attributes specified.');
    if (groups.length > MAX_GROUPS_PER_INTERFACE) {
      const message = 'The maximum number of security groups per interface has been reached.';
      throw new AwsError('SecurityGroupsPerInterfaceLimitExceeded', message);
    }
    for (const id of groups) this.securityGroups.rules(id);
    this.fleet.setGroups(eni, [...groups]);
    return {};
  }

  describeAddresses(input: sdk.DescribeAddressesRequest): sdk.DescribeAddressesResult {
    this.#admit('DescribeAddresses', input, DESCRIBE);
    const ids = input.AllocationIds ?? [...this.elasticIps.all.keys()];
    return { Addresses: ids.map((id) => this.elasticIps.get(id).view.read()) };
  }

  associateAddress(input: sdk.AssociateAddressRequest): sdk.AssociateAddressResult {
    this.#admit('AssociateAddress', input, MUTATE);
    const address = this.elasticIps.get(required(input.AllocationId, 'AllocationId'));
    const eni = this.#interface(input.NetworkInterfaceId ?? this.#onlyInterface(input.InstanceId));
    const { PrivateIpAddress: ip = eni.privateIp, AllowReassociation = true } = input;
    if (ip !== eni.privateIp && !eni.secondaryIps.includes(ip)) {
      const message = `The address ${input.PrivateIpAddress} is not assigned to ${eni.interfaceId}`;
      throw new AwsError('InvalidParameterValue', message);
    }
    return { AssociationId: this.elasticIps.associate(address, eni, AllowReassociation, ip) };
  }

  disassociateAddress(input: sdk.DisassociateAddressRequest): object {
    this.#admit('DisassociateAddress', input, MUTATE);
    const id = required(input.AssociationId, 'AssociationId');
    const address = this.elasticIps.withAssociation(id);
    if (address?.association) checkDetachable(address.association);
    if (address) this.elasticIps.disassociate(address);
    else if (!this.#context.happens(this.#context.hazards.staleAssociationSucceeds)) {
      throw new AwsError('InvalidAssociationID.NotFound', `The association ID '${id}' does not exist`);
    }
    return {};
  }

  describeNetworkInterfaces(
    input: sdk.DescribeNetworkInterfacesRequest,
  ): sdk.DescribeNetworkInterfacesResult {
    this.#admit('DescribeNetworkInterfaces', input, DESCRIBE, Object.keys(INTERFACE_FIELDS));
    const ids = input.NetworkInterfaceIds?.map((id) => this.#interface(id).interfaceId);
    const all = [...this.fleet.instances.keys()].flatMap((id) => this.fleet.readInterfaces(id));
    const named = all.filter(({ NetworkInterfaceId = '' }) => ids?.includes(NetworkInterfaceId) ?? true);
    return { NetworkInterfaces: matching(named, INTERFACE_FIELDS, input.Filters) };
  }

  describeSubnets(input: sdk.DescribeSubnetsRequest): sdk.DescribeSubnetsResult {
    this.#admit('DescribeSubnets', input, DESCRIBE, ['vpc-id']);
    const { subnetRanges } = this.privateIps;
    const ids = input.SubnetIds ?? [...new Set([...subnetRanges.keys(), ...this.layout.subnets.keys()])];
    const subnets = ids.map((SubnetId) => {
      const { vpcId, zone } = this.layout.subnets.get(SubnetId) ?? {};
      return { SubnetId, CidrBlock: subnetRanges.get(SubnetId), VpcId: vpcId, AvailabilityZone: zone };
    });
    return { Subnets: matching(subnets, { 'vpc-id': ({ VpcId }) => [VpcId] }, input.Filters) };
  }

  describeNatGateways(input: sdk.DescribeNatGatewaysRequest): sdk.DescribeNatGatewaysResult {
    this.#admit('DescribeNatGateways', input, DESCRIBE);
    const ids = required(input.NatGatewayIds, 'NatGatewayId');
    return {
      NatGateways: ids.map((id) => ({ NatGatewayId: id, SubnetId: this.layout.natGateways.get(id) })),
    };
  }

  describeVpcEndpoints(input: sdk.DescribeVpcEndpointsRequest): sdk.DescribeVpcEndpointsResult {
    this.#admit('DescribeVpcEndpoints', input, DESCRIBE, ['vpc-id']);
    return {
      VpcEndpoints: matching(this.layout.endpoints, { 'vpc-id': ({ VpcId }) => [VpcId] }, input.Filters),
    };
  }

  assignPrivateIpAddresses(input: sdk.AssignPrivateIpAddressesRequest): sdk.AssignPrivateIpAddressesResult {
    this.#admit('AssignPrivateIpAddresses', {}, [100, 5]);
    const eni = this.#interface(input.NetworkInterfaceId);
    for (const ip of required(input.PrivateIpAddresses, 'PrivateIpAddress')) {
      this.privateIps.assign(eni, ip, input.AllowReassignment ?? false);
    }
    return { NetworkInterfaceId: eni.interfaceId };
  }

  unassignPrivateIpAddresses(input: sdk.UnassignPrivateIpAddressesRequest): object {
    this.#admit('UnassignPrivateIpAddresses', {}, [100, 5]);
    const eni = this.#interface(input.NetworkInterfaceId);
    for (const ip of required(input.PrivateIpAddresses, 'PrivateIpAddress'))
      this.privateIps.unassign(eni, ip);
    return {};
  }

  describeRouteTables(input: sdk.DescribeRouteTablesRequest): sdk.DescribeRouteTablesResult {
    this.#admit('DescribeRouteTables', input, DESCRIBE, Object.keys(ROUTE_TABLE_FIELDS));
    const ids = input.RouteTableIds ?? [...this.routeTables.all.keys()];
    const tables = ids.map((id) => this.routeTables.describe(id));
    return { RouteTables: matching(tables, ROUTE_TABLE_FIELDS, input.Filters) };
  }

  createRoute(input: sdk.CreateRouteRequest): sdk.CreateRouteResult {
    this.#admit('CreateRoute', input, MUTATE);
    this.routeTables.create(...this.#route(input));
    return { Return: true };
  }

  replaceRoute(input: sdk.ReplaceRouteRequest): object {
    this.#admit('ReplaceRoute', input, MUTATE);
    this.routeTables.replace(...this.#route(input));
    return {};
  }

  describeSecurityGroups(input: sdk.DescribeSecurityGroupsRequest): sdk.DescribeSecurityGroupsResult {
    this.#admit('DescribeSecurityGroups', input, DESCRIBE, ['group-id']);
    const ids = input.GroupIds ?? this.#groupsMatching(input.Filters);
    return { SecurityGroups: ids.map((id) => this.securityGroups.describe(id)) };
  }

  describeSecurityGroupRules(
    input: sdk.DescribeSecurityGroupRulesRequest,
  ): sdk.DescribeSecurityGroupRulesResult {
    this.#admit('DescribeSecurityGroupRules', input, DESCRIBE, ['group-id']);
    const rules = this.#groupsMatching(input.Filters).flatMap((id) => this.securityGroups.rules(id));
    const wanted = input.SecurityGroupRuleIds;
    return {
      SecurityGroupRules: rules.filter((rule) => wanted?.includes(rule.SecurityGroupRuleId ?? '') ?? true),
    };
  }

  authorizeSecurityGroupIngress(
    input: sdk.AuthorizeSecurityGroupIngressRequest,
  ): sdk.AuthorizeSecurityGroupIngressResult {
    this.#admit('AuthorizeSecurityGroupIngress', input, MUTATE);
    const permissions = required(input.IpPermissions, 'IpPermissions');
    const rules = this.securityGroups.authorize(required(input.GroupId, 'GroupId'), permissions);
    return { Return: true, SecurityGroupRules: rules };
  }

  revokeSecurityGroupIngress(
    input: sdk.RevokeSecurityGroupIngressRequest,
  ): sdk.RevokeSecurityGroupIngressResult {
    this.#admit('RevokeSecurityGroupIngress', input, MUTATE);
    const groupId = required(input.GroupId, 'GroupId');
    this.securityGroups.revoke(groupId, input.IpPermissions ?? [], input.SecurityGroupRuleIds ?? []);
    return { Return: true };
  }

  #admit(
    action: string,
    input: { DryRun?: boolean; Filters?: sdk.Filter[] },
    bucket: BucketSize,
    filters: string[] = [],
  ): void {
    if (!this.#buckets.take(action, bucket)) {
      throw new AwsError('RequestLimitExceeded', 'Request limit exceeded.', 503);
    }
    if (input.DryRun) {
      throw new AwsError('DryRunOperation', 'Request would have succeeded, but DryRun flag is set.', 412);
    }
    const unknown = input.Filters?.find(({ Name = '' }) => !filters.includes(Name));
    if (unknown) throw notModelled(`the filter ${unknown.Name}`);
  }

  /** One instance in a failed zone fails the whole call. */
  #reach(ids: string[]): ModelInstance[] {
    const instances = ids.map((id) => this.fleet.instance(id));
    if (instances.some(({ zone }) => this.#context.hazards.failedZones.has(zone))) {
      throw new AwsError('InternalError', 'An internal error has occurred', 500);
    }
    return instances;
  }

  #interface(id: string | undefined) {
    const eni = this.fleet.interface(required(id, 'NetworkInterfaceId'));
    this.#reach([eni.instance.instanceId]);
    if (eni.instance.state !== 'terminated') return eni;
    throw new AwsError(
      'InvalidNetworkInterfaceID.NotFound',
      `The networkInterface ID '${id}' does not exist`,
    );
  }

  #route(input: sdk.CreateRouteRequest | sdk.ReplaceRouteRequest) {
    return [
      required(input.RouteTableId, 'RouteTableId'),
      required(input.DestinationCidrBlock, 'DestinationCidrBlock'),
      this.#interface(input.NetworkInterfaceId ?? this.#onlyInterface(input.InstanceId)),
    ] as const;
  }

  #onlyInterface(instanceId: string | undefined): string | undefined {
    const [first, second] = this.fleet.instance(required(instanceId, 'InstanceId')).interfaces;
    if (!second) return first?.interfaceId;
    const message = `There are multiple interfaces attached to instance '${instanceId}'. Please specify an interface ID for the operation instead.`;
    throw new AwsError('InvalidInstanceID', message);
  }

  #groupsMatching(filters: sdk.Filter[] = []): string[] {
    return this.securityGroups.ids().filter((id) => filters.every(({ Values }) => Values?.includes(id)));
  }
}

/** A stop that the owner asked for shows under the same code as an interruption. */
function spotStatus({ spot, state, isInterrupted }: ModelInstance): string {
  if (state === 'stopped' || state === 'terminated') return `instance-${state}-by-user`;
  if (!isInterrupted && state !== 'stopping') return 'fulfilled';
  return spot === 'persistent' ? 'marked-for-stop' : 'marked-for-termination';
}

function checkStoppable({ instanceId, stopProtection, instanceStore, spot }: ModelInstance): void {
  if (stopProtection) {
    const message = `The instance '${instanceId}' may not be stopped. Modify its 'disableApiStop' instance attribute and try again.`;
    throw new AwsError('OperationNotPermitted', message);
  }
  if (instanceStore === 'root') {
    const message = `The instance '${instanceId}' does not have an 'ebs' root device type and cannot be stopped.`;
    throw new AwsError('UnsupportedOperation', message);
  }
  if (spot === 'one-time') {
    const message = `You can't stop the Spot Instance '${instanceId}' because it is associated with a one-time Spot Instance request.`;
    throw new AwsError('UnsupportedOperation', message);
  }
}

function checkDetachable({ eni, privateIp }: Association): void {
  const isLast = privateIp === eni.privateIp && !Object.values(eni.secondaryPublicIps).some(Boolean);
  if (!eni.hasDualStackName || !isLast) return;
  const message = `${eni.interfaceId} has a public dual-stack DNS name, and needs its last public IPv4 address.`;
  throw new AwsError('OperationNotPermitted', message);
}

function notModelled(what: string): AwsError {
  return new AwsError('InvalidParameterValue', `This model of EC2 does not know ${what}`);
}
