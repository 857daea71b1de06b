/** Changes that are valid in the template but conflict with what is deployed. Each message ends with its remedy. */
import { isReleasedOnRequest } from '../failover/state/operator.ts';
import type { GroupState } from '../failover/state/state.ts';
import { conflictsBetween } from '../spec/conflicts.ts';
import type { GroupConfig, GroupSpec } from '../spec/group.ts';
import type { Claim } from './claims.ts';

/** Refuses to drop a fencing method while a node is fenced by it, since the watchers could then not undo the fence. */
export function strandedNodes({ nodes, fencing: { methods } }: GroupSpec, state: GroupState): string[] {
  if (methods.includes('stop') || isReleasedOnRequest(state.operator)) return [];
  const isInForce = (step: string | undefined) => step !== undefined && step !== 'undone';
  return Object.entries(state.breadcrumb.fences).flatMap(([node, fence]) => {
    if (fence.isTerminated || nodes[node]?.instanceId !== fence.instanceId) return [];
    const needed = isInForce(fence.undo?.stop) ? 'stop' : isInForce(fence.undo?.isolation) && 'isolate';
    if (!needed || methods.includes(needed)) return [];
    const cause = `Node ${node} is fenced by ${needed}, and without that method the watchers may not release it`;
    return `${cause}; keep ${needed} in fencing.methods until ${node} has rejoined.`;
  });
}

export function renaming(group: string, own: Claim | undefined): string[] {
  if (!own || own.group === group) return [];
  return [`Group ${own.group} cannot be renamed in place; deploy its removal, and then add ${group}.`];
}

/** CloudFormation creates a renamed group before it removes the old one, so both would act in the meantime. */
export function conflictsWithOthers(group: string, config: GroupConfig, others: Claim[]): string[] {
  return others.flatMap(({ group: other, deployment }) => {
    if (other === group || !deployment) return [];
    const [conflict] = conflictsBetween({ [other]: deployment.config, [group]: config });
    return conflict
      ? `${conflict.message}. To rename ${other} or take over from it, deploy its removal or change first.`
      : [];
  });
}
