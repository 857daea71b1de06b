import { defineConfig } from 'vitest/config';
import { offlineEnvironment } from './lib/local/offline.ts';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    exclude: ['test/real/**'],
    env: offlineEnvironment(),
    maxWorkers: 3,
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
});
