/** The step of a takeover in which positions are compared: after the fence, when nothing more can arrive. */
import { SECOND } from '../../base/time.ts';
import { FAILURES, isFailure } from '../../health/detector.ts';
import {
  isComparable,
  isKnownCaughtUp,
  lagOf,
  nodesAhead,
  positionOf,
  triedAhead,
  wasTried,
} from '../data/copies.ts';
import { dataObstacle } from '../data/obstacles.ts';
import { isSeenStopped } from '../state/inspection.ts';
import type { Plan } from '../state/plan.ts';
import { synchronousStandby } from '../state/replication.ts';
import { managesReplication } from '../state/settings.ts';
import type { Takeover } from '../state/takeover.ts';
import { nodeNames, verdictOf } from '../state/view.ts';
import { candidates, isBarred, obstacle } from './candidates.ts';
import { recent } from './flapping.ts';

/** How long a running node is given to report its position, on top of the time that a probe may take. */
export const ANSWER_MS = 2 * SECOND;
/** How long an old active that has stepped down is given to send its last writes to the standby. */
const CATCH_UP_MS = SECOND;
/** How long a node that holds more data is given to get over whatever keeps it from being promoted. */
const HINDRANCE_WAIT_MS = 10 * SECOND;

export type Comparison = 'waiting' | 'cleared' | { instead: string; why: string };

export function compare(plan: Plan, takeover: Takeover): Comparison {
  const { view, breadcrumb } = plan;
  const { candidate, request, cause } = takeover;
  const { node } = candidate;
  const unseen = unseenLeader(plan, takeover);
  if (unseen !== undefined) return awaitLeader(plan, takeover, unseen);
  const waitedMs = plan.now - takeover.stepAt;
  // With no record of who served, or beside a candidate that has restarted, any copy may be the one worth keeping.
  // The position of a node that was tried may show that it has written nothing, or that it still holds the most.
  const { restarted, triedAt } = breadcrumb.data ?? {};
  const doAllCount = !breadcrumb.served || (restarted?.[node] ?? triedAt) !== undefined;
  const isUnread = (one: string) =>
    (isComparable(view, one) || one === node || doAllCount) &&
    mayAnswer(plan, one) &&
    positionOf(view, one) === undefined;
  plan.say('comparing', "Comparing the nodes' positions.");
  const probeMs =
    breadcrumb.data?.reached === undefined || (cause === 'rollback' && !isUnread(node))
      ? 0
      : plan.spec.failAfter.hung;
  if (waitedMs < ANSWER_MS + probeMs && nodeNames(view).some(isUnread)) return 'waiting';

  const isNamed = request?.to !== undefined || cause === 'rollback' || breadcrumb.served === undefined;
  // One whose promotion came to nothing may have writes of its own, but a further position still shows what it lacks.
  const mayBeOvertaken = isComparable(view, node) || wasTried(view, node);
  if (!mayBeOvertaken || (isNamed && cause !== 'switchover')) return 'cleared';
  const ahead = nodesAhead(view, node);
  const standbys = ahead.filter((one) => one !== breadcrumb.served);
  const old = ahead.find((one) => one === breadcrumb.served);
  const better = isNamed ? undefined : furthestOf(plan, takeover, [...standbys, ...triedAhead(view, node)]);
  if (better !== undefined) return { instead: better, why: lead(plan, better, node) };
  if (cause === 'switchover') return awaitCatchUp(plan, takeover, old ?? ahead[0]);

  if (old !== undefined && waitedMs < CATCH_UP_MS) return 'waiting';
  // An active that keeps failing is not given the role back again, if `ready` says that the loss is bearable.
  const isGivenUp = plan.spec.ready !== undefined && recent(plan, breadcrumb.failovers).length > 1;
  const mayReturn = cause !== 'failover' && !isGivenUp;
  if (old !== undefined && mayReturn && obstacle(view, old) === undefined)
    return { instead: old, why: lead(plan, old, node) };
  return takeover.forced
    ? 'cleared'
    : awaitHindered(plan, takeover, mayReturn && !plan.spec.ready ? ahead : standbys);
}

function mayAnswer({ spec, view, breadcrumb }: Plan, node: string): boolean {
  const { undo: { stop, isolation } = {}, isTerminated, cause } = breadcrumb.fences[node] ?? {};
  const { health, seenRefusing } = verdictOf(view, node);
  // The other watchers take a second to report in a new round. One is enough to show that a service which they all found
  // dead is still so. A database that comes back meanwhile is a standby, and its copy is weighed when it rejoins.
  const isFailedDatabase = managesReplication(spec) && FAILURES.some((one) => one === cause);
  const hasJustFailed = health === 'pending' && (isFailedDatabase || (cause === 'refused' && seenRefusing));
  return !isFailure(health) && !hasJustFailed && !isTerminated && stop !== 'done' && isolation !== 'done';
}

/** Priority breaks ties. */
function furthestOf({ view }: Plan, { forced, request }: Takeover, ahead: string[]): string | undefined {
  const fit = candidates(view, { asked: request !== undefined, allowNotReady: forced });
  const furthest = ahead.find((node) => fit.includes(node));
  if (furthest === undefined) return undefined;
  return fit.find((node) => ahead.includes(node) && positionOf(view, node) === positionOf(view, furthest));
}

function lead({ view }: Plan, ahead: string, behind: string): string {
  const [more, less] = [positionOf(view, ahead) ?? 0n, positionOf(view, behind)];
  return less === undefined
    ? `${behind} does not give its position, and ${ahead} does`
    : `${ahead} is ${more - less} ahead of ${behind}`;
}

/** A planned move loses nothing. */
function awaitCatchUp(plan: Plan, takeover: Takeover, ahead: string | undefined): Comparison {
  const { view, spec, breadcrumb } = plan;
  const { node } = takeover.candidate;
  // An old active that stops as it steps down reports no position. Its last known position is used then, together with
  // the `ready` probe.
  const isCompared = positionOf(view, breadcrumb.served ?? '') !== undefined;
  const lag = lagOf(view, node);
  const isReady = !spec.ready || isKnownCaughtUp(view, node);
  // Where Understudy manages replication, the old active comes back with its position unless it has failed.
  const isLevel = managesReplication(spec) ? node === synchronousStandby(plan) : lag === 0 && isReady;
  if (ahead === undefined && (isCompared || isLevel)) return 'cleared';
  plan.say('awaiting-catch-up', `Waiting for ${node} to catch up before it is promoted.`);
  const gap = ahead === undefined ? (lag ? ` (it is ${lag} behind)` : '') : ` (${lead(plan, ahead, node)})`;
  if (plan.now > takeover.stepAt + spec.timeouts.demote) takeover.failed = `${node} did not catch up${gap}`;
  return 'waiting';
}

/**
 * Waits for a node that holds more but cannot be promoted just now. One that its priority, a drain or its probes rule
 * out is passed over, and its copy is kept.
 */
function awaitHindered(plan: Plan, takeover: Takeover, ahead: string[]): Comparison {
  const { view } = plan;
  const hindered = ahead.find(
    (node) => !isBarred(view, node) && !isFailure(verdictOf(view, node).health) && !dataObstacle(view, node),
  );
  if (hindered === undefined) return 'cleared';
  takeover.leader = { node: hindered };
  return awaitLeader(plan, takeover, hindered);
}

/** A blip, a deploy or a new round hides the positions for a moment, and must not end the wait for such a node. */
function unseenLeader({ view, now }: Plan, takeover: Takeover): string | undefined {
  const { leader, candidate } = takeover;
  if (!leader) return undefined;
  const isSeen = (node: string) =>
    positionOf(view, node) !== undefined && !isFailure(verdictOf(view, node).health);
  const isGone =
    verdictOf(view, leader.node).health === 'refused' ||
    isSeenStopped(view, leader.node) ||
    isBarred(view, leader.node);
  if ((!isGone && !isSeen(leader.node)) || !isSeen(candidate.node)) {
    leader.unseenSince ??= now;
    if (now < leader.unseenSince + HINDRANCE_WAIT_MS) return leader.node;
  }
  delete takeover.leader;
  return undefined;
}

function awaitLeader(plan: Plan, takeover: Takeover, leader: string): Comparison {
  const { view, group } = plan;
  const { candidate, stepAt } = takeover;
  const hindrance = obstacle(view, leader) ?? 'their positions are being read again';
  const finding = `${leader} holds more than ${candidate.node}, but ${hindrance}`;
  const seenAt = takeover.leader?.unseenSince ?? plan.now;
  if (seenAt < stepAt + HINDRANCE_WAIT_MS) plan.say('awaiting-standby', `${finding}.`);
  else {
    plan.askOperator(
      `${finding}; repair that, or accept the loss with ` +
        `\`understudy failover ${group.name} --to ${candidate.node} --allow-not-ready\`.`,
      { code: 'accept-loss', node: candidate.node },
    );
  }
  return 'waiting';
}
