/** A secondary private address, which moves within one subnet. */
import { ipv4 } from '../../../base/fields.ts';
import type { AddressKind } from '../common/kind.ts';

export const privateIp = {
  schema: ipv4,
  describe: (ip) => ({
    name: ip,
    lateMove: 'obeyed',
    howToFree: 'detach it',
    when: () => 'with-promote',
    claims: [ip],
    ids: [],
    guestAddress: ip,
    needs: [],
    whyZonal: 'a private IP cannot leave its zone',
    exitOf: [],
  }),
  // EC2 has no condition key for a private address.
  grants: () => ({ onInterfaces: ['ec2:AssignPrivateIpAddresses', 'ec2:UnassignPrivateIpAddresses'] }),
  lookups: {},
  tokens: { '': 'ip' },
} satisfies AddressKind<string>;
