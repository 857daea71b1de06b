/** Times one contender under one fault. Every contender is timed by this code alone. */
import { setTimeout as delay } from 'node:timers/promises';
import { startRig } from '../test/support/network/rig.ts';
import { outageAfter, type Run } from './figures.ts';
import type { AnyFault, Cluster, Contender } from './row.ts';
import { callsInSeries, type TimedCall } from './series.ts';
import { until } from './until.ts';

export async function measure(
  contender: Contender,
  fault: AnyFault,
  count: number,
  tell: (run: Run) => void,
): Promise<Run[]> {
  const runs: Run[] = [];
  const phases = spreadPhases(count);
  while (runs.length < count) {
    const rig = await startRig();
    try {
      const cluster = await contender.start(rig);
      for (const phase of phases.slice(runs.length)) {
        const run = await strike(cluster, fault, phase * contender.periodMs, contender.giveUpMs);
        tell(run);
        if (runs.push(run) === count || !cluster.heal) break;
        if (!cluster.countLost) await cluster.heal(fault);
      }
    } finally {
      await rig.close();
    }
  }
  return runs;
}

/** One random phase in each equal part of the period, so that a few runs cannot all be lucky. */
function spreadPhases(count: number): number[] {
  return Array.from({ length: count }, (_, part) => (part + Math.random()) / count);
}

async function strike(
  cluster: Cluster<AnyFault>,
  fault: AnyFault,
  waitMs: number,
  giveUpMs = Infinity,
): Promise<Run> {
  await cluster.settle();
  const settledAt = Date.now();
  await until('the client to be served', () => (cluster.answers().at(-1)?.at ?? 0) > settledAt);
  await delay(waitMs);

  const record: TimedCall[] = [];
  const stopRecording = cluster.cloud?.calls.intercept(async (call, proceed) => {
    const timed: TimedCall = { ...call, endedAt: Infinity };
    record.push(timed);
    // The local cloud delays the reply as long as it delayed the request.
    const wayBackMs = Date.now() - call.at;
    timed.output = await proceed().finally(() => (timed.endedAt = Date.now() + wayBackMs));
    return timed.output;
  });
  const from = Date.now();
  await cluster.inject(fault);
  const struck = { fault, from, to: Date.now() };
  const look = () => outageAfter(cluster.answers(), struck);
  let outage = await until('service to come back', () => look() ?? Date.now() > from + giveUpMs);
  const gaveUp = outage === true || undefined;
  stopRecording?.();
  let lostWrites: number | undefined;
  if (cluster.countLost) {
    // A deposed primary's writes are lost only when it rejoins, and its return may cost a longer outage.
    await cluster.heal?.(fault);
    await cluster.settle();
    lostWrites = await cluster.countLost();
  }
  if (cluster.countLost || outage === true) outage = await until('service to stay', look);
  const { words: review, toldAt } = (await cluster.review?.(outage)) ?? {};
  return {
    outageMs: outage.to - outage.from,
    gaveUp,
    lostWrites,
    series: cluster.cloud && callsInSeries(record, outage, toldAt),
    review,
  };
}
