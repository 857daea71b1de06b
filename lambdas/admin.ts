import { handleAdminCall } from '../lib/admin/admin.ts';
import { storePorts } from '../lib/aws/store-ports.ts';
import { setting } from '../lib/base/environment.ts';

const ports = storePorts(process.env);
const access = setting(process.env, 'UNDERSTUDY_ACCESS') === 'operate' ? 'operate' : 'view';

export function handler(payload: unknown): Promise<unknown> {
  return handleAdminCall(ports, payload, access);
}
