/** Commands that run on a node of a group without roles when it has gained or lost the addresses. */
import { z } from 'zod';
import { command } from '../base/fields.ts';

export const hooks = z
  .strictObject({ gained: command.optional(), lost: command.optional() })
  .refine(({ gained, lost }) => gained ?? lost, 'empty; give gained, lost or both');

export type Hooks = z.output<typeof hooks>;
