import type { Route53Client } from '@aws-sdk/client-route-53';
import type { SNSClient } from '@aws-sdk/client-sns';
import type { Clock, Random } from '../base/time.ts';
import type { Ec2Client } from '../sdk/ec2.ts';
import type { Retrier } from '../sdk/retrier.ts';
import type { Store } from '../store/store.ts';

export interface SetupPorts {
  clock: Clock;
  random: Random;
  store: Store;
  ec2: Ec2Client;
  route53: Pick<Route53Client, 'send'>;
  sns: Pick<SNSClient, 'send'>;
  audience: { controller: string; topicArn: string | undefined };
  log: Record<'info' | 'warn' | 'error', (message: string) => void>;
}

/** The ports, for the length of one invocation. */
export interface Setup extends SetupPorts {
  retrier: Retrier;
}
