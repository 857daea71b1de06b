import { DescribeAddressesCommand } from '@aws-sdk/client-ec2';
import { CloudError } from '../../core/cloud.ts';
import type { Deployment } from '../../core/deployment.ts';
import { listGateways, needsGateway, noGateway, showsGateway } from '../addresses/gateway.ts';
import type { Setup } from './context.ts';

/** Refuses an Elastic IP that could never be attached. One that is deployed already passes, or no rollback could. */
export async function checkGateway(
  setup: Setup,
  next: Deployment,
  last: Deployment | undefined,
): Promise<void> {
  const { ec2, patience } = setup;
  const [added] = elasticIpsOf(next).filter((id) => !last || !elasticIpsOf(last).includes(id));
  const vpcId = Object.values(next.hosts).find((host) => host.vpcId)?.vpcId;
  if (added === undefined || vpcId === undefined) return;
  // Patiently, since the same stack may be attaching one just now.
  await patience.retry(async () => {
    if (await hasGateway(setup, vpcId)) return;
    const command = new DescribeAddressesCommand({ AllocationIds: [added] });
    const reply = await patience.call('DescribeAddresses', (options) => ec2.send(command, options));
    if (!needsGateway(reply?.Addresses?.[0] ?? {})) return;
    const { problem, remedy } = noGateway(vpcId, added);
    throw new CloudError('rejected', `${problem} ${remedy}`);
  });
}

export async function hasGateway({ ec2, patience }: Setup, vpcId: string): Promise<boolean> {
  const pages = await patience.pages('DescribeInternetGateways', (token, options) =>
    ec2.send(listGateways(vpcId, token), options),
  );
  return showsGateway(pages);
}

function elasticIpsOf({ config }: Deployment): string[] {
  return (config.addresses ?? []).flatMap(({ elasticIp }) => elasticIp ?? []);
}
