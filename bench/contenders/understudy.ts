import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { SECOND } from '../../lib/base/time.ts';
import type { GroupEvent } from '../../lib/failover/state/events.ts';
import type { LocalCloud, LocalCloudOptions } from '../../lib/local/cloud.ts';
import { QUARANTINE_GROUP } from '../../lib/local/vpc.ts';
import type { GroupStatus } from '../../lib/status/api.ts';
import type { Rig } from '../../test/support/network/rig.ts';
import { type Case, cloudFor, forEachCase } from '../model.ts';
import type { AnyFault, Cluster, Contender, Fault, Search } from '../row.ts';
import { CONTROL, NEEDS, PORT, SERVICE, startClient } from '../service.ts';
import { until } from '../until.ts';
import { Watchers } from './watchers.ts';

export type CloudOptions = Partial<LocalCloudOptions>;

export const WITHOUT_ROLES = {
  health: { http: { port: PORT, path: '/health' } },
  local: { boot: `exec ${SERVICE}` },
};

export const WITH_ROLES = {
  ...WITHOUT_ROLES,
  role: { http: { port: PORT, path: '/' } },
  service: {
    commands: { promote: `${CONTROL} promote`, demote: `${CONTROL} demote`, kill: `${CONTROL} signal KILL` },
  },
  local: { boot: `ROLES=1 exec ${SERVICE}` },
};

/** As Pacemaker's is. */
export const INSTANT_FENCE: CloudOptions = { hazards: { powerOff: [0, 0], confirmStop: [0, 0] } };
/** One cluster takes fault after fault, which would otherwise count as flapping. */
export const NO_BACK_OFF = { flapping: { after: 100, within: '1s' } };
const GROUP = 'bench';

/** What differs between Understudy's contenders. */
export interface Setup extends Pick<Contender, 'runs' | 'needs'> {
  search?: Omit<Search, 'stepMs'>;
  /** What its cluster uses, if more than a small service does. */
  cores?: number;
  start(rig: Rig, options: CloudOptions): Promise<Cluster<AnyFault>>;
}

export function understudy(setup: Setup): Contender {
  return {
    name: 'Understudy',
    periodMs: SECOND,
    cycleFrom: 'clock',
    cores: 0.4,
    aloneFor: ['crash', 'quick-restart', 'switchover'],
    ...setup,
    search: setup.search && { ...setup.search, stepMs: 50 },
    start: (rig) => setup.start(rig, INSTANT_FENCE),
  };
}

/** The delays are fixed and dwarf the rest, so one run is enough where there is no target. */
export function modelled(setup: Setup): Record<Case, Contender> {
  return forEachCase((name) => ({
    ...understudy({ ...setup, search: undefined }),
    name: `Understudy, ${name} case`,
    aloneFor: [],
    runs: { crash: 3, freeze: 1, 'host-loss': 1, switchover: 1 },
    // Lost writes are counted in the local runs. Here a rejoin would take minutes.
    start: async (rig) => ({ ...(await setup.start(rig, cloudFor(name))), countLost: undefined }),
  }));
}

export const PLAIN_SETUP: Setup = {
  needs: NEEDS,
  search: { blip: 1200, pause: 1200 },
  start: (rig, options) => start(rig, WITHOUT_ROLES, options),
};

export const ROLES_SETUP: Setup = {
  needs: NEEDS,
  search: { blip: 9900, pause: 4900, powerOff: 9900 },
  start: (rig, options) => start(rig, WITH_ROLES, options),
};

/** The events that tell of a change to a node or an address, and not only of a wish for one. */
const DEEDS: GroupEvent['kind'][] = ['promotion', 'address', 'settled', 'rejoin', 'repair'];

/** Returns what counts the calls, from now on, that stop one of a group's instances or put it in quarantine. */
export function countPowerOffs({ calls, config }: LocalCloud, group: string): () => number {
  // An instance's interface has the same digits.
  const ids = Object.values(config.groups[group]?.spec.nodes ?? {}).map(({ instanceId }) =>
    instanceId.slice(1),
  );
  let count = 0;
  calls.intercept(({ service, action, input }, proceed) => {
    if (service !== 'ec2' || 'DryRun' in input) return proceed();
    const text = JSON.stringify(input);
    const isCostly =
      action === 'StopInstances' || (action.startsWith('Modify') && text.includes(QUARANTINE_GROUP));
    if (isCostly && ids.some((id) => text.includes(id))) count++;
    return proceed();
  });
  return () => count;
}

/** The part of a cluster that is the same whatever the service. */
export function disturbable(
  rig: Rig,
  cloud: LocalCloud,
  group: string,
  victim: () => string,
): Pick<Cluster, 'cloud' | 'disturb' | 'mark' | 'stops'> {
  return {
    cloud,
    stops: countPowerOffs(cloud, group),
    async disturb(disturbance) {
      if (disturbance === 'blip') return rig.cut(rig.node(group, victim()), 'everyone');
      await cloud.fault(group, victim(), 'freeze');
      return () => cloud.fault(group, victim(), 'heal');
    },
    async mark() {
      const { events } = await cloud.stack.admin({ call: 'history', group, limit: 1000 });
      // A standby that reconnects to the same active has not moved, and no peer's mark would show it.
      const deed = events.findLast(({ kind, code }) => DEEDS.includes(kind) && code !== 'following');
      return `${(await statusOf(cloud, group))?.active} ${deed?.at}`;
    },
  };
}

export async function inject(cloud: LocalCloud, group: string, victim: string, fault: Fault): Promise<void> {
  if (fault !== 'switchover') return cloud.fault(group, victim, fault);
  const request = { group, id: randomUUID(), by: 'bench', wish: { verb: fault } };
  const { outcome, reason } = await cloud.stack.admin({ call: 'request', ...request });
  if (outcome === 'refused') throw new Error(reason);
}

export const configFileOf = (rig: Rig) => join(rig.directory, 'understudy.yaml');

/** Gives each group two nodes and an Elastic IP. */
export function deploy(
  rig: Rig,
  settings: Record<string, object>,
  options?: CloudOptions,
): Promise<LocalCloud> {
  const groups = Object.entries(settings).map(([name, group], index) => {
    const id = (letter: string) => String(index).padEnd(17, letter);
    const nodes = { a: { instanceId: `i-${id('a')}` }, b: { instanceId: `i-${id('b')}` } };
    return [name, { nodes, addresses: [{ elasticIp: `eipalloc-${id('e')}` }], ...group }] as const;
  });
  const configFile = configFileOf(rig);
  const config = {
    name: 'bench',
    vpcId: 'vpc-0123456789abcdef0',
    subnetIds: ['subnet-0aaaaaaaaaaaaaaaa', 'subnet-0bbbbbbbbbbbbbbbb'],
    groups: Object.fromEntries(groups),
  };
  writeFileSync(configFile, stringify(config, { aliasDuplicateObjects: false }));
  return rig.startCloud({ configFile, ...options });
}

export async function statusOf(cloud: LocalCloud, group: string): Promise<GroupStatus | undefined> {
  return (await cloud.stack.admin({ call: 'status', group })).groups[group];
}

/** Resolves with the active, once a standby is ready too. */
export function steadyActive(cloud: LocalCloud, group: string): Promise<string> {
  const look = async () => {
    const status = await statusOf(cloud, group);
    return (
      status && !status.takeover && Object.values(status.nodes).some(({ ready }) => ready) && status.active
    );
  };
  return until(`${group} to have a ready standby`, look, { everyMs: 250 });
}

async function start(rig: Rig, settings: object, options: CloudOptions): Promise<Cluster> {
  const watchers = new Watchers();
  const groups = { [GROUP]: { ...settings, ...NO_BACK_OFF } };
  const cloud = await deploy(rig, groups, { ...options, ...watchers.underQuota });
  let victim = '';
  return {
    ...disturbable(rig, cloud, GROUP, () => victim),
    answers: startClient(await rig.addHost(), rig.address(GROUP)),
    async settle() {
      victim = await watchers.atRest(cloud, () => steadyActive(cloud, GROUP));
    },
    inject: (fault) => inject(cloud, GROUP, victim, fault),
    heal: () => cloud.fault(GROUP, victim, 'heal'),
  };
}
