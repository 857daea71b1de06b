import { Aws, Duration, Stack } from 'aws-cdk-lib';
import { type OnEventOptions, Rule } from 'aws-cdk-lib/aws-events';
import { PolicyStatement, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import { FilterPattern, type ILogGroup, SubscriptionFilter } from 'aws-cdk-lib/aws-logs';
import { LambdaDestination } from 'aws-cdk-lib/aws-logs-destinations';
import { type ITopic, Subscription, SubscriptionProtocol, Topic } from 'aws-cdk-lib/aws-sns';
import { Construct } from 'constructs';
import { LINE_TYPES, SERVICE, SNS_KEY, SNS_KEY_REFUSAL, TOLD } from '../notifier/signals.ts';
import { bundledFunction, functionRole, type FunctionContext } from './functions.ts';
import { atSynthesis } from './synthesis.ts';
import { PropsError } from './validation.ts';

const KEY_ACTIONS = ['kms:Decrypt', 'kms:GenerateDataKey'];
const OWN_ACCOUNT = { StringEquals: { 'aws:SourceAccount': Aws.ACCOUNT_ID } };

/** Turns log lines into messages and events, outside the VPC and off the failover path. */
export class Notifications extends Construct {
  readonly topic: ITopic | undefined;
  readonly notifier: LambdaFunction;

  constructor(
    scope: Construct,
    id: string,
    functionContext: FunctionContext,
    props: { alarmTopic?: ITopic; alarmEmail?: string },
  ) {
    super(scope, id);
    const { alarmTopic: topic, alarmEmail: email } = props;
    // Not encrypted: CloudWatch cannot use SNS's own key, and a key of ours would cost $1 a month to hide a few names.
    this.topic = topic ?? (email ? new Topic(this, 'Topic', { enforceSSL: true }) : undefined);
    if (this.topic) this.#admitAlarms(this.topic);
    if (this.topic && email) {
      new Subscription(this, 'Email', {
        topic: this.topic,
        protocol: SubscriptionProtocol.EMAIL,
        endpoint: email,
      });
    }
    this.notifier = bundledFunction(this, 'Notifier', 'notifier', functionContext, {
      description: `Understudy ${functionContext.controllerName}: sends notifications and events`,
      role: functionRole(this, 'Role', functionContext, 'none', this.#statements(functionContext)),
      timeout: Duration.minutes(1),
      environment: this.environment,
    });
  }

  get importedTopic(): ITopic | undefined {
    return this.topic instanceof Topic ? undefined : this.topic;
  }

  get environment(): Record<string, string> {
    return this.topic ? { UNDERSTUDY_TOPIC: this.topic.topicArn } : {};
  }

  follow(logGroup: ILogGroup): void {
    new SubscriptionFilter(this, 'Watchers', {
      logGroup,
      destination: new LambdaDestination(this.notifier),
      filterPattern: FilterPattern.any(
        ...LINE_TYPES.map((type) => FilterPattern.stringValue('$.type', '=', type)),
      ),
    });
  }

  /** Lets CloudWatch publish to the topic. For an imported topic or key, these calls change nothing. */
  #admitAlarms(topic: ITopic): void {
    const principals = [new ServicePrincipal('cloudwatch.amazonaws.com')];
    const statement = (actions: string[], resource: string) =>
      new PolicyStatement({ principals, actions, resources: [resource], conditions: OWN_ACCOUNT });
    if (topic.masterKey?.keyArn.endsWith(SNS_KEY))
      throw new PropsError(this, `alarmTopic: ${SNS_KEY_REFUSAL}`);
    if (topic.fifo)
      throw new PropsError(this, 'alarmTopic: alarms cannot publish to a FIFO topic; give a standard one');
    topic.masterKey?.addToResourcePolicy(statement(['kms:Decrypt', 'kms:GenerateDataKey*'], '*'), true);
    // Only add to an existing policy. A new one would replace the default policy, which already admits alarms and
    // whatever else the user relies on.
    atSynthesis(this, () => {
      if (topic.node.tryFindChild('Policy'))
        topic.addToResourcePolicy(statement(['sns:Publish'], topic.topicArn));
    });
  }

  #statements({ table }: FunctionContext): PolicyStatement[] {
    const stack = Stack.of(this);
    const statements = [
      new PolicyStatement({
        actions: ['dynamodb:GetItem', 'dynamodb:PutItem'],
        resources: [table.tableArn],
        conditions: { 'ForAllValues:StringEquals': { 'dynamodb:LeadingKeys': [TOLD] } },
      }),
      new PolicyStatement({
        actions: ['events:PutEvents'],
        resources: [stack.formatArn({ service: 'events', resource: 'event-bus', resourceName: 'default' })],
        conditions: { StringEquals: { 'events:source': SERVICE } },
      }),
    ];
    return [...statements, ...this.publishing()];
  }

  /** What a function needs to publish to the topic. */
  publishing(): PolicyStatement[] {
    const { topic } = this;
    if (!topic) return [];
    const publish = new PolicyStatement({ actions: ['sns:Publish'], resources: [topic.topicArn] });
    if (topic instanceof Topic && !topic.masterKey) return [publish];
    // The key of an imported topic is not known.
    const encrypt = new PolicyStatement({
      actions: KEY_ACTIONS,
      resources: [
        Stack.of(this).formatArn({ service: 'kms', account: '*', resource: 'key', resourceName: '*' }),
      ],
      conditions: { StringEquals: { 'kms:EncryptionContext:aws:sns:topicArn': topic.topicArn } },
    });
    return [publish, encrypt];
  }
}

/** A rule for the notifier's events of one type, whose detail has one of the given values in each field. */
export function ruleFor(
  scope: Construct,
  id: string,
  detailType: string,
  detail: Record<string, string[]>,
  { target, eventPattern, ...options }: OnEventOptions = {},
): Rule {
  const rule = new Rule(scope, id, {
    ...options,
    eventPattern: { source: [SERVICE], detailType: [detailType], detail },
  });
  rule.addEventPattern(eventPattern);
  rule.addTarget(target);
  return rule;
}
