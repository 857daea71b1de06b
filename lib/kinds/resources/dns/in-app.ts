import type { CfnResource } from 'aws-cdk-lib';
import type { CfnRecordSet, CfnRecordSetGroup } from 'aws-cdk-lib/aws-route53';
import type { IConstruct } from 'constructs';
import { isSameId, resolvedIn } from '../../../base/cdk-tokens.ts';
import type { AddressInApp } from '../common/in-app.ts';
import { type DnsName, markerName, recordName } from './definition.ts';

type RecordProps = CfnRecordSetGroup.RecordSetProperty;

export const dnsInApp: AddressInApp<DnsName> = {
  rivalTypes: /^AWS::Route53::RecordSet/,
  remedyFor: (dns, rival) =>
    recordsIn(rival).some((record) => isRecordOf(dns, record, rival))
      ? 'leave the record for Understudy to create'
      : undefined,
};

/** By type name, so that apps without records need not load Route 53's constructs. */
function recordsIn(resource: CfnResource): RecordProps[] {
  if (resource.cfnResourceType === 'AWS::Route53::RecordSet')
    return [resource as CfnRecordSet as RecordProps];
  if (resource.cfnResourceType !== 'AWS::Route53::RecordSetGroup') return [];
  const { recordSets, hostedZoneId } = resource as CfnRecordSetGroup;
  return Array.isArray(recordSets)
    ? recordSets.map((set) => ({ hostedZoneId, ...(set as RecordProps) }))
    : [];
}

/** A record that gives its zone by name may be in any. */
function isRecordOf(dns: DnsName, record: RecordProps, scope: IConstruct): boolean {
  const [name, ours] = [resolvedIn(scope, record.name), recordName(dns.name)];
  const taken = record.type === 'TXT' ? markerName(ours) : ['A', 'CNAME'].includes(record.type) && ours;
  const isInZone = record.hostedZoneId === undefined || isSameId(dns.hostedZoneId, record.hostedZoneId);
  return isInZone && typeof name === 'string' && recordName(name) === taken;
}
