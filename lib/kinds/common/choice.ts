/** A user chooses a kind by its key, as in `{ http: { port: 80 } }`. These read such a choice against a list of kinds. */
import type { z } from 'zod';

export type SchemasOf<Kinds extends Record<string, { schema: z.ZodType }>> = {
  [Key in keyof Kinds]: Kinds[Key]['schema'];
};

export type ConfigsOf<Kinds extends Record<string, { schema: z.ZodType }>> = {
  [Key in keyof Kinds]: z.output<Kinds[Key]['schema']>;
};

export function schemasOf<Kinds extends Record<string, { schema: z.ZodType }>>(
  kinds: Kinds,
): SchemasOf<Kinds> {
  return Object.fromEntries(
    Object.entries(kinds).map(([key, { schema }]) => [key, schema]),
  ) as SchemasOf<Kinds>;
}

/** The kind that was chosen, and its settings. These are typed `never` so that whichever kind it is accepts them. */
export function chosen<Kinds extends object>(
  kinds: Kinds,
  choice: { [Key in keyof Kinds]?: unknown },
): { key: keyof Kinds; kind: Kinds[keyof Kinds]; config: never } {
  for (const key in kinds)
    if (choice[key] !== undefined) return { key, kind: kinds[key], config: choice[key] as never };
  throw new TypeError(`${JSON.stringify(choice)} is none of ${Object.keys(kinds).join(', ')}`);
}
