import { isFailure } from './detector.ts';
import { servingNode } from './roles.ts';
import { type Neighbours, type Situation, verdictOf } from './view.ts';

/** What the given groups are doing with one instance. */
export function neighboursOn(instanceId: string, others: Situation[]): Neighbours {
  const neighbours: Neighbours = {};
  for (const other of others) {
    const { name } = other.group;
    const { active, fences } = other.state.breadcrumb;
    const serving = servingNode(other.state);
    if (
      serving !== undefined &&
      active?.instanceId === instanceId &&
      !isFailure(verdictOf(other, serving).health)
    ) {
      neighbours.serving = name;
    }
    for (const fence of Object.values(fences)) {
      if (fence.instanceId !== instanceId) continue;
      if (fence.evicting) neighbours.evicting = name;
      if (fence.before) neighbours.fencing = name;
      if (fence.stop && fence.proof !== 'inactive' && fence.liftedAt === undefined)
        neighbours.stopping = name;
      const stoodDown = other.group.spec.service
        ? fence.standing !== undefined
        : fence.liftedAt !== undefined;
      if (fence.before && !stoodDown) neighbours.holding = name;
    }
  }
  return neighbours;
}
