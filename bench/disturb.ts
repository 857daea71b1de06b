/** Tries blips or pauses on one contender. Every contender is tried by this code alone. */
import { setTimeout as delay } from 'node:timers/promises';
import { SECOND } from '../lib/base/time.ts';
import { type Rig, startRig } from '../test/support/network/rig.ts';
import { untilServed } from './measure.ts';
import type { AnyFault, Cluster, Contender, Disturbance } from './row.ts';
import { findTolerance, type Harm, type Tolerance, type Trial } from './search.ts';
import { until } from './until.ts';

/** A cluster is watched afterwards for as long as it was disturbed, within these bounds. */
const AFTERMATH_MS = { least: 3 * SECOND, most: 10 * SECOND };

/** A cluster that has come to harm is built again, so that no trial inherits another's trouble. */
export async function measureTolerance(
  contender: Contender,
  disturbance: Disturbance,
  tell: (trial: Trial) => void,
): Promise<Tolerance> {
  const { search, periodMs, cycleFrom } = contender;
  if (!search) throw new Error(`${contender.name} has no thresholds to search from.`);
  const powerOffFromMs = disturbance === 'blip' ? search.powerOff : undefined;
  let rig: Rig | undefined;
  let cluster: Cluster<AnyFault> | undefined;
  let cycleAt: number | undefined;
  async function discard(): Promise<void> {
    await rig?.close();
    rig = cluster = cycleAt = undefined;
  }
  try {
    return await findTolerance(
      { fromMs: search[disturbance], powerOffFromMs, stepMs: search.stepMs },
      async (ms, phase) => {
        cluster ??= await contender.start((rig = await startRig()));
        await cluster.settle();
        cycleAt = cycleFrom === 'clock' ? 0 : cycleFrom === 'settling' ? Date.now() : (cycleAt ?? Date.now());
        const harm = await attempt(cluster, disturbance, ms, cycleAt + phase * periodMs, periodMs);
        tell({ ms, phase, harm });
        if (harm !== 'none') await discard();
        return harm;
      },
    );
  } finally {
    await discard();
  }
}

/** The disturbance begins a whole number of periods from `phaseAt`. */
async function attempt(
  cluster: Cluster<AnyFault>,
  disturbance: Disturbance,
  ms: number,
  phaseAt: number,
  periodMs: number,
): Promise<Harm> {
  await untilServed(cluster);
  const mark = async () => `${cluster.answers().at(-1)?.node} ${await cluster.mark()}`;
  const before = { mark: await mark(), stops: cluster.stops?.() };
  const hasStopped = () => cluster.stops?.() !== before.stops;

  await delay(periodMs - ((Date.now() + periodMs - phaseAt) % periodMs));
  const end = await cluster.disturb(disturbance);
  await delay(ms);
  await end();

  const endedAt = Date.now();
  const isServed = () => (cluster.answers().at(-1)?.at ?? 0) > endedAt;
  await until('service to come back', () => hasStopped() || isServed());
  if (!hasStopped()) await delay(Math.min(Math.max(ms, periodMs, AFTERMATH_MS.least), AFTERMATH_MS.most));
  const after = hasStopped() ? undefined : await mark();
  if (hasStopped()) return 'powered-off';
  return after === before.mark ? 'none' : 'moved';
}
