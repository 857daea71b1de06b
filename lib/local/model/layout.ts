import type { VpcEndpoint } from '@aws-sdk/client-ec2';

/** What a VPC is made of besides instances and route tables. It carries no packets here, and is only described. */
export class Layout {
  readonly subnets = new Map<string, { vpcId: string; zone: string }>();
  /** The subnet of each. */
  readonly natGateways = new Map<string, string>();
  readonly endpoints: VpcEndpoint[] = [];
}
