/** The settings of the `hdfs`, `yarn` and `hbase` services, and what follows from them. */
import { z } from 'zod';
import { certificates, command, name, port } from '../../../base/fields.ts';
import type { Violation } from '../../../base/problems.ts';
import { MINUTE, SECOND } from '../../../base/time.ts';
import type { JmxProbe } from '../../probes/hadoop/definition.ts';
import {
  type OwnProbes,
  type ServiceFacts,
  type ServiceKind,
  type UncheckedSetting,
  USUAL_DEFAULTS,
  USUAL_INSPECT_MS,
  WITHOUT_COMMANDS,
} from '../common/kind.ts';

const hadoopId = z
  .string()
  .regex(/^\w[\w.-]{0,127}$/, 'not a Hadoop id; use letters, digits, ".", "-" or "_"');
const account = z.string().regex(/^\w[\w.-]{0,31}$/, "not a user's name");
const file = z.string().regex(/^\/\P{Cc}{0,1023}$/u, 'not an absolute path; start it with "/"');

function installation(user: string) {
  return {
    user: account.default(user),
    binDir: file.optional(),
    confDir: file.optional(),
    start: command.optional(),
    hosts: z.record(name, z.hostname('not a host name')).optional(),
  };
}

const tls = z.strictObject({ ca: certificates.optional() });

function haService(user: string) {
  const kerberos = z.strictObject({
    principal: z.string().regex(/^[!-~]{1,512}$/, 'not a principal; write one such as nn/_HOST@EXAMPLE.COM'),
    keytab: file,
    webPort: port,
    tls: tls.optional(),
  });
  return { ...installation(user), ids: z.record(name, hadoopId).optional(), kerberos: kerberos.optional() };
}

const hdfsSchema = z.strictObject({
  sharedEdits: z.enum(['journal', 'directory']),
  nameservice: hadoopId.optional(),
  port: port.default(8020),
  ...haService('hdfs'),
});
const yarnSchema = z.strictObject({
  stateStore: z.enum(['filesystem', 'zookeeper', 'other']).default('filesystem'),
  port: port.default(8033),
  ...haService('yarn'),
});
const hbaseSchema = z.strictObject({
  webPort: port.default(16010),
  tls: tls.optional(),
  ...installation('hbase'),
});

export type Hdfs = z.output<typeof hdfsSchema>;
export type Yarn = z.output<typeof yarnSchema>;
export type Hbase = z.output<typeof hbaseSchema>;

export const hdfs = {
  schema: hdfsSchema,
  describe: (service) => describeHaService(service, 'namenode', service.sharedEdits === 'journal'),
  *check(service, group) {
    yield* namesFitNodes(service, group);
    if (service.kerberos && service.nameservice === undefined)
      yield { path: [], message: 'with Kerberos, `hdfs haadmin` needs the nameservice; add "nameservice:"' };
  },
} satisfies ServiceKind<Hdfs>;

export const yarn = {
  schema: yarnSchema,
  describe: (service) => describeHaService(service, 'resourcemanager', service.stateStore === 'zookeeper'),
  check: namesFitNodes,
} satisfies ServiceKind<Yarn>;

export const hbase = {
  schema: hbaseSchema,
  describe: describeHbase,
  check: namesFitNodes,
} satisfies ServiceKind<Hbase>;

const DAEMON_TRAITS = {
  standby: 'warm',
  roleEvidence: 'protocol',
  startsAs: 'standby',
  canKill: true,
  canRejoin: false,
  canFollow: false,
  canRestart: false,
  canRevive: true,
  replication: 'unmanaged',
} as const;

const DAEMON_FACTS = {
  objections: {
    ...WITHOUT_COMMANDS,
    role: undefined,
    lease: 'a lease rests on the guard, which does not promote this service; remove lease',
  },
  guardsItsData: true,
  units: [],
  inspectMs: USUAL_INSPECT_MS,
};

/** The wait for an answer is long enough for a full garbage collection of a large heap. */
const DAEMON_DEFAULTS = { ...USUAL_DEFAULTS, hung: 15 * SECOND };

const OWN_WAY: Pick<OwnProbes, 'replaces' | 'why'> = {
  replaces: ['role', 'ready'],
  why: 'this service is asked in its own way',
};

function describeHaService(
  service: Hdfs | Yarn,
  daemon: JmxProbe['daemon'],
  rejectsStaleWriters: boolean,
): ServiceFacts {
  const { kerberos, hosts, port, user } = service;
  const probe = kerberos
    ? jmxProbes(daemon, kerberos, hosts)
    : (check: JmxProbe['check']) => ({ hadoop: { port, user, check } });
  return {
    ...DAEMON_FACTS,
    traits: {
      ...DAEMON_TRAITS,
      control: kerberos ? 'guard' : 'direct',
      readiness: 'own',
      latePromotion: 'obeyed',
    },
    ownProbes: { ...OWN_WAY, health: probe('health'), role: probe('active'), ready: probe('ready') },
    defaults: {
      ...DAEMON_DEFAULTS,
      require: rejectsStaleWriters ? 'address' : 'inactive',
      // A promotion replays edits or loads the store, and one that runs out of time costs the daemon its life.
      promote: 3 * MINUTE,
      demote: (kerberos ? 30 : 10) * SECOND,
    },
  };
}

function describeHbase(master: Hbase): ServiceFacts {
  const probe = jmxProbes('master', master, master.hosts);
  return {
    ...DAEMON_FACTS,
    traits: { ...DAEMON_TRAITS, control: 'self-electing', readiness: 'replicated', latePromotion: 'refused' },
    ownProbes: { ...OWN_WAY, health: probe('health'), role: probe('active') },
    defaults: {
      ...DAEMON_DEFAULTS,
      // ZooKeeper admits one master. Proof that the old one is dead only spares the wait for its session.
      require: 'address',
      methods: ['demote', 'isolate', 'stop'],
      promote: 2 * MINUTE,
      demote: 15 * SECOND,
    },
  };
}

function jmxProbes(
  daemon: JmxProbe['daemon'],
  web: { webPort: number; tls?: { ca?: string } },
  hosts: Record<string, string> = {},
) {
  const secure = web.tls && { tls: { ...web.tls, names: Object.values(hosts) } };
  return (check: JmxProbe['check']) => ({ jmx: { port: web.webPort, daemon, check, ...secure } });
}

/** Whatever names nodes must name the group's own, and Kerberos needs every name. */
function* namesFitNodes(
  { hosts = {}, ids = {}, kerberos }: Pick<Yarn, 'hosts' | 'ids' | 'kerberos'>,
  { nodes }: UncheckedSetting,
): Iterable<Violation> {
  if (!nodes) return;
  for (const [key, names] of Object.entries({ hosts, ids })) {
    for (const node of Object.keys(names).filter((one) => !nodes.includes(one)))
      yield { path: [key, node], message: `the group has no such node; use one of ${nodes.join(', ')}` };
  }
  // A transition names its daemon by these, so one meant for a node would reach another.
  const used = { hosts: Object.values(hosts), ids: nodes.map((node) => ids[node] ?? node) };
  for (const [key, names] of Object.entries(used)) {
    const repeated = names.find((one, index) => names.indexOf(one) < index);
    if (repeated) yield { path: [key], message: `${repeated} names two nodes; give each its own` };
  }
  const unnamed = nodes.filter((node) => !Object.hasOwn(hosts, node));
  if (kerberos && unnamed.length > 0) {
    const message = `Kerberos needs each node's host name, as Hadoop's configuration has it; add ${unnamed.join(', ')}`;
    yield { path: ['hosts'], message };
  }
}
