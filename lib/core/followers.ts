/** Workers, chosen by tag, that are told which node is active. */
import { z } from 'zod';
import type { GuardReply } from './command.ts';
import { command } from './fields.ts';
import type { Stamp } from './state.ts';
import { MINUTE, SECOND } from './time.ts';

/** How long a worker has to begin, and then its command to run. */
export const FOLLOW_MS = MINUTE;
export const ROUND_MS = 90 * SECOND;

/** IAM and Systems Manager both read these as they are written. */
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
export interface Bulletin {
  document: string;
  tag: FollowersSpec['tag'];
  group: string;
  node: string;
  ip: string;
  epoch: number;
}

/** What came of a bulletin. */
export interface Tally {
  targets: number;
  failed: number;
  unreached: number;
  /** Some of those that failed. */
  failures: { instanceId: string; reply?: GuardReply }[];
}

/** What came of one round: the tally of the bulletin before, and the sending of the next. */
export interface Round {
  tally?: Tally;
  commandId?: string;
  trouble?: string;
}

export type FollowersFinding = 'informed' | 'failed' | 'unreached' | 'none' | 'unsent';

/** The part of a group's state that is about its followers. */
export interface Following {
  /** The group's epoch, and its active, when they were last told. */
  epoch: number;
  node: string;
  /** How far their epochs run ahead of the group's, after a table has lost writes. */
  lead: number;
  dueAt: Stamp;
  commandId?: string;
  unsentSince?: Stamp;
  /** What the history last said of them under this active. */
  reported?: { finding: FollowersFinding; at: Stamp };
}
