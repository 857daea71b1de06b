import type { SecurityGroupRule } from '@aws-sdk/client-ec2';
import { nft } from './namespace.ts';

/** What EC2 enforces for one instance. */
export interface Guest {
  /** The inbound rules of its security groups. */
  rules: SecurityGroupRule[];
  /** The addresses in a security group. */
  membersOf(groupId: string): string[];
  /** Quarantine lets out only what SSM needs. */
  quarantined: boolean;
  ip: string;
  /** Addresses that may move to it. Unless it has configured one itself, that is translated to its own. */
  floating: string[];
}

/** EC2 does not track a connection that a rule opens to everyone, so that one ends with its rule. */
const UNTRACKED = 1;
const TRACKED = `ct state established,related ct mark != ${UNTRACKED} accept`;

/** The script that puts an instance's security groups in force. Connections that they have let in live on. */
export function firewall(guest: Guest): string {
  const translate = guest.floating.map(
    (address) => `ip daddr ${address} fib daddr type != local dnat ip to ${guest.ip}`,
  );
  const inbound = guest.rules.flatMap((rule) => admit(rule, guest));
  const outbound = guest.quarantined ? [TRACKED, 'tcp dport 443 accept', 'drop'] : [];
  return nft({
    'inet ec2': {
      'nat hook prerouting priority -100': translate,
      'filter hook prerouting priority 0': ['iifname != eth0 accept', TRACKED, ...inbound, 'drop'],
      'filter hook postrouting priority 0': ['oifname != eth0 accept', ...outbound],
    },
  });
}

function admit(rule: SecurityGroupRule, guest: Guest): string[] {
  const { IpProtocol, FromPort, ToPort, CidrIpv4, ReferencedGroupInfo } = rule;
  const sources = CidrIpv4 ? [CidrIpv4] : guest.membersOf(ReferencedGroupInfo?.GroupId ?? '');
  if (sources.length === 0) return [];
  const hasPorts = IpProtocol === 'tcp' || IpProtocol === 'udp';
  const words = [
    `ip saddr { ${sources.join(', ')} }`,
    IpProtocol !== '-1' && `meta l4proto ${IpProtocol}`,
    hasPorts && `th dport ${FromPort}-${ToPort}`,
    CidrIpv4 === '0.0.0.0/0' && !guest.quarantined && `ct mark set ${UNTRACKED}`,
    'accept',
  ];
  return [words.filter(Boolean).join(' ')];
}
