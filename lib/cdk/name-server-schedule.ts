import { Stack } from 'aws-cdk-lib';
import { CfnRule } from 'aws-cdk-lib/aws-events';
import { CfnPermission, type IFunction } from 'aws-cdk-lib/aws-lambda';
import { Construct } from 'constructs';
import { NAME_SERVER_CHECK_MINUTES, type NameServerCheck } from '../setup/resources.ts';

/** DHCP options can change without a deploy. Setup rechecks them, since watchers may not edit quarantine's rules. */
export class NameServerSchedule extends Construct {
  constructor(scope: Construct, id: string, setup: IFunction, check: Record<keyof NameServerCheck, string>) {
    super(scope, id);
    const rule = new CfnRule(this, 'Rule', {
      description: "Understudy: keeps quarantine open to the VPC's name servers",
      scheduleExpression: `rate(${NAME_SERVER_CHECK_MINUTES} minutes)`,
      targets: [{ id: 'Setup', arn: setup.functionArn, input: Stack.of(this).toJsonString(check) }],
    });
    new CfnPermission(this, 'Permission', {
      action: 'lambda:InvokeFunction',
      functionName: setup.functionArn,
      principal: 'events.amazonaws.com',
      sourceArn: rule.attrArn,
    });
  }
}
