import { z } from 'zod';
import { port } from '../../../base/fields.ts';
import type { CommonCause } from '../../../health/reading.ts';
import type { ProbeKind, Remedies } from '../common/kind.ts';

const sqlText = (most: number) =>
  z
    .string()
    .max(most)
    .regex(/\S/, 'blank; give a value, or remove the line')
    .refine((text) => !text.includes('\0'), 'remove the NUL character');

const schema = z.strictObject({
  port: port.default(5432),
  user: sqlText(63).default('understudy'),
  database: sqlText(63).default('understudy'),
  query: sqlText(1024).optional(),
});

export type PostgresProbe = z.output<typeof schema>;

const remedies = {
  password: (node) =>
    `Give the probe's user a trust line for the watchers' subnets in pg_hba.conf on ${node}, above any other line that matches, and reload PostgreSQL.`,
  login: (node) =>
    `Check that the probe's user and database exist, that the user may connect and is within its connection limit, and that pg_hba.conf on ${node} trusts it from the watchers' subnets.`,
} satisfies Remedies;

export type PostgresCause = CommonCause | keyof typeof remedies;

export const postgres = {
  schema,
  positionSchema: schema.extend({ query: sqlText(1024) }),
  judges: ({ query }) => (query === undefined ? 'connection' : 'answer'),
  remedies,
} satisfies ProbeKind<PostgresProbe>;
