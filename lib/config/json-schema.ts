import { z } from 'zod';
import { fileSchema } from './file-schema.ts';

/** Its name in dist/. */
export const JSON_SCHEMA_FILE = 'understudy.schema.json';

/** The shape of understudy.yaml, for editors. Rules between keys are left to `understudy validate`. */
export function jsonSchema(): object {
  return {
    title: 'understudy.yaml',
    ...z.toJSONSchema(fileSchema, { io: 'input', target: 'draft-7', override: admitUnquoted }),
    patternProperties: { '^x-': { description: 'Ignored. A place for anchors.' } },
  };
}

/** Understudy reads `demote: true` as a command, where an editor's parser sees a boolean. */
function admitUnquoted(field: {
  zodSchema: z.core.$ZodTypes;
  jsonSchema: z.core.JSONSchema.BaseSchema;
}): void {
  const { propertyNames } = field.jsonSchema;
  // Keys are always text.
  if (typeof propertyNames === 'object')
    field.jsonSchema.propertyNames = { ...propertyNames, type: 'string' };
  if (!(field.zodSchema instanceof z.ZodString)) return;
  const others = [true, 1].filter((value) => z.safeParse(field.zodSchema, String(value)).success);
  if (others.length > 0)
    Object.assign(field.jsonSchema, { type: ['string', ...others.map((one) => typeof one)] });
}
