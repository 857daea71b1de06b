/** `Custom::UnderstudyNetwork`. It runs before the controller's own endpoints are made, and before any watcher. */
import { isDeepStrictEqual } from 'node:util';
import { ANYWHERE } from '../base/cidr.ts';
import { listed } from '../base/words.ts';
import { type EndpointService, findPaths, monthlyCost, serves } from '../spec/network-paths.ts';
import type { Setup } from './context.ts';
import { followNameServers } from './dns-rules.ts';
import { close, inboundRuleFor, type HttpsRule, isRange, madeRules, open } from './https-rules.ts';
import { describeGroups } from './probe-rules.ts';
import type { NetworkAttributes, NetworkProperties } from './resources.ts';
import { findVpc, type FoundEndpoint, type FoundVpc, hasPrivateDns } from './vpc.ts';

const AGENT_NEEDS = ['ssm', 'ssmmessages'];
/** Only agents before 3.3.40 call this. */
const OLD_AGENT_NEEDS = 'ec2messages';

/** Fails unless every watcher will reach AWS, and adds the rules that watchers and quarantined nodes need for that. */
export async function deployNetwork(setup: Setup, properties: NetworkProperties): Promise<NetworkAttributes> {
  const { Create: create, Needs: needs, EndpointGroupId: ownGroup, VpcId } = properties;
  const vpc = await findVpc(setup, properties);
  const { subnets } = vpc;
  const spread = subnets.filter((subnet) => subnet === subnets.find(({ zone }) => zone === subnet.zone));
  const planned = create.map((service) => ({
    service,
    groupIds: service !== 'dynamodb' && ownGroup ? [ownGroup] : [],
  }));
  const endpoints = [...vpc.endpoints, ...planned];
  const { missing, through, warnings } = findPaths(subnets, endpoints, needs);

  const present = create.filter((service) =>
    subnets.every((subnet) => serves(vpc.endpoints, service, subnet)),
  );
  if (present.length + missing.length > 0) {
    const wanted = [...create.filter((service) => !present.includes(service)), ...missing];
    throw new Error(refusal(present, missing, wanted, spread.length));
  }
  if (ownGroup && !(await hasPrivateDns(setup, VpcId))) {
    throw new Error(
      `Endpoints need private DNS; turn on enableDnsSupport and enableDnsHostnames for ${VpcId}.`,
    );
  }

  const way = quarantineTargets(endpoints, properties);
  const rules = await rulesFor(setup, vpc, way, properties);
  for (const rule of rules) await open(setup, rule);
  for (const made of await madeRules(setup, properties)) {
    if (!rules.some((rule) => isDeepStrictEqual(rule, made))) await close(setup, made);
  }
  await followNameServers(setup, properties);

  const ungated = subnets.filter((subnet) => !serves(vpc.endpoints, 'dynamodb', subnet));
  if (spread.length < 2) warnings.push('Every watcher is in one zone; add a subnet in another.');
  return {
    Subnets: spread.map(({ id }) => id).join(),
    RouteTables: [...new Set(ungated.map(({ routeTableId }) => routeTableId))].join(),
    Through: through.join(),
    Summary: [
      `The watchers have a path to ${listed(needs.filter((service) => service !== 'ssmmessages')) || 'AWS'}.`,
      ...(create.length > 0
        ? [`Endpoints for ${listed(create)}: ${monthlyCost(create, spread.length)}.`]
        : []),
      ...(way === 'anywhere'
        ? ['Without ssm and ssmmessages endpoints, quarantine lets out HTTPS to anywhere.']
        : []),
      ...warnings.map((warning) => `Warning: ${warning}`),
    ].join(' '),
  };
}

/** Removes rules that name a security group, which block its deletion. Range rules stay, for nodes in quarantine. */
export async function deleteNetwork(setup: Setup, properties: NetworkProperties): Promise<void> {
  for (const rule of await madeRules(setup, properties)) if (!isRange(rule.peer)) await close(setup, rule);
}

function refusal(present: string[], missing: string[], wanted: EndpointService[], zones: number): string {
  return [
    ...(present.length > 0
      ? [`The VPC already has endpoints for ${listed(present)}, which will be used.`]
      : []),
    ...(missing.length > 0 ? [`A watcher's subnet has no NAT, and no endpoint for ${listed(missing)}.`] : []),
    `Set createEndpoints: [${wanted.join(', ')}] (${monthlyCost(wanted, zones)}).`,
    ...(missing.length > 0
      ? ['Or choose subnets with NAT; or, if there is another path, list them in assumeReachable.']
      : []),
  ].join(' ');
}

/** What a node in quarantine must reach. SSM publishes no IP ranges, so without endpoints that is anywhere. */
function quarantineTargets(
  endpoints: FoundEndpoint[],
  { Quarantine }: NetworkProperties,
): FoundEndpoint[] | 'anywhere' {
  if (Quarantine === 'closed') return [];
  const isKnown = AGENT_NEEDS.every((service) => endpoints.some((one) => one.service === service));
  return isKnown ? endpoints.filter(isForAgents) : 'anywhere';
}

function isForAgents({ service }: FoundEndpoint): boolean {
  return AGENT_NEEDS.includes(service) || service === OLD_AGENT_NEEDS;
}

async function rulesFor(
  setup: Setup,
  vpc: FoundVpc,
  way: FoundEndpoint[] | 'anywhere',
  properties: NetworkProperties,
): Promise<HttpsRule[]> {
  const {
    WatcherGroupId: watchers,
    QuarantineGroupId: quarantine,
    EndpointGroupId: own,
    Needs: needs,
  } = properties;
  const exits = way === 'anywhere' ? [ANYWHERE] : way.flatMap(({ groupIds }) => groupIds.slice(0, 1));
  const rules: HttpsRule[] = [
    ...exits.map((peer) => ({ groupId: quarantine, way: 'out' as const, peer })),
    // Private DNS sends the whole VPC to a new endpoint, so the endpoint must admit the whole VPC.
    ...(own ? vpc.ranges.map((peer) => ({ groupId: own, way: 'in' as const, peer })) : []),
  ];
  for (const endpoint of vpc.endpoints) {
    const forWatchers = needs.some((service) => service === endpoint.service && service !== 'ssmmessages');
    const forQuarantine = exits.length > 0 && isForAgents(endpoint);
    if (endpoint.groupIds.length === 0 || !(forWatchers || forQuarantine)) continue;
    const groups = await describeGroups(setup, endpoint.groupIds);
    if (forWatchers)
      rules.push(
        ...inboundRuleFor(
          groups,
          watchers,
          vpc.subnets.flatMap(({ ranges }) => ranges),
        ),
      );
    if (forQuarantine) rules.push(...inboundRuleFor(groups, quarantine, vpc.ranges));
  }
  return rules;
}
