import prettyMs from 'pretty-ms';
import { quoted, timeInWords } from '../../base/words.ts';
import type { Claim, Outcome, Run } from './ledger.ts';

export function runOf({ key }: Pick<Claim, 'key'>): string {
  return `the run for ${JSON.stringify(key)}`;
}

export function endInWords(run: Run, outcome: Outcome): string {
  const took = prettyMs(Math.max(0, outcome.at - run.startedAt), { unitCount: 2 });
  const subject = `On ${run.node}, ${runOf(run)}`;
  if (outcome.ended === 'failed') return `${subject} failed after ${took} (${quoted(outcome.why)}).`;
  if (outcome.ended === 'stopped') return `${subject} was stopped by a signal after ${took}.`;
  if (outcome.code === 0) return `${subject} succeeded in ${took}.`;
  return `${subject} failed with exit code ${outcome.code} after ${took}.`;
}

export function lossInWords(run: Run): string {
  return `On ${run.node}, ${runOf(run)} began at ${timeInWords(run.startedAt)} and lost the lock with no result, as when a host dies.`;
}
