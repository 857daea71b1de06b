import { CfnParameter, Stack, Token } from 'aws-cdk-lib';
import { CfnNetworkInterfaceAttachment, CfnVPCGatewayAttachment } from 'aws-cdk-lib/aws-ec2';
import type { Construct } from 'constructs';
import { IDS_RESOURCE, type IdsProperties, idsIn } from '../aws/setup/resources.ts';
import { nameOf, resourceBehind } from './app-network.ts';
import { setupResource } from './functions.ts';
import { hashOf } from './hash.ts';
import { membersOf, type ShardLayout } from './layout.ts';
import type { Member } from './member.ts';
import type { Site } from './site.ts';
import { resourcesIn } from './synthesis.ts';

/** Has setup look for what the groups name, before any endpoint or watcher is made. */
export function checkIdsFirst({ controller, vpc, setup, network }: Site, shards: ShardLayout[]): void {
  const resources = resourcesIn(Stack.of(controller));
  const gateways = resources
    .filter((one) => one instanceof CfnVPCGatewayAttachment)
    .filter((one) => one.internetGatewayId && nameOf(one.vpcId) === nameOf(vpc.vpcId));
  const addsInterfaces = resources.some((one) => one instanceof CfnNetworkInterfaceAttachment);
  // A `via` address may come with an interface that the app attaches, or with whatever the group waits for.
  const isCheckable = ({ scope }: Member, id: string) =>
    id.split('@').every((part) => mayBeMistyped(controller, part)) &&
    !(id.includes('@') && (addsInterfaces || scope.node.dependencies.length > 0));
  for (const shard of shards) {
    const groups = membersOf(shard)
      .map((member) => {
        const ids = idsIn(member.config).filter((id) => isCheckable(member, id));
        return [member.name, ids.join()] as const;
      })
      .filter(([, ids]) => ids !== '');
    if (groups.length === 0) continue;
    const properties: IdsProperties = { VpcId: vpc.vpcId, Groups: Object.fromEntries(groups) };
    // Named after its ids, so that a change makes a new one. A rollback then has nothing to check, and cannot fail.
    const digits = hashOf(JSON.stringify(Stack.of(controller).resolve(properties)), 8);
    const id = `IdsOfShard${shard.index}-${digits}`;
    const check = setupResource(controller, id, setup, IDS_RESOURCE, properties);
    const hasElasticIp = membersOf(shard).some(({ spec }) =>
      spec.addresses.some(({ elasticIp }) => elasticIp),
    );
    if (hasElasticIp)
      check.node.addDependency(...gateways.filter((one) => Stack.of(one) === Stack.of(controller)));
    network.node.addDependency(check);
  }
}

/** The id of a resource in the app is right, and that resource may itself be waiting for the controller. */
function mayBeMistyped(scope: Construct, id: string): boolean {
  if (!Token.isUnresolved(id)) return true;
  const source = resourceBehind(id);
  if (source) return source instanceof CfnParameter;
  const resolved = Stack.of(scope).resolve(id) as { 'Fn::ImportValue'?: unknown };
  return typeof resolved === 'string' || typeof resolved['Fn::ImportValue'] === 'string';
}
