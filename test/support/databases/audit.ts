/** Judges a database by what its clients were told. Pure. */

/** An acknowledged write. Times are milliseconds since 1970. */
export interface Receipt {
  number: number;
  sentAt: number;
  at: number;
  /** The `host:port` of the server that acknowledged it. */
  node: string;
}

/** No takeover and takeover back fit into this. */
const UNBROKEN_MS = 1000;

export function lostWrites(receipts: Receipt[], held: number[]): Receipt[] {
  const kept = new Set(held);
  return receipts.filter(({ number }) => !kept.has(number));
}

/**
 * The writes that one node took and acknowledged between two of another's, which shows that both were primaries.
 * The receipts are oldest first, and must come from a writer for each node.
 */
export function rivalWrites(receipts: Receipt[]): Receipt[] {
  return receipts.filter((write, index) => {
    const near: Receipt[] = [];
    for (const step of [-1, 1]) {
      for (let at = index + step, other; (other = receipts[at]); at += step) {
        if (Math.abs(other.at - write.at) > UNBROKEN_MS / 2) break;
        if (other.node !== write.node) near.push(other);
      }
    }
    const before = new Set(near.filter(({ at }) => at < write.sentAt).map(({ node }) => node));
    return near.some(({ node, sentAt }) => sentAt > write.at && before.has(node));
  });
}

export type Range = [first: number, last: number];

/** A short form of ascending numbers, most of which are consecutive. */
export function toRanges(numbers: number[]): Range[] {
  const ranges: Range[] = [];
  for (const number of numbers) {
    const last = ranges.at(-1);
    if (last?.[1] === number - 1) last[1] = number;
    else ranges.push([number, number]);
  }
  return ranges;
}

export function fromRanges(ranges: Range[]): number[] {
  return ranges.flatMap(([first, last]) => Array.from({ length: last - first + 1 }, (_, at) => first + at));
}
