/** Finds, in the local cloud's record, the calls that an outage waited for one after another. Pure. */
import { z } from 'zod';
import type { Call } from '../lib/local/endpoint/calls.ts';
import { keys, SESSIONS } from '../lib/store/table.ts';

export interface TimedCall extends Call {
  endedAt: number;
  output?: object;
}

export interface Step {
  call: string;
  atMs: number;
  tookMs: number;
}

const text = z.object({ S: z.string() });
const written = z.object({ Item: z.object({ pk: text, sk: text, body: text }) });
const queried = z.object({ ExpressionAttributeValues: z.record(z.string(), text) });
const commanded = z.object({ Parameters: z.object({ action: z.array(z.string()) }) });
const sent = z.object({ Command: z.object({ CommandId: z.string() }) });
const finished = z.object({ CommandId: z.string(), Status: z.enum(['Success', 'Failed']) });

const WRITE_STATE = 'write state';
const WRITE_SESSION = 'write session';
const READ_SESSIONS = 'read sessions';
/** Watchers make other reads all the time, for `doctor`. */
const TAKEOVER_READS = new Set(['DescribeInstances', 'DescribeAddresses']);

/**
 * The path ends at the last change before the first answer, or at `toldAt` if the watcher itself tells the service
 * its role. It is followed back, from each call to the one that ended last before it, as far as the write that
 * began the takeover. Before that come the two calls that brought the news: another watcher's report, and the
 * holder's read. Polls count once, and only calls in the outage count.
 */
export function callsInSeries(
  record: TimedCall[],
  outage: { from: number; to: number },
  toldAt?: number,
): Step[] {
  const calls = record.filter(({ at }) => at < outage.to).sort((one, other) => one.endedAt - other.endedAt);
  const first = calls.find(beginsTakeover);
  if (!first) return [];
  const holders = calls.filter(({ caller }) => caller === first.caller);
  const others = calls.filter(({ caller }) => caller !== first.caller);
  const read = lastBefore(first, named(holders, READ_SESSIONS));
  const report = read && named(others, WRITE_SESSION).findLast(({ at }) => at <= read.endedAt);

  const work = holders.filter(({ at }) => at >= first.endedAt);
  const awaited = work.filter((call) => isAwaited(call, work));
  const last = toldAt === undefined ? work.findLast(isChange) : lastBefore({ at: toldAt }, awaited);
  const path = last ? pathTo(last, awaited) : [];
  return [report, read, first, ...path]
    .flatMap((step) => (step && step.endedAt >= outage.from ? step : []))
    .map((step) => ({ call: nameOf(step), atMs: step.at - outage.from, tookMs: step.endedAt - step.at }));
}

function pathTo(last: TimedCall, calls: TimedCall[]): TimedCall[] {
  const others = calls.filter((call) => call !== last);
  const previous = lastBefore(last, others);
  if (!previous) return [last];
  const path = pathTo(previous, others);
  return isRead(last) && last.action === previous.action ? path.with(-1, last) : [...path, last];
}

function nameOf({ action, input }: Call): string {
  const item = written.safeParse(input).data?.Item;
  if (item?.sk.S === keys.state('').sort) return WRITE_STATE;
  if (item?.pk.S === SESSIONS) return WRITE_SESSION;
  const values = Object.values(queried.safeParse(input).data?.ExpressionAttributeValues ?? {});
  if (action === 'Query' && values.some(({ S }) => S === SESSIONS)) return READ_SESSIONS;
  return [action, ...(commanded.safeParse(input).data?.Parameters.action ?? [])].join(' ');
}

const named = (calls: TimedCall[], name: string) => calls.filter((call) => nameOf(call) === name);
const lastBefore = (next: { at: number }, calls: TimedCall[]) =>
  calls.findLast(({ endedAt }) => endedAt <= next.at);
const isRead = ({ action }: Call) => /^(Describe|Get|List)/.test(action);
const idSent = ({ output }: TimedCall) => sent.safeParse(output).data?.Command.CommandId;
const idFinished = ({ output }: TimedCall) => finished.safeParse(output).data?.CommandId;

function beginsTakeover(call: Call): boolean {
  return nameOf(call) === WRITE_STATE && written.parse(call.input).Item.body.S.includes('"takeover":{');
}

function isChange(call: Call): boolean {
  const isAside = 'DryRun' in call.input || nameOf(call) === 'SendCommand inspect';
  return call.service !== 'dynamodb' && !isRead(call) && !isAside;
}

/** A command counts, with the poll that brought its result, only if that came. */
function isAwaited(call: TimedCall, all: TimedCall[]): boolean {
  if (call.service === 'dynamodb') return nameOf(call) === WRITE_STATE;
  if (call.service !== 'ssm') return isChange(call) || TAKEOVER_READS.has(call.action);
  const id = idSent(call) ?? idFinished(call);
  const isAnswered = id !== undefined && all.some((poll) => idFinished(poll) === id);
  return isAnswered && all.some((command) => idSent(command) === id && isChange(command));
}
