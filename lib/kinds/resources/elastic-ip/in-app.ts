import { type CfnResource, Stack } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import { isSameId, resourceBehind } from '../../../base/cdk-tokens.ts';
import type { AddressInApp, GroupInApp } from '../common/in-app.ts';

export const elasticIpInApp: AddressInApp<string> = {
  rivalTypes: /^AWS::EC2::(EIP|NatGateway)/,
  remedyFor: (allocationId, rival) =>
    attaches(rival, allocationId) ? 'leave the Elastic IP unattached in the template' : undefined,
  prepare(allocationId, group) {
    const address = resourceBehind(allocationId);
    // An Elastic IP that the app makes for a group outlives it, as clients' allow-lists do, unless the user chose.
    if (address instanceof ec2.CfnEIP && !address.cfnOptions.deletionPolicy)
      address.applyRemovalPolicy(group.removalPolicy);
    followGateway(allocationId, group);
  },
};

function attaches(resource: CfnResource, allocationId: string): boolean {
  if (resource instanceof ec2.CfnEIP)
    return resource.instanceId !== undefined && resourceBehind(allocationId) === resource;
  if (resource instanceof ec2.CfnNatGateway) return isSameId(allocationId, resource.allocationId);
  return (
    resource instanceof ec2.CfnEIPAssociation && isSameId(allocationId, resource.allocationId ?? resource.eip)
  );
}

/**
 * EC2 attaches an Elastic IP only while the VPC has an internet gateway, and will not detach the gateway while an
 * instance has one. No template shows where a group's address is, so CloudFormation has to be told the order.
 */
function followGateway(allocationId: string, { vpc, instanceIds, needs }: GroupInApp): void {
  const attachment = vpc.node.children
    .filter((one) => one instanceof ec2.CfnVPCGatewayAttachment)
    .find(({ internetGatewayId }) => internetGatewayId);
  if (!attachment) return;
  needs.push(attachment);
  for (const resource of [allocationId, ...instanceIds].map(resourceBehind)) {
    const isOwn = resource instanceof ec2.CfnEIP || resource instanceof ec2.CfnInstance;
    // Between stacks, a new dependency could make a cycle.
    if (isOwn && Stack.of(resource) === Stack.of(attachment)) resource.node.addDependency(attachment);
  }
}
