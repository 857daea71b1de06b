/** A few groups, each with its own resources, in the controller's stack. */
import type { Construct } from 'constructs';
import { listGroups } from './group-list.ts';
import type { DocumentContent, Member } from './member.ts';
import { actionsOfAll } from './permissions.ts';
import type { Packing } from './policy-room.ts';
import {
  commandDocument,
  commonPolicy,
  groupResource,
  groupsPolicy,
  lookUpInterfaces,
  type Site,
} from './site.ts';
import { ec2Arn, type Placed, statementsFor } from './statements.ts';

export function deployInPlace(site: Site, packing: Packing): void {
  const { permissions, watchers } = site;
  const policies = packing.map((batches) => batches.flatMap(({ members }) => members));
  const common = commonPolicy(site, permissions, watchers.role, actionsOfAll(policies.flat()));
  const prefix = ec2Arn(permissions, 'network-interface', '');
  const deployments: Construct[] = [];
  for (const [slot, members] of policies.entries()) {
    if (members.length === 0) continue;
    const groups = members.map((member) => withOwnDocuments(site, member));
    const statements = groups.flatMap((group) =>
      statementsFor(permissions, [group], () => lookUpInterfaces(site, group.member.scope, [group], prefix)),
    );
    const policy = groupsPolicy(permissions, `Groups${slot}`, watchers.role, statements);
    for (const group of groups) {
      const { scope, needs } = group.member;
      const deployment = groupResource(site, scope, group);
      deployment.node.addDependency(policy, common, site.outlivesGroups, ...needs);
      deployments.push(deployment);
    }
  }
  listGroups(site, policies.flat(), deployments);
}

function withOwnDocuments({ surroundings }: Site, member: Member): Placed {
  const { scope, name } = member;
  const stem = `understudy-${surroundings.controllerName}-${name}-${scope.node.addr.slice(-8)}`;
  const make = (id: string, suffix: string, content: DocumentContent | undefined) =>
    content && commandDocument(scope, id, stem + suffix, content).ref;
  return {
    member,
    document: make('Document', '', member.document),
    followerDocument: make('FollowerDocument', '-followers', member.followerDocument),
  };
}
