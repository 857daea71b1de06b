import { z } from 'zod';
import { address } from './address-spec.ts';
import {
  awsId,
  certificates,
  command,
  distinct,
  duration,
  exactlyOne,
  name,
  port,
  systemdUnit,
} from './fields.ts';
import { followers } from './followers.ts';
import { hadoopServices } from './hadoop-spec.ts';
import { type PresetProbe, presetsOf } from './presets.ts';
import { serviceSet } from './set-spec.ts';
import { GROUP_RULES } from './rules/group.ts';
import { MINUTE, SECOND } from './time.ts';

export type { AddressSpec } from './address-spec.ts';
export { isCold, portOf, portsOf } from './rules/group.ts';

export const MAX_NODES = 9;

const path = z
  .string()
  .regex(/^\/[!-~]{0,1023}$/, 'not a path; start it with "/", and percent-encode spaces and non-ASCII');

const sqlText = (most: number) =>
  z
    .string()
    .max(most)
    .regex(/\S/, 'blank; give a value, or remove the line')
    .refine((text) => !text.includes('\0'), 'remove the NUL character');

const http = z.strictObject({ port, path: path.default('/') });
const https = http.extend({
  ca: certificates.optional(),
  serverName: z.hostname('not a host name; give one that the certificate names').optional(),
});
const postgres = z.strictObject({
  port: port.default(5432),
  user: sqlText(63).default('understudy'),
  database: sqlText(63).default('understudy'),
  query: sqlText(1024).optional(),
});

const probe = exactlyOne({ tcp: z.strictObject({ port }), http, https, postgres });
const positionProbe = exactlyOne({ http, https, postgres: postgres.extend({ query: sqlText(1024) }) });

const service = exactlyOne({
  commands: z.strictObject({
    promote: command,
    demote: command,
    kill: command.optional(),
    rejoin: command.optional(),
    restart: command.optional(),
    follow: command.optional(),
  }),
  systemd: z
    .array(systemdUnit)
    .min(1)
    .max(16)
    .superRefine(distinct((unit) => unit)),
  set: serviceSet(probe),
  ...hadoopServices,
});

const node = z.strictObject({
  instanceId: awsId('i', 'an instance id'),
  priority: z.int().min(0).max(1000).default(1),
});

const nodes = z.record(name, node).superRefine((members, context) => {
  const report = (message: string, ...path: string[]) => context.addIssue({ code: 'custom', path, message });
  const entries = Object.entries(members);
  if (entries.length < 2 || entries.length > MAX_NODES) {
    report(`has ${entries.length}; give a group 2 to ${MAX_NODES} nodes`);
  } else if (entries.filter(([, { priority }]) => priority !== 0).length < 2) {
    report('priority 0 is never promoted, so nothing could take over; give two nodes a priority above 0');
  }
  const owners = new Map<string, string>();
  for (const [key, { instanceId }] of entries) {
    const owner = owners.get(instanceId);
    if (owner === undefined) owners.set(instanceId, key);
    else report(`${instanceId} is already node ${owner}; give each node its own instance`, key, 'instanceId');
  }
});

const requirement = z.enum(['inactive', 'isolated', 'address']);
const fenceMethod = z.enum(['demote', 'lease', 'command', 'isolate', 'stop']);

const fenceMethods = z
  .array(fenceMethod)
  .superRefine(distinct((method) => method))
  .refine(
    (methods) =>
      [...new Set(methods)].join() === fenceMethod.options.filter((one) => methods.includes(one)).join(),
    `out of order; list them as they are tried: ${fenceMethod.options.join(', ')}`,
  );

const groupFields = z.strictObject({
  nodes,
  health: probe.optional(),
  role: probe.optional(),
  ready: probe.optional(),
  position: positionProbe.optional(),
  firstActive: name.optional(),
  service: service.optional(),
  addresses: z.array(address).max(8).default([]),
  followers: followers.optional(),
  fencing: z
    .strictObject({
      require: requirement.optional(),
      methods: fenceMethods.optional(),
      command: command.optional(),
      allowDestructiveStop: z.boolean().default(false),
      isolationDelay: duration('0s', '1m').default(2 * SECOND),
    })
    .prefault({}),
  probeEvery: duration('50ms', '10s').default(200),
  failAfter: z
    .strictObject({
      unhealthy: duration('100ms', '10m').default(SECOND),
      silent: duration('100ms', '10m').optional(),
      hung: duration('100ms', '2m').optional(),
    })
    .prefault({}),
  waitBefore: z
    .strictObject({
      coldMove: duration('0s', '10m').default(10 * SECOND),
      stop: duration('0s', '10m').default(10 * SECOND),
    })
    .prefault({}),
  timeouts: z
    .strictObject({
      promote: duration('1s', '1h').optional(),
      demote: duration('1s', '1h').optional(),
      switchover: duration('1s', '6h').optional(),
      // Delivered at its deadline and run to this limit, it still ends before a late call is forgotten.
      fence: duration('1s', '2m').default(30 * SECOND),
      rejoin: duration('1s', '12h').default(10 * MINUTE),
      start: duration('1s', '1h').default(MINUTE),
      shutdown: duration('1s', '1h').default(5 * MINUTE),
    })
    .prefault({}),
  flapping: z
    .strictObject({
      after: z.int().min(1).max(100).default(3),
      within: duration('1s', '24h').default(10 * MINUTE),
    })
    .prefault({}),
  mode: z.enum(['automatic', 'manual', 'observe']).default('automatic'),
  rejoin: z.enum(['auto', 'always', 'manual']).default('auto'),
  failback: z.strictObject({ after: duration('1s', '24h') }).optional(),
  restart: z
    .strictObject({ first: z.boolean().optional(), attempts: z.int().min(0).max(10).default(3) })
    .prefault({}),
  local: z.strictObject({ boot: command }).optional(),
});

export type Requirement = z.infer<typeof requirement>;
export type FenceMethod = z.infer<typeof fenceMethod>;

const DEFAULT_METHODS: Record<Requirement, FenceMethod[]> = {
  inactive: ['demote', 'isolate', 'stop'],
  isolated: ['demote', 'isolate'],
  address: ['demote'],
};

/** Fills in the defaults that depend on the kind of service. */
function resolve(group: z.output<typeof groupFields>) {
  const hasRoles = group.service !== undefined;
  const presets = presetsOf(group.service);
  const { set, systemd } = group.service ?? {};
  const require = group.fencing.require ?? presets?.fencing.require ?? (hasRoles ? 'inactive' : 'address');
  const presetMethods = require === presets?.fencing.require ? presets.fencing.methods : undefined;
  const usual: FenceMethod[] =
    presetMethods ?? DEFAULT_METHODS[require].filter((method) => hasRoles || method !== 'demote');
  const methods =
    group.fencing.methods ??
    fenceMethod.options.filter((one) => (one === 'command' ? group.fencing.command : usual.includes(one)));
  const probes: { health: ProbeSpec; role?: ProbeSpec; ready?: ProbeSpec } = {
    health: group.health ?? presets?.health ?? { set: set?.map(({ name, health }) => ({ name, health })) },
    role: presets?.role ?? group.role,
    ready: presets?.ready ?? group.ready,
  };
  const demote =
    group.timeouts.demote ?? presets?.timeouts.demote ?? ((systemd ?? set) ? MINUTE : 10 * SECOND);
  const { health: _health, role: _role, ready: _ready, ...rest } = group;
  return {
    ...rest,
    ...probes,
    fencing: { ...group.fencing, require, methods },
    failAfter: {
      unhealthy: group.failAfter.unhealthy,
      silent: group.failAfter.silent ?? (hasRoles ? 3 * SECOND : 1200),
      hung: group.failAfter.hung ?? presets?.hung ?? (hasRoles ? 5 * SECOND : 1200),
    },
    timeouts: {
      ...group.timeouts,
      promote: group.timeouts.promote ?? presets?.timeouts.promote ?? (set?.length ?? 1) * MINUTE,
      demote,
      switchover: group.timeouts.switchover ?? 6 * demote,
    },
    // Moving a whole set is a heavy cure for the death of one member.
    restart: { ...group.restart, first: group.restart.first ?? set !== undefined },
  };
}

/** A group as the user wrote it. The table stores this form. */
export type GroupConfig = z.input<typeof groupFields>;
/** A group with every default filled in, and durations in milliseconds. */
export type GroupSpec = ReturnType<typeof resolve>;
export type ProbeSpec = z.output<typeof probe> & PresetProbe & { set?: MemberProbe[] };
export interface MemberProbe {
  name: string;
  health: z.output<typeof probe>;
}
export type ServiceSpec = z.output<typeof service>;

/** A kind of service with presets brings its own probes, and any other needs `health`. */
function checkProbes(
  group: z.output<typeof groupFields>,
  context: z.RefinementCtx,
  wrong: Set<unknown>,
): void {
  const report = (key: string, message: string) => {
    context.addIssue({ code: 'custom', path: [key], message, params: { lacksKey: true } });
    wrong.add(key);
  };
  if (presetsOf(group.service)) {
    for (const key of (['role', 'ready'] as const).filter((one) => group[one] !== undefined))
      report(key, `this service is asked in its own way; remove ${key}`);
  } else if (group.service?.set) {
    for (const key of (['health', 'role', 'ready'] as const).filter((one) => group[one] !== undefined))
      report(key, `a set is judged by its members' own probes; remove ${key}`);
  } else if (group.health === undefined) {
    report('health', 'missing; add "health:" and its value');
  }
}

/** Applies each rule whose fields are valid, so that one mistake does not hide another. */
function applyRules(group: z.output<typeof groupFields>, context: z.RefinementCtx): void {
  const wrong = new Set(context.issues.map(({ path }) => path?.[0]));
  const { fencing, failAfter, timeouts, restart } = groupFields.shape;
  const standIns = Object.entries({ fencing, failAfter, timeouts, restart })
    .filter(([key]) => wrong.has(key))
    .map(([key, field]) => [key, field.parse({})] as const);
  const service = wrong.has('service') ? undefined : group.service;
  if (!wrong.has('service')) checkProbes(group, context, wrong);
  const spec = resolve({ ...group, service, ...Object.fromEntries(standIns) });
  for (const rule of GROUP_RULES.filter(({ reads }) => !reads.some((key) => wrong.has(key)))) {
    for (const violation of rule.check(spec)) context.addIssue({ code: 'custom', ...violation });
  }
}

/** The one definition of a group, for the YAML file, the constructs and the deploy. */
export const groupSchema = groupFields
  .superRefine(applyRules, {
    when: ({ issues }) => !issues.some(({ code, path }) => code === 'invalid_type' && !path?.length),
  })
  .transform(resolve);

/** A group that a deploy has admitted. The rules of a later release must not make it unreadable. */
export const storedGroupSchema = groupFields.transform(resolve);
