import {
  AuthorizeSecurityGroupEgressCommand,
  AuthorizeSecurityGroupIngressCommand,
  DescribeSecurityGroupsCommand,
  type IpPermission,
  RevokeSecurityGroupEgressCommand,
  RevokeSecurityGroupIngressCommand,
  type SecurityGroup,
} from '@aws-sdk/client-ec2';
import { contains } from '../base/cidr.ts';
import { coversHttps, HTTPS } from '../sdk/ec2.ts';
import type { Setup } from './context.ts';
import { describeGroups, DUPLICATE, GONE } from './probe-rules.ts';
import type { NetworkProperties } from './resources.ts';

/** Tells our rules from the user's. */
const MARK = 'Understudy path to AWS';

/** A rule of `groupId` for port 443. `peer` is a security group or an IPv4 range. */
export interface HttpsRule {
  groupId: string;
  way: 'in' | 'out';
  peer: string;
}

export const isRange = (peer: string) => peer.includes('/');

/** The inbound rule that lets `source` reach an endpoint with these groups, unless the user's rules already do. */
export function inboundRuleFor(groups: SecurityGroup[], source: string, ranges: string[]): HttpsRule[] {
  const open = groups
    .flatMap(({ IpPermissions = [] }) => IpPermissions)
    .filter(coversHttps)
    .flatMap((permission) => peers(permission, false));
  const isAdmitted =
    open.includes(source) ||
    ranges.every((range) => open.some((peer) => isRange(peer) && contains(peer, range)));
  const [groupId] = groups.flatMap(({ GroupId }) => GroupId ?? []).sort();
  return isAdmitted || !groupId ? [] : [{ groupId, way: 'in', peer: source }];
}

function peers({ IpRanges = [], UserIdGroupPairs = [] }: IpPermission, ours: boolean): string[] {
  const wanted = ({ Description }: { Description?: string }) => (Description === MARK) === ours;
  return [
    ...IpRanges.filter(wanted).flatMap(({ CidrIp }) => CidrIp ?? []),
    ...UserIdGroupPairs.filter(wanted).flatMap(({ GroupId }) => GroupId ?? []),
  ];
}

/** The rules that setup has made for the watchers' and quarantine security groups. Only EC2 has a record of them. */
export async function madeRules(
  setup: Setup,
  { WatcherGroupId, QuarantineGroupId }: NetworkProperties,
): Promise<HttpsRule[]> {
  const own = [WatcherGroupId, QuarantineGroupId];
  const Filters = [{ Name: 'ip-permission.group-id', Values: own }];
  const pages = await setup.retrier.pages('DescribeSecurityGroups', (NextToken, options) =>
    setup.ec2.send(new DescribeSecurityGroupsCommand({ Filters, NextToken }), options),
  );
  const rules = (groups: SecurityGroup[], way: HttpsRule['way']) =>
    groups.flatMap(({ GroupId: groupId = '', IpPermissions = [], IpPermissionsEgress = [] }) =>
      (way === 'in' ? IpPermissions : IpPermissionsEgress)
        .flatMap((one) => peers(one, true))
        .map((peer) => ({ groupId, way, peer })),
    );
  return [
    ...rules(
      pages.flatMap(({ SecurityGroups = [] }) => SecurityGroups),
      'in',
    ).filter(({ peer }) => own.includes(peer)),
    ...rules(await describeGroups(setup, [QuarantineGroupId], GONE), 'out'),
  ];
}

export async function open({ ec2, retrier }: Setup, rule: HttpsRule): Promise<void> {
  const input = request(rule, MARK);
  await retrier.call(
    `Opening port ${HTTPS} of ${rule.groupId} to ${rule.peer}`,
    (options) =>
      rule.way === 'in'
        ? ec2.send(new AuthorizeSecurityGroupIngressCommand(input), options)
        : ec2.send(new AuthorizeSecurityGroupEgressCommand(input), options),
    DUPLICATE,
  );
}

export async function close({ ec2, retrier }: Setup, rule: HttpsRule): Promise<void> {
  const input = request(rule);
  await retrier.call(
    `Closing port ${HTTPS} of ${rule.groupId} to ${rule.peer}`,
    (options) =>
      rule.way === 'in'
        ? ec2.send(new RevokeSecurityGroupIngressCommand(input), options)
        : ec2.send(new RevokeSecurityGroupEgressCommand(input), options),
    GONE,
  );
}

function request({ groupId, peer }: HttpsRule, Description?: string) {
  const peers = isRange(peer)
    ? { IpRanges: [{ CidrIp: peer, Description }] }
    : { UserIdGroupPairs: [{ GroupId: peer, Description }] };
  return {
    GroupId: groupId,
    IpPermissions: [{ IpProtocol: 'tcp', FromPort: HTTPS, ToPort: HTTPS, ...peers }],
  };
}
