/** What it costs one watcher to watch. The other is shut down, so that this one holds every lock. */
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as delay } from 'node:timers/promises';
import { MINUTE, SECOND } from '../../lib/base/time.ts';
import type { LocalCloud } from '../../lib/local/index.ts';
import type { LocalFunction } from '../../lib/local/lambda/function.ts';
import { cpuMeter, peakMegabytes, probesSince } from './site.ts';

/** Long enough for the other watcher's session to expire. */
const LONE_AFTER_MS = 5 * SECOND;

interface Period {
  from: number;
  to: number;
}

/** Leaves one watcher running, with two execution environments, as it has from its second minute on. */
export async function loneWatcher(cloud: LocalCloud): Promise<LocalFunction> {
  const [watcher, ...others] = Object.values(cloud.stack.watchers);
  if (!watcher) throw new Error('The local cloud has no watcher.');
  for (const other of others) other.close();
  await delay(LONE_AFTER_MS);
  await handOver(watcher);
  await delay(LONE_AFTER_MS);
  return watcher;
}

/** Invokes the watcher, and waits until the earlier invocation has returned. */
async function handOver(watcher: LocalFunction): Promise<Period> {
  const from = Date.now();
  void watcher.invoke({});
  while (watcher.concurrency > 1) await delay(20);
  return { from, to: Date.now() };
}

/** One whole turn of the schedule: a handover, each node's checkup, and the probes. */
export async function measureMinute(cloud: LocalCloud, watcher: LocalFunction) {
  const [since, cpuMs] = [Date.now(), cpuMeter(cloud, watcher)];
  await Promise.all([handOver(watcher), delay(MINUTE)]);
  const seconds = (Date.now() - since) / SECOND;
  return {
    cpuMsPerSecond: cpuMs() / seconds,
    probesPerSecond: probesSince(cloud, since).length / seconds,
  };
}

export async function measureHandovers(
  cloud: LocalCloud,
  watcher: LocalFunction,
  { forMs, everyMs }: { forMs: number; everyMs: number },
) {
  const since = Date.now();
  const handovers: Period[] = [];
  // This process routes each probe, so a stall of its own shows as a gap.
  const stalls = monitorEventLoopDelay();
  stalls.enable();
  while (Date.now() < since + forMs)
    handovers.push((await Promise.all([handOver(watcher), delay(everyMs)]))[0]);
  stalls.disable();

  const longestGapMs = { acrossHandovers: 0, otherwise: 0 };
  const probedAt = new Map<string, number>();
  for (const { at, node } of probesSince(cloud, since).filter(({ isVital }) => isVital)) {
    const last = probedAt.get(node) ?? at;
    probedAt.set(node, at);
    const when = handovers.some(({ from, to }) => last <= to && at >= from) ? 'acrossHandovers' : 'otherwise';
    longestGapMs[when] = Math.max(longestGapMs[when], at - last);
  }
  return {
    count: handovers.length,
    peakMegabytes: peakMegabytes(cloud, watcher),
    longestGapMs,
    longestStallMs: stalls.max / 1e6,
  };
}
