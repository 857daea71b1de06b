/** How watchers reach AWS. The constructs apply this to the CDK app, and setup applies it to the real account. */
import { parametersOf } from '../kinds/probes/index.ts';
import { anyNeeds, describeAddress } from '../kinds/resources/index.ts';
import { endpointsCost } from './cost.ts';
import { type GroupConfig, hasDocument } from './group.ts';

export const ENDPOINT_SERVICES = ['dynamodb', 'ec2', 'ssm', 'ssmmessages', 'route53'] as const;
export type EndpointService = (typeof ENDPOINT_SERVICES)[number];

export interface WatcherSubnet {
  id: string;
  routeTableId: string;
  /** The target of its default route. An internet gateway does not count, since Lambda has no public address. */
  exit?: { id: string; kind: 'instance' | 'nat-gateway' | 'other' };
}

/** A gateway endpoint serves its route tables, and an interface endpoint with private DNS the whole VPC. */
export interface Endpoint {
  service: string;
  routeTableIds?: string[];
  zones?: number;
}

export interface Paths {
  missing: EndpointService[];
  /** The instances and route tables that carry watchers' calls. */
  through: string[];
  warnings: string[];
}

export function servicesFor(config: GroupConfig): EndpointService[] {
  const { followers, addresses = [] } = config;
  const runsCommands = hasDocument(config) || followers !== undefined;
  return [
    ...(['dynamodb', 'ec2'] as const),
    ...(runsCommands || parametersOf(config).length > 0 ? (['ssm'] as const) : []),
    ...(runsCommands ? (['ssmmessages'] as const) : []),
    ...(anyNeeds(addresses, 'route53') ? (['route53'] as const) : []),
  ];
}

export function serves(endpoints: Endpoint[], service: string, { routeTableId }: WatcherSubnet): boolean {
  return endpoints.some(
    (one) => one.service === service && (one.routeTableIds?.includes(routeTableId) ?? true),
  );
}

export function findPaths(subnets: WatcherSubnet[], endpoints: Endpoint[], needs: EndpointService[]): Paths {
  const lacks = (subnet: WatcherSubnet, service: string) => !serves(endpoints, service, subnet);
  // Only nodes call ssmmessages. It is in `needs` because nodes seldom have a way out where watchers have none.
  const calls = needs.filter((service) => service !== 'ssmmessages');
  const leaving = subnets.filter((subnet) => subnet.exit && calls.some((service) => lacks(subnet, service)));
  const through = leaving.flatMap(({ routeTableId, exit }) => [
    routeTableId,
    ...(exit?.kind === 'instance' ? [exit.id] : []),
  ]);

  const exits = new Set(leaving.map(({ exit }) => (exit?.kind === 'other' ? undefined : exit?.id)));
  const [onlyExit] = exits.size === 1 && leaving.length === subnets.length ? exits : [];
  const singleZone = endpoints.filter(
    ({ service, zones }) => zones === 1 && calls.some((one) => one === service),
  );
  const warnings = [
    ...(onlyExit
      ? [
          `Every watcher reaches AWS through ${onlyExit}; unless that spans zones, give each zone its own NAT.`,
        ]
      : []),
    ...singleZone.map(({ service }) => `The ${service} endpoint is in one zone; add a subnet in another.`),
  ];
  return {
    missing: needs.filter((service) => subnets.some((subnet) => !subnet.exit && lacks(subnet, service))),
    through: [...new Set(through)],
    warnings: subnets.length > 1 ? warnings : [],
  };
}

/** Why a group's own failure would cut its watchers off. `carries` says whether an id is on their path. */
export function selfReliance(
  { nodes, addresses = [] }: GroupConfig,
  carries: (id: string) => boolean,
): string[] {
  const remedy = 'give them other subnets, or list the services that they need in createEndpoints.';
  const [node] = Object.entries(nodes).find(([, { instanceId }]) => carries(instanceId)) ?? [];
  if (node !== undefined)
    return [`The watchers reach AWS through node ${node}, so they could not replace it; ${remedy}`];
  const movesTheirRoute = addresses.some((address) => describeAddress(address).exitOf.some(carries));
  return movesTheirRoute ? [`The watchers reach AWS by a route that this group moves; ${remedy}`] : [];
}

export function monthlyCost(services: EndpointService[], zones: number): string {
  const dollars = endpointsCost(services, zones);
  return dollars === 0 ? 'free' : `about $${dollars.toFixed(2)} a month`;
}
