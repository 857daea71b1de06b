import { evaluate, functionWith, ofType, withController } from '../cdk/harness.ts';

/** The monitoring that a controller deploys, as CloudFormation would fill it in. */
export function monitoring(controllerName, more = () => {}) {
  const made = withController({ controllerName, alarmEmail: 'ops@example.com' });
  more(made);
  const template = made.template();
  const [{ DashboardBody }] = ofType(template, 'AWS::CloudWatch::Dashboard');
  const { widgets } = JSON.parse(evaluate(template, DashboardBody));
  return {
    template,
    alarms: ofType(template, 'AWS::CloudWatch::Alarm'),
    widget: (title) => widgets.find(({ properties }) => properties.title.startsWith(title)).properties,
    watchers: functionWith(template, { UNDERSTUDY_WATCHER: true }).map(
      ({ Environment }) => Environment.Variables.UNDERSTUDY_WATCHER,
    ),
  };
}
