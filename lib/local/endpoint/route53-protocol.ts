/** Route 53's REST requests and XML replies, for a zone and its records, driven by the SDK's own schemas. */
import { createRequire } from 'node:module';
import { XmlShapeDeserializer } from '@aws-sdk/core/protocols';
import { NormalizedSchema } from '@smithy/core/schema';
import { AwsError } from '../model/errors.ts';
import type { Protocol } from './protocols.ts';
import { type Operation, STRING, struct, xml, XML_SETTINGS } from './xml.ts';

const ERROR_RESPONSE = struct('ErrorResponse', { Error: struct('Error', { Code: STRING, Message: STRING }) });

/** Loaded at the first call, since few files name a record. */
function operation(action: string): Operation {
  const sdk = createRequire(import.meta.url)('@aws-sdk/client-route-53') as Record<string, Operation>;
  return sdk[`${action}$`] as Operation;
}

export const route53Protocol: Protocol = {
  decode({ url, body }) {
    const { pathname, searchParams: query } = new URL(url, 'http://route53');
    const [, HostedZoneId, records] = /^\/2013-04-01\/hostedzone\/([^/]+)(\/rrset)?\/?$/.exec(pathname) ?? [];
    if (!HostedZoneId || (!records && body !== ''))
      throw new AwsError('InvalidAction', 'The local cloud knows only zones and their records.', 404);
    if (!records) return { action: 'GetHostedZone', input: { Id: HostedZoneId } };
    if (body === '') {
      const [StartRecordName, StartRecordType, StartRecordIdentifier, limit] = [
        'name',
        'type',
        'identifier',
        'maxitems',
      ].map((key) => query.get(key) ?? undefined);
      const MaxItems = limit === undefined ? undefined : Number(limit);
      return {
        action: 'ListResourceRecordSets',
        input: { HostedZoneId, StartRecordName, StartRecordType, StartRecordIdentifier, MaxItems },
      };
    }
    const action = 'ChangeResourceRecordSets';
    const input = new XmlShapeDeserializer(XML_SETTINGS).read(
      NormalizedSchema.of(operation(action)[4]),
      body,
    ) as object;
    return { action, input: { ...input, HostedZoneId } };
  },
  encode: (action, output) => xml(operation(action)[5], output),
  encodeError: ({ name, message }) => xml(ERROR_RESPONSE, { Error: { Code: name, Message: message } }),
};
