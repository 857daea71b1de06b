/** The cloud itself is loaded only when it is started, so that injecting a fault is quick. */
import type { LocalCloud, LocalCloudOptions } from './cloud.ts';

export type { LocalCloud, LocalCloudOptions };
export { type Fault, injectFault } from './hosts/faults.ts';

export async function startLocalCloud(options: LocalCloudOptions): Promise<LocalCloud> {
  return (await import('./cloud.ts')).startLocalCloud(options);
}

export async function runLocal(options: { configFile: string; json: boolean }): Promise<void> {
  return (await import('./run.ts')).runLocal(options);
}
