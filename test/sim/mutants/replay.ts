import { startVitest } from 'vitest/node';
import { offlineEnvironment } from '../../../lib/local/offline.ts';
import type { Rule } from '../checker.ts';
import type { Mutant, Scenario } from './mutants.ts';
import { patchedSources } from './patch.ts';

/** Runs a scenario under the mutant. Only the checker's objection counts, and not the test's own. */
export async function replay(mutant: Mutant, [file, title]: Scenario) {
  const sources = patchedSources(mutant);
  const [env, testTimeout] = [offlineEnvironment(), 60_000];
  const vitest = await startVitest(
    'test',
    [file],
    { config: false, watch: false, env, testTimeout, testNamePattern: title, reporters: [{}] },
    { plugins: [{ name: 'mutant', enforce: 'pre', load: (path) => sources.get(path) }] },
  );
  const errors = vitest.state
    .getTestModules()
    .flatMap(({ children }) => [...children.allTests('failed')])
    .flatMap((test) => test.result().errors ?? []);
  const violation = errors.find(({ rule }) => rule !== undefined);
  return violation && { rule: violation.rule as Rule, message: violation.message };
}
