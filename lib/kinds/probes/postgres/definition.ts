import { z } from 'zod';
import { port } from '../../../base/fields.ts';
import type { CommonCause } from '../../../health/reading.ts';
import type { ProbeKind, Remedies } from '../common/kind.ts';
import { loginText, passwordOf, secret, tls, TLS_WEIGHT } from '../common/settings.ts';

const schema = z.strictObject({
  port: port.default(5432),
  user: loginText(63).default('understudy'),
  database: loginText(63).default('understudy'),
  query: loginText(1024).optional(),
  password: secret.optional(),
  tls: tls.optional(),
});

export type PostgresProbe = z.output<typeof schema>;

const remedies = {
  password: (node) =>
    `Give the probe a \`password\`, and its user a scram-sha-256 line for the watchers' subnets in pg_hba.conf on ${node}, above any other line that matches. With a trust line it needs no password.`,
  login: (node) =>
    `Check that the probe's user and database exist, that the user may connect and is within its connection limit, and that pg_hba.conf on ${node} admits it from the watchers' subnets, with or without TLS as the probe connects.`,
} satisfies Remedies;

export type PostgresCause = CommonCause | keyof typeof remedies;

export const postgres = {
  schema,
  positionSchema: schema.extend({ query: loginText(1024) }),
  judges: ({ query }) => (query === undefined ? 'connection' : 'answer'),
  secrets: passwordOf,
  weight: (config: PostgresProbe) => (config.password ? 3 : 2) + (config.tls ? TLS_WEIGHT : 0),
  remedies,
} satisfies ProbeKind<PostgresProbe>;
