import { DescribeRouteTablesCommand, type RouteTable } from '@aws-sdk/client-ec2';
import { type Ec2Calls, filters } from './ec2.ts';

/** An association stays listed for a while after it has ended. */
const ENDED = new Set(['disassociating', 'disassociated', 'failed']);

/** The route table that serves a subnet. EC2 lists no association for a subnet that uses the VPC's main table. */
export function tableOf(subnetId: string, tables: RouteTable[]): RouteTable | undefined {
  const associations = tables.flatMap((table) =>
    (table.Associations ?? [])
      .filter(({ AssociationState }) => !ENDED.has(AssociationState?.State ?? ''))
      .map((association) => ({ ...association, table })),
  );
  return (associations.find(({ SubnetId }) => SubnetId === subnetId) ?? associations.find(({ Main }) => Main))
    ?.table;
}

export async function listTables(calls: Ec2Calls, matching: Record<string, string[]>): Promise<RouteTable[]> {
  const pages = await calls.list(
    'DescribeRouteTables',
    (NextToken) => new DescribeRouteTablesCommand({ Filters: filters(matching), NextToken }),
  );
  return pages.flatMap(({ RouteTables = [] }) => RouteTables);
}

/** Like `tableOf`, but asks EC2 with filters, to avoid reading every table of the VPC. */
export async function findTableOf(calls: Ec2Calls, subnetId: string, vpcId: string) {
  return (
    tableOf(subnetId, await listTables(calls, { 'association.subnet-id': [subnetId] })) ??
    tableOf(subnetId, await listTables(calls, { 'vpc-id': [vpcId], 'association.main': ['true'] }))
  );
}
