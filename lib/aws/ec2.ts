import { EC2Client } from '@aws-sdk/client-ec2';
import { SECOND } from '../core/time.ts';
import { clientSettings } from './call.ts';

export type Ec2Client = Pick<EC2Client, 'send'>;

export const EC2_DEADLINE = 5 * SECOND;

export function ec2Client(): EC2Client {
  return new EC2Client(clientSettings(EC2_DEADLINE));
}
