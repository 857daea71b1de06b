import { allSegments, type Change, type Head, inSegments, type Run, weightOf } from './head.ts';
import type { Ownership } from './ownership.ts';

const SLACK = 64 * 1024;
/** Each writer adds a part to the head, which must stay small. */
const MOST_PARTS = 6;

export interface Snapshot {
  run: Run;
  weight: number;
  /** The head whose segments it replaces. */
  of: Head;
}

export function needsCompaction(head: Head, liveWeight: number): boolean {
  return head.weight > 2 * liveWeight + SLACK || head.earlier.length > MOST_PARTS;
}

/** The writer may go on committing changes while this runs. */
export async function writeSnapshot(ownership: Ownership, of: Head, entries: Change[]): Promise<Snapshot> {
  let run = { name: `${ownership.name}@${of.version}`, from: 0, to: 0 };
  for (const segment of inSegments(entries)) run = await ownership.append(run, segment);
  return { run, weight: totalWeight(entries), of };
}

export function compacted(head: Head, { run, weight, of }: Snapshot): Head {
  const own = { ...head.own, from: of.own.to };
  return { ...head, snapshot: run, earlier: [], own, weight: head.weight - of.weight + weight };
}

export function totalWeight(changes: Change[]): number {
  return changes.reduce((sum, change) => sum + weightOf(change), 0);
}

/** Deletes the segments that no head will name again, whoever wrote them. */
export async function sweep(ownership: Ownership): Promise<void> {
  const { table, places } = ownership.connection;
  const items = await ownership.persist(() => table.store.list(places.segments));
  // The head is read after the listing: if this writer still owns it, no listed segment can be a successor's.
  const head = (await ownership.persist(() => table.read<Head>(places.head)))?.value;
  if (head?.own.name !== ownership.name) throw ownership.fenced();
  const named = new Set(allSegments(head));
  for (const item of items) {
    const [run, index] = item.sort.split('/');
    const isUnderWay = run === ownership.name && Number(index) >= head.own.to;
    if (!named.has(item.sort) && !isUnderWay)
      await ownership.persist(() => table.store.delete(item, item.writeId));
  }
}
