import { isFailure } from '../../health/detector.ts';
import { type Fence, isInDoubt, isPlanned, isStoppedByOthers, mayStrikeLate } from './fence.ts';
import { lacksSecondOpinion } from './outage.ts';
import { probeSettings, servingNode } from './roles.ts';
import { electsItself, hasRoles } from './settings.ts';
import { type Neighbours, type Situation, verdictOf } from './view.ts';

/** What the given groups are doing with one instance. */
export function neighboursOn(instanceId: string, others: Situation[]): Neighbours {
  const neighbours: Neighbours = {};
  for (const other of others) {
    const { name } = other.group;
    if (worksOn(other, instanceId)) neighbours.serving = name;
    if (other.state.breadcrumb.active?.instanceId === instanceId) neighbours.relying = name;
    for (const fence of Object.values(other.state.breadcrumb.fences)) {
      if (fence.instanceId !== instanceId) continue;
      if (fence.isEvicting && !other.state.operator.halted) neighbours.evicting = name;
      if (fence.undo?.stop && fence.phase !== 'rejoining') neighbours.stopping = name;
      if (!fence.undo) continue;
      if (isInDoubt(other, fence)) neighbours.inDoubt = name;
      if (mayStrikeLate(other, fence)) neighbours.evicting = name;
      if (fence.undo.stop && fence.undo.stop !== 'undone' && !isStoppedByOthers(fence))
        neighbours.poweredOffBy = name;
      neighbours.fencing = name;
      if (!hasStoodDown(other, fence)) neighbours.holding = name;
      if (!fence.undo?.isRecalled) neighbours.groups = fence.undo.before.groups;
    }
  }
  return neighbours;
}

/** A service that is being promoted, restarted or moved in good order counts, though it may not answer. */
function worksOn(other: Situation, instanceId: string): boolean {
  const { active, takeover, fences, proven } = other.state.breadcrumb;
  // A group that has halted keeps its record as it was, whatever has recovered since.
  if (active?.instanceId !== instanceId || other.state.operator.halted)
    return isSeenServing(other, instanceId);
  const { health } = verdictOf(other, active.node);
  const fence = fences[active.node];
  if (fence) return isSteppingDown(fence) && takeover !== undefined && health !== 'silent';
  if (takeover && takeover.step !== 'fencing' && takeover.step !== 'placing') return health !== 'silent';
  // Probes that no active has passed may be mistyped, and then say nothing against a host that answers.
  const isProbeInDoubt = proven.active !== probeSettings(other.group.spec) && health !== 'silent';
  const mayWork = isProbeInDoubt || lacksSecondOpinion(other.group.spec, verdictOf(other, active.node));
  return servingNode(other.state) !== undefined && (!isFailure(health) || mayWork);
}

/** A group that is released, or is waiting for an operator, has an active that is not on record. */
function isSeenServing(other: Situation, instanceId: string): boolean {
  return Object.entries(other.group.spec.nodes).some(([node, target]) => {
    const { seenActive, health } = verdictOf(other, node);
    const isFenced = other.state.breadcrumb.fences[node] !== undefined && !other.state.operator.halted;
    const { table, holders } = other.state.breadcrumb;
    // Until the group has an active on record, nothing may have shown yet which node serves.
    const mayHaveAddress = !hasRoles(other.group.spec) && (holders?.includes(node) ?? true);
    const isUnknown = table === undefined && (health === 'pending' || mayHaveAddress);
    return target.instanceId === instanceId && (seenActive || isUnknown) && !isFenced && !isFailure(health);
  });
}

function isSteppingDown(fence: Fence): boolean {
  return isPlanned(fence) && fence.attempts.demotion === 'sent';
}

/** A service with no role to give up, or that elects itself, is sent no demotion when it rejoins. */
function hasStoodDown({ group: { spec } }: Situation, fence: Fence): boolean {
  return hasRoles(spec) && !electsItself(spec)
    ? fence.standby.reached !== undefined
    : fence.phase === 'rejoining';
}
