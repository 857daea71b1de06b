import { z } from 'zod';
import { port } from '../../../base/fields.ts';
import type { CommonCause } from '../../../health/reading.ts';
import type { ProbeKind, Remedies } from '../common/kind.ts';
import { loginText, passwordOf, secret, tls, TLS_WEIGHT } from '../common/settings.ts';

const infoName = z.string().regex(/^[\w.-]{1,64}$/, 'not a name from INFO; write it as INFO prints it');

const server = z.strictObject({
  port: port.default(6379),
  user: loginText(128).optional(),
  password: secret.optional(),
  tls: tls.optional(),
  /** The part of INFO to ask for, if not `replication`. */
  section: infoName.optional(),
});

const schema = server
  .extend({
    info: z
      .record(infoName, z.string().max(256))
      .refine(
        (fields) => Object.keys(fields).length > 0,
        'empty; give a field and its value, as in role: master',
      )
      .optional(),
  })
  .refine(({ section, info }) => section === undefined || info !== undefined, {
    path: ['section'],
    message: 'nothing is read from it; add info, or remove section',
  });

const positionSchema = server.extend({ field: infoName.optional() });

export type RedisProbe = z.output<typeof schema> & z.output<typeof positionSchema>;

const remedies = {
  'redis-login': (node) =>
    `Give the probe a \`password\`, and a \`user\` if it needs one, that may run PING and INFO on ${node}.`,
  'redis-protected': (node) => `Set a password for Redis on ${node}, or turn its protected-mode off.`,
  'redis-field': (node) =>
    `Check the probe's fields and \`section\` against INFO on ${node}. Beside a field that only replicas have, ask for "role: slave" too.`,
  'redis-tls': (node) =>
    `Check that Redis on ${node} speaks TLS on the probe's port, has tls-auth-clients set to no or optional, and has not reached maxclients.`,
} satisfies Remedies;

export type RedisCause = CommonCause | keyof typeof remedies;

export const redis = {
  schema,
  positionSchema,
  judges: ({ info }) => (info === undefined ? 'connection' : 'answer'),
  secrets: passwordOf,
  weight: (config: RedisProbe) => 1 + (config.tls ? TLS_WEIGHT : 0),
  remedies,
} satisfies ProbeKind<RedisProbe>;
