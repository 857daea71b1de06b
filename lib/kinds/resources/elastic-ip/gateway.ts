/** EC2 attaches no Elastic IP in a VPC without an internet gateway. Both a deploy and `doctor` look for one. */
import {
  type Address,
  DescribeInternetGatewaysCommand,
  type DescribeInternetGatewaysResult,
} from '@aws-sdk/client-ec2';
import { filters } from '../../../sdk/ec2.ts';

/** Wavelength's and Outposts' addresses have gateways of their own kinds. */
export function needsGateway({ CarrierIp, CustomerOwnedIp }: Address): boolean {
  return !CarrierIp && !CustomerOwnedIp;
}

export function listGateways(vpcId: string, NextToken: string | undefined): DescribeInternetGatewaysCommand {
  return new DescribeInternetGatewaysCommand({
    Filters: filters({ 'attachment.vpc-id': [vpcId] }),
    NextToken,
  });
}

export function showsGateway(pages: DescribeInternetGatewaysResult[]): boolean {
  return pages.some(({ InternetGateways = [] }) => InternetGateways.length > 0);
}

export function noGateway(vpcId: string, allocationId: string) {
  return {
    problem: `${vpcId} has no internet gateway, so EC2 would refuse to attach ${allocationId} to any node.`,
    remedy: 'Attach one to the VPC, or use a private IP, a route or a name.',
  };
}
