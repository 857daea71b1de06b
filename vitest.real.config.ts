import { defineConfig } from 'vitest/config';
import { offlineEnvironment } from './lib/local/offline.ts';

/** `npm run test:real -- --mode slow` runs the files in any `slow` folder as well. */
export default defineConfig(({ mode }) => ({
  test: {
    include: ['test/real/**/*.test.ts'],
    exclude: mode === 'slow' ? [] : ['test/real/**/slow/**'],
    globalSetup: 'test/permissions/global-setup.ts',
    setupFiles: 'test/permissions/every-test.ts',
    env: offlineEnvironment(),
    maxWorkers: 3,
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
}));
