// The entry point of the bundle. It runs the seeds that its parent names, one at a time.
import { setImmediate } from 'node:timers/promises';
import { runSeed } from './seed.ts';

export interface Order {
  seeds: number[];
  timeline?: 'plain' | 'detailed' | 'saved';
}

// The simulated clients ignore abort signals, and Node's are slow to make.
globalThis.AbortController = class {
  abort() {}
} as never;

process.on('message', (order: Order) => void run(order));

async function run({ seeds, timeline }: Order): Promise<void> {
  // Thousands of errors are thrown on purpose, and their stacks would cost more than all else.
  if (!timeline || timeline === 'saved') Error.stackTraceLimit = 0;
  const outcomes = [];
  for (const seed of seeds) {
    const { outcome, world } = await runSeed(seed);
    const story =
      timeline && `${JSON.stringify(world.setup)}\n\n${world.timeline.text(timeline !== 'plain')}`;
    const record = timeline === 'detailed' ? `\n\n${JSON.stringify(world.record)}` : '';
    outcomes.push({ ...outcome, timeline: story && story + record });
    await setImmediate();
  }
  process.send?.(outcomes);
}
