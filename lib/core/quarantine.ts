import type { InstanceFacts } from './cloud.ts';
import type { Group } from './deployment.ts';

type Groups = InstanceFacts['groups'];

/** Whether any interface is in a quarantine, whichever controller's. */
export function isQuarantined(group: Group, facts: InstanceFacts): boolean {
  return Object.values(facts.groups).some((ids) => hasQuarantine(group, facts, ids));
}

export function isInAnothersQuarantine(group: Group, facts: InstanceFacts): boolean {
  return facts.quarantines?.some((id) => id !== group.quarantineGroupId) ?? false;
}

/** A quarantine is never taken for an interface's own group; with nothing to fall back on, its list is empty. */
export function ownGroups(group: Group, facts: InstanceFacts, known: Groups | undefined): Groups {
  return Object.fromEntries(
    Object.entries(facts.groups).map(([id, ids]) => [
      id,
      hasQuarantine(group, facts, ids) ? (known?.[id] ?? []) : ids,
    ]),
  );
}

function hasQuarantine(group: Group, facts: InstanceFacts, ids: string[]): boolean {
  return ids.some((id) => id === group.quarantineGroupId || facts.quarantines?.includes(id));
}
