import { defineConfig } from 'vitest/config';
import { offlineEnvironment } from '../../lib/local/offline.ts';

export default defineConfig({
  test: {
    include: ['test/package/installed.ts'],
    env: offlineEnvironment(),
    testTimeout: 180_000,
    hookTimeout: 300_000,
  },
});
