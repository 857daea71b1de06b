import { z } from 'zod';
import { certificates, port } from '../../../base/fields.ts';
import type { ProbeKind } from '../common/kind.ts';

const path = z
  .string()
  .regex(/^\/[!-~]{0,1023}$/, 'not a path; start it with "/", and percent-encode spaces and non-ASCII');

const plain = z.strictObject({ port, path: path.default('/') });
const secure = plain.extend({
  ca: certificates.optional(),
  serverName: z.hostname('not a host name; give one that the certificate names').optional(),
});

export type WebProbe = z.output<typeof secure>;

export const http = {
  schema: plain,
  positionSchema: plain,
  judges: () => 'answer',
  remedies: {},
} satisfies ProbeKind<WebProbe>;

export const https = { ...http, schema: secure, positionSchema: secure } satisfies ProbeKind<WebProbe>;
