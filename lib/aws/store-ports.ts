import type { Ports } from '../controller/ports.ts';
import { SECOND } from '../core/time.ts';
import { type Environment, setting } from './environment.ts';
import { systemClock, systemRandom } from './system.ts';
import { DynamoStore, tableClient } from './table.ts';

/** These Lambdas hold no lease, and often start cold. */
const DEADLINE = 5 * SECOND;

/** The ports of the admin and setup Lambdas. They are apart from the watcher's, so as not to bundle SSM and EC2. */
export function storePorts(env: Environment): Pick<Ports, 'clock' | 'random' | 'store'> {
  const store = new DynamoStore(
    tableClient(DEADLINE),
    setting(env, 'UNDERSTUDY_TABLE'),
    systemClock,
    DEADLINE,
  );
  return { clock: systemClock, random: systemRandom, store };
}
