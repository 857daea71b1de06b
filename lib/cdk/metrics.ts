import { Duration } from 'aws-cdk-lib';
import { MathExpression, Metric, type MetricOptions, Stats } from 'aws-cdk-lib/aws-cloudwatch';
import {
  type Condition,
  CONDITIONS,
  HEARTBEAT,
  NAMESPACE,
  SEEN_BY_EVERY_WATCHER,
  SERVICE,
} from '../notifier/signals.ts';

/** A state of a group that has a metric and an alarm. */
export enum GroupCondition {
  /** Two nodes were seen acting as active. */
  TWO_ACTIVES = 'two-actives',
  /** No node is a working active. */
  NO_ACTIVE = 'no-active',
  /** A takeover is stuck, or a fence is unproven. */
  STUCK = 'stuck',
  /** Failovers keep coming. */
  FLAPPING = 'flapping',
  /** No standby could take over. */
  NO_STANDBY = 'no-standby',
  /** The readiness check found that failover would not work. */
  NOT_READY = 'not-ready',
  /** A watcher cannot tell how some node is. */
  ABSTAINING = 'abstaining',
  /** Automatic failover is paused. */
  PAUSED = 'paused',
}

const PERIOD = Duration.minutes(1);

/** The metrics that a controller's watchers emit. */
export class ControllerMetrics {
  readonly controller: string;
  /** The names of shard 0's watchers. */
  readonly watchers: string[];

  constructor(controller: string, watchers: string[]) {
    this.controller = controller;
    this.watchers = watchers;
  }

  metric(metricName: string, options: MetricOptions = {}, watcher?: string): Metric {
    return new Metric({
      namespace: NAMESPACE,
      metricName,
      dimensionsMap: { service: SERVICE, controller: this.controller, ...(watcher && { watcher }) },
      period: PERIOD,
      statistic: Stats.MAXIMUM,
      ...options,
    });
  }

  heartbeat(watcher: string): Metric {
    return this.metric(HEARTBEAT, { statistic: Stats.SUM, label: watcher }, watcher);
  }

  /** The number of groups in a condition, zero included, where there is one shard. */
  groups(condition: Condition, period = PERIOD): MathExpression {
    const { metric } = CONDITIONS[condition];
    const sources = SEEN_BY_EVERY_WATCHER.includes(condition) ? [undefined] : this.watchers;
    const parts = sources.map(
      (watcher, index) => [`m${metric}${index}`, this.metric(metric, { period }, watcher)] as const,
    );
    return new MathExpression({
      expression: parts.map(([id]) => `FILL(${id}, 0)`).join(' + '),
      usingMetrics: Object.fromEntries(parts),
      label: metric,
      period,
    });
  }

  /**
   * Like `groups`, for several shards. An alarm can name only ten metrics and cannot search, so this uses a query. An
   * alarm accepts GROUP BY only together with ORDER BY.
   */
  groupsByQuery(condition: Condition, period = PERIOD): MathExpression {
    if (SEEN_BY_EVERY_WATCHER.includes(condition)) return this.groups(condition, period);
    const { metric } = CONDITIONS[condition];
    const expression =
      `SELECT MAX("${metric}") FROM SCHEMA("${NAMESPACE}", "controller", "service", "watcher") ` +
      `WHERE "controller" = '${this.controller}' GROUP BY "watcher" ORDER BY MAX() DESC`;
    return new MathExpression({
      expression: `FILL(SUM(q${metric}), 0)`,
      usingMetrics: { [`q${metric}`]: new MathExpression({ expression, period }) },
      label: metric,
      period,
    });
  }

  /** Like `groupsByQuery`, for a graph, which can have many searches but only one query. */
  groupsBySearch(condition: Condition): MathExpression {
    if (SEEN_BY_EVERY_WATCHER.includes(condition)) return this.groups(condition);
    const { metric } = CONDITIONS[condition];
    const expression = `SUM(${this.#search(metric, Stats.MAXIMUM)})`;
    return new MathExpression({ expression, label: metric, period: PERIOD });
  }

  heartbeatsBySearch(): MathExpression {
    const expression = this.#search(HEARTBEAT, Stats.SUM);
    return new MathExpression({ expression, label: "${PROP('Dim.watcher')}", period: PERIOD });
  }

  #search(metric: string, statistic: string): string {
    const filter = `{${NAMESPACE},controller,service,watcher} controller="${this.controller}" MetricName="${metric}"`;
    return `SEARCH('${filter}', '${statistic}', ${PERIOD.toSeconds()})`;
  }
}
