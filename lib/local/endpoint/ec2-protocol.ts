/** EC2's query requests and XML replies, for any action, driven by the SDK's own schemas. */
import { createRequire } from 'node:module';
import { NormalizedSchema } from '@smithy/core/schema';
import { invalidAction } from '../model/errors.ts';
import type { Protocol } from './protocols.ts';
import { type Operation, STRING, struct, xml } from './xml.ts';

/** Required, since importing has Node scan megabytes of source for the names that it exports. */
const sdk = createRequire(import.meta.url)('@aws-sdk/client-ec2') as Record<string, Operation | undefined>;

const ERROR_RESPONSE = struct('Response', {
  Errors: struct('Errors', { Error: struct('Error', { Code: STRING, Message: STRING }) }),
});

export const ec2Protocol: Protocol = {
  decode({ body }) {
    const query = new URLSearchParams(body);
    const action = query.get('Action') ?? '';
    return { action, input: readStruct(schemasOf(action).input, query, '') };
  },
  encode(action, output) {
    const { output: schema } = schemasOf(action);
    return schema.isUnitSchema()
      ? xml(struct(`${action}Response`, { return: STRING }), { return: 'true' })
      : xml(schema, output);
  },
  encodeError: ({ name, message }) =>
    xml(ERROR_RESPONSE, { Errors: { Error: { Code: name, Message: message } } }),
};

function schemasOf(action: string) {
  const operation = sdk[`${action}$`];
  if (operation?.[0] !== 9) throw invalidAction(action);
  return { input: NormalizedSchema.of(operation[4]), output: NormalizedSchema.of(operation[5]) };
}

/** The value under a key such as `Filter.1.Value`, or undefined if the query has nothing there. */
function read(schema: NormalizedSchema, query: URLSearchParams, key: string): unknown {
  const text = query.get(key);
  if (text !== null) return readScalar(schema, text);
  const prefix = `${key}.`;
  if (![...query.keys()].some((other) => other.startsWith(prefix))) return undefined;
  return schema.isListSchema() ? readList(schema, query, prefix) : readStruct(schema, query, prefix);
}

function readList(schema: NormalizedSchema, query: URLSearchParams, prefix: string): unknown[] {
  const items = [];
  for (;;) {
    const item = read(schema.getValueSchema(), query, `${prefix}${items.length + 1}`);
    if (item === undefined) return items;
    items.push(item);
  }
}

function readStruct(schema: NormalizedSchema, query: URLSearchParams, prefix: string): object {
  const members = [...schema.structIterator()].map(([name, member]) => {
    const { ec2QueryName, xmlName = name } = member.getMergedTraits();
    const key =
      typeof ec2QueryName === 'string' ? ec2QueryName : xmlName.charAt(0).toUpperCase() + xmlName.slice(1);
    return [name, read(member, query, prefix + key)] as const;
  });
  return Object.fromEntries(members.filter(([, value]) => value !== undefined));
}

function readScalar(schema: NormalizedSchema, text: string) {
  if (schema.isBooleanSchema()) return text === 'true';
  if (schema.isNumericSchema()) return Number(text);
  return schema.isTimestampSchema() ? new Date(text) : text;
}
