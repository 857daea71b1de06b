import { DescribeAddressesCommand } from '@aws-sdk/client-ec2';
import { CloudError } from '../../../base/errors.ts';
import type { Account, AddressAdapter, IdCheck } from '../common/adapter.ts';
import { listGateways, needsGateway, noGateway, showsGateway } from './gateway.ts';
import { ElasticIp } from './mover.ts';

export const elasticIpAdapter: AddressAdapter<string> = {
  mover: ({ calls, clock }) => new ElasticIp(calls, clock),
  idCheck: { form: /^eipalloc-/, check: checkElasticIps },
  checkAdded: checkGateway,
};

async function checkElasticIps(account: Account, ids: string[], vpcId: string): ReturnType<IdCheck> {
  const { ec2, retrier } = account;
  const command = new DescribeAddressesCommand({});
  const reply = await retrier.call('DescribeAddresses', (options) => ec2.send(command, options));
  const isAttachable = await hasGateway(account, vpcId);
  return ids.flatMap((id): [string, string][] => {
    const address = reply?.Addresses?.find(({ AllocationId }) => AllocationId === id);
    if (!address) return [[id, 'does not exist in this account and region; correct elasticIp']];
    if (isAttachable || !needsGateway(address)) return [];
    const remedy = 'attach one, or use a private IP, a route or a name';
    return [[id, `cannot be attached to a node, since ${vpcId} has no internet gateway; ${remedy}`]];
  });
}

/** It tries for a while, since the same stack may be attaching a gateway just now. */
function checkGateway(account: Account, allocationId: string, vpcId: string): Promise<void> {
  const { ec2, retrier } = account;
  return retrier.retry(async () => {
    if (await hasGateway(account, vpcId)) return;
    const command = new DescribeAddressesCommand({ AllocationIds: [allocationId] });
    const reply = await retrier.call('DescribeAddresses', (options) => ec2.send(command, options));
    if (!needsGateway(reply?.Addresses?.[0] ?? {})) return;
    const { problem, remedy } = noGateway(vpcId, allocationId);
    throw new CloudError('rejected', `${problem} ${remedy}`);
  });
}

async function hasGateway({ ec2, retrier }: Account, vpcId: string): Promise<boolean> {
  const pages = await retrier.pages('DescribeInternetGateways', (token, options) =>
    ec2.send(listGateways(vpcId, token), options),
  );
  return showsGateway(pages);
}
