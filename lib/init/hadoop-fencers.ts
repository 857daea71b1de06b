import type { HdfsGroup } from '../config/hadoop/read.ts';

/** What becomes of dfs.ha.fencing.methods. `sshfence` needs no word, since every demotion ends in that kill. */
export function carryFencers(name: string, { nodes }: HdfsGroup, _names: string[]) {
  const notes = nodes.flatMap(({ fencers }) =>
    fencers.flatMap((fencer) => {
      if (fencer.method === 'sshfence') return [];
      const text = fencer.method === 'shell' ? `shell(${fencer.command})` : fencer.text;
      return `The fencer ${text} of ${name} is left out.`;
    }),
  );
  return { fencing: undefined, notes: [...new Set(notes)] };
}
