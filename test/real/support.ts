import { onTestFinished } from 'vitest';
import { startRig } from '../../lib/local/namespaces/rig.ts';
import { writeConfig } from '../local/support.ts';

/** A rig that ends with the test. */
export async function testRig() {
  const rig = await startRig();
  onTestFinished(() => rig.close());
  return rig;
}

/** Deploys groups on a rig. */
export function deploy(rig, groups, options = {}) {
  return rig.startCloud({ configFile: writeConfig(groups), ...options });
}
