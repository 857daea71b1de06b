import type * as sdk from '@aws-sdk/client-ec2';
import type { Context } from '../context.ts';
import type { Ec2Model } from '../ec2.ts';
import { AwsError, required } from '../errors.ts';
import type { Way } from '../security-groups.ts';
import type { Actions, Names } from './actions.ts';
import { type Fields, listing } from './listing.ts';
import { withRangesApart, withRangesJoined } from './ranges.ts';

const MAX_GROUPS_PER_INTERFACE = 5;

const FIELDS: Fields<sdk.SecurityGroup> = {
  'group-id': ({ GroupId }) => [GroupId],
  'ip-permission.group-id': ({ IpPermissions = [] }) =>
    IpPermissions.flatMap(({ UserIdGroupPairs = [] }) => UserIdGroupPairs.map(({ GroupId }) => GroupId)),
};

/** Security groups, their rules, and which of them an interface has. */
export function securityGroupActions(ec2: Ec2Model, context: Context, names: Names): Actions {
  const { fleet, securityGroups } = ec2;

  function describe(id: string): sdk.SecurityGroup {
    const group = securityGroups.describe(id);
    return {
      ...group,
      IpPermissions: group.IpPermissions?.map(withRangesApart),
      IpPermissionsEgress: group.IpPermissionsEgress?.map(withRangesApart),
    };
  }

  function ruling(change: 'authorize' | 'revoke', way: Way) {
    return ({ GroupId, IpPermissions }: { GroupId?: string; IpPermissions?: sdk.IpPermission[] }) => {
      const id = required(GroupId, 'GroupId');
      describe(id);
      return () => {
        securityGroups[change](id, required(IpPermissions, 'IpPermissions').map(withRangesJoined), way);
        return { Return: true };
      };
    };
  }

  return {
    reads: {
      DescribeSecurityGroups(input: sdk.DescribeSecurityGroupsRequest): sdk.DescribeSecurityGroupsResult {
        if (input.GroupIds) return { SecurityGroups: input.GroupIds.map(describe) };
        return listing(context, input, 'SecurityGroups', securityGroups.ids().map(describe), FIELDS);
      },
    },

    changes: {
      AuthorizeSecurityGroupIngress: ruling('authorize', 'in'),
      AuthorizeSecurityGroupEgress: ruling('authorize', 'out'),
      RevokeSecurityGroupIngress: ruling('revoke', 'in'),
      RevokeSecurityGroupEgress: ruling('revoke', 'out'),

      ModifyNetworkInterfaceAttribute(input: sdk.ModifyNetworkInterfaceAttributeRequest) {
        const eni = names.interface(input.NetworkInterfaceId);
        const { Groups: groups = [] } = input;
        if (groups.length === 0)
          throw new AwsError('InvalidParameterCombination', 'No attributes specified.');
        groups.forEach(describe);
        return () => {
          if (groups.length > MAX_GROUPS_PER_INTERFACE) {
            const message = 'The maximum number of security groups per interface has been reached.';
            throw new AwsError('SecurityGroupsPerInterfaceLimitExceeded', message);
          }
          fleet.setGroups(eni, [...groups]);
          return {};
        };
      },
    },
  };
}
