import { type Environment, setting } from '../base/environment.ts';
import { SECOND, systemClock, systemRandom } from '../base/time.ts';
import type { Ports } from '../effects/ports.ts';
import { DynamoStore, tableClient } from '../store/dynamodb.ts';

/** Generous, since these Lambdas hold no lease and often start cold. */
const DEADLINE = 5 * SECOND;

/** The ports of the admin and setup Lambdas. They are separate from the watcher's, to avoid bundling SSM and EC2. */
export function storePorts(env: Environment): Pick<Ports, 'clock' | 'random' | 'store'> {
  const store = new DynamoStore(
    tableClient(DEADLINE),
    setting(env, 'UNDERSTUDY_TABLE'),
    systemClock,
    DEADLINE,
  );
  return { clock: systemClock, random: systemRandom, store };
}
