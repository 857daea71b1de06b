import { keys, type Table } from './table.ts';

const HINTS_KEPT = 16;

/** A change counter, and the groups that the latest changes were in. A slow sweep covers for a lost hint. */
export interface Hints {
  count: number;
  groups: string[];
}

export const NO_HINTS: Hints = { count: 0, groups: [] };

export async function hint(table: Table, groups: string[]): Promise<void> {
  await table.update(keys.hints, NO_HINTS, (hints) => {
    hints.count += groups.length;
    hints.groups = [...hints.groups, ...groups].slice(-HINTS_KEPT);
  });
}

/** The groups to read again, or undefined if there have been too many changes to tell. */
export function hintedSince(seen: Hints, latest: Hints): string[] | undefined {
  const missed = latest.count - seen.count;
  if (missed < 0 || missed > latest.groups.length) return undefined;
  return [...new Set(latest.groups.slice(latest.groups.length - missed))];
}
