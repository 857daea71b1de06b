import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { type Addressed, addressesAreApart, sharedAddresses, viaFitsNodes } from './addresses.ts';
import { eitherAddress } from '../address-spec.ts';
import { fenceCommandFits } from './fence-command.ts';
import { firstActiveCanBePromoted } from './first-active.ts';
import { hadoopNamesFit, type HadoopServices } from '../hadoop-spec.ts';
import { presetsOf } from '../presets.ts';

/** What the rules read of a group whose fields are each valid, and whose defaults are filled in. */
interface Settings extends Addressed {
  nodes: Record<string, { instanceId: string; priority: number }>;
  health: Probe;
  role?: Probe;
  ready?: Probe;
  position?: Probe;
  firstActive?: string;
  service?: {
    systemd?: string[];
    set?: unknown[];
    commands?: Partial<Record<'restart' | 'rejoin' | 'follow', string>>;
  } & HadoopServices;
  rejoin: 'auto' | 'always' | 'manual';
  fencing: { require: 'inactive' | 'isolated' | 'address'; methods: string[]; command?: string };
  probeEvery: number;
  failAfter: Record<'unhealthy' | 'silent' | 'hung', number>;
}

type Probe = Partial<Record<'tcp' | 'http' | 'https' | 'hadoop' | 'jmx', { port: number }>> & {
  postgres?: { port: number; query?: string };
  set?: { health: Probe }[];
};

export function portOf({ tcp, http, https, postgres, hadoop, jmx }: Probe): number | undefined {
  return (tcp ?? http ?? https ?? postgres ?? hadoop ?? jmx)?.port;
}

export function portsOf(probe: Probe): number[] {
  return (probe.set ?? [{ health: probe }]).flatMap(({ health }) => portOf(health) ?? []);
}

/** The message gives the cause, then the remedy. */
export interface Violation {
  path: (string | number)[];
  message: string;
}

interface Rule {
  /** A rule is skipped while one of these is itself wrong. */
  reads: (keyof Settings)[];
  check(group: Settings): Iterable<Violation>;
}

/** A cold service runs on the active only, so an open health port is what shows its role. */
export function isCold(spec: Pick<Settings, 'service' | 'role'>): boolean {
  return spec.service !== undefined && (spec.service.systemd !== undefined || spec.role === undefined);
}

export const GROUP_RULES: Rule[] = [
  { reads: ['service', 'fencing'], check: fencingGivesProof },
  { reads: ['service', 'fencing'], check: fenceCommandFits },
  { reads: ['service', 'health', 'role'], check: roleIsMeaningful },
  { reads: ['service', 'role', 'ready'], check: standbyRuns },
  { reads: ['service', 'role', 'position'], check: standbyHasData },
  { reads: ['service', 'rejoin'], check: rejoinHasCommand },
  { reads: ['service', 'nodes', 'firstActive'], check: firstActiveCanBePromoted },
  { reads: ['service', 'addresses'], check: somethingMoves },
  { reads: ['service', 'nodes'], check: hadoopNamesFit },
  { reads: ['nodes', 'addresses'], check: addressesAreApart },
  { reads: ['nodes', 'addresses'], check: viaFitsNodes },
  { reads: ['service', 'probeEvery', 'failAfter'], check: thresholdsAllowTwoProbes },
];

const OR_WARM = ', or add a role probe if the service runs on standbys too';

function at(key: string, message: string): Violation {
  return { path: key.split('.'), message };
}

function* fencingGivesProof({ service, fencing: { require, methods } }: Settings) {
  if (!service && methods.includes('demote')) {
    yield at('fencing.methods', 'demote needs a service to demote; add one, or remove demote');
  }
  if (!service && methods.includes('lease')) {
    yield at('fencing.methods', 'lease needs a service to stand down; add one, or remove lease');
  }
  if (presetsOf(service) && methods.includes('lease')) {
    yield at(
      'fencing.methods',
      'a lease rests on the guard, which does not promote this service; remove lease',
    );
  }
  if (service?.set && methods.includes('lease')) {
    yield at(
      'fencing.methods',
      'lease needs service.commands or service.systemd, and this is a set; remove lease',
    );
  }
  if (require === 'inactive' && methods.every((method) => method === 'isolate')) {
    const cause = methods.length === 0 ? 'no method is given' : 'isolate leaves open connections alive';
    const remedy = service ? 'add demote or stop' : 'add stop';
    yield at('fencing.methods', `too weak to prove a node inactive, as ${cause}; ${remedy}`);
  }
  if (require === 'isolated' && methods.length === 0) {
    yield at('fencing.methods', 'no method is given to prove a node isolated; add isolate');
  }
}

function* roleIsMeaningful({ service, health, role }: Settings) {
  if (!role) return;
  const onlyConnects = role.tcp !== undefined || (role.postgres && role.postgres.query === undefined);
  if (!service) {
    yield at('role', 'a group without a service has no roles; add a service, or remove role');
  } else if (service.systemd) {
    yield at('role', 'systemd units run on the active only, so health already shows the role; remove role');
  } else if (isDeepStrictEqual(role, health) || (onlyConnects && portOf(role) === portOf(health))) {
    const cause = 'passes whenever health does, so every healthy node would look active';
    yield at('role', `${cause}; probe something that only the active passes`);
  }
}

function* standbyRuns(group: Settings) {
  if (!isCold(group)) {
    if (group.ready && isDeepStrictEqual(group.ready, group.role)) {
      yield at('ready', 'the same as role, so no standby could be ready; probe whether it has caught up');
    }
    return;
  }
  const orWarm = group.service?.systemd ? '' : OR_WARM;
  if (group.ready) yield at('ready', `a cold standby runs nothing that could answer; remove ready${orWarm}`);
  if (group.service?.commands?.restart !== undefined) {
    const cause = 'a cold service is restarted by demote and promote';
    yield at('service.commands.restart', `${cause}; remove restart${orWarm}`);
  }
  if (group.service?.commands?.follow !== undefined) {
    yield at(
      'service.commands.follow',
      `a cold standby runs nothing that could follow; remove follow${orWarm}`,
    );
  }
}

function* standbyHasData({ service, role, position }: Settings) {
  if (!position) return;
  if (!service?.commands) {
    yield at(
      'position',
      'only a warm standby, with service.commands and a role probe, has a position; remove position',
    );
  } else if (!role) {
    yield at('position', `a cold standby runs nothing that could answer; remove position${OR_WARM}`);
  }
}

function* rejoinHasCommand({ service, rejoin }: Settings) {
  if (rejoin !== 'always' || service?.commands?.rejoin !== undefined) return;
  const remedy = service?.commands ? 'add service.commands.rejoin, or use auto' : 'use auto';
  yield at('rejoin', `always says when the rejoin command runs, and the group has none; ${remedy}`);
}

function* somethingMoves({ service, addresses }: Settings) {
  if (!service && addresses.length === 0) {
    yield at('addresses', 'with no service and no address, a failover would change nothing; add either');
  }
}

function* thresholdsAllowTwoProbes({ probeEvery, failAfter }: Settings) {
  for (const [evidence, threshold] of Object.entries(failAfter)) {
    if (threshold >= 2 * probeEvery) continue;
    const cause = `${threshold}ms does not allow two probes ${probeEvery}ms apart`;
    yield at(`failAfter.${evidence}`, `${cause}; use ${2 * probeEvery}ms or more, or lower probeEvery`);
  }
}

/** What a group lays claim to, read leniently so that its other mistakes do not hide a conflict. */
const claims = z
  .object({
    nodes: z.record(z.string(), z.object({ instanceId: z.string() }).optional().catch(undefined)).catch({}),
    addresses: z.array(eitherAddress.optional().catch(undefined)).catch([]),
    service: z.unknown().optional(),
    health: z.unknown().optional(),
    fencing: z
      .object({ require: z.string(), methods: z.array(z.string()) })
      .partial()
      .optional()
      .catch(undefined),
  })
  .catch({ nodes: {}, addresses: [] });

/** The rules between one controller's groups, given as configs or specs. Paths start with the group. */
export function conflictsBetween(groups: Record<string, unknown>): Violation[] {
  const claimed = Object.entries(groups).map(([group, config]) => ({ group, ...claims.parse(config) }));
  return [...sharedAddresses(claimed), ...sharedInstances(claimed)];
}

type Claims = z.output<typeof claims> & { group: string };

function* sharedInstances(groups: Claims[]): Iterable<Violation> {
  const tenants = new Map<string, Claims[]>();
  for (const claim of groups) {
    for (const [name, node] of Object.entries(claim.nodes)) {
      if (!node) continue;
      const others = (tenants.get(node.instanceId) ?? []).filter((other) => other !== claim);
      tenants.set(node.instanceId, [...others, claim]);
      const rival = others.find((other) => objectionToSharing(other, claim));
      if (!rival) continue;
      const message = `${node.instanceId} is also in group ${rival.group}, and ${objectionToSharing(rival, claim)}`;
      yield { path: [claim.group, 'nodes', name, 'instanceId'], message };
    }
  }
}

function objectionToSharing(one: Claims, other: Claims): string | undefined {
  const sharers = [one, other];
  const leasing = sharers.find(({ fencing }) => fencing?.methods?.includes('lease'));
  if (leasing)
    return `the lease of ${leasing.group} may reset it under the other; use separate instances, or remove lease`;
  const isolating = sharers.find(({ fencing }) => fencing?.require === 'isolated');
  if (isolating)
    return `one group's rejoin could undo the isolation that ${isolating.group} requires; use separate instances, or require inactive`;
  if (one.service && isDeepStrictEqual([one.service, one.health], [other.service, other.health]))
    return 'that group runs the same service, so each could make another node active; use separate instances';
  return undefined;
}
