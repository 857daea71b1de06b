import { defineConfig } from 'vitest/config';
import { LongestFirst, SETTINGS, SYSTEM } from './test/support/tiers.ts';

export default defineConfig({
  test: { ...SETTINGS, include: SYSTEM, maxWorkers: 2, sequence: { sequencer: LongestFirst } },
});
