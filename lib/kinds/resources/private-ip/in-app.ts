import type { CfnResource } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import { resolvedIn } from '../../../base/cdk-tokens.ts';
import type { AddressInApp } from '../common/in-app.ts';

export const privateIpInApp: AddressInApp<string> = {
  rivalTypes: /^AWS::EC2::(NetworkInterface|Instance)$/,
  remedyFor: (ip, rival) =>
    assigns(rival, ip) ? 'leave that private address out of the template' : undefined,
};

function assigns(resource: CfnResource, ip: string): boolean {
  const addresses =
    (resource instanceof ec2.CfnNetworkInterface && [
      resource.privateIpAddress,
      resource.privateIpAddresses,
    ]) ||
    (resource instanceof ec2.CfnInstance && [resource.privateIpAddress, resource.networkInterfaces]);
  return JSON.stringify(resolvedIn(resource, addresses)).includes(JSON.stringify(ip));
}
