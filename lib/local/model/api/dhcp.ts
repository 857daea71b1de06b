import type * as sdk from '@aws-sdk/client-ec2';
import type { Ec2Model } from '../ec2.ts';
import { find, required } from '../errors.ts';
import type { Actions } from './actions.ts';

/** Sets of DHCP options. A set never changes; a VPC is given another. */
export function dhcpActions({ dhcp }: Ec2Model): Actions {
  function describe(DhcpOptionsId: string): sdk.DhcpOptions {
    const options = find(dhcp.sets, DhcpOptionsId, 'InvalidDhcpOptionID', 'dhcpOption ID');
    const DhcpConfigurations = Object.entries(options).map(([Key, values]) => ({
      Key,
      Values: values.map((Value) => ({ Value })),
    }));
    return { DhcpOptionsId, DhcpConfigurations };
  }

  return {
    reads: {
      DescribeDhcpOptions: (input: sdk.DescribeDhcpOptionsRequest): sdk.DescribeDhcpOptionsResult => ({
        DhcpOptions: required(input.DhcpOptionsIds, 'DhcpOptionsId').map(describe),
      }),
    },
    changes: {},
  };
}
