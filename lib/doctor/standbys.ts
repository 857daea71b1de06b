/** Whether each standby could take over, and what to do about one that could not. */
import { blocker, type Finding, warning } from '../base/findings.ts';
import { copyOf } from '../failover/data/copies.ts';
import { NOT_READY } from '../failover/data/obstacles.ts';
import { isStoppedByOthers } from '../failover/state/fence.ts';
import { inspectionOf, needsStart } from '../failover/state/inspection.ts';
import { servingNode } from '../failover/state/roles.ts';
import { sleepOf } from '../failover/state/sleep.ts';
import { nodeNames, verdictOf } from '../failover/state/view.ts';
import { volumeObstacle } from '../failover/state/volumes.ts';
import { candidates, obstacle, obstacles } from '../failover/takeover/candidates.ts';
import { findingsOf } from '../guard/notes.ts';
import { type GroupSituation, notedService } from '../spec/deployment.ts';
import { isOnlyInDoubt } from './lost-nodes.ts';
import { mendProbesFirst } from './probes.ts';

export function standbysOf(situation: GroupSituation): string[] {
  const active = servingNode(situation.state);
  return nodeNames(situation).filter(
    (node) => node !== active && situation.group.spec.nodes[node]?.priority !== 0,
  );
}

export function judgeStandbys(situation: GroupSituation): Finding[] {
  const leniency = { overlookBlips: true };
  if (servingNode(situation.state) === undefined) return [];
  const standbys = standbysOf(situation);
  if (candidates(situation, leniency).length === 0) {
    const remedy = standbys.map((node) => remedyFor(situation, node)).join(' ');
    return [blocker('standby.none', `No standby can take over (${obstacles(situation, leniency)}).`, remedy)];
  }
  return standbys.flatMap((node) => {
    const why = obstacle(situation, node, leniency);
    return why
      ? warning('standby.not-ready', `${node} cannot take over: ${why}.`, remedyFor(situation, node), node)
      : [];
  });
}

function remedyFor(situation: GroupSituation, node: string): string {
  const { group, state } = situation;
  const run = (verb: string) => `Run \`understudy ${verb} ${group.name} ${node}\`.`;
  const start = `Start the instance of ${node} with \`aws ec2 start-instances --instance-ids ${group.spec.nodes[node]?.instanceId}\`.`;
  const fence = state.breadcrumb.fences[node];
  const inspection = inspectionOf(situation, node);
  const { health } = verdictOf(situation, node);
  if (state.operator.drained[node] !== undefined) return run('undrain');
  if (fence?.isTerminated) return `Deploy a new instance for ${node}.`;
  if (fence && (isStoppedByOthers(fence) || needsStart(situation, fence))) return start;
  const copy = copyOf(situation, node);
  if (copy.is === 'superseded' && copy.trouble) return `Check the rejoin command on ${node}.`;
  const mendProbes = mendProbesFirst(situation, node);
  if (fence)
    return fence.phase !== 'rejoining'
      ? run('rejoin')
      : (mendProbes ??
          `Let ${node} finish rejoining, which \`understudy status ${group.name} --watch\` shows.`);
  if (inspection?.quarantined) return run('rejoin');
  if (copy.is === 'diverged') return `Save what only ${node} holds. ${run('rejoin')}`;
  if (copy.is === 'unpointed' && health === 'healthy') return `Check the follow command on ${node}.`;
  if (sleepOf(situation, node)?.failedStarts)
    return `Mend that, or use another instance type if EC2 lacks capacity. ${run('wake')}`;
  if (volumeObstacle(situation, node)) return 'Mend the volume, or wait until it is in sync.';
  if (inspection?.stopped) return start;
  if (mendProbes) return mendProbes;
  const [noted] = findingsOf(notedService(group.spec), node, inspection?.notes);
  if (noted) return `${noted.problem} ${noted.remedy}`;
  if (health === 'refused') return `Start the service on ${node}, as a standby.`;
  if (health === 'silent')
    return `Check that ${node} is up, and that its security groups admit the watchers.`;
  if (isOnlyInDoubt(situation, node)) return `${node} works, but promoting it may lose data.`;
  if (obstacle(situation, node) === NOT_READY) return `Let ${node} catch up, or repair its replication.`;
  return `Check the service${group.spec.service ? ' and the SSM agent' : ''} on ${node}.`;
}
