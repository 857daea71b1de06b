/** What `npm test` and `npm run test:system` run, and how. */
import { BaseSequencer } from 'vitest/node';
import { offlineEnvironment } from '../../lib/local/offline.ts';

/** The second tier: slow tests of whole systems, which would not fit in the three minutes of `npm test`. */
export const SYSTEM = [
  'test/system/**/*.test.ts',
  'test/cost/cost.test.ts',
  'test/e2e/faults.test.ts',
  'test/e2e/takeover.test.ts',
  'test/operations/verbs.test.ts',
  'test/cdk/apps.test.ts',
  'test/cdk/lifecycle-local.test.ts',
  'test/drill/drill.test.ts',
  'test/e2e/embedded.test.ts',
  'test/e2e/local-command.test.ts',
  'test/elector/processes.test.ts',
  'test/monitoring/notifier.test.ts',
  'test/sets/local.test.ts',
];

export const SETTINGS = {
  globalSetup: 'test/permissions/global-setup.ts',
  setupFiles: ['test/support/every-file.ts', 'test/permissions/every-test.ts'],
  env: { ...offlineEnvironment(), AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true' },
  // Loading the SDK and the CDK for each file would cost more than most files' tests do.
  isolate: false,
  testTimeout: 60_000,
  hookTimeout: 60_000,
};

/** They mostly wait on real timers, so they start first and the other files use the time. */
const LONGEST = ['test/e2e/takeover.test.ts', 'test/e2e/faults.test.ts', 'test/operations/verbs.test.ts'];

const isLong = ({ moduleId }) => LONGEST.some((file) => moduleId.endsWith(file));

export class LongestFirst extends BaseSequencer {
  override async sort(files) {
    const sorted = await super.sort(files);
    return [...sorted.filter(isLong), ...sorted.filter((file) => !isLong(file))];
  }
}
