import { z } from 'zod';
import { awsId, duration, exactlyOne, name } from './fields.ts';
import { MINUTE, SECOND } from './time.ts';

export const MAX_NODES = 9;

const port = z.int().min(1).max(65535);
const path = z
  .string()
  .regex(/^\/[!-~]{0,1023}$/, 'start it with "/", and percent-encode spaces and non-ASCII');

const probe = exactlyOne({
  tcp: z.strictObject({ port }),
  http: z.strictObject({ port, path: path.default('/') }),
  https: z.strictObject({
    port,
    path: path.default('/'),
    ca: z.string().max(16_384).includes('-----BEGIN CERTIFICATE-----', 'give the PEM text').optional(),
    serverName: z.hostname().optional(),
  }),
});

const command = z
  .string()
  .max(4096)
  .regex(/\S/, 'empty; give a shell command')
  .refine((text) => !text.includes('\0'), 'remove the NUL character');

const service = exactlyOne({
  commands: z.strictObject({
    promote: command,
    demote: command,
    kill: command.optional(),
    rejoin: command.optional(),
    restart: command.optional(),
  }),
  systemd: z
    .array(z.string().regex(/^[A-Za-z0-9_][A-Za-z0-9:_.@\\-]{0,254}$/, 'not a systemd unit name'))
    .min(1)
    .max(16),
});

const address = exactlyOne({ elasticIp: awsId('eipalloc', 'an Elastic IP allocation id') });

const node = z.strictObject({
  instanceId: awsId('i', 'an instance id'),
  priority: z.int().min(0).max(1000).default(1),
});

const requirement = z.enum(['inactive', 'isolated', 'address']);
const fenceMethod = z.enum(['demote', 'isolate', 'stop']);

const groupFields = z.strictObject({
  nodes: z.record(name, node),
  health: probe,
  role: probe.optional(),
  ready: probe.optional(),
  service: service.optional(),
  addresses: z.array(address).max(8).default([]),
  fencing: z
    .strictObject({
      require: requirement.optional(),
      methods: z.array(fenceMethod).optional(),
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
  timeouts: z
    .strictObject({
      promote: duration('1s', '1h').default(MINUTE),
      demote: duration('1s', '1h').optional(),
      rejoin: duration('1s', '12h').default(10 * MINUTE),
      start: duration('1s', '1h').default(MINUTE),
    })
    .prefault({}),
  flapping: z
    .strictObject({
      after: z.int().min(1).max(100).default(3),
      within: duration('1s', '24h').default(10 * MINUTE),
    })
    .prefault({}),
  mode: z.enum(['automatic', 'manual', 'observe']).default('automatic'),
  rejoin: z.enum(['auto', 'manual']).default('auto'),
  failback: z.strictObject({ after: duration('1s', '24h') }).optional(),
  restart: z
    .strictObject({ first: z.boolean().default(false), attempts: z.int().min(0).max(10).default(3) })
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
  const require = group.fencing.require ?? (hasRoles ? 'inactive' : 'address');
  const methods =
    group.fencing.methods ?? DEFAULT_METHODS[require].filter((method) => hasRoles || method !== 'demote');
  return {
    ...group,
    fencing: { ...group.fencing, require, methods },
    failAfter: {
      unhealthy: group.failAfter.unhealthy,
      silent: group.failAfter.silent ?? (hasRoles ? 3 * SECOND : 1200),
      hung: group.failAfter.hung ?? (hasRoles ? 5 * SECOND : 1200),
    },
    timeouts: {
      ...group.timeouts,
      demote: group.timeouts.demote ?? (group.service?.systemd ? MINUTE : 10 * SECOND),
    },
  };
}

/** A group as the user wrote it. The table stores this form. */
export type GroupConfig = z.input<typeof groupFields>;
/** A group with every default filled in, and durations in milliseconds. */
export type GroupSpec = ReturnType<typeof resolve>;
export type ProbeSpec = z.output<typeof probe>;
export type ServiceSpec = z.output<typeof service>;
export type AddressSpec = z.output<typeof address>;

/** The one definition of a group, for the YAML file, the constructs and the table. */
export const groupSchema = groupFields.transform(resolve);

/** A cold service runs on the active only, so an open health port is what shows its role. */
export function isCold(spec: GroupSpec): boolean {
  return spec.service !== undefined && (spec.service.systemd !== undefined || spec.role === undefined);
}
