import { Stack } from 'aws-cdk-lib';
import { CfnEIP, CfnInstance, CfnVPCGatewayAttachment, type IVpc } from 'aws-cdk-lib/aws-ec2';
import { resourceBehind } from './app-network.ts';
import type { Member } from './member.ts';

/**
 * EC2 attaches an Elastic IP only while the VPC has an internet gateway, and will not detach the gateway while an
 * instance has one. No template shows where a group's address is, so CloudFormation has to be told the order.
 */
export function followGateway({ config: { addresses = [] }, instanceIds, needs }: Member, vpc: IVpc): void {
  const elasticIps = addresses.flatMap(({ elasticIp }) => elasticIp ?? []);
  const attachment = vpc.node.children
    .filter((one) => one instanceof CfnVPCGatewayAttachment)
    .find(({ internetGatewayId }) => internetGatewayId);
  if (elasticIps.length === 0 || !attachment) return;
  needs.push(attachment);
  for (const resource of [...elasticIps, ...instanceIds].map(resourceBehind)) {
    const isOwn = resource instanceof CfnEIP || resource instanceof CfnInstance;
    // Between stacks, a new dependency could make a cycle.
    if (isOwn && Stack.of(resource) === Stack.of(attachment)) resource.node.addDependency(attachment);
  }
}
