/** What is done about an active that has failed: nothing yet, a restart in place, or a takeover. */
import { isCold } from '../../health/settings.ts';
import { isIntact, keepsCopies, nodesAhead } from '../data/copies.ts';
import { dataObstacle, dataRank } from '../data/obstacles.ts';
import {
  type Ailment,
  hasOutlastedStandby,
  lacksSecondOpinion,
  suspendOutage,
  waitBeforeMove,
} from '../state/outage.ts';
import type { Plan } from '../state/plan.ts';
import { areProbesProven } from '../state/roles.ts';
import { isHostLost, sleepOf } from '../state/sleep.ts';
import { nodeNames, verdictOf } from '../state/view.ts';
import { ailmentInWords } from '../state/words.ts';
import { beginTakeover } from '../takeover/begin.ts';
import { candidates, channelObstacle, isBarred, obstacle, obstacles } from '../takeover/candidates.ts';
import { flappingObjection, haveFailoversStopped, recent } from '../takeover/flapping.ts';
import { wake, wakingInWords } from '../takeover/wake.ts';
import { relocate } from './relocate.ts';

/** How long a watcher's report may take to reach the holder. */
const REPORT_MS = 250;

export function replaceActive(plan: Plan, active: string, ailment: Ailment): void {
  const { view, spec, breadcrumb } = plan;
  const verdict = verdictOf(view, active);
  const why = `${active} ${ailmentInWords(view, active)}`;
  if (!areProbesProven(plan, 'active')) {
    return plan.askOperator(
      `${why}, but it has never passed these probes, so it is left alone; check their settings.`,
      {
        code: 'check-probes',
      },
    );
  }
  const { ssm, members } = verdict;
  if (lacksSecondOpinion(spec, verdict)) {
    if (ssm === 'answers') suspendOutage(plan, active);
    return ssm === 'answers'
      ? plan.hold(
          'awaiting-recovery',
          `${why}, but only one watcher says so and the node answers through SSM, so it is left alone.`,
        )
      : plan.say(
          'awaiting-ssm',
          `${why}, but only one watcher says so, and so the node is being tried through SSM.`,
        );
  }

  if (awaitFreshProbes(plan))
    return plan.say('awaiting-recovery', `${why}, but that may be from while it was starting.`);

  const [standby] = candidates(view);
  // Each restart that runs out of time is given longer than the last, and a standby should not wait for them all.
  const hasTimedOut = breadcrumb.slowStarts !== undefined && recent(plan, breadcrumb.restarts).length > 0;
  const isRestartBest = standby === undefined || (spec.restart.first && !hasTimedOut);
  if (ailment === 'refused' && isRestartBest && mayRestart(plan, active)) {
    if (!plan.mayAct(why, 'restart its service')) return;
    breadcrumb.restarts = [...recent(plan, breadcrumb.restarts), plan.now];
    // Its owner has said that the service keeps its data through a restart, and only a position can deny that.
    if (spec.restart.first && breadcrumb.data) (breadcrumb.data.restarted ??= {})[active] = 'vouched';
    return beginTakeover(plan, { candidate: active, cause: 'restart', why, members });
  }

  const candidate = ailment === 'demoted' && keepsTheRole(plan, active, standby) ? active : standby;
  if (candidate === undefined && relocate(plan, active, why)) return;
  if (candidate === undefined) return goWithoutStandby(plan, active, ailment, why);
  if (!plan.restraint) wake(plan, candidate, why);
  const wait = waitBeforeMove(plan, active, ailment);
  if (wait) return plan.hold('awaiting-recovery', `${why}, but ${wait}.`);
  const restart = breadcrumb.data?.restarted?.[candidate] ?? 'vouched';
  const isUnproven = restart !== 'vouched' && !isIntact(view, candidate);
  const risk = isUnproven ? ', though nothing shows that it has kept its data through a restart' : '';
  if (!plan.mayAct(why, `promote ${candidate}${risk}`)) return;
  const objection = flappingObjection(plan);
  if (objection) {
    if (haveFailoversStopped(plan)) plan.need({ code: 'resume' });
    return plan.hold('held-by-flapping', `${why}, but ${objection}.`);
  }
  if (!isWorthFencingFor(plan, active, candidate))
    return plan.say('awaiting-standby', `${why}, and ${wakingInWords(plan, candidate)}.`);

  breadcrumb.failovers = [...recent(plan, breadcrumb.failovers), plan.now];
  beginTakeover(plan, {
    candidate,
    cause: candidate === active ? 'repair' : 'failure',
    why,
    fenceCause: ailment,
  });
}

/**
 * Whether the takeover may begin before the candidate has booted. It must have worked before. And an active that only the
 * probes have lost is not demoted until the candidate has shown that they reach some node.
 */
function isWorthFencingFor({ view }: Plan, active: string, candidate: string): boolean {
  const sleep = sleepOf(view, candidate);
  if (!sleep || sleep.phase === 'awake') return true;
  const isSurelyFailed = verdictOf(view, active).health !== 'silent' || isHostLost(view, active);
  return sleep.phase === 'booting' && sleep.proven !== undefined && isSurelyFailed;
}

function mayRestart(plan: Plan, active: string): boolean {
  const { spec } = plan;
  return (
    (isCold(spec) || spec.traits.canRestart) &&
    recent(plan, plan.breadcrumb.restarts).length < spec.restart.attempts &&
    !channelObstacle(plan.view, active)
  );
}

/** Whether an active that has turned into a standby is simply promoted again. */
function keepsTheRole(plan: Plan, active: string, standby: string | undefined): boolean {
  const { view, spec, breadcrumb } = plan;
  if (channelObstacle(view, active) ?? dataObstacle(view, active)) return false;
  if (standby === undefined) return true;
  // It holds more than the standby, and a fence might cut it off before the positions could show that.
  if (!spec.ready && isIntact(view, active) && nodesAhead(view, standby).includes(active)) return true;
  // One that keeps losing the role by itself has something wrong with it.
  const keepsLosingRole =
    recent(plan, breadcrumb.failovers).length > 0 && breadcrumb.data?.restarted?.[active] !== 'asked';
  return keepsCopies(spec) && !keepsLosingRole && dataRank(view, active) > dataRank(view, standby);
}

function goWithoutStandby(plan: Plan, active: string, ailment: Ailment, why: string): void {
  const { view, spec, breadcrumb } = plan;
  // A standby that is only slow to answer does not count as missing, or the wait for the active would begin again for
  // ever.
  const [slow] = hasOutlastedStandby(plan) ? candidates(view, { overlookBlips: true }) : [];
  if (slow !== undefined) return plan.say('awaiting-standby', `${why}, and ${slow} is slow to answer.`);
  suspendOutage(plan, active);
  const restarts = recent(plan, breadcrumb.restarts).length;
  const isSpent = ailment === 'refused' && restarts > 0 && restarts >= spec.restart.attempts;
  const own = ailment === 'demoted' ? dataObstacle(view, active) : undefined;
  const also = isSpent ? 'its restarts are used up and ' : own ? `${own}, and ` : '';
  plan.hold(
    'no-standby',
    `${why}, but ${also}no standby can take over (${obstacles(view)})${offerToAcceptLoss(plan)}.`,
  );
}

/** If only doubt about the data keeps some node from being promoted, the end of a sentence that says what to do. */
export function offerToAcceptLoss(plan: Plan): string {
  const { view, group, breadcrumb } = plan;
  const isOnlyInDoubt = (node: string) =>
    node === breadcrumb.active?.node && !breadcrumb.fences[node]
      ? verdictOf(view, node).role === 'standby' && !isBarred(view, node) && !channelObstacle(view, node)
      : obstacle(view, node, { asked: true, allowNotReady: true, named: true }) === undefined;
  const [first, second] = nodeNames(view).filter(
    (node) => isOnlyInDoubt(node) && obstacle(view, node, { asked: true }),
  );
  if (first === undefined) return '';
  plan.need({ code: 'accept-loss' });
  return `; \`understudy failover ${group.name} --to ${second === undefined ? first : 'NODE'} --allow-not-ready\` accepts the risk of losing data`;
}

/**
 * Returns true while the active is so new that a watcher may not have probed it since it came up. One watcher's word
 * verifies it, and that word is gone if the watcher hands over.
 */
function awaitFreshProbes(plan: Plan): boolean {
  const { takeover, settledAt = -Infinity } = plan.breadcrumb;
  const freshAt = (takeover?.stepAt ?? settledAt) + plan.spec.probeEvery + REPORT_MS;
  if (plan.now >= freshAt) return false;
  plan.dueAt = Math.min(plan.dueAt, freshAt);
  return true;
}
