import { type CustomResource, Fn, Stack } from 'aws-cdk-lib';
import type { OnEventOptions, Rule } from 'aws-cdk-lib/aws-events';
import { type IRole, Policy } from 'aws-cdk-lib/aws-iam';
import { CfnDocument } from 'aws-cdk-lib/aws-ssm';
import { Construct } from 'constructs';
import { CONDITION_CHANGE, GROUP_EVENT } from '../aws/notify/signals.ts';
import {
  GROUP_RESOURCE,
  type GroupProperties,
  INTERFACES_RESOURCE,
  type InterfacesProperties,
} from '../aws/setup/resources.ts';
import type { GroupConfig, GroupSpec } from '../core/spec.ts';
import { followerDocument, guardDocument } from '../services/document.ts';
import { checkAddresses } from './address-checks.ts';
import { agentStatements } from './agent-grant.ts';
import type { FailoverController } from './controller.ts';
import { setupResource } from './functions.ts';
import type { FailoverGroupOptions } from './group-props.ts';
import { ruleFor } from './notifications.ts';
import { ec2Arn } from './permissions.ts';
import { keepAddresses } from './retention.ts';
import { PropsError } from './validation.ts';

export interface RawFailoverGroupProps extends FailoverGroupOptions {
  /** The keys of a group in understudy.yaml, as plain data. Ids may be tokens. */
  readonly config: { readonly [key: string]: unknown };
}

/** A group given as understudy.yaml has it. FailoverGroup is this with typed props. */
export class RawFailoverGroup extends Construct {
  readonly groupName: string;
  readonly controller: FailoverController;
  readonly #nodes: GroupConfig['nodes'];
  readonly #deployment: CustomResource;

  constructor(scope: Construct, id: string, props: RawFailoverGroupProps) {
    super(scope, id);
    const { controller, groupName = id } = props;
    this.controller = controller;
    this.groupName = groupName;
    if (Stack.of(this) !== Stack.of(controller)) {
      throw new PropsError(
        this,
        "the watchers' policy must name this group; put it in its controller's stack",
      );
    }
    const spec = controller._roster.admit(this, groupName, props.config);
    const config = props.config as GroupConfig;
    const instanceIds = Object.values(config.nodes).map(({ instanceId }) => instanceId);
    const document = spec.service && this.#document('Document', '', this.#content(spec));
    const followers = spec.followers && {
      tag: spec.followers.tag,
      document: this.#document('FollowerDocument', '-followers', followerDocument(spec.followers)),
    };

    const policies = controller._permissions.allow(this, {
      group: groupName,
      methods: spec.fencing.methods,
      document,
      followers,
      instanceIds,
      addresses: config.addresses ?? [],
      interfaceArns: () => this.#interfaceArns(instanceIds, config),
    });
    const deployment = this.#resource('Deployment', GROUP_RESOURCE, {
      Group: groupName,
      Config: asText(config),
      Document: document,
      FollowerDocument: followers?.document,
      QuarantineGroupId: controller.quarantine.securityGroupId,
      WatcherGroupId: controller._watcherGroup.securityGroupId,
      WatchersPath: controller._network.admit(this, config),
    } satisfies GroupProperties);
    deployment.node.addDependency(...policies, controller._outlivesGroups);
    this.#nodes = config.nodes;
    this.#deployment = deployment;
    checkAddresses(this, controller._permissions.vpc, config.addresses ?? []);
    keepAddresses(config, controller._removalPolicy);
  }

  /** Permits `understudy agent` on the nodes that have this role: those named, or else all. */
  grantAgent(role: IRole, ...nodes: string[]): void {
    const instanceIds = (nodes.length > 0 ? nodes : Object.keys(this.#nodes)).map((node) => {
      const instanceId = this.#nodes[node]?.instanceId;
      if (instanceId === undefined) throw new PropsError(this, `grantAgent: there is no node ${node}`);
      return instanceId;
    });
    // A policy of its own is removed only after the deployment has waited for the agents to let go.
    const id = `Agent${role.node.addr.slice(-8)}`;
    const earlier = this.node.tryFindChild(id);
    const policy = earlier instanceof Policy ? earlier : new Policy(this, id, { roles: [role] });
    policy.addStatements(...agentStatements(this.controller.table, this.groupName, instanceIds));
    this.#deployment.node.addDependency(policy);
  }

  /** Matches every entry of the group's history. */
  onEvent(id: string, options?: OnEventOptions): Rule {
    return ruleFor(this, id, GROUP_EVENT, this.#ownEvents, options);
  }

  /** Matches when a takeover has finished. The event's `node` is the new active. */
  onTakeover(id: string, options?: OnEventOptions): Rule {
    return ruleFor(this, id, GROUP_EVENT, { ...this.#ownEvents, kind: ['settled'] }, options);
  }

  /** Matches when the group enters or leaves a condition. */
  onConditionChange(id: string, options?: OnEventOptions): Rule {
    return ruleFor(this, id, CONDITION_CHANGE, this.#ownEvents, options);
  }

  get #ownEvents() {
    return { controller: [this.controller.controllerName], group: [this.groupName] };
  }

  /** A new version under the same name, so that the watchers' permission never lapses. */
  #document(id: string, suffix: string, content: object): string {
    return new CfnDocument(this, id, {
      name: `understudy-${this.controller.controllerName}-${this.groupName}-${this.node.addr.slice(-8)}${suffix}`,
      documentType: 'Command',
      targetType: '/AWS::EC2::Instance',
      updateMethod: 'NewVersion',
      content,
    }).ref;
  }

  #content(spec: GroupSpec): object {
    try {
      return guardDocument(spec);
    } catch (error) {
      throw error instanceof RangeError ? new PropsError(this, `service: ${error.message}`) : error;
    }
  }

  #interfaceArns(InstanceIds: string[], config: GroupConfig): string[] {
    const properties: InterfacesProperties = {
      InstanceIds,
      ArnPrefix: ec2Arn(this, 'network-interface', ''),
    };
    // CloudFormation asks again only when a property changes, so let any change to the group be one.
    const lookup = this.#resource('Interfaces', INTERFACES_RESOURCE, {
      ...properties,
      Config: asText(config),
    });
    return Fn.split(',', lookup.getAttString('Arns'));
  }

  #resource(id: string, resourceType: string, properties: Record<string, unknown>): CustomResource {
    return setupResource(this, id, this.controller._setup, resourceType, properties);
  }
}

/** JSON in ASCII, in which CloudFormation finds no `{{resolve:...}}` to expand. */
function asText(config: GroupConfig): string {
  const escape = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(config).replace(/(?<=\{)\{|[^ -~]/g, escape);
}
