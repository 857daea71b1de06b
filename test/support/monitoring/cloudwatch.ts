/** What CloudWatch makes of log lines, by its documented rules. */
import { isDeepStrictEqual } from 'node:util';
import { MINUTE, SECOND } from '../../../lib/base/time.ts';

/** An alarm looks further back than its evaluation periods, by an amount that AWS's examples put at two. */
const EXTRA_PERIODS = 2;

const STATISTICS = {
  Maximum: (values) => Math.max(...values),
  Sum: (values) => values.reduce((sum, value) => sum + value, 0),
  SampleCount: (values) => values.length,
};

/** A metric's statistic over the period that ends at `end`. Each line has `loggedAt`. */
export function datapoint(lines, { namespace, name, dimensions, statistic, periodMs }, end) {
  const values = lines
    .filter(({ loggedAt }) => loggedAt >= end - periodMs && loggedAt < end)
    .flatMap((line) =>
      (line._aws?.CloudWatchMetrics ?? [])
        .filter(
          ({ Namespace, Metrics }) => Namespace === namespace && Metrics.some(({ Name }) => Name === name),
        )
        .flatMap(({ Dimensions }) => Dimensions)
        .filter((keys) =>
          isDeepStrictEqual(Object.fromEntries(keys.map((key) => [key, line[key]])), dimensions),
        )
        .flatMap(() => line[name]),
    );
  return values.length > 0 ? STATISTICS[statistic](values) : undefined;
}

export function metricOfAlarm(alarm) {
  return {
    namespace: alarm.Namespace,
    name: alarm.MetricName,
    dimensions: Object.fromEntries(alarm.Dimensions.map(({ Name, Value }) => [Name, Value])),
    statistic: alarm.Statistic,
    periodMs: alarm.Period * SECOND,
  };
}

/** A warm-up lasts until its time is up, or until there is data for every period that the alarm evaluates. */
function isWarmingUp(lines, alarm, at, madeAt) {
  const metric = metricOfAlarm(alarm);
  const { WarmUpPeriodDurationInMinutes: minutes = 0 } = alarm.WarmUpConfiguration ?? {};
  if (at >= madeAt + minutes * MINUTE) return false;
  const periods = Array.from({ length: alarm.EvaluationPeriods }, (_, back) => back * metric.periodMs);
  for (let end = at; end > madeAt; end -= MINUTE)
    if (periods.every((back) => datapoint(lines, metric, end - back) !== undefined)) return false;
  return true;
}

/** Without a warm-up, a new alarm judges the time before it was made like any other. */
export function isInAlarm(lines, alarm, at, madeAt = -Infinity) {
  if (isWarmingUp(lines, alarm, at, madeAt)) return false;
  const metric = metricOfAlarm(alarm);
  const breaches = {
    GreaterThanOrEqualToThreshold: (value) => value >= alarm.Threshold,
    LessThanThreshold: (value) => value < alarm.Threshold,
  }[alarm.ComparisonOperator];
  const real = Array.from({ length: alarm.EvaluationPeriods + EXTRA_PERIODS }, (_, back) =>
    datapoint(lines, metric, at - back * metric.periodMs),
  )
    .filter((value) => value !== undefined)
    .slice(0, alarm.EvaluationPeriods);
  return (
    real.every(breaches) &&
    (real.length === alarm.EvaluationPeriods || alarm.TreatMissingData === 'breaching')
  );
}

/** The alarms that sounded at any minute of a span, by the last part of their names. */
export function sounded(lines, alarms, from, to, madeAt = -Infinity) {
  const minutes = Array.from(
    { length: Math.floor((to - from) / MINUTE) + 1 },
    (_, index) => to - index * MINUTE,
  );
  return alarms
    .filter((alarm) => minutes.some((at) => isInAlarm(lines, alarm, at, madeAt)))
    .map(({ AlarmName }) => AlarmName.split('.')[1]);
}

/** A graph's lines by label, over the minute that ends at `end`. */
export function graph(lines, { metrics }, end) {
  const values = {};
  const drawn = {};
  for (const row of metrics.filter(([first]) => typeof first === 'string')) {
    const { id, label, stat, period } = row.at(-1);
    const [namespace, name, ...pairs] = row.slice(0, -1);
    const dimensions = Object.fromEntries(
      pairs.flatMap((key, index) => (index % 2 ? [] : [[key, pairs[index + 1]]])),
    );
    const value = datapoint(
      lines,
      { namespace, name, dimensions, statistic: stat, periodMs: period * SECOND },
      end,
    );
    if (id) values[id] = value;
    else drawn[label ?? name] = value;
  }
  for (const [{ label, expression }] of metrics.filter(([first]) => first.expression)) {
    const terms = expression.split(' + ').map((term) => values[/^FILL\((\w+), 0\)$/.exec(term)[1]] ?? 0);
    drawn[label] = STATISTICS.Sum(terms);
  }
  return drawn;
}

const field = (line, path) =>
  path === '@timestamp' ? line.loggedAt : path.split('.').reduce((value, key) => value?.[key], line);

/** Runs the few commands of Logs Insights that the dashboard uses, and throws on any other. */
export function query(lines, { query: text }) {
  let columns;
  let rows = lines;
  for (const command of text
    .replaceAll('`', '')
    .split(/\s*\| /)
    .slice(1)) {
    const [, verb, rest] = /^(fields|filter|sort|dedup|limit) (.*)$/.exec(command);
    if (verb === 'fields') columns = rest.split(', ');
    if (verb === 'filter') {
      const [, key, wanted] = /^(\w+) (?:=|in) (.*)$/.exec(rest);
      rows = rows.filter((line) => [JSON.parse(wanted)].flat().includes(line[key]));
    }
    if (verb === 'sort') rows = { '@timestamp desc': rows.toReversed() }[rest];
    if (verb === 'dedup')
      rows = rows.filter((line, index, all) => all.findIndex((one) => one[rest] === line[rest]) === index);
    if (verb === 'limit') rows = rows.slice(0, Number(rest));
  }
  return rows.map((line) => Object.fromEntries(columns.map((column) => [column, field(line, column)])));
}

/** Whether a subscription's pattern, a choice of equalities, takes a line. */
export function subscribes(pattern, line) {
  return pattern
    .slice(2, -2)
    .split(' || ')
    .map((term) => /^\(\$\.(\w+) = "(\w+)"\)$/.exec(term))
    .some(([, key, value]) => line[key] === value);
}

/** Whether an EventBridge pattern of exact values matches. A rule on a schedule has none. */
export function matches(pattern, event) {
  if (pattern === undefined) return false;
  return Object.entries(pattern).every(([key, wanted]) =>
    Array.isArray(wanted)
      ? [event[key]].flat().some((value) => wanted.includes(value))
      : matches(wanted, event[key]),
  );
}
