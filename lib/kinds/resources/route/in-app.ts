import { Token } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import { isSameId } from '../../../base/cdk-tokens.ts';
import { asRange, isUnroutable } from '../../../base/cidr.ts';
import type { AddressInApp } from '../common/in-app.ts';
import type { RouteSpec } from './definition.ts';

/** What a lookup gives until the CDK CLI has made it. */
const PLACEHOLDER_VPC = 'vpc-12345';

export const routeInApp: AddressInApp<RouteSpec> = {
  rivalTypes: /^AWS::EC2::Route$/,
  remedyFor({ destination, routeTableIds }, rival) {
    const isOurs =
      rival instanceof ec2.CfnRoute &&
      rival.destinationCidrBlock === asRange(destination) &&
      routeTableIds.some((id) => isSameId(id, rival.routeTableId));
    return isOurs
      ? 'leave the route for Understudy to create (a subnet of type PRIVATE_ISOLATED has none)'
      : undefined;
  },
  problems({ destination }, vpc) {
    const range = rangeOf(vpc);
    if (!range || Token.isUnresolved(range) || !isUnroutable(asRange(destination), range)) return [];
    return [
      `${destination} lies in the VPC's own range ${range}, where EC2 refuses such a route; ` +
        'choose an address outside it, or use privateIp if the nodes share a subnet',
    ];
  },
};

function rangeOf(vpc: ec2.IVpc): string | undefined {
  const { defaultChild } = vpc.node;
  if (defaultChild instanceof ec2.CfnVPC) return defaultChild.cidrBlock;
  try {
    return vpc.vpcId === PLACEHOLDER_VPC ? undefined : vpc.vpcCidrBlock;
  } catch {
    // It was imported without its range.
    return undefined;
  }
}
