/** Vitest runs this before each file. A test fails if IAM would deny a call that a handler made in its cloud. */
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { afterAll, afterEach } from 'vitest';
import { CLOUD_CHANNEL } from '../../../lib/local/announcement.ts';
import { Audit, audits } from './audit.ts';

const startAudit = (cloud) => audits.set(cloud.calls, new Audit(cloud));
subscribe(CLOUD_CHANNEL, startAudit);

async function refuseDenials() {
  if (audits.size === 0) return;
  const denials = await Promise.all([...audits.values()].map((audit) => audit.newDenials()));
  if (denials.flat().length > 0) throw new Error(`The stack's policies deny:\n${denials.flat().join('\n')}`);
}

afterEach(refuseDenials);
afterAll(async () => {
  // The next file may run in this process.
  unsubscribe(CLOUD_CHANNEL, startAudit);
  await refuseDenials().finally(() => audits.clear());
});
