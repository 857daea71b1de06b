/** `Custom::UnderstudyIds`. It runs before any watcher is made, since Lambda is slow to leave a VPC in a rollback. */
import {
  DescribeAddressesCommand,
  DescribeInstancesCommand,
  DescribeRouteTablesCommand,
} from '@aws-sdk/client-ec2';
import { GetHostedZoneCommand } from '@aws-sdk/client-route-53';
import { CloudError } from '../../core/cloud.ts';
import { Table } from '../../election/table.ts';
import { needsGateway } from '../addresses/gateway.ts';
import { filters } from '../ec2.ts';
import type { Setup } from './context.ts';
import { hasGateway } from './gateway.ts';
import { findInstance, NO_INSTANCE } from './instances.ts';
import { type IdsProperties, idsIn } from './resources.ts';

const IDS_PER_CALL = 100;

/** Says what is wrong with each of the ids that is wrong, as the rest of a sentence that begins with the id. */
type Check = (setup: Setup, ids: string[], vpcId: string) => Promise<[id: string, problem: string][]>;

const CHECKS: [RegExp, Check][] = [
  [/^i-/, checkInstances],
  [/^eipalloc-/, checkElasticIps],
  [/^rtb-/, checkRouteTables],
  [/^Z/, checkHostedZones],
  [/@/, checkLandings],
];

/** Fails with every id that is wrong. One that is deployed already passes, or its loss would block all deploys. */
export async function checkIds(setup: Setup, { VpcId, Groups }: IdsProperties): Promise<void> {
  const { store, clock, random, patience } = setup;
  const deployments = await patience.retry(() => new Table(store, clock, random).listDeployments());
  const deployed = new Set(deployments.flatMap(({ value }) => idsIn(value.config)));
  const owners = new Map(
    Object.entries(Groups).flatMap(([group, ids]) => ids.split(',').map((id) => [id, group] as const)),
  );
  let unproven = [...owners.keys()].filter((id) => !deployed.has(id));
  // Patiently, since EC2 takes a while to show what was made a moment ago.
  await patience.retry(async () => {
    const wrong = [];
    for (const [form, check] of CHECKS) {
      const ids = unproven.filter((id) => form.test(id));
      if (ids.length > 0) wrong.push(...(await check(setup, ids, VpcId)));
    }
    unproven = wrong.map(([id]) => id);
    const reasons = wrong.map(
      ([id, problem]) => `In group ${owners.get(id)}, ${id.split('@')[0]} ${problem}.`,
    );
    if (reasons.length > 0) throw new CloudError('rejected', reasons.join(' '));
  });
}

async function checkInstances(setup: Setup, ids: string[], vpcId: string): ReturnType<Check> {
  const command = new DescribeInstancesCommand({ InstanceIds: ids });
  const reply =
    ids.length <= IDS_PER_CALL &&
    (await setup.patience.call(
      'DescribeInstances',
      (options) => setup.ec2.send(command, options),
      NO_INSTANCE,
    ));
  // One wrong id fails the call for all, so it is looked for in each half.
  if (!reply && ids.length > 1) {
    const half = Math.ceil(ids.length / 2);
    return [
      ...(await checkInstances(setup, ids.slice(0, half), vpcId)),
      ...(await checkInstances(setup, ids.slice(half), vpcId)),
    ];
  }
  const found = ((reply && reply.Reservations) || []).flatMap(({ Instances = [] }) => Instances);
  return ids.flatMap((id): [string, string][] => {
    const { State, VpcId } = found.find(({ InstanceId }) => InstanceId === id) ?? {};
    if (!State || State.Name === 'terminated' || State.Name === 'shutting-down')
      return [[id, 'is terminated, or does not exist in this account and region; correct the instanceId']];
    if (VpcId === vpcId) return [];
    const remedy = 'use an instance of that VPC, or give this group a controller in its own';
    return [[id, `is in ${VpcId}, but the watchers are in ${vpcId}; ${remedy}`]];
  });
}

/** A missing instance has been reported already. */
async function checkLandings(setup: Setup, ids: string[]): ReturnType<Check> {
  const wrong: [string, string][] = [];
  for (const id of ids) {
    const [ip, instanceId = ''] = id.split('@');
    const own = (await findInstance(setup, instanceId))?.landings.map(({ privateIp }) => privateIp);
    if (own?.every((one) => one !== ip))
      wrong.push([
        id,
        `is not an address of ${instanceId}; assign it, or in via give one of ${own.join(', ')}`,
      ]);
  }
  return wrong;
}

async function checkElasticIps(setup: Setup, ids: string[], vpcId: string): ReturnType<Check> {
  const { ec2, patience } = setup;
  const command = new DescribeAddressesCommand({});
  const reply = await patience.call('DescribeAddresses', (options) => ec2.send(command, options));
  const isAttachable = await hasGateway(setup, vpcId);
  return ids.flatMap((id): [string, string][] => {
    const address = reply?.Addresses?.find(({ AllocationId }) => AllocationId === id);
    if (!address) return [[id, 'does not exist in this account and region; correct elasticIp']];
    if (isAttachable || !needsGateway(address)) return [];
    const remedy = 'attach one, or use a private IP, a route or a name';
    return [[id, `cannot be attached to a node, since ${vpcId} has no internet gateway; ${remedy}`]];
  });
}

async function checkRouteTables({ ec2, patience }: Setup, ids: string[], vpcId: string): ReturnType<Check> {
  const Filters = filters({ 'vpc-id': [vpcId] });
  const pages = await patience.pages('DescribeRouteTables', (NextToken, options) =>
    ec2.send(new DescribeRouteTablesCommand({ Filters, NextToken }), options),
  );
  const tables = pages.flatMap(({ RouteTables = [] }) => RouteTables);
  return ids
    .filter((id) => !tables.some(({ RouteTableId }) => RouteTableId === id))
    .map((id) => [id, `is not a route table of ${vpcId}; correct routeTableIds`]);
}

async function checkHostedZones({ route53, patience }: Setup, ids: string[]): ReturnType<Check> {
  const wrong: [string, string][] = [];
  // One at a time, since the whole account has only a few calls a second.
  for (const Id of ids) {
    const send = (options: object) => route53.send(new GetHostedZoneCommand({ Id }), options);
    if (!(await patience.call(`GetHostedZone of ${Id}`, send, ['NoSuchHostedZone'])))
      wrong.push([Id, 'is not a hosted zone of this account; correct hostedZoneId']);
  }
  return wrong;
}
