import type { Progress } from './admin-api.ts';
import { servingNode } from './roles.ts';
import { addEvent, distrust, type GroupState } from './state.ts';
import { MINUTE } from './time.ts';
import { addAnswer, type Answer, answerInWords, type Request } from './wishes.ts';
import { timeInWords } from './words.ts';

const REQUEST_LIFE_MS = MINUTE;

type Submission = Pick<Request, 'id' | 'by' | 'wish'>;

/** Records an operator's wish. One that only changes the record is granted here; a watcher carries out the rest. */
export function submit(state: GroupState, submission: Submission, wallTime: number): Progress {
  const { id, by } = submission;
  const verdict = progressOf(state, id) ? undefined : consider(state, submission, wallTime);
  if (verdict) {
    const [outcome, reason] = verdict;
    addAnswer(state.wishes, { id, outcome, reason });
    const told = answerInWords(submission.wish, outcome, reason);
    addEvent(state, { at: wallTime, kind: outcome === 'done' ? 'request' : 'refusal', reason: told, by });
  }
  return progressOf(state, id) ?? report(state, 'pending', state.reason);
}

/** Undefined for a request that is not, or no longer, on record. */
export function progressOf(state: GroupState, id: string): Progress | undefined {
  const { wishes, breadcrumb } = state;
  const answer = wishes.answers.find((each) => each.id === id);
  if (answer) return report(state, answer.outcome, answer.reason);
  if (wishes.scheduled?.id === id) return report(state, 'scheduled', 'The switchover is scheduled.');
  if (wishes.request?.id === id) {
    return report(
      state,
      'pending',
      wishes.request.acceptedAt === undefined ? 'Waiting for a watcher.' : 'Checking the nodes.',
    );
  }
  const isUnderWay = [breadcrumb.takeover, ...Object.values(breadcrumb.fences)].some(
    (each) => each?.request?.id === id,
  );
  return isUnderWay ? report(state, 'pending', state.reason) : undefined;
}

export function settledActive(state: GroupState): string | null {
  return (state.breadcrumb.takeover ? undefined : servingNode(state)) ?? null;
}

function report(state: GroupState, outcome: Progress['outcome'], reason: string): Progress {
  return { outcome, reason, active: settledActive(state), epoch: state.breadcrumb.epoch };
}

function consider(
  state: GroupState,
  submission: Submission,
  wallTime: number,
): [Answer['outcome'], string] | undefined {
  const { wishes, breadcrumb } = state;
  const { wish, by } = submission;
  switch (wish.verb) {
    case 'pause': {
      if (wishes.released) return ['refused', 'The group is released; resume it first.'];
      // A script's short pause must not end one that somebody else is relying on.
      const { paused } = wishes;
      if (paused && paused.by !== by && (paused.until ?? Infinity) > (wish.until ?? Infinity)) {
        const end = paused.until === undefined ? 'it is resumed' : timeInWords(paused.until);
        return ['done', `${paused.by} has already paused the group until ${end}, and that stands.`];
      }
      wishes.paused = { by, until: wish.until };
      const until = wish.until === undefined ? '' : ` until ${timeInWords(wish.until)}`;
      return [
        'done',
        `${by} paused automatic failover${until}${breadcrumb.takeover ? '; the takeover under way will finish' : ''}.`,
      ];
    }
    case 'resume':
      if (wishes.request?.wish.verb === 'release') return ['refused', 'A release is under way.'];
      // Anything may have been done to a released group.
      if (wishes.released) distrust(state);
      delete wishes.released;
      if (wishes.paused) wishes.resumedAt = wallTime;
      delete wishes.paused;
      breadcrumb.failovers = [];
      breadcrumb.restarts = [];
      return ['done', `${by} resumed the group.${state.onResume ? ` ${state.onResume}` : ''}`];
    case 'undrain':
      return undrain(state, wish.node);
    case 'cancel':
      if (!wishes.scheduled) return ['refused', 'No switchover is scheduled.'];
      addAnswer(wishes, { id: wishes.scheduled.id, outcome: 'refused', reason: `${by} cancelled it.` });
      delete wishes.scheduled;
      return ['done', `${by} cancelled the scheduled switchover.`];
    case 'switchover':
      if (wish.at !== undefined && !wish.dryRun) return schedule(state, submission, wish.at, wallTime);
      return enqueue(state, submission, wallTime);
    default:
      return enqueue(state, submission, wallTime);
  }
}

function undrain({ wishes, checkups }: GroupState, node: string): ['done', string] {
  if (wishes.drained[node] === undefined) return ['done', `${node} is not drained.`];
  delete wishes.drained[node];
  // It has probably rebooted, and its service may be back before its SSM agent is.
  const checkup = checkups[node];
  if (checkup) {
    checkup.at = 0;
    delete checkup.answeredAt;
  }
  return ['done', `${node} is no longer drained.`];
}

function schedule(
  state: GroupState,
  submission: Submission,
  at: number,
  wallTime: number,
): ['refused', string] | undefined {
  const { wishes } = state;
  if (at <= wallTime) return ['refused', 'That time has passed.'];
  if (wishes.scheduled)
    return ['refused', `${wishes.scheduled.by} has already scheduled a switchover; cancel it first.`];
  wishes.scheduled = { ...submission, expiresAt: at };
  const { by } = submission;
  addEvent(state, {
    at: wallTime,
    kind: 'request',
    reason: `${by} scheduled a switchover for ${timeInWords(at)}.`,
    by,
  });
  return undefined;
}

function enqueue(
  { wishes }: GroupState,
  submission: Submission,
  wallTime: number,
): ['refused', string] | undefined {
  const { request: waiting } = wishes;
  if (waiting && wallTime <= waiting.expiresAt)
    return ['refused', `A ${waiting.wish.verb} by ${waiting.by} is in progress.`];
  if (waiting) {
    const reason = `It had not been carried out in time, and a ${submission.wish.verb} by ${submission.by} took its place.`;
    addAnswer(wishes, { id: waiting.id, outcome: 'refused', reason });
  }
  wishes.request = { ...submission, expiresAt: wallTime + REQUEST_LIFE_MS };
  return undefined;
}
