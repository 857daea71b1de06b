/** What the constructs and the setup Lambda say to each other. */
import { z } from 'zod';
import { awsId, name } from '../../core/fields.ts';

export const GROUP_RESOURCE = 'Custom::UnderstudyGroup';

export const groupProperties = z.object({
  Group: name,
  /** JSON text, since CloudFormation would turn nested numbers and booleans into strings. */
  Config: z.string(),
  Document: z.string().optional(),
  QuarantineGroupId: z.string(),
  WatcherGroupId: z.string(),
});

export type GroupProperties = z.infer<typeof groupProperties>;

/** Looks up what a policy must name. Its attribute `Arns` is a list, joined by commas. */
export const INTERFACES_RESOURCE = 'Custom::UnderstudyInterfaces';

export const interfacesProperties = z.object({
  InstanceIds: z.array(awsId('i', 'an instance id')),
  ArnPrefix: z.string(),
});

export type InterfacesProperties = z.infer<typeof interfacesProperties>;
