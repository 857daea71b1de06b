import ms, { type StringValue } from 'ms';
import { z } from 'zod';

export const NAME_PATTERN = /^[A-Za-z0-9][A-Za-z0-9_-]{0,31}$/;

/** Names are keys of plain objects, so one that every object already has would be misread. */
export const name = z
  .string()
  .regex(NAME_PATTERN, 'use 1 to 32 letters, digits, "-" or "_", starting with a letter or digit')
  .refine((text) => !(text in Object.prototype), 'this name is reserved; choose another');

export function awsId(prefix: string, what: string) {
  const error = `not ${what}; write "${prefix}-" and 8 or 17 hex digits`;
  return z.string({ error }).regex(new RegExp(`^${prefix}-([0-9a-f]{8}|[0-9a-f]{17})$`), error);
}

/** Text such as `5s` or `500 ms`, as milliseconds. A bare number is refused: its unit would be a guess. */
export function duration(least: StringValue, most: StringValue) {
  const error = 'not a duration; write a number and a unit, such as 5s or 500ms';
  return z
    .string({ error })
    .regex(/^\d*\.?\d+ *[A-Za-z]+$/, error)
    .transform((text) => ms(text as StringValue))
    .pipe(
      z
        .number({ error })
        .min(ms(least), `too short; use ${least} or more`)
        .max(ms(most), `too long; use ${most} or less`),
    );
}

/** An object that must have exactly one of its keys, such as `tcp` or `http`. */
export function exactlyOne<Shape extends z.ZodRawShape>(shape: Shape) {
  return z
    .strictObject(shape)
    .partial()
    .refine(
      (value) => Object.values(value).filter((member) => member !== undefined).length === 1,
      `give exactly one of ${Object.keys(shape).join(', ')}`,
    );
}
