import type { SecurityGroupRule } from '@aws-sdk/client-ec2';
import { DNS_PORT } from '../../../lib/local/model/ec2.ts';
import type { Way } from '../../../lib/local/model/security-groups.ts';
import { nft } from './namespace.ts';

/** What EC2 enforces for one instance. */
export interface Guest {
  /** The rules of its security groups. */
  rules: Record<Way, SecurityGroupRule[]>;
  /** The name servers that those apply to. Any other stands for Amazon's. */
  ownNameServers: string[];
  /** The addresses in a security group. */
  membersOf(groupId: string): string[];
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
  const admitted = (way: Way) => [TRACKED, ...guest.rules[way].flatMap((rule) => admit(rule, way, guest))];
  const filtered = guest.ownNameServers.map((server) => `ip daddr != ${server}`);
  const toAmazon = [...filtered, `udp dport ${DNS_PORT} accept`].join(' ');
  return nft({
    'inet ec2': {
      'nat hook prerouting priority -100': translate,
      'filter hook prerouting priority 0': ['iifname != eth0 accept', ...admitted('in'), 'drop'],
      'filter hook postrouting priority 0': ['oifname != eth0 accept', toAmazon, ...admitted('out'), 'drop'],
    },
  });
}

function admit(rule: SecurityGroupRule, way: Way, guest: Guest): string[] {
  const { IpProtocol, FromPort, ToPort, CidrIpv4, ReferencedGroupInfo } = rule;
  const peers = CidrIpv4 ? [CidrIpv4] : guest.membersOf(ReferencedGroupInfo?.GroupId ?? '');
  if (peers.length === 0) return [];
  const hasPorts = IpProtocol === 'tcp' || IpProtocol === 'udp';
  const words = [
    `ip ${way === 'in' ? 'saddr' : 'daddr'} { ${peers.join(', ')} }`,
    IpProtocol !== '-1' && `meta l4proto ${IpProtocol}`,
    hasPorts && `th dport ${FromPort}-${ToPort}`,
    way === 'in' && CidrIpv4 === '0.0.0.0/0' && !guest.quarantined && `ct mark set ${UNTRACKED}`,
    'accept',
  ];
  return [words.filter(Boolean).join(' ')];
}
