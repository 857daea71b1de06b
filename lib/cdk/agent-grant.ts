import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import { PolicyStatement } from 'aws-cdk-lib/aws-iam';
import { keys } from '../store/table.ts';

/** An agent reads its group's state, and reads and writes its own claim. */
export function agentStatements(table: ITable, group: string, instanceIds: string[]): PolicyStatement[] {
  const allow = (actions: string[], partitions: string[]) =>
    new PolicyStatement({
      actions,
      resources: [table.tableArn],
      conditions: { 'ForAllValues:StringEquals': { 'dynamodb:LeadingKeys': partitions } },
    });
  const claims = instanceIds.map((id) => keys.claim(group, id).partition);
  return [
    allow(['dynamodb:GetItem'], [keys.state(group).partition]),
    allow(['dynamodb:GetItem', 'dynamodb:PutItem'], claims),
  ];
}
