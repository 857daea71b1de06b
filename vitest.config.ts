import { defineConfig } from 'vitest/config';
import { offlineEnvironment } from './lib/local/offline.ts';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    exclude: ['test/real/**'],
    globalSetup: 'test/permissions/global-setup.ts',
    setupFiles: 'test/permissions/every-test.ts',
    env: offlineEnvironment(),
    maxWorkers: 3,
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
});
