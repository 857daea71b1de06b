import type { RemovalPolicy } from 'aws-cdk-lib';
import { CfnEIP } from 'aws-cdk-lib/aws-ec2';
import type { GroupConfig } from '../core/spec.ts';
import { resourceBehind } from './app-network.ts';

/** An Elastic IP that the app makes for a group outlives it, as clients' allow-lists do, unless the user chose. */
export function keepAddresses({ addresses = [] }: GroupConfig, removalPolicy: RemovalPolicy): void {
  for (const { elasticIp } of addresses) {
    const address = resourceBehind(elasticIp);
    if (address instanceof CfnEIP && !address.cfnOptions.deletionPolicy)
      address.applyRemovalPolicy(removalPolicy);
  }
}
