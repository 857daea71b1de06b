import { isFailure } from '../health/detector.ts';
import { traitsOf } from './presets.ts';
import { probeSettings, servingNode } from './roles.ts';
import type { Fence } from './state.ts';
import { type Neighbours, type Situation, verdictOf } from './view.ts';

/** What the given groups are doing with one instance. */
export function neighboursOn(instanceId: string, others: Situation[]): Neighbours {
  const neighbours: Neighbours = {};
  for (const other of others) {
    const { name } = other.group;
    if (worksOn(other, instanceId)) neighbours.serving = name;
    for (const fence of Object.values(other.state.breadcrumb.fences)) {
      if (fence.instanceId !== instanceId) continue;
      if (fence.evicting) neighbours.evicting = name;
      if (fence.stop && fence.liftedAt === undefined) neighbours.stopping = name;
      if (!fence.before) continue;
      neighbours.fencing = name;
      if (!hasStoodDown(other, fence)) neighbours.holding = name;
      if (!fence.isRecalled) neighbours.groups = fence.before.groups;
    }
  }
  return neighbours;
}

/** A service that is being promoted, restarted or moved in good order counts, though it may not answer. */
function worksOn(other: Situation, instanceId: string): boolean {
  const { active, takeover, fences, proven } = other.state.breadcrumb;
  if (active?.instanceId !== instanceId) return isSeenServing(other, instanceId);
  const { health } = verdictOf(other, active.node);
  const fence = fences[active.node];
  if (fence) return isSteppingDown(fence) && takeover !== undefined && health !== 'silent';
  if (takeover && takeover.step !== 'fencing' && takeover.step !== 'placing') return health !== 'silent';
  // Probes that no active has passed may be mistyped, and then say nothing against a host that answers.
  const isProbeInDoubt = proven.active !== probeSettings(other.group.spec) && health !== 'silent';
  return servingNode(other.state) !== undefined && (!isFailure(health) || isProbeInDoubt);
}

/** A group that is released, or is waiting for an operator, has an active that is not on record. */
function isSeenServing(other: Situation, instanceId: string): boolean {
  return Object.entries(other.group.spec.nodes).some(([node, member]) => {
    const { seenActive, health } = verdictOf(other, node);
    const isFenced = other.state.breadcrumb.fences[node] !== undefined;
    return member.instanceId === instanceId && seenActive && !isFenced && !isFailure(health);
  });
}

function isSteppingDown({ cause, demotion }: Fence): boolean {
  return (cause === 'planned' || cause === 'gentle') && demotion === 'sent';
}

/** A service with no role to give up, or that elects itself, is sent no demotion when it rejoins. */
function hasStoodDown({ group: { spec } }: Situation, fence: Fence): boolean {
  return spec.service && !traitsOf(spec).electsItself
    ? fence.standing !== undefined
    : fence.liftedAt !== undefined;
}
