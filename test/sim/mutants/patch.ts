import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import type { Plugin } from 'esbuild';
import type { Mutant, Patch } from './mutants.ts';

/** The invariants would halt many mutants before they did harm, and it is the checker that is on trial here. */
const WITHOUT_INVARIANTS: Patch = ['lib/failover/invariants.ts', '!holds(write)', 'false'];

/** Each patched file's source, by path. Throws if the source has moved on. */
export function patchedSources({ rule, patches }: Mutant): Map<string, string> {
  const sources = new Map<string, string>();
  for (const [file, text, replacement] of [WITHOUT_INVARIANTS, ...patches]) {
    const path = fileURLToPath(new URL(`../../../${file}`, import.meta.url));
    const parts = (sources.get(path) ?? readFileSync(path, 'utf8')).split(text);
    if (parts.length !== 2) {
      throw new Error(
        `${file} has \`${text}\` ${parts.length - 1} times, not once; ` +
          `see that test/sim/mutants/mutants.ts still breaks the rule "${rule}".`,
      );
    }
    sources.set(path, parts.join(replacement));
  }
  return sources;
}

/** Breaks the rule on the way into the bundle, so that the product needs no switch for it. */
export function mutating(mutant: Mutant): Plugin {
  return {
    name: 'mutant',
    setup(bundler) {
      const sources = patchedSources(mutant);
      bundler.onLoad({ filter: /\.ts$/ }, ({ path }) =>
        sources.has(path) ? { contents: sources.get(path), loader: 'ts' } : undefined,
      );
    },
  };
}
