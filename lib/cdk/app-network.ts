/** What can be learned about a VPC from the CDK app that defines it. */
import { type CfnResource, Stack } from 'aws-cdk-lib';
import { CfnRoute, CfnVPCEndpoint, type ISubnet, type IVpc } from 'aws-cdk-lib/aws-ec2';
import type { IConstruct } from 'constructs';
import { nameOf } from '../base/cdk-tokens.ts';
import { ANYWHERE } from '../base/cidr.ts';
import type { Endpoint, WatcherSubnet } from '../spec/network-paths.ts';

export interface AppNetwork {
  subnets: WatcherSubnet[];
  endpoints: Endpoint[];
  /** The route and endpoint resources from which the fields above were read. */
  resources: CfnResource[];
}

export function appNetwork(app: IConstruct[], vpc: IVpc, watched: ISubnet[]): AppNetwork {
  const tables = watched.map(({ routeTable }) => nameOf(routeTable.routeTableId));
  const routes = app
    .filter((one) => one instanceof CfnRoute)
    .filter(
      ({ destinationCidrBlock, routeTableId }) =>
        destinationCidrBlock === ANYWHERE && tables.includes(nameOf(routeTableId)),
    );
  const endpoints = app
    .filter((one) => one instanceof CfnVPCEndpoint)
    .filter(({ vpcId }) => nameOf(vpcId) === nameOf(vpc.vpcId));
  return {
    subnets: watched.map(({ node, routeTable }) => {
      const routeTableId = nameOf(routeTable.routeTableId);
      const route = routes.find((one) => nameOf(one.routeTableId) === routeTableId);
      return { id: node.path, routeTableId, exit: route && exitOf(route) };
    }),
    endpoints: endpoints.flatMap(readEndpoint),
    resources: [...routes, ...endpoints],
  };
}

function exitOf(route: CfnRoute): WatcherSubnet['exit'] {
  if (route.instanceId) return { id: nameOf(route.instanceId), kind: 'instance' };
  if (route.natGatewayId) return { id: nameOf(route.natGatewayId), kind: 'nat-gateway' };
  const id =
    route.transitGatewayId ?? route.coreNetworkArn ?? route.networkInterfaceId ?? route.vpcEndpointId;
  return id ? { id: nameOf(id), kind: 'other' } : undefined;
}

function readEndpoint(endpoint: CfnVPCEndpoint): Endpoint[] {
  // The name may be joined from pieces, and ends in the service.
  const name = JSON.stringify(Stack.of(endpoint).resolve(endpoint.serviceName ?? ''));
  const service = /\.(\w+)"[\]}]*$/.exec(name)?.[1];
  if (!service) return [];
  if (endpoint.vpcEndpointType !== 'Interface')
    return [{ service, routeTableIds: (endpoint.routeTableIds ?? []).map(nameOf) }];
  return endpoint.privateDnsEnabled ? [{ service, zones: endpoint.subnetIds?.length }] : [];
}
