import { Stack } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { hashOf } from '../base/digest.ts';
import { GROUP_LIST_RESOURCE, type GroupListProperties } from '../setup/resources.ts';
import type { CheckedGroup } from './checked-group.ts';
import type { Foundation } from './foundation.ts';
import { setupResource } from './functions.ts';

/** Tells setup which groups there are: after they are all deployed, and before any is deleted. */
export function listGroups(
  { controller, setup }: Foundation,
  groups: CheckedGroup[],
  deployments: Construct[],
): void {
  const properties: GroupListProperties = {
    Groups: groups
      .map(({ name }) => name)
      .sort()
      .join(),
  };
  // The list is outside the controller, since a group may depend on the controller. Its id leaves out the stack's path,
  // as any logical id does.
  const path = controller.node.path.slice(Stack.of(controller).node.path.length);
  const id = `UnderstudyGroups${hashOf(path, 8)}`;
  setupResource(Stack.of(controller), id, setup, GROUP_LIST_RESOURCE, properties).node.addDependency(
    ...deployments,
  );
}
