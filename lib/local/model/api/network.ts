import type * as sdk from '@aws-sdk/client-ec2';
import type { Context } from '../context.ts';
import type { Ec2Model } from '../ec2.ts';
import { find, required } from '../errors.ts';
import type { Actions, Names } from './actions.ts';
import { type Fields, listing } from './listing.ts';

const IN_VPC: Fields<{ VpcId?: string }> = { 'vpc-id': ({ VpcId }) => [VpcId] };
const SUBNET_FIELDS: Fields<sdk.Subnet> = { ...IN_VPC, 'subnet-id': ({ SubnetId }) => [SubnetId] };
const NAT_FIELDS: Fields<sdk.NatGateway> = { 'nat-gateway-id': ({ NatGatewayId }) => [NatGatewayId] };
const GATEWAY_FIELDS: Fields<sdk.InternetGateway> = {
  'attachment.vpc-id': ({ Attachments = [] }) => Attachments.map(({ VpcId }) => VpcId),
};
const ROUTE_TABLE_FIELDS: Fields<sdk.RouteTable> = {
  ...IN_VPC,
  'route-table-id': ({ RouteTableId }) => [RouteTableId],
  'association.subnet-id': ({ Associations = [] }) => Associations.map(({ SubnetId }) => SubnetId),
  'association.main': ({ Associations = [] }) => Associations.map(({ Main }) => String(Main)),
};

/** VPCs, their subnets, gateways and endpoints, and routes. */
export function networkActions(ec2: Ec2Model, context: Context, names: Names): Actions {
  const { layout, routeTables, dhcp } = ec2;

  /** A subnet implies its VPC. */
  function vpc(id: string | undefined) {
    const plain = { ranges: [] as string[], hasDnsHostnames: true };
    const implied = [...layout.subnets.values()].map(({ vpcId }) => [vpcId, plain] as const);
    return find(new Map([...implied, ...layout.vpcs]), required(id, 'VpcId'), 'InvalidVpcID', 'vpc ID');
  }

  function subnet(SubnetId: string): sdk.Subnet {
    const { vpcId, zone, range } = find(layout.subnets, SubnetId, 'InvalidSubnetID', 'subnet ID');
    return { SubnetId, CidrBlock: range, VpcId: vpcId, AvailabilityZone: zone };
  }

  function routing(change: 'create' | 'replace') {
    return (input: sdk.CreateRouteRequest | sdk.ReplaceRouteRequest) => {
      const id = required(input.RouteTableId, 'RouteTableId');
      const destination = required(input.DestinationCidrBlock, 'DestinationCidrBlock');
      routeTables.get(id);
      const eni = names.target(input);
      return () => {
        routeTables[change](id, destination, eni);
        return change === 'create' ? { Return: true } : {};
      };
    };
  }

  return {
    reads: {
      DescribeVpcs: ({ VpcIds }: sdk.DescribeVpcsRequest): sdk.DescribeVpcsResult => ({
        Vpcs: required(VpcIds, 'VpcId').map((VpcId) => ({
          VpcId,
          DhcpOptionsId: dhcp.idOf(VpcId),
          CidrBlockAssociationSet: vpc(VpcId).ranges.map((CidrBlock) => ({
            CidrBlock,
            CidrBlockState: { State: 'associated' },
          })),
        })),
      }),

      DescribeVpcAttribute({
        VpcId,
        Attribute,
      }: sdk.DescribeVpcAttributeRequest): sdk.DescribeVpcAttributeResult {
        const { hasDnsHostnames } = vpc(VpcId);
        return Attribute === 'enableDnsSupport'
          ? { VpcId, EnableDnsSupport: { Value: true } }
          : { VpcId, EnableDnsHostnames: { Value: hasDnsHostnames } };
      },

      DescribeSubnets(input: sdk.DescribeSubnetsRequest): sdk.DescribeSubnetsResult {
        if (input.SubnetIds) return { Subnets: input.SubnetIds.map(subnet) };
        return listing(context, input, 'Subnets', [...layout.subnets.keys()].map(subnet), SUBNET_FIELDS);
      },

      DescribeInternetGateways(
        input: sdk.DescribeInternetGatewaysRequest,
      ): sdk.DescribeInternetGatewaysResult {
        const all = [...layout.internetGateways].map((VpcId) => ({
          InternetGatewayId: VpcId.replace('vpc', 'igw'),
          Attachments: [{ VpcId }],
        }));
        return listing(context, input, 'InternetGateways', all, GATEWAY_FIELDS);
      },

      DescribeNatGateways(input: sdk.DescribeNatGatewaysRequest): sdk.DescribeNatGatewaysResult {
        const all = [...layout.natGateways].map(([NatGatewayId, SubnetId]) => ({ NatGatewayId, SubnetId }));
        return listing(
          context,
          { ...input, Filters: required(input.Filter, 'Filter') },
          'NatGateways',
          all,
          NAT_FIELDS,
        );
      },

      DescribeVpcEndpoints: (input: sdk.DescribeVpcEndpointsRequest): sdk.DescribeVpcEndpointsResult =>
        listing(context, input, 'VpcEndpoints', layout.endpoints, IN_VPC),

      DescribeRouteTables(input: sdk.DescribeRouteTablesRequest): sdk.DescribeRouteTablesResult {
        const all = (input.RouteTableIds ?? [...routeTables.all.keys()]).map((id) =>
          routeTables.describe(id),
        );
        return listing(context, input, 'RouteTables', all, ROUTE_TABLE_FIELDS);
      },
    },

    changes: { CreateRoute: routing('create'), ReplaceRoute: routing('replace') },
  };
}
