/** What follows from probes that cannot run. */
import { blocker, type Finding, warning } from '../base/findings.ts';
import { servingNode } from '../failover/state/roles.ts';
import { nodeNames, verdictOf } from '../failover/state/view.ts';
import { candidates, isBarred } from '../failover/takeover/candidates.ts';
import { brokenProbes, errorsOf, type ProbeName } from '../health/probe-errors.ts';
import type { NodeReport } from '../health/report.ts';
import type { GroupSituation } from '../spec/deployment.ts';
import { probeRemedy, probesInWords } from '../status/probe-words.ts';

/** For a finding that merely follows from such an error, whose own finding has the remedy. */
export function mendProbesFirst(situation: GroupSituation, node: string): string | undefined {
  const [error] = brokenProbes(verdictOf(situation, node));
  return error && `Mend the ${probesInWords(error)} on ${node}, as its own finding says.`;
}

/** A position that cannot be read holds up no takeover, and is judged with the data. */
export function judgeProbeErrors(situation: GroupSituation): Finding[] {
  return nodeNames(situation).flatMap((node) =>
    brokenProbes(verdictOf(situation, node)).map((error) => {
      const problem = `The ${probesInWords(error)} cannot run on ${node}: ${error.text}.`;
      return (isNeeded(situation, node) ? blocker : warning)(
        'probes',
        problem,
        probeRemedy(error, node),
        node,
      );
    }),
  );
}

/** A standby whose role cannot be read may be promoted, but its takeover would never finish. So it is no spare. */
function isNeeded(situation: GroupSituation, node: string): boolean {
  const active = servingNode(situation.state);
  if (active === undefined || node === active) return true;
  const isSpare = (other: string) => brokenProbes(verdictOf(situation, other)).length === 0;
  return !isBarred(situation, node) && !candidates(situation, { overlookBlips: true }).some(isSpare);
}

/** The errors that one watcher has, and some other has not. */
export function judgeOwnErrors(
  situation: GroupSituation,
  watcher: string,
  node: string,
  { errors = [] }: NodeReport,
): Finding[] {
  const isOwn = (probe: ProbeName) =>
    !errorsOf(verdictOf(situation, node), probe).some(({ everyWatcher }) => everyWatcher);
  return errors.flatMap((error) => {
    const probes = error.probes.filter(isOwn);
    if (probes.length === 0) return [];
    const what = probesInWords({ ...error, probes });
    const problem = `Watcher ${watcher} cannot run the ${what} on ${node}, though another watcher can: ${error.text}.`;
    return warning('probes', problem, probeRemedy(error, node), node);
  });
}
