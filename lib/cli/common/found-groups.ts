import type { GroupConfig } from '../../spec/group.ts';

/** What a source of groups hands to `init`. The VPC, the watchers' subnets and the files follow from it. */
export interface FoundGroups {
  groups: Record<string, GroupConfig>;
  /** Sentences for the user. They are printed, and kept at the top of the file. */
  notes: string[];
}

export function instancesOf(groups: FoundGroups['groups']): string[] {
  const nodes = Object.values(groups).flatMap((group) => Object.values(group.nodes));
  return [...new Set(nodes.map(({ instanceId }) => instanceId))];
}
