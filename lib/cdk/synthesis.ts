import { AspectPriority, Aspects, CfnResource } from 'aws-cdk-lib';
import { Construct, type IConstruct } from 'constructs';

/** Runs once, when the app is complete, so that the order in which its constructs were made does not matter. */
export function atSynthesis(scope: Construct, work: () => void): void {
  let done = false;
  const visit = () => {
    if (done) return;
    done = true;
    work();
  };
  Aspects.of(scope).add({ visit }, { priority: AspectPriority.MUTATING });
}

export function resourcesIn(scope: IConstruct): CfnResource[] {
  return scope.node.findAll().filter((one) => CfnResource.isCfnResource(one));
}

/** A parent for constructs that are named after groups. */
export function groupScope(scope: Construct): Construct {
  const groups = new Construct(scope, 'Groups');
  // The CDK would take a group called Default or Resource for its default child, and refuse to have both.
  groups.node.defaultChild = groups;
  return groups;
}
