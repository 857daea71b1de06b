import { z } from 'zod';
import { port } from '../../../base/fields.ts';
import type { CommonCause } from '../../../health/reading.ts';
import type { ProbeKind, Remedies } from '../common/kind.ts';
import { tls, TLS_WEIGHT } from '../common/settings.ts';
import { headers } from './headers.ts';

const path = z
  .string()
  .regex(/^\/[!-~]{0,1023}$/, 'not a path; start it with "/", and percent-encode spaces and non-ASCII');

const status = z.int().min(200).max(599);

const request = z.strictObject({
  port,
  path: path.default('/'),
  headers: headers.optional(),
  status: z
    .union(
      [status, z.array(status).min(1).max(32)],
      'not a status; write one such as 200, or a list such as [200, 429]',
    )
    .optional(),
});
const plain = request.extend({ bodyContains: z.string().min(1).max(1024).optional() });
const secure = plain.extend(tls.shape);

export type WebProbe = z.output<typeof secure>;

const remedies = {
  body: (node) => `Probe a path on ${node} that gives a shorter answer, or has the text nearer its start.`,
} satisfies Remedies;

export type WebCause = CommonCause | keyof typeof remedies;

export const http = {
  schema: plain,
  positionSchema: request,
  judges: () => 'answer',
  secrets: (config: WebProbe) =>
    Object.values(config.headers ?? {}).filter((value) => typeof value !== 'string'),
  weight: ({ bodyContains }: WebProbe) => (bodyContains === undefined ? 1 : 1.5),
  remedies,
} satisfies ProbeKind<WebProbe>;

export const https = {
  ...http,
  schema: secure,
  positionSchema: request.extend(tls.shape),
  weight: (config: WebProbe) => http.weight(config) + TLS_WEIGHT,
  remedies: {},
} satisfies ProbeKind<WebProbe>;
