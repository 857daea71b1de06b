import { Aws, Duration } from 'aws-cdk-lib';
import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import type { ILogGroup } from 'aws-cdk-lib/aws-logs';
import type { Construct } from 'constructs';
import { CONDITION_NAMES, TAKEOVER_TIME } from '../aws/notify/signals.ts';
import type { ControllerMetrics } from './metrics.ts';

const WIDTH = 24;

/** Groups come from the logs as data, so no query or markdown holds a user's text, and it never grows. */
export function addDashboard(
  scope: Construct,
  metrics: ControllerMetrics,
  logGroup: ILogGroup,
  alarms: cloudwatch.IAlarm[],
): cloudwatch.Dashboard {
  const table = (title: string, ...queryLines: string[]) =>
    new cloudwatch.LogQueryWidget({
      title,
      logGroupNames: [logGroup.logGroupName],
      queryLines,
      width: WIDTH,
    });
  const graph = (title: string, left: cloudwatch.IMetric[]) =>
    new cloudwatch.GraphWidget({ title, left, leftYAxis: { min: 0 }, width: WIDTH / 3 });

  return new cloudwatch.Dashboard(scope, 'Dashboard', {
    // Dashboards of all regions share their names.
    dashboardName: `understudy-${metrics.controller}_${Aws.REGION}`,
    defaultInterval: Duration.days(1),
    widgets: [
      [new cloudwatch.AlarmStatusWidget({ title: 'Alarms', alarms, width: WIDTH, height: 3 })],
      [
        table(
          'Who is active, since when, and is it protected?',
          'fields `group`, active, since, protected, conditions, message, @timestamp',
          'filter type = "status"',
          'sort @timestamp desc',
          'dedup `group`',
          'limit 10000',
        ),
      ],
      [
        table(
          'What happened last, and how long did it take?',
          'fields @timestamp, `group`, event.kind, message, seconds, event.by',
          'filter type = "event"',
          'sort @timestamp desc',
          'limit 200',
        ),
      ],
      [
        graph(
          'Groups in trouble',
          CONDITION_NAMES.map((condition) => metrics.groups(condition)),
        ),
        graph('Longest takeover', [metrics.metric(TAKEOVER_TIME)]),
        graph(
          "Watchers' heartbeats",
          metrics.watchers.map((watcher) => metrics.heartbeat(watcher)),
        ),
      ],
      [
        table(
          "Watchers' warnings",
          'fields @timestamp, watcher, message, error',
          'filter level in ["WARN", "ERROR"]',
          'sort @timestamp desc',
          'limit 50',
        ),
      ],
    ],
  });
}
