import type { CfnResource, RemovalPolicy } from 'aws-cdk-lib';
import type { IVpc } from 'aws-cdk-lib/aws-ec2';
import type { Construct } from 'constructs';

/** What a kind of address asks of the CDK app around its group. Ids in `Config` may be tokens. */
export interface AddressInApp<Config> {
  /** The types of resource that could say where such an address is, and so let a deploy take it from the active. */
  rivalTypes: RegExp;
  /** What to do about a resource of such a type, if it does say so. */
  remedyFor(config: Config, rival: CfnResource): string | undefined;
  /** Other mistakes that only the whole app shows, each as a cause and then a remedy. */
  problems?(config: Config, vpc: IVpc): string[];
  /** Sets what must be set on the app's other resources, when the group is added. */
  prepare?(config: Config, group: GroupInApp): void;
}

export interface GroupInApp {
  vpc: IVpc;
  removalPolicy: RemovalPolicy;
  instanceIds: string[];
  /** What must exist before the group is deployed, and until it has been retired. A kind may add to it. */
  needs: Construct[];
}
