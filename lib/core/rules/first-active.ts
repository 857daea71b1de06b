import type { HadoopServices } from '../hadoop-spec.ts';
import { traitsOf } from '../presets.ts';

interface Settings {
  nodes: Record<string, { priority: number }>;
  service?: HadoopServices;
  firstActive?: string;
}

export function* firstActiveCanBePromoted(group: Settings) {
  const message = objection(group);
  if (message) yield { path: ['firstActive'], message };
}

function objection({ nodes, service, firstActive }: Settings): string | undefined {
  if (firstActive === undefined) return undefined;
  if (traitsOf({ service }).electsItself) return 'this service elects its own active; remove firstActive';
  const promotable = Object.keys(nodes).filter((node) => nodes[node]?.priority !== 0);
  if (promotable.includes(firstActive)) return undefined;
  const cause = nodes[firstActive]
    ? `${firstActive} has priority 0, so it is never promoted`
    : `the group has no node ${firstActive}`;
  return `${cause}; use one of ${promotable.join(', ')}`;
}
