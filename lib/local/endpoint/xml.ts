/** What the services that answer in XML have in common. */
import { XmlShapeSerializer } from '@aws-sdk/core/protocols';
import { NormalizedSchema } from '@smithy/core/schema';
import type { WireReply } from './protocols.ts';

export type SchemaRef = Parameters<typeof NormalizedSchema.of>[0];
export type Operation = [
  kind: 9,
  namespace: string,
  name: string,
  traits: 0,
  input: SchemaRef,
  output: SchemaRef,
];

export const STRING = 0;
const DATE_TIME = 5;

/** No client looks at the namespace. */
export const XML_SETTINGS = {
  xmlNamespace: 'http://ec2.amazonaws.com/doc/2016-11-15/',
  serviceNamespace: 'com.amazonaws.ec2',
  timestampFormat: { useTrait: true, default: DATE_TIME },
} as const;

export function struct(name: string, members: Record<string, SchemaRef>): SchemaRef {
  return [3, 'com.amazonaws.ec2', name, 0, Object.keys(members), Object.values(members)] as SchemaRef;
}

export function xml(schema: SchemaRef, value: object): WireReply {
  const serializer = new XmlShapeSerializer(XML_SETTINGS);
  serializer.write(NormalizedSchema.of(schema), value);
  return { headers: { 'content-type': 'text/xml' }, body: String(serializer.flush()) };
}
