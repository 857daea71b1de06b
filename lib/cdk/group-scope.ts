import { Construct } from 'constructs';

/** A parent for constructs that are named after groups. */
export function groupScope(scope: Construct): Construct {
  const groups = new Construct(scope, 'Groups');
  // The CDK would take a group called Default or Resource for its default child, and refuse to have both.
  groups.node.defaultChild = groups;
  return groups;
}
