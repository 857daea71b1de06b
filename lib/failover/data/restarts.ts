/** Records which services have restarted since the active last worked, and so may have come back empty. */
import { leisurelyMs, promptFenceMs } from '../../health/settings.ts';
import { isGentle } from '../state/fence.ts';
import { isSeenStopped } from '../state/inspection.ts';
import { mayLand } from '../state/late-calls.ts';
import { ailmentOf } from '../state/outage.ts';
import type { Plan } from '../state/plan.ts';
import { areProbesProven, servingNode } from '../state/roles.ts';
import { nodeNames, verdictOf } from '../state/view.ts';
import { copyOf, hasLostData, highestSeen, noteRestart } from './copies.ts';

/** Stores how far the active had got, which watchers forget when they are replaced or once the node is a standby. */
export function noteReached({ view, breadcrumb: { data, served, takeover } }: Plan): void {
  if (!data || !served) return;
  data.reached = highestSeen(view, served)?.toString();
  if (takeover?.cause === 'switchover') data.owed = data.reached;
}

export function noteRestarts(plan: Plan, served: string): void {
  const { view, spec, breadcrumb, state } = plan;
  const { role } = verdictOf(view, served);
  const isServing = served === servingNode(state);
  const isBeingFenced = breadcrumb.takeover?.from === served && breadcrumb.takeover.step === 'fencing';
  if (isBeingFenced || (isServing && ailmentOf(verdictOf(view, served)))) noteReached(plan);

  const mayBeOwnRestart = spec.restart.first && mayLand(plan, 'called-off', 'restart');
  if (mayBeOwnRestart && isServing && (role === 'standby' || hasRestarted(plan, served, served)))
    noteRestart(breadcrumb, spec, served, 'asked');
  const how = state.operator.paused ? 'asked' : 'unasked';
  // Behind a mistyped port every standby would look restarted, and none could then show that the active has lost data.
  const judged = areProbesProven(plan, 'standby') ? nodeNames(view) : [served];
  for (const node of judged) if (hasRestarted(plan, node, served)) noteRestart(breadcrumb, spec, node, how);
  // Nothing tells a service that has stepped down from one that restarted between two probes.
  if (!isServing || role !== 'standby') return;
  // A restart takes a moment to be seen, so one at the very end of a pause is seen after the pause.
  const wasPaused =
    view.wallTime < (state.operator.resumedAt ?? -Infinity) + promptFenceMs(spec) + leisurelyMs(spec);
  noteRestart(breadcrumb, spec, served, wasPaused || mayLand(plan, 'called-off', 'demote') ? 'asked' : how);
}

export function noteReturns(plan: Plan, served: string): void {
  const { view, spec, breadcrumb } = plan;
  const restarted = breadcrumb.data?.restarted ?? {};
  const { health, ssm } = verdictOf(view, served);
  for (const [node, how] of Object.entries(restarted)) {
    // A standby that went away before the active did may have come back and copied it unseen. Without a `ready` probe,
    // any standby may have.
    const wasAway =
      breadcrumb.fences[node] !== undefined || copyOf(view, node).is === 'behind' || !spec.ready;
    const mayHaveCopied = health === 'silent' && !restarted[served] && (ssm === 'answers' || wasAway);
    if (how === 'returned' && hasRestarted(plan, node, served)) restarted[node] = 'unasked';
    else if (how !== 'fell-back' && mayHaveCopied && verdictOf(view, node).health === 'healthy')
      restarted[node] = 'returned';
  }
}

function hasRestarted({ view, breadcrumb }: Plan, node: string, served: string): boolean {
  const { health, role } = verdictOf(view, node);
  const isDown = health === 'refused' || isSeenStopped(view, node);
  const fence = breadcrumb.fences[node];
  if (node !== served || !fence) return isDown;
  if (hasLostData(view, node) && fence.proof === 'inactive') return true;
  const isExplained =
    fence.attempts.demotion === 'sent' || fence.attempts.demotion === 'done' || isGentle(fence);
  // Out of sight, it may have restarted before its demotion came.
  if (role === 'standby' && (!isExplained || fence.cause === 'silent')) return true;
  if (
    fence.proof === 'inactive' &&
    ((fence.undo?.stop ?? fence.attempts.revocation) !== undefined || fence.attempts.demotion !== 'done')
  )
    return true;
  // A `demote` command may well restart the service, and answers for its data.
  const { takeover } = breadcrumb;
  const isSteppingDown =
    (fence.attempts.demotion === 'sent' || fence.attempts.demotion === 'done') &&
    takeover?.step !== 'verifying';
  return isDown && !(isSteppingDown && takeover);
}
