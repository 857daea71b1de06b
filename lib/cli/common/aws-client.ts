import { SECOND } from '../../base/time.ts';
import type { Options } from './context.ts';

/** Left to itself, the SDK prints paragraphs of advice, such as when a profile overrides keys in the environment. */
const SILENT = { debug() {}, info() {}, warn() {}, error() {} };

/** Settings for an SDK client that calls on the operator's behalf. */
export function clientConfig({ profile, region }: Options) {
  return {
    profile,
    logger: SILENT,
    ...(region === undefined ? {} : { region }),
    requestHandler: {
      connectionTimeout: 3 * SECOND,
      requestTimeout: 10 * SECOND,
      throwOnRequestTimeout: true,
    },
  };
}
