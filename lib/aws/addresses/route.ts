import {
  CreateRouteCommand,
  DescribeRouteTablesCommand,
  type NetworkInterface,
  ReplaceRouteCommand,
  type Route as Ec2Route,
  type RouteTable,
} from '@aws-sdk/client-ec2';
import { isDefaultRoute, type RouteSpec } from '../../core/address-spec.ts';
import { isUnroutable } from '../../core/cidr.ts';
import { CloudError, type Placement } from '../../core/cloud.ts';
import type { Host } from '../../core/deployment.ts';
import type { Finding } from '../../core/findings.ts';
import { listed } from '../../core/words.ts';
import type { Ec2Calls } from './ec2-calls.ts';
import { type AddressKind, blocker, heldBy, type Target, warning } from './kind.ts';

/** The route in one table that may be moved. A placement's token lists these. */
interface Part {
  tableId: string;
  exists: boolean;
  instanceId?: string;
}

/** One destination in many route tables. ReplaceRoute has no guarded form: the last call to land wins. */
export class Route implements AddressKind<RouteSpec> {
  readonly #calls: Ec2Calls;

  constructor(calls: Ec2Calls) {
    this.#calls = calls;
  }

  async locate(spec: RouteSpec, hosts: Record<string, Host>): Promise<Placement> {
    const tables = await this.#describe(spec);
    const parts: Part[] = [];
    let stranger;
    for (const [tableId, table] of tables) {
      const route = routeIn(table, spec);
      const isOurs = heldBy(route?.InstanceId, hosts).node !== undefined;
      // A route whose target is gone serves nobody.
      if (route && !isOurs && route.State !== 'blackhole') stranger ??= `${targetOf(route)} in ${tableId}`;
      else parts.push({ tableId, exists: route !== undefined, instanceId: route?.InstanceId });
    }
    const nodes = [...new Set(parts.map(({ instanceId }) => heldBy(instanceId, hosts).node))];
    return {
      ...(nodes.length === 1 ? { node: nodes[0] } : { partlyOn: nodes.find(Boolean) }),
      stranger,
      missing: spec.routeTableIds.find((id) => !tables.has(id)),
      isOutOfReach: parts.length === 0,
      token: JSON.stringify(parts),
    };
  }

  /** Waits for every call, and lets an unknown outcome outrank any other. */
  async move({ destination }: RouteSpec, seen: Placement, to: Omit<Target, 'node'>): Promise<void> {
    const wrong = (JSON.parse(seen.token ?? '[]') as Part[]).filter(
      (part) => part.instanceId !== to.instanceId,
    );
    const calls = wrong.map((part) => this.#calls.change(...pointing(part, destination, to.interfaceId)));
    const errors = (await Promise.allSettled(calls)).flatMap((call): unknown =>
      call.status === 'rejected' ? call.reason : [],
    );
    const worst =
      errors.find((error) => error instanceof CloudError && error.kind === 'unknown') ?? errors[0];
    if (worst) throw worst;
  }

  async preflight(spec: RouteSpec, targets: Target[]): Promise<Finding[]> {
    const { destination } = spec;
    const tables = await this.#describe(spec);
    const findings = await this.#calls.checkTargets(targets, (target, eni) => [
      ...(eni.SourceDestCheck === false ? [] : [droppedTraffic(destination, target)]),
      ...[...tables].filter(([, table]) => table.VpcId !== eni.VpcId).map(([id]) => otherVpc(id, target)),
      ...loops(spec, tables, target, eni),
    ]);
    findings.push(...insideVpc(destination, [...tables.values()]), ...absentRoutes(spec, tables));
    const [target] = targets;
    if (!target) return findings;
    for (const [tableId, table] of tables) {
      const part = { tableId, exists: routeIn(table, spec) !== undefined };
      const [action, send] = pointing(part, destination, target.interfaceId, true);
      findings.push(...(await this.#calls.tryOut(action, `${destination} in ${tableId}`, send)));
    }
    return findings;
  }

  /** By filter, so that a table that was deleted does not keep the others from moving. */
  async #describe({ routeTableIds }: RouteSpec): Promise<Map<string, RouteTable>> {
    const Filters = [{ Name: 'route-table-id', Values: routeTableIds }];
    const command = new DescribeRouteTablesCommand({ Filters });
    const reply = await this.#calls.read('DescribeRouteTables', (ec2, options) => ec2.send(command, options));
    return new Map(reply.RouteTables?.map((table) => [table.RouteTableId ?? '', table]));
  }
}

function pointing(
  { tableId: RouteTableId, exists }: Part,
  DestinationCidrBlock: string,
  NetworkInterfaceId: string,
  DryRun?: true,
): Parameters<Ec2Calls['change']> {
  const input = { RouteTableId, DestinationCidrBlock, NetworkInterfaceId, DryRun };
  return exists
    ? ['ReplaceRoute', (ec2, options) => ec2.send(new ReplaceRouteCommand(input), options)]
    : ['CreateRoute', (ec2, options) => ec2.send(new CreateRouteCommand(input), options)];
}

/** A propagated route cannot be replaced, and gives way to one that is created. */
function routeIn({ Routes = [] }: RouteTable, { destination }: RouteSpec): Ec2Route | undefined {
  return Routes.find(
    ({ DestinationCidrBlock, Origin }) =>
      DestinationCidrBlock === destination && Origin !== 'EnableVgwRoutePropagation',
  );
}

function targetOf(route: Ec2Route): string {
  const { InstanceId, NetworkInterfaceId, NatGatewayId, TransitGatewayId, GatewayId } = route;
  return (
    InstanceId ?? NetworkInterfaceId ?? NatGatewayId ?? TransitGatewayId ?? GatewayId ?? 'another target'
  );
}

function droppedTraffic(destination: string, { node, interfaceId }: Target): Finding {
  return blocker(
    `${node} has its source/destination check on, so it would drop the traffic for ${destination}.`,
    `Run \`aws ec2 modify-network-interface-attribute --network-interface-id ${interfaceId} --no-source-dest-check\`.`,
    node,
  );
}

function otherVpc(tableId: string, { node }: Target): Finding {
  const problem = `${tableId} is in another VPC than ${node}, so its route could not lead there.`;
  return blocker(problem, "List only route tables of the nodes' VPC.", node);
}

/** A node that is its own way out has none. */
function loops(
  route: RouteSpec,
  tables: Map<string, RouteTable>,
  { node }: Target,
  eni: NetworkInterface,
): Finding[] {
  if (!isDefaultRoute({ route }) || eni.Attachment?.DeviceIndex !== 0) return [];
  const [own] =
    [...tables].find(([, table]) => table.Associations?.some((one) => one.SubnetId === eni.SubnetId)) ?? [];
  if (own === undefined) return [];
  const problem = `${own} serves the subnet of ${node}, so what ${node} forwards would come back to it.`;
  return [blocker(problem, 'Give the nodes a subnet whose default route is a gateway.', node)];
}

function insideVpc(destination: string, tables: RouteTable[]): Finding[] {
  const range = tables
    .flatMap(({ Routes = [] }) => Routes.filter(({ GatewayId }) => GatewayId === 'local'))
    .map(({ DestinationCidrBlock }) => DestinationCidrBlock)
    .find((local) => local !== undefined && isUnroutable(destination, local));
  if (range === undefined) return [];
  const problem = `${destination} lies in the VPC's own range ${range}, where EC2 refuses such a route.`;
  return [blocker(problem, 'Choose a virtual address outside every range of the VPC.')];
}

function absentRoutes(spec: RouteSpec, tables: Map<string, RouteTable>): Finding[] {
  const lacking = [...tables].filter(([, table]) => !routeIn(table, spec)).map(([id]) => id);
  if (lacking.length === 0) return [];
  const problem = `There is no route for ${spec.destination} in ${listed(lacking)}, so clients there reach no node.`;
  return [warning(problem, 'None is needed: it is created when the address is next moved or repaired.')];
}
