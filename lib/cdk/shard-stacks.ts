/**
 * Many groups, in a nested stack for each shard. CloudFormation creates before it deletes, and deletes only once
 * the whole deploy or its rollback has passed. So whatever a group's move depends on is replaced, never updated.
 */
import { NestedStack, Stack } from 'aws-cdk-lib';
import { type Alarm, Dashboard } from 'aws-cdk-lib/aws-cloudwatch';
import { Construct, Dependable, type IConstruct, type IDependable } from 'constructs';
import { listGroups } from './group-list.ts';
import { groupScope } from './group-scope.ts';
import { hashOf } from './hash.ts';
import { membersOf, type ShardLayout } from './layout.ts';
import { passedLimits, tooManyResources } from './limits.ts';
import type { Member } from './member.ts';
import { actionsOfAll } from './permissions.ts';
import type { Batch } from './policy-room.ts';
import { SharedDocuments } from './shared-documents.ts';
import { commonPolicy, groupResource, groupsPolicy, lookUpInterfaces, type Site } from './site.ts';
import { statementsFor } from './statements.ts';
import { resourcesIn } from './synthesis.ts';
import { PropsError } from './validation.ts';
import { Watchers } from './watchers.ts';

/** Stacks deployed at a time. Each group holds a Lambda while it waits for its turn, and watchers need some too. */
const LANES = 2;

/** Returns the alarms of the shards beyond the first. */
export function deployInShards(site: Site, shards: ShardLayout[]): Alarm[] {
  const { controller, permissions, watchers } = site;
  refuse(controller, passedLimits(shards, site.subnets.length));
  // An instance may depend on the controller, so that must not take in the shards, nor what shows their alarms.
  const dependencyRoots = controller.node.children.filter((child) => !(child instanceof Dashboard));
  Dependable.implement(controller, { dependencyRoots });
  const members = shards.flatMap(membersOf);
  const documents = new SharedDocuments(site, members);
  // Every role gets those of all groups, so that a move changes none.
  const actions = new Set([...actionsOfAll(members)].sort());
  const common = commonPolicy(site, permissions, watchers.role, actions);
  const stacks = shards.map((shard) => new ShardStack(site, shard, documents, actions));
  for (const [position, stack] of stacks.entries()) {
    stack.watchers.countShards(shards.length);
    const earlier = stacks[position - LANES];
    stack.follow(site.network, site.outlivesGroups, common, ...(earlier ? [resourceOf(earlier)] : []));
  }
  // Only now, so that one group's dependency on another orders no stacks, which could make a cycle.
  for (const [group, deployment] of stacks.flatMap(({ deployments }) => [...deployments]))
    Dependable.implement(group, { dependencyRoots: [group, deployment] });
  listGroups(site, members, stacks.map(resourceOf));
  checkResources(controller);
  return stacks.flatMap(({ alarms }) => alarms);
}

/** A shard's groups and policies, and its watchers unless it is shard 0. */
class ShardStack extends NestedStack {
  readonly watchers: Watchers;
  readonly alarms: Alarm[] = [];
  /** By the group's own construct. */
  readonly deployments = new Map<Construct, Construct>();
  readonly #site: Site;
  readonly #documents: SharedDocuments;
  readonly #permissions: Construct;

  constructor(site: Site, shard: ShardLayout, documents: SharedDocuments, actions: Set<string>) {
    super(site.controller, `Shard${shard.index}`, { suppressTemplateIndentation: true });
    this.#site = site;
    this.#documents = documents;
    this.#permissions = new Construct(this, 'Permissions');
    this.watchers = site.watchers;
    const parts: Construct[] = [];
    if (shard.index > 0) {
      const { index, memoryMb } = shard;
      const { securityGroup } = site.watchers;
      this.watchers = new Watchers(this, 'Watchers', { ...site, shard: index, memoryMb, securityGroup });
      this.alarms.push(...site.alarms.forShard(new Construct(this, 'Alarms'), this.watchers));
      parts.push(
        ...this.watchers.functions,
        commonPolicy(site, this.#permissions, this.watchers.role, actions),
      );
    }
    const groups = groupScope(this);
    for (const batches of shard.packing.filter(({ length }) => length > 0)) {
      const policy = this.#policy(batches);
      for (const member of batches.flatMap(({ members }) => members)) {
        const scope = new Construct(groups, member.name);
        const deployment = groupResource(site, scope, documents.place(member), shard.index);
        deployment.node.addDependency(policy, ...parts);
        this.deployments.set(member.scope, deployment);
      }
    }
    const members = membersOf(shard);
    this.follow(...[...documents.stacksOf(members)].map(resourceOf), ...members.flatMap(needsOf));
  }

  /** Between whole stacks, which is cheaper to work out than between all their resources. */
  follow(...earlier: IDependable[]): void {
    resourceOf(this).node.addDependency(...earlier);
  }

  /** Named after its statements, so that a group keeps its old permissions until its old resource has gone. */
  #policy(batches: Batch[]): Construct {
    const prefix = this.formatArn({ service: 'ec2', region: '*', account: '*', resource: '*/' });
    const statements = batches.flatMap(({ members }) => {
      const batch = members.map((member) => this.#documents.place(member));
      const id = `Batch${hashOf(members.map(({ name }) => name).join(), 8)}`;
      return statementsFor(this, batch, () =>
        lookUpInterfaces(this.#site, new Construct(this.#permissions, id), batch, prefix),
      );
    });
    const id = `Groups${hashOf(JSON.stringify(this.resolve(statements)), 12)}`;
    return groupsPolicy(this.#permissions, id, this.watchers.role, statements);
  }
}

/** With what the user made the group, or a construct around it, depend on. */
function needsOf({ scope, needs }: Member): IConstruct[] {
  const { scopes } = scope.node;
  const withinStack = scopes.slice(scopes.indexOf(Stack.of(scope)) + 1);
  return [...needs, ...withinStack.flatMap(({ node }) => node.dependencies).flatMap(resourcesIn)];
}

function resourceOf(stack: NestedStack): Construct {
  return stack.nestedStackResource ?? stack;
}

/** The rest of the app counts too. */
function checkResources(controller: Construct): void {
  const [root = controller] = controller.node.scopes.filter((scope) => Stack.isStack(scope));
  refuse(controller, [...tooManyResources(resourcesIn(root).length)]);
}

function refuse(controller: Construct, problems: string[]): void {
  if (problems.length > 0) throw new PropsError(controller, ...problems);
}
