/** A PostgreSQL primary and its streaming standbys. */
import { z } from 'zod';
import { port, systemdUnit } from '../../../base/fields.ts';
import { postgres as probe } from '../../probes/postgres/definition.ts';
import { absolutePath, describeDatabase } from '../common/database.ts';
import type { ServiceKind } from '../common/kind.ts';

const schema = z.strictObject({
  synchronous: z.boolean().default(true),
  port: port.default(5432),
  dataDirectory: absolutePath.optional(),
  unit: systemdUnit.optional(),
  replicationUser: z
    .string()
    .regex(/^[\w.@-]{1,63}$/, "not a role's name; use up to 63 letters, digits and _ . @ -")
    .optional(),
});

export type Postgres = z.output<typeof schema>;

const SYNCHRONOUS =
  'PostgreSQL is synchronous: no single fault loses an acknowledged commit, but each commit waits for a standby, and ' +
  'writes pause for a few seconds if that standby is lost. With `synchronous: false` they do not wait, and a failover may lose the last of them.';
const ASYNCHRONOUS =
  'PostgreSQL is asynchronous: no commit waits for a standby, but a failover may lose the last of them, and a lost host ' +
  'must be powered off first. With `synchronous: true` none is lost, and each waits for a standby.';

export const postgres = {
  schema,
  describe: ({ synchronous, port, dataDirectory }) =>
    describeDatabase({
      name: 'PostgreSQL',
      health: { postgres: probe.schema.parse({ port }) },
      replication: synchronous ? 'synchronous' : 'asynchronous',
      identity: [port, dataDirectory],
      tradeOff: synchronous ? SYNCHRONOUS : ASYNCHRONOUS,
    }),
  check: () => [],
} satisfies ServiceKind<Postgres>;
