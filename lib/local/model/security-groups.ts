import type { IpPermission, SecurityGroup, SecurityGroupRule } from '@aws-sdk/client-ec2';
import { contains } from '../../base/cidr.ts';
import type { Context } from './context.ts';
import { AwsError, find } from './errors.ts';
import { DEFAULT_VPC } from './layout.ts';

/** Whoever opens a connection: its private address, and the security groups of its interface. */
export interface Source {
  ip?: string;
  groups?: string[];
}

const ALL_TRAFFIC: IpPermission = { IpProtocol: '-1', IpRanges: [{ CidrIp: '0.0.0.0/0' }] };

export type Way = 'in' | 'out';

interface Group extends Record<Way, SecurityGroupRule[]> {
  name: string;
  vpcId: string;
}

/** Security groups and their rules. Nothing here is an API call. */
export class SecurityGroups {
  readonly #groups = new Map<string, Group>();
  readonly #context: Context;
  readonly #changed: (groupId: string) => void;

  constructor(context: Context, changed: (groupId: string) => void) {
    this.#context = context;
    this.#changed = changed;
  }

  add(
    groupId: string,
    ingress: IpPermission[] = [],
    { name = groupId, vpcId = DEFAULT_VPC, egress = [ALL_TRAFFIC] } = {},
  ): void {
    this.#groups.set(groupId, { name, vpcId, in: ingress.flatMap(rulesOf), out: egress.flatMap(rulesOf) });
    this.#changed(groupId);
  }

  ids(): string[] {
    return [...this.#groups.keys()];
  }

  nameOf(groupId: string): string {
    return this.#groups.get(groupId)?.name ?? groupId;
  }

  rules(groupId: string, way: Way = 'in'): SecurityGroupRule[] {
    return this.#get(groupId)[way];
  }

  describe(groupId: string): SecurityGroup {
    const group = this.#get(groupId);
    return {
      GroupId: groupId,
      GroupName: group.name,
      VpcId: group.vpcId,
      IpPermissions: permissionsOf(group.in),
      IpPermissionsEgress: permissionsOf(group.out),
    };
  }

  /** All or nothing: one duplicate fails the whole call. */
  authorize(groupId: string, permissions: IpPermission[], way: Way = 'in'): void {
    const existing = this.rules(groupId, way);
    const added = permissions.flatMap(rulesOf);
    for (const { ReferencedGroupInfo: peer } of added) if (peer) this.#get(peer.GroupId ?? '');
    if (added.some((rule) => existing.some((other) => same(rule, other)))) {
      throw new AwsError('InvalidPermission.Duplicate', 'the specified rule already exists');
    }
    if (existing.length + added.length > this.#context.hazards.rulesPerGroup) {
      const message = 'The maximum number of rules per security group has been reached.';
      throw new AwsError('RulesPerSecurityGroupLimitExceeded', message);
    }
    this.#replace(groupId, way, [...existing, ...added]);
  }

  revoke(groupId: string, permissions: IpPermission[], way: Way = 'in'): void {
    const existing = this.rules(groupId, way);
    const named = permissions.flatMap(rulesOf).map((rule) => existing.find((other) => same(rule, other)));
    if (named.includes(undefined)) {
      const message = 'The specified rule does not exist in this security group.';
      throw new AwsError('InvalidPermission.NotFound', message);
    }
    const kept = existing.filter((rule) => !named.includes(rule));
    this.#replace(groupId, way, kept);
  }

  admit(groupIds: string[], source: Source, port: number): boolean {
    return groupIds.some((id) =>
      this.rules(id).some((rule) => covers(rule, 'tcp', port) && names(rule, source)),
    );
  }

  letOut(groupIds: string[], protocol: 'tcp' | 'udp', ip: string, port: number): boolean {
    const rules = groupIds.flatMap((id) => this.rules(id, 'out'));
    return rules.some((rule) => covers(rule, protocol, port) && names(rule, { ip }));
  }

  #get(groupId: string): Group {
    return find(this.#groups, groupId, 'InvalidGroup', 'security group');
  }

  #replace(groupId: string, way: Way, rules: SecurityGroupRule[]): void {
    this.#get(groupId)[way] = rules;
    this.#changed(groupId);
  }
}

function rulesOf({ IpProtocol, FromPort, ToPort, IpRanges, UserIdGroupPairs }: IpPermission) {
  const peers: SecurityGroupRule[] = [
    ...(IpRanges ?? []).map(({ CidrIp, Description }) => ({ CidrIpv4: CidrIp, Description })),
    ...(UserIdGroupPairs ?? []).map(({ GroupId, Description }) => ({
      ReferencedGroupInfo: { GroupId },
      Description,
    })),
  ];
  return peers.map((peer): SecurityGroupRule => ({ IpProtocol, FromPort, ToPort, ...peer }));
}

/** EC2 lists the rules for the same ports as one permission. */
function permissionsOf(rules: SecurityGroupRule[]): IpPermission[] {
  const permissions = new Map<string, IpPermission>();
  for (const { IpProtocol, FromPort, ToPort, CidrIpv4, ReferencedGroupInfo: peer, Description } of rules) {
    const key = [IpProtocol, FromPort, ToPort].join();
    const permission = permissions.get(key) ?? {
      IpProtocol,
      FromPort,
      ToPort,
      IpRanges: [],
      UserIdGroupPairs: [],
    };
    permissions.set(key, permission);
    if (peer) permission.UserIdGroupPairs?.push({ GroupId: peer.GroupId, Description });
    else permission.IpRanges?.push({ CidrIp: CidrIpv4, Description });
  }
  return [...permissions.values()];
}

function same(one: SecurityGroupRule, other: SecurityGroupRule): boolean {
  const key = (rule: SecurityGroupRule) =>
    [rule.IpProtocol, rule.FromPort, rule.ToPort, rule.CidrIpv4, rule.ReferencedGroupInfo?.GroupId].join();
  return key(one) === key(other);
}

function covers(
  { IpProtocol, FromPort = 0, ToPort = 0 }: SecurityGroupRule,
  protocol: string,
  port: number,
): boolean {
  return IpProtocol === '-1' || (IpProtocol === protocol && FromPort <= port && port <= ToPort);
}

function names({ CidrIpv4, ReferencedGroupInfo }: SecurityGroupRule, { ip, groups = [] }: Source): boolean {
  if (CidrIpv4 === undefined) return groups.some((id) => id === ReferencedGroupInfo?.GroupId);
  return CidrIpv4 === '0.0.0.0/0' || (ip !== undefined && contains(CidrIpv4, ip));
}
