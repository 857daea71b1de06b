import { BlockList } from 'node:net';
import type { IpPermission, SecurityGroup, SecurityGroupRule } from '@aws-sdk/client-ec2';
import type { Context } from './context.ts';
import { AwsError, find } from './errors.ts';

/** Whoever opens a connection: its private address, and the security groups of its interface. */
export interface Source {
  ip?: string;
  groups?: string[];
}

const ALL_TRAFFIC: IpPermission = { IpProtocol: '-1', IpRanges: [{ CidrIp: '0.0.0.0/0' }] };

/** Security groups and their inbound rules. Reading and changing them here is not an API call. */
export class SecurityGroups {
  /** Outbound rules are only described. A group that is not here has the default one. */
  readonly egress = new Map<string, IpPermission[]>();
  readonly #rules = new Map<string, SecurityGroupRule[]>();
  readonly #context: Context;
  readonly #changed: (groupId: string) => void;

  constructor(context: Context, changed: (groupId: string) => void) {
    this.#context = context;
    this.#changed = changed;
  }

  add(groupId: string, ingress: IpPermission[] = []): void {
    this.#rules.set(groupId, []);
    this.authorize(groupId, ingress);
  }

  ids(): string[] {
    return [...this.#rules.keys()];
  }

  rules(groupId: string): SecurityGroupRule[] {
    return find(this.#rules, groupId, 'InvalidGroup', 'security group');
  }

  describe(groupId: string): SecurityGroup {
    return {
      GroupId: groupId,
      GroupName: groupId,
      IpPermissions: this.rules(groupId).map(permissionOf),
      IpPermissionsEgress: this.egress.get(groupId) ?? [ALL_TRAFFIC],
    };
  }

  /** All or nothing: one duplicate fails the whole call. */
  authorize(groupId: string, permissions: IpPermission[]): SecurityGroupRule[] {
    const existing = this.rules(groupId);
    const added = permissions.flatMap(rulesOf).map((rule) => ({
      ...rule,
      GroupId: groupId,
      IsEgress: false,
      SecurityGroupRuleId: `sgr-${this.#context.hex(17)}`,
    }));
    if (added.some((rule) => existing.some((other) => same(rule, other)))) {
      throw new AwsError('InvalidPermission.Duplicate', 'the specified rule already exists');
    }
    this.#replace(groupId, [...existing, ...added]);
    return added;
  }

  revoke(groupId: string, permissions: IpPermission[], ruleIds: string[]): void {
    const existing = this.rules(groupId);
    const byValue = permissions.flatMap(rulesOf).map((rule) => existing.find((other) => same(rule, other)));
    if (byValue.includes(undefined)) {
      const message = 'The specified rule does not exist in this security group.';
      throw new AwsError('InvalidPermission.NotFound', message);
    }
    const ids = new Map(existing.map((rule) => [rule.SecurityGroupRuleId ?? '', rule]));
    const byId = ruleIds.map((id) => find(ids, id, 'InvalidSecurityGroupRuleId', 'security group rule ID'));
    const kept = existing.filter((rule) => !byValue.includes(rule) && !byId.includes(rule));
    this.#replace(groupId, kept);
  }

  admit(groupIds: string[], source: Source, port: number): boolean {
    return groupIds.some((id) => this.rules(id).some((rule) => covers(rule, port) && names(rule, source)));
  }

  #replace(groupId: string, rules: SecurityGroupRule[]): void {
    this.#rules.set(groupId, rules);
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

function permissionOf(rule: SecurityGroupRule): IpPermission {
  const { IpProtocol, FromPort, ToPort, CidrIpv4, ReferencedGroupInfo, Description } = rule;
  return {
    IpProtocol,
    FromPort,
    ToPort,
    IpRanges: CidrIpv4 ? [{ CidrIp: CidrIpv4, Description }] : [],
    UserIdGroupPairs: ReferencedGroupInfo ? [{ GroupId: ReferencedGroupInfo.GroupId, Description }] : [],
  };
}

function same(one: SecurityGroupRule, other: SecurityGroupRule): boolean {
  const key = (rule: SecurityGroupRule) =>
    [rule.IpProtocol, rule.FromPort, rule.ToPort, rule.CidrIpv4, rule.ReferencedGroupInfo?.GroupId].join();
  return key(one) === key(other);
}

function covers({ IpProtocol, FromPort = 0, ToPort = 0 }: SecurityGroupRule, port: number): boolean {
  return IpProtocol === '-1' || (IpProtocol === 'tcp' && FromPort <= port && port <= ToPort);
}

function names({ CidrIpv4, ReferencedGroupInfo }: SecurityGroupRule, { ip, groups = [] }: Source): boolean {
  if (CidrIpv4 === undefined) return groups.some((id) => id === ReferencedGroupInfo?.GroupId);
  if (CidrIpv4 === '0.0.0.0/0') return true;
  const [network = '', prefix] = CidrIpv4.split('/');
  const range = new BlockList();
  range.addSubnet(network, Number(prefix));
  return ip !== undefined && range.check(ip);
}
