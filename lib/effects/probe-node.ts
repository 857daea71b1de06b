import type { ProbeLimits } from '../health/detector.ts';
import { combine, type NodeReading } from '../health/set-reading.ts';
import type { ProbeSpec } from '../kinds/probes/index.ts';
import type { Prober } from '../kinds/probes/runners.ts';

/** One probe, or for a service set one of each member, side by side. */
export function probeNode(
  prober: Prober,
  ip: string,
  probe: ProbeSpec,
  limits: ProbeLimits,
): Promise<NodeReading> {
  if (!probe.set) return prober.probe(ip, probe, limits);
  return Promise.all(
    probe.set.map(async ({ name, health }) => [name, await prober.probe(ip, health, limits)] as const),
  ).then(combine);
}
