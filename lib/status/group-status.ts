import { lagOf } from '../failover/data/copies.ts';
import { NOT_READY } from '../failover/data/obstacles.ts';
import { settledActive } from '../failover/requests/submit.ts';
import { type Reason, reasonOf } from '../failover/state/codes.ts';
import { hasProof } from '../failover/state/fence.ts';
import { ailmentOf } from '../failover/state/outage.ts';
import { synchronousStandby } from '../failover/state/replication.ts';
import { servingNode } from '../failover/state/roles.ts';
import { sleepOf } from '../failover/state/sleep.ts';
import { verdictOf } from '../failover/state/view.ts';
import { ailmentInWords } from '../failover/state/words.ts';
import { codedObstacle } from '../failover/takeover/candidates.ts';
import { type Health, isFailure } from '../health/detector.ts';
import { brokenProbes } from '../health/probe-errors.ts';
import type { GroupSituation } from '../spec/deployment.ts';
import type { GroupStatus, NodeStatus } from './api.ts';
import { hadoopStatus } from './hadoop.ts';
import { probeRemedy } from './probe-words.ts';

const HEALTH: Record<Health, NodeStatus['health']> = {
  healthy: 'healthy',
  suspect: 'healthy',
  pending: 'initializing',
  unknown: 'unknown',
  unhealthy: 'unhealthy',
  refused: 'not-responding',
  hung: 'not-responding',
  silent: 'not-responding',
};

export function groupStatus(situation: GroupSituation): GroupStatus {
  const { group, state } = situation;
  const { breadcrumb, operator } = state;
  const { takeover } = breadcrumb;
  const active = settledActive(state);
  const { scheduled } = operator;
  return {
    active,
    since: active === null ? null : (breadcrumb.active?.since ?? null),
    epoch: breadcrumb.epoch,
    code: state.code ?? 'unrecorded',
    reason: state.reason,
    mode: group.spec.mode,
    alarms: state.alarms,
    needs: state.needs ?? [],
    holder: state.lock?.session ?? null,
    takeover: takeover ? { to: takeover.candidate.node, cause: takeover.cause, step: takeover.step } : null,
    paused: operator.paused ?? null,
    onResume: state.onResume,
    scheduled:
      scheduled?.operation.verb === 'switchover'
        ? { at: scheduled.expiresAt, to: scheduled.operation.to ?? null, by: scheduled.by }
        : null,
    nodes: Object.fromEntries(
      Object.entries(group.spec.nodes).map(([node, { instanceId }]) => [
        node,
        { instanceId, ...nodeStatus(situation, node) },
      ]),
    ),
    hadoop: hadoopStatus(situation),
  };
}

function nodeStatus(situation: GroupSituation, node: string): Omit<NodeStatus, 'instanceId'> {
  const role = roleOf(situation, node);
  const isPrincipal = role === 'active' || role === 'promoting';
  const inTheWay = isPrincipal ? undefined : obstacleToShow(situation, node);
  const verdict = verdictOf(situation, node);
  const { health, errors } = verdict;
  const sleep = sleepOf(situation, node);
  const isAiling =
    node === servingNode(situation.state)
      ? ailmentOf(verdict) !== undefined || health === 'suspect'
      : isFailure(health);
  return {
    role,
    health: HEALTH[health],
    ready: !isPrincipal && inTheWay === undefined,
    drained: situation.state.operator.drained[node] !== undefined,
    obstacle: inTheWay?.text ?? null,
    obstacleCode: inTheWay?.code ?? null,
    ...(isAiling && { problem: `it ${ailmentInWords(situation, node)}` }),
    ...(situation.group.spec.position && { lag: lagOf(situation, node) ?? null }),
    ...(situation.group.spec.traits.replication === 'synchronous' && {
      synchronous: node === synchronousStandby(situation),
    }),
    ...(sleep && {
      sleep: { phase: sleep.phase, provenAt: sleep.proven?.at ?? null, keptUntil: sleep.keptUntil ?? null },
    }),
    ...(errors && {
      probeErrors: errors.map((error) => {
        const { probes, members, text, everyWatcher } = error;
        return { probes, members, error: text, remedy: probeRemedy(error, node), everyWatcher };
      }),
    }),
  };
}

function obstacleToShow(situation: GroupSituation, node: string): Reason | undefined {
  const inTheWay = codedObstacle(situation, node, { overlookBlips: true });
  if (inTheWay?.text === NOT_READY && brokenProbes(verdictOf(situation, node), ['ready']).length > 0)
    return reasonOf('probe-error', 'its ready probe cannot run');
  const isFirstLook = situation.state.breadcrumb.table === undefined;
  return (
    inTheWay ??
    (isFirstLook ? reasonOf('first-look', 'Understudy does not know yet which node is active') : undefined)
  );
}

function roleOf(situation: GroupSituation, node: string): NodeStatus['role'] {
  const { group, state } = situation;
  const { table, takeover, fences } = state.breadcrumb;
  if (node === takeover?.candidate.node) return 'promoting';
  if (node === servingNode(state))
    return ailmentOf(verdictOf(situation, node)) === 'demoted' ? 'standby' : 'active';
  const fence = fences[node];
  // With no active on record, only the probes can say.
  if (!fence)
    return table === undefined && verdictOf(situation, node).role === 'active' ? 'active' : 'standby';
  if (fence.phase === 'rejoining') return 'rejoining';
  return hasProof(group.spec, fence) ? 'fenced' : 'fencing';
}
