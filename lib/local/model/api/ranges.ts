/** The API has a list of ranges for each IP version, and the model has one list for both. */
import { isIPv4, isIPv6, SocketAddress } from 'node:net';
import type { IpPermission } from '@aws-sdk/client-ec2';
import { AwsError } from '../errors.ts';

export function withRangesJoined({ IpRanges = [], Ipv6Ranges = [], ...rest }: IpPermission): IpPermission {
  for (const { CidrIp } of IpRanges) partsOf(CidrIp, isIPv4);
  const ipv6 = Ipv6Ranges.map(({ CidrIpv6, Description }) => {
    const [address, bits] = partsOf(CidrIpv6, isIPv6);
    return { CidrIp: `${new SocketAddress({ address, family: 'ipv6' }).address}/${bits}`, Description };
  });
  return { ...rest, IpRanges: [...IpRanges, ...ipv6] };
}

export function withRangesApart({ IpRanges = [], ...rest }: IpPermission): IpPermission {
  const ipv6 = IpRanges.filter(({ CidrIp }) => CidrIp?.includes(':'));
  return {
    ...rest,
    IpRanges: IpRanges.filter((range) => !ipv6.includes(range)),
    Ipv6Ranges: ipv6.map(({ CidrIp, Description }) => ({ CidrIpv6: CidrIp, Description })),
  };
}

function partsOf(range: string | undefined, isAddress: (text: string) => boolean): [string, string] {
  const [address = '', bits] = range?.split('/') ?? [];
  if (bits && isAddress(address)) return [address, bits];
  throw new AwsError('InvalidParameterValue', `CIDR block ${range} is malformed`);
}
