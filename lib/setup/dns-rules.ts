/** Lets a node in quarantine ask the VPC's own name servers, without which it could not find SSM. */
import {
  AuthorizeSecurityGroupEgressCommand,
  type IpPermission,
  RevokeSecurityGroupEgressCommand,
} from '@aws-sdk/client-ec2';
import { Ec2Calls } from '../sdk/ec2.ts';
import { DNS, DNS_PROTOCOLS, isIpv6Range, reaches, readNameServers } from '../sdk/name-servers.ts';
import type { Setup } from './context.ts';
import { describeGroups, DUPLICATE, GONE } from './probe-rules.ts';
import type { NameServerCheck } from './resources.ts';

/** Tells our rules from the user's. */
const MARK = 'Understudy name servers';

interface DnsRule {
  protocol: string;
  range: string;
}

/** Makes quarantine's rules match the DHCP options as they are now. It changes nothing if they do. */
export async function followNameServers(setup: Setup, check: NameServerCheck): Promise<void> {
  const { ec2, clock, retrier, log } = setup;
  const { VpcId, QuarantineGroupId: GroupId } = check;
  const servers =
    check.NameServers === 'open'
      ? await retrier.retry(() => readNameServers(new Ec2Calls(ec2, clock), VpcId))
      : [];
  const [{ IpPermissionsEgress: egress = [] } = {}] = await describeGroups(setup, [GroupId]);

  const wanted = servers.flatMap((range) => DNS_PROTOCOLS.map((protocol) => ({ protocol, range })));
  for (const rule of wanted.filter(({ protocol, range }) => !reaches(egress, protocol, range))) {
    const command = new AuthorizeSecurityGroupEgressCommand({
      GroupId,
      IpPermissions: [permission(rule, MARK)],
    });
    await retrier.call(`Opening ${inWords(rule)}`, (options) => ec2.send(command, options), DUPLICATE);
    log.info(`Opened ${inWords(rule)}.`);
  }
  for (const rule of madeRules(egress).filter(({ range }) => !servers.includes(range))) {
    const command = new RevokeSecurityGroupEgressCommand({ GroupId, IpPermissions: [permission(rule)] });
    await retrier.call(`Closing ${inWords(rule)}`, (options) => ec2.send(command, options), GONE);
    log.info(`Closed ${inWords(rule)}.`);
  }
}

function madeRules(egress: IpPermission[]): DnsRule[] {
  return egress.flatMap(({ IpProtocol: protocol = '', IpRanges = [], Ipv6Ranges = [] }) =>
    [...IpRanges, ...Ipv6Ranges.map(({ CidrIpv6: CidrIp, Description }) => ({ CidrIp, Description }))]
      .filter(({ Description }) => Description === MARK)
      .map(({ CidrIp: range = '' }) => ({ protocol, range })),
  );
}

function permission({ protocol, range }: DnsRule, Description?: string): IpPermission {
  const peer = isIpv6Range(range)
    ? { Ipv6Ranges: [{ CidrIpv6: range, Description }] }
    : { IpRanges: [{ CidrIp: range, Description }] };
  return { IpProtocol: protocol, FromPort: DNS, ToPort: DNS, ...peer };
}

function inWords({ protocol, range }: DnsRule): string {
  return `${protocol.toUpperCase()} port ${DNS} from quarantine to ${range}`;
}
