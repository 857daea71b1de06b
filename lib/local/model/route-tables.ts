import type { Route, RouteTable } from '@aws-sdk/client-ec2';
import { isUnroutable } from '../../base/cidr.ts';
import type { Context } from './context.ts';
import { AwsError, find } from './errors.ts';
import { Eventual } from './eventual.ts';
import type { ModelInterface } from './fleet.ts';
import type { Machines } from './machines.ts';

/** An interface, or the id of a gateway such as `nat-…` or `igw-…`. */
export type RouteTarget = ModelInterface | string;

export interface RouteTableOptions {
  vpcId?: string;
  /** The VPC's own range, which has the local route. */
  vpcRange?: string;
  subnetIds?: string[];
  /** Those whose association has ended, and is still listed. */
  formerSubnetIds?: string[];
  isMain?: boolean;
  /** Routes that it has learnt, which cannot be replaced. */
  propagated?: Route[];
}

const GATEWAY_FIELDS: Record<string, keyof Route> = { nat: 'NatGatewayId', tgw: 'TransitGatewayId' };

interface ModelRouteTable extends RouteTableOptions {
  routes: Map<string, RouteTarget>;
  view: Eventual<[destination: string, RouteTarget][]>;
}

/** The route tables as they really are. Reading and changing them here is not an API call. */
export class RouteTables {
  readonly all = new Map<string, ModelRouteTable>();
  readonly #context: Context;
  readonly #machines: Machines;

  constructor(context: Context, machines: Machines) {
    this.#context = context;
    this.#machines = machines;
  }

  add(id: string, options: RouteTableOptions = {}): void {
    this.all.set(id, { ...options, routes: new Map(), view: new Eventual(this.#context, []) });
  }

  target(id: string, destination: string): RouteTarget | undefined {
    return this.get(id).routes.get(destination);
  }

  create(id: string, destination: string, target: RouteTarget): void {
    const { vpcRange } = this.get(id);
    if (vpcRange && isUnroutable(destination, vpcRange)) {
      const message = `Route destination doesn't match any subnet CIDR blocks.`;
      throw new AwsError('InvalidParameterValue', message);
    }
    if (this.target(id, destination)) {
      throw new AwsError('RouteAlreadyExists', `The route identified by ${destination} already exists.`);
    }
    this.set(id, destination, target);
  }

  replace(id: string, destination: string, target: RouteTarget): void {
    if (!this.target(id, destination)) {
      const message = `There is no route defined for '${destination}' in the route table. Use CreateRoute instead.`;
      throw new AwsError('InvalidParameterValue', message);
    }
    this.set(id, destination, target);
  }

  /** With no target, deletes the route. */
  set(id: string, destination: string, target: RouteTarget | undefined): void {
    const { routes, view, vpcId } = this.get(id);
    const instance = typeof target === 'object' ? target.instance : undefined;
    if (vpcId && instance && instance.vpcId !== vpcId) {
      const message = `route table ${id} and its target belong to different networks`;
      throw new AwsError('InvalidParameterValue', message);
    }
    if (target) routes.set(destination, target);
    else routes.delete(destination);
    view.publish([...routes]);
    this.#machines.associationChanged?.(destination, instance?.instanceId);
  }

  describe(id: string): RouteTable {
    const {
      vpcId,
      vpcRange,
      subnetIds = [],
      formerSubnetIds = [],
      isMain,
      propagated = [],
      view,
    } = this.get(id);
    const local: Route = { DestinationCidrBlock: vpcRange, GatewayId: 'local', State: 'active' };
    const associations = (ids: string[], State: 'associated' | 'disassociated') =>
      ids.map((SubnetId) => ({ SubnetId, Main: false, AssociationState: { State } }));
    return {
      RouteTableId: id,
      VpcId: vpcId,
      Associations: [
        ...(isMain ? [{ Main: true }] : []),
        ...associations(subnetIds, 'associated'),
        ...associations(formerSubnetIds, 'disassociated'),
      ],
      Routes: [
        ...(vpcRange ? [local] : []),
        ...propagated,
        ...view.read().map(([DestinationCidrBlock, target]) => ({ DestinationCidrBlock, ...show(target) })),
      ],
    };
  }

  get(id: string): ModelRouteTable {
    return find(this.all, id, 'InvalidRouteTableID', 'routeTable ID');
  }
}

function show(target: RouteTarget): Route {
  if (typeof target === 'string') {
    const [prefix = ''] = target.split('-');
    return { [GATEWAY_FIELDS[prefix] ?? 'GatewayId']: target, State: 'active' };
  }
  const { instanceId, state } = target.instance;
  return {
    NetworkInterfaceId: target.interfaceId,
    InstanceId: state === 'terminated' ? undefined : instanceId,
    State: state === 'running' ? 'active' : 'blackhole',
  };
}
