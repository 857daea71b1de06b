import { SECOND } from '../../base/time.ts';
import { hasTouchedInstance } from '../state/fence.ts';
import type { Plan } from '../state/plan.ts';
import type { Need } from '../state/state.ts';
import { verdictOf } from '../state/view.ts';
import { beginTakeover } from '../takeover/begin.ts';
import { candidates, obstacles } from '../takeover/candidates.ts';
import { fenceAllButOne } from '../takeover/rogues.ts';
import { AWAITING_ELECTION, winnerOf } from '../takeover/self-electing.ts';
import { adopt, chooseFirst, mayElect } from './first-contact.ts';
import { offerToAcceptLoss } from './replace.ts';

const LOOK_MS = 3 * SECOND;

/** Nobody serves, since a takeover came to nothing. The limit on flapping does not apply to finishing it. */
export function elect(plan: Plan): void {
  const { served, data, proven } = plan.breadcrumb;
  const isUnknown = !served && (data ? Object.keys(data.copies).length === 0 : proven.active === undefined);
  const candidate = isUnknown ? chooseFirst(plan) : choose(plan);
  if (candidate !== undefined && mayElect(plan, candidate))
    beginTakeover(plan, { candidate, cause: 'election', why: 'No node is active' });
  else if (!isUnknown && candidate === undefined) fenceAllButOne(plan);
}

/** A node that has failed may be tried for minutes at a time, and what would let another serve is still asked for. */
export function keepAskingDuringRetry(plan: Plan): void {
  const { takeover, failedPromotions, served } = plan.breadcrumb;
  if (takeover?.cause !== 'election' || takeover.step === 'placing') return;
  const { node: candidate } = takeover.candidate;
  if (!failedPromotions[candidate]) return;
  for (const need of plan.previousNeeds) {
    if (isStillOpen(plan, need, candidate)) plan.need(need);
  }
  const isFirst = served === undefined && candidate === plan.spec.firstActive && !takeover.request;
  if (isFirst && candidates(plan.view).some((other) => other !== candidate))
    plan.need({ code: 'name-active' });
}

/** What the takeover itself needs, it asks for afresh in each decision. */
function isStillOpen({ view, breadcrumb }: Plan, { code, node }: Need, candidate: string): boolean {
  if (node === undefined) return code === 'accept-loss' || code === 'name-active';
  if (node === candidate) return false;
  const fence = breadcrumb.fences[node];
  if (code === 'start-instance') return ['silent', 'pending'].includes(verdictOf(view, node).health);
  if (code === 'replace-instance') return fence?.isTerminated === true;
  return code === 'rejoin' && fence?.rejoin !== 'asked';
}

function choose(plan: Plan): string | undefined {
  const [candidate] = candidates(plan.view);
  if (candidate === undefined)
    plan.hold(
      'no-standby',
      `No node is active and none can be promoted (${obstacles(plan.view)})${offerToAcceptLoss(plan)}.`,
    );
  if (candidate === undefined || !isSecondTryTooSoon(plan, candidate)) return candidate;
  plan.say(
    'checking-nodes',
    `Checking whether ${plan.breadcrumb.served} can serve again before ${candidate} is tried once more.`,
  );
  return undefined;
}

/**
 * Whether to pause before the candidate is tried again. The last active may be fit by now, but only its position can
 * show that, and each takeover clears the positions.
 */
function isSecondTryTooSoon(
  { spec, breadcrumb: { served, fences, failedPromotions }, now }: Plan,
  candidate: string,
): boolean {
  if (!spec.position || !served || failedPromotions[served] || !failedPromotions[candidate]) return false;
  if (hasTouchedInstance(fences[served])) return false;
  return Object.values(failedPromotions).some(({ at }) => now < at + LOOK_MS);
}

/**
 * Where the nodes elect themselves, the winner is the active. Returns false if the active on record is to be supervised
 * as usual.
 */
export function followElection(plan: Plan, serving: string | undefined): boolean {
  const winner = winnerOf(plan);
  if (winner !== undefined && winner !== serving) {
    // Whichever node had the role has lost it, and needs no fence.
    delete plan.breadcrumb.active;
    if (plan.restraint && !plan.breadcrumb.takeover) adopt(plan, winner);
    else beginTakeover(plan, { candidate: winner, cause: 'repair', why: `The nodes have elected ${winner}` });
    return true;
  }
  // A node that says it is a standby may just have won, so it is not fenced for that.
  const verdict = serving === undefined ? undefined : verdictOf(plan.view, serving);
  if (verdict && (verdict.health !== 'healthy' || verdict.role !== 'standby')) return false;
  plan.say('awaiting-election', AWAITING_ELECTION);
  return true;
}
