/** A Redis or Valkey primary and its replicas. */
import { z } from 'zod';
import { port, systemdUnit } from '../../../base/fields.ts';
import { absolutePath, describeDatabase } from '../common/database.ts';
import type { ServiceKind } from '../common/kind.ts';

const schema = z.strictObject({
  port: port.default(6379),
  configFile: absolutePath.refine((path) => path.endsWith('.conf'), 'not a .conf file').optional(),
  unit: systemdUnit.optional(),
});

export type Redis = z.output<typeof schema>;

export const redis = {
  schema,
  describe: ({ port, configFile }) =>
    describeDatabase({
      name: 'Redis',
      health: { redis: { port } },
      replication: 'asynchronous',
      identity: [port, configFile],
      tradeOff: 'Redis is asynchronous: a failover may lose the last writes, and a switchover loses none.',
    }),
  check: () => [],
} satisfies ServiceKind<Redis>;
