import {
  AuthorizeSecurityGroupIngressCommand,
  DescribeSecurityGroupsCommand,
  RevokeSecurityGroupIngressCommand,
  type SecurityGroup,
} from '@aws-sdk/client-ec2';
import type { Setup } from './context.ts';

/** Tells our rules from the user's, even if the reply to the call that made a rule was lost. */
const MARK = 'Understudy probes';
export const GONE = ['InvalidGroup.NotFound', 'InvalidPermission.NotFound'];
export const DUPLICATE = ['InvalidPermission.Duplicate'];

/** An inbound rule of `groupId` that lets the watchers' group, `source`, reach a TCP port. */
export interface ProbeRule {
  groupId: string;
  source: string;
  port: number;
}

export function without(rules: ProbeRule[], others: ProbeRule[]): ProbeRule[] {
  const key = ({ groupId, source, port }: ProbeRule) => `${groupId} ${source} ${port}`;
  const distinct = new Map(rules.map((rule) => [key(rule), rule]));
  for (const other of others) distinct.delete(key(other));
  return [...distinct.values()];
}

export async function describeGroups(
  setup: Setup,
  ids: string[],
  tolerated?: string[],
): Promise<SecurityGroup[]> {
  const command = new DescribeSecurityGroupsCommand({ GroupIds: ids });
  const what = `DescribeSecurityGroups of ${ids.join(', ')}`;
  const reply = await setup.retrier.call(what, (options) => setup.ec2.send(command, options), tolerated);
  return reply?.SecurityGroups ?? [];
}

/** The rules for an interface with these security groups. Each port needs one group, preferably one already open. */
export function rulesFor(groups: SecurityGroup[], source: string, ports: number[]): ProbeRule[] {
  const sorted = groups.toSorted((a, b) => (a.GroupId ?? '').localeCompare(b.GroupId ?? ''));
  return ports.flatMap((port) => {
    const { GroupId } = sorted.find((group) => existing(group, { source, port })) ?? sorted[0] ?? {};
    return GroupId ? [{ groupId: GroupId, source, port }] : [];
  });
}

export async function authorize({ ec2, retrier }: Setup, rule: ProbeRule): Promise<void> {
  const command = new AuthorizeSecurityGroupIngressCommand(request(rule, MARK));
  const what = `Opening port ${rule.port} of ${rule.groupId} to the watchers`;
  await retrier.call(what, (options) => ec2.send(command, options), DUPLICATE);
}

/** Never removes a rule that the user made. */
export async function revoke(setup: Setup, rule: ProbeRule): Promise<void> {
  const [group] = await describeGroups(setup, [rule.groupId], GONE);
  // A deleted group is in no VPC, so setup's IAM policy would deny the call.
  if (!group) return;
  const found = existing(group, rule);
  if (found && found.Description !== MARK) return;
  const command = new RevokeSecurityGroupIngressCommand(request(rule));
  const what = `Closing port ${rule.port} of ${rule.groupId} to the watchers`;
  await setup.retrier.call(what, (options) => setup.ec2.send(command, options), GONE);
}

function existing({ IpPermissions = [] }: SecurityGroup, { source, port }: Omit<ProbeRule, 'groupId'>) {
  return IpPermissions.filter(
    (one) => one.IpProtocol === 'tcp' && one.FromPort === port && one.ToPort === port,
  )
    .flatMap(({ UserIdGroupPairs = [] }) => UserIdGroupPairs)
    .find(({ GroupId }) => GroupId === source);
}

function request({ groupId, source, port }: ProbeRule, Description?: string) {
  const UserIdGroupPairs = [{ GroupId: source, Description }];
  return {
    GroupId: groupId,
    IpPermissions: [{ IpProtocol: 'tcp', FromPort: port, ToPort: port, UserIdGroupPairs }],
  };
}
