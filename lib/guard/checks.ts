/** Checks are probes that run on the node. Its responder runs them when a watcher names one. */
import { startOf } from '../base/cidr.ts';

/** One responder serves all groups of an instance. */
export const RESPONDER_PORT = 7628;

/** The cause of a probe's error when the responder is missing or out of date, which an inspection may mend. */
export const RESPONDER_CAUSE = 'responder';

/** The watchers' subnets, in a form that a parameter of the document admits and that `sh` can reckon with. */
export function rangesInWords(ranges: string[]): string[] {
  return ranges.map((range) => `${startOf(range)}-${range.split('/')[1] ?? 32}`);
}
