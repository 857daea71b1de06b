import { AspectPriority, Aspects } from 'aws-cdk-lib';
import type { Construct } from 'constructs';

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
