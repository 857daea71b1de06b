/** Workers, chosen by tag, that are told which node is active. */
import { z } from 'zod';
import { command } from '../base/fields.ts';
import { MINUTE, SECOND } from '../base/time.ts';
import type { GuardParameter, GuardReply } from './protocol.ts';

/** How long a worker has to begin, and then its command to run. */
export const FOLLOW_MS = MINUTE;

/** Allows only characters that IAM and Systems Manager both take literally. */
const tagText = (most: number) =>
  z
    .string()
    .max(most)
    .regex(
      /^[\w.:/=@-]([\w.:/=@ -]*[\w.:/=@-])?$/,
      'not a tag to select by; use letters, digits, inner spaces and _ . : / = @ -',
    );

export const followers = z.strictObject({
  tag: z.strictObject({ key: tagText(128), value: tagText(256) }),
  hostname: z
    .hostname('not a host name')
    .refine((text) => !/^(localhost\.?|[\d.]+)$/i.test(text), 'not a name that can move; choose another'),
  command: command.optional(),
});

export type FollowersSpec = z.output<typeof followers>;

/** What every worker with the tag is told. */
export interface FollowerMessage {
  document: string;
  tag: FollowersSpec['tag'];
  group: string;
  node: string;
  ip: string;
  epoch: number;
}

/** How many workers were sent a message, and how many of them failed or were not reached. */
export interface Tally {
  targets: number;
  failed: number;
  unreached: number;
  /** Examples of the workers that failed. */
  failures: { instanceId: string; reply?: GuardReply }[];
}

export type FollowerParameter = Extract<GuardParameter, 'group' | 'node' | 'epoch' | 'deadline' | 'activeIp'>;

export function followerParameters(
  { group, node, epoch, ip }: FollowerMessage,
  deadlineWallMs: number,
): Record<string, string[]> {
  return {
    group: [group],
    node: [node],
    epoch: [String(epoch)],
    deadline: [String(Math.floor(deadlineWallMs / SECOND))],
    activeIp: [ip],
  } satisfies Record<FollowerParameter, string[]>;
}
