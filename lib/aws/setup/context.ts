import type { Route53Client } from '@aws-sdk/client-route-53';
import type { SNSClient } from '@aws-sdk/client-sns';
import type { Clock, Random } from '../../core/time.ts';
import type { Store } from '../../election/store.ts';
import type { Ec2Client } from '../ec2.ts';
import type { Patience } from './patience.ts';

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
  patience: Patience;
}
