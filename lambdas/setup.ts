import { Logger } from '@aws-lambda-powertools/logger';
import { Route53Client } from '@aws-sdk/client-route-53';
import { SNSClient } from '@aws-sdk/client-sns';
import type { Context } from 'aws-lambda';
import { SECOND, systemClock as clock, systemRandom as random } from '../lib/base/time.ts';
import { ec2Client } from '../lib/sdk/ec2.ts';
import { handleSetup, type SetupEvent } from '../lib/setup/handler.ts';
import { DynamoStore, tableClient } from '../lib/store/dynamodb.ts';

const TABLE_DEADLINE = 5 * SECOND;

const ports = {
  clock,
  random,
  // Without its table, a request fails and is answered; a throw here would leave CloudFormation waiting.
  store: new DynamoStore(
    tableClient(TABLE_DEADLINE),
    process.env.UNDERSTUDY_TABLE ?? '',
    clock,
    TABLE_DEADLINE,
  ),
  ec2: ec2Client(),
  route53: new Route53Client(),
  sns: new SNSClient(),
  audience: { controller: process.env.UNDERSTUDY_CONTROLLER ?? '', topicArn: process.env.UNDERSTUDY_TOPIC },
  log: new Logger({ serviceName: 'understudy' }),
};

export function handler(event: SetupEvent, context: Context): Promise<void> {
  return handleSetup(ports, event, context.getRemainingTimeInMillis());
}
