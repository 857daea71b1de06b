import { z } from 'zod';
import { port } from '../../../base/fields.ts';
import type { CommonCause } from '../../../health/reading.ts';
import type { ProbeKind, Remedies } from '../common/kind.ts';
import { loginText, passwordOf, secret, tls, TLS_WEIGHT } from '../common/settings.ts';

const schema = z.strictObject({
  port: port.default(3306),
  user: loginText(128).default('understudy'),
  password: secret.optional(),
  tls: tls.optional(),
  database: loginText(64).optional(),
  query: loginText(1024).optional(),
});

export type MysqlProbe = z.output<typeof schema>;

const remedies = {
  'mysql-login': (node) =>
    `Check that the probe's user exists on ${node} for the watchers' subnets, is not locked, expired or over its limits, and may use the probe's database. Give the probe a \`password\` and \`tls\` if the server wants them.`,
  'mysql-plugin': (node) =>
    `Make the probe's user on ${node} log in with caching_sha2_password or mysql_native_password. mysql_clear_password works only with \`tls\`.`,
  'mysql-blocked': (node) =>
    `Run "mysqladmin flush-hosts" on ${node}, and remove any tcp probe of its port, since each counts toward max_connect_errors.`,
} satisfies Remedies;

export type MysqlCause = CommonCause | keyof typeof remedies;

export const mysql = {
  schema,
  positionSchema: schema.extend({ query: loginText(1024) }),
  judges: ({ query }) => (query === undefined ? 'connection' : 'answer'),
  secrets: passwordOf,
  weight: (config: MysqlProbe) => (config.password ? 1.5 : 1) + (config.tls ? TLS_WEIGHT : 0),
  remedies,
} satisfies ProbeKind<MysqlProbe>;
