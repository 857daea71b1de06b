import type { Group } from '../../core/deployment.ts';
import { addEvent, type Checkup, type GroupState, type Member, type Stamp } from '../../core/state.ts';

/** A state, to be changed in place, and what is needed to write results into it. */
export interface Ledger {
  group: Group;
  state: GroupState;
  now: Stamp;
  wallTime: number;
  watcher: string;
}

export function checkupFor({ group, state }: Ledger, { node, instanceId }: Member): Checkup | undefined {
  if (group.spec.nodes[node]?.instanceId !== instanceId) return undefined;
  const checkup = state.checkups[node];
  return checkup?.instanceId === instanceId ? checkup : undefined;
}

export function record(
  { state, wallTime, watcher }: Ledger,
  kind: 'fence' | 'notice' | 'rejoin',
  node: string,
  reason: string,
): void {
  addEvent(state, { at: wallTime, kind, reason, node, by: `watcher ${watcher}` });
}
