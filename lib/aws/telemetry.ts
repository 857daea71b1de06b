import { Logger } from '@aws-lambda-powertools/logger';
import { Metrics, MetricUnit } from '@aws-lambda-powertools/metrics';
import type { Pulse, Telemetry } from '../controller/ports.ts';
import { CloudError } from '../core/cloud.ts';
import type { GroupEvent } from '../core/state.ts';
import { type Clock, MINUTE, SECOND } from '../core/time.ts';

const REPEAT_TROUBLE_AFTER = MINUTE;
/** Several to each minute of an alarm's period, and few enough to cost next to nothing in logs. */
const HEARTBEAT_EVERY = 15 * SECOND;

/** Structured logs, and metrics in the embedded format. Both go to standard output. */
export class CloudWatchTelemetry implements Telemetry {
  readonly #clock: Clock;
  readonly #logger: Logger;
  readonly #metrics: Metrics;
  readonly #troubles = new Map<string, { loggedAt: number; repeats: number }>();
  #heartbeatAt = -Infinity;

  constructor(source: { controller: string; watcher: string }, clock: Clock) {
    this.#clock = clock;
    this.#logger = new Logger({ serviceName: 'understudy', persistentKeys: source });
    this.#metrics = new Metrics({
      namespace: 'Understudy',
      serviceName: 'understudy',
      defaultDimensions: source,
    });
  }

  event(group: string, { reason, ...event }: GroupEvent): void {
    this.#logger.info(reason, { group, event });
  }

  /** An outage fails every call, many times a second, so each kind of trouble is logged once a minute. */
  trouble(what: string, error: unknown): void {
    const kind = error instanceof CloudError ? error.kind : 'unexpected';
    const key = `${kind} ${what}`;
    const now = this.#clock.now();
    const last = this.#troubles.get(key);
    if (last && now - last.loggedAt < REPEAT_TROUBLE_AFTER) {
      last.repeats++;
      return;
    }
    this.#troubles.set(key, { loggedAt: now, repeats: 0 });
    const fields = { kind, repeats: last?.repeats ?? 0 };
    if (error instanceof CloudError) this.#logger.warn(what, { ...fields, error: error.message });
    else this.#logger.error(what, { ...fields, error });
  }

  pulse(_pulse: Pulse): void {
    const now = this.#clock.now();
    if (now - this.#heartbeatAt < HEARTBEAT_EVERY) return;
    this.#heartbeatAt = now;
    this.#metrics.addMetric('Heartbeat', MetricUnit.Count, 1).publishStoredMetrics();
  }
}
