import { defineConfig } from 'vitest/config';
import { LongestFirst, SETTINGS, SYSTEM } from './test/support/tiers.ts';

/** These replace a module, which takes a process that has not loaded it. */
const MOCKING = ['test/monitoring/alarms.test.ts'];

const { globalSetup, ...settings } = SETTINGS;
const exclude = ['test/real/**', ...SYSTEM, ...MOCKING];

export default defineConfig({
  test: {
    globalSetup,
    maxWorkers: 3,
    sequence: { sequencer: LongestFirst },
    projects: [
      { test: { ...settings, name: 'shared', include: ['test/**/*.test.ts'], exclude } },
      { test: { ...settings, name: 'alone', include: MOCKING, isolate: true } },
    ],
  },
});
