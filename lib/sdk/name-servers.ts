/** A VPC's own name servers. Security groups filter them, although they never filter Amazon's. */
import { isIPv4, isIPv6, SocketAddress } from 'node:net';
import {
  DescribeDhcpOptionsCommand,
  type DescribeDhcpOptionsResult,
  DescribeVpcsCommand,
  type IpPermission,
} from '@aws-sdk/client-ec2';
import { contains } from '../base/cidr.ts';
import type { Ec2Calls } from './ec2.ts';

export const DNS = 53;
/** An answer that is too long for UDP is asked for again over TCP. */
export const DNS_PROTOCOLS = ['udp', 'tcp'];

/** The DHCP options id that EC2 reports for a VPC that has no options. */
const NO_OPTIONS = 'default';

/** Returns each name server as a range of one address. */
export async function readNameServers(calls: Pick<Ec2Calls, 'read'>, vpcId: string): Promise<string[]> {
  const { Vpcs } = await calls.read('DescribeVpcs', new DescribeVpcsCommand({ VpcIds: [vpcId] }));
  const id = Vpcs?.[0]?.DhcpOptionsId ?? NO_OPTIONS;
  if (id === NO_OPTIONS) return [];
  const command = new DescribeDhcpOptionsCommand({ DhcpOptionsIds: [id] });
  return [...new Set(valuesOf(await calls.read('DescribeDhcpOptions', command)).flatMap(asRange))];
}

/** Whether the outbound rules allow DNS queries to a range. Rules that name a prefix list or a group are ignored. */
export function reaches(egress: IpPermission[], protocol: string, range: string): boolean {
  return egress
    .filter(
      ({ IpProtocol, FromPort = 0, ToPort = 0 }) =>
        IpProtocol === '-1' || (IpProtocol === protocol && FromPort <= DNS && DNS <= ToPort),
    )
    .some(({ IpRanges = [], Ipv6Ranges = [] }) =>
      isIpv6Range(range)
        ? Ipv6Ranges.some(({ CidrIpv6 }) => CidrIpv6 === range || CidrIpv6 === '::/0')
        : IpRanges.some(({ CidrIp }) => CidrIp !== undefined && contains(CidrIp, range)),
    );
}

export function isIpv6Range(range: string): boolean {
  return range.includes(':');
}

/** One value may hold several addresses, with commas between them. */
function valuesOf({ DhcpOptions = [] }: DescribeDhcpOptionsResult): string[] {
  return DhcpOptions.flatMap(({ DhcpConfigurations = [] }) => DhcpConfigurations)
    .filter(({ Key }) => Key === 'domain-name-servers')
    .flatMap(({ Values = [] }) => Values)
    .flatMap(({ Value = '' }) => Value.split(/[\s,]+/));
}

/** Gives no range for `AmazonProvidedDNS`. IPv6 addresses are shortened, to match how EC2 lists them in rules. */
function asRange(address: string): string[] {
  if (isIPv6(address)) return [`${new SocketAddress({ address, family: 'ipv6' }).address}/128`];
  return isIPv4(address) ? [`${address}/32`] : [];
}
