import { type AddressConfig, markerName, recordName } from '../core/address-spec.ts';

export type AddressResource = 'elastic-ip' | 'route-table' | 'hostedzone';

/** What moving a group's addresses takes. EC2 has no condition key for a route's destination or a private address. */
export function addressPermissions(
  addresses: AddressConfig[],
  arn: (type: AddressResource, id: string) => string,
) {
  const arns = (type: AddressResource, ids: string[]) => [...new Set(ids)].map((id) => arn(type, id));
  const allocations = addresses.flatMap(({ elasticIp }) => elasticIp ?? []);
  const tables = addresses.flatMap(({ route }) => route?.routeTableIds ?? []);
  const records = addresses.flatMap(({ dns }) => dns ?? []);
  const hasPrivateIp = addresses.some(({ privateIp }) => privateIp !== undefined);
  const names = records.map(({ name }) => recordName(name));
  const onZones = {
    Effect: 'Allow',
    Action: ['route53:ChangeResourceRecordSets', 'route53:ListResourceRecordSets'],
    Resource: arns(
      'hostedzone',
      records.map(({ hostedZoneId }) => hostedZoneId),
    ),
    // Listing carries neither key, and so passes.
    Condition: {
      'ForAllValues:StringEquals': {
        'route53:ChangeResourceRecordSetsNormalizedRecordNames': [...names, ...names.map(markerName)],
        'route53:ChangeResourceRecordSetsRecordTypes': ['A', 'TXT'],
      },
    },
  };
  return {
    /** Granted on the nodes' interfaces alone, so that nothing can be detached from anyone else's. */
    onInterfaces: [
      ...(allocations.length > 0 ? ['ec2:AssociateAddress', 'ec2:DisassociateAddress'] : []),
      ...(hasPrivateIp ? ['ec2:AssignPrivateIpAddresses', 'ec2:UnassignPrivateIpAddresses'] : []),
    ],
    actions: tables.length > 0 ? ['ec2:CreateRoute', 'ec2:ReplaceRoute'] : [],
    resources: [...arns('elastic-ip', allocations), ...arns('route-table', tables)],
    statements: records.length > 0 ? [onZones] : [],
  };
}
