import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build, type Plugin } from 'esbuild';
import type { Order } from './batch.ts';
import type { Outcome } from './seed.ts';

const SEEDS_PER_ORDER = 10;

export interface Run {
  first: number;
  seeds: number;
  jobs: number;
  timeline?: Order['timeline'];
  /** For changing the product's source on its way into the bundle. */
  plugins?: Plugin[];
  /** Returning `stop` ends the run early. */
  onOutcome(outcome: Outcome & { timeline?: string }): 'stop' | void;
}

/** Bundles the simulator with the product's source as it is now, and runs seeds in several processes. */
export async function runSeeds(run: Run): Promise<void> {
  const directory = await mkdtemp(join(tmpdir(), 'understudy-sim-'));
  const bundle = join(directory, 'batch.cjs');
  let next = run.first;
  let end = run.first + run.seeds;

  async function work(): Promise<void> {
    const child = fork(bundle, {
      execArgv: ['--max-semi-space-size=64', ...(run.seeds === 1 ? ['--enable-source-maps'] : [])],
    });
    const exited = once(child, 'exit');
    try {
      while (next < end) {
        const seeds = Array.from({ length: Math.min(SEEDS_PER_ORDER, end - next) }, () => next++);
        child.send({ seeds, timeline: run.timeline } satisfies Order);
        const [outcomes] = await Promise.race([once(child, 'message'), exited]);
        if (!Array.isArray(outcomes))
          throw new Error(`The simulator died in one of seeds ${seeds.join(', ')}`);
        for (const outcome of outcomes) if (run.onOutcome(outcome) === 'stop') end = 0;
      }
    } finally {
      if (child.connected) child.disconnect();
      await exited;
    }
  }

  try {
    await bundleSimulator(bundle, run);
    await Promise.all(
      Array.from({ length: Math.min(run.jobs, Math.ceil(run.seeds / SEEDS_PER_ORDER)) }, work),
    );
  } finally {
    await rm(directory, { recursive: true });
  }
}

/** The simulated clients read only a command's name and input, and the SDK's own classes are slow to make. */
const lightSdk: Plugin = {
  name: 'light-sdk',
  setup(bundler) {
    bundler.onResolve({ filter: /^@aws-sdk\/client-/ }, ({ path }) => ({ path, namespace: 'sdk' }));
    bundler.onLoad({ filter: /./, namespace: 'sdk' }, async ({ path }) => ({
      contents: Object.keys(await import(path))
        .filter((name) => /^[A-Z]\w+(Command|Client)$/.test(name))
        .map((name) => `export class ${name} { constructor(input) { this.input = input; } }`)
        .join('\n'),
    }));
  },
};

async function bundleSimulator(outfile: string, { plugins = [], seeds }: Run): Promise<void> {
  await build({
    entryPoints: [fileURLToPath(new URL('batch.ts', import.meta.url))],
    outfile,
    bundle: true,
    platform: 'node',
    target: 'node20.19',
    mainFields: ['module', 'main'],
    sourcemap: seeds === 1 ? 'inline' : false,
    // The one module that asks where it is reads the guard's scripts.
    define: { 'import.meta.url': JSON.stringify(new URL('../../lib/guard/', import.meta.url)) },
    plugins: [...plugins, lightSdk],
    logLevel: 'error',
  });
}
