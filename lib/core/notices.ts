/** EC2's warnings that it is about to take an instance away. */
import type { Notice } from './cloud.ts';
import type { Checkup, Stamp } from './state.ts';
import { HOUR } from './time.ts';

export const NOTICE_KINDS = ['interruption', 'maintenance'] as const;
export type NoticeKind = (typeof NOTICE_KINDS)[number];

/** Until then an operator may choose a better time, or have EC2 choose another. */
const IMMINENT_MS = HOUR;

/** The latest look for one kind of notice. */
export interface Lookout {
  triedAt: Stamp;
  notice?: Notice & { seenAt: Stamp };
}

/** The most pressing first. */
export function noticesIn(checkup: Checkup | undefined): NonNullable<Lookout['notice']>[] {
  return NOTICE_KINDS.flatMap((kind) => checkup?.[kind]?.notice ?? []);
}

export function imminentNotice(checkup: Checkup | undefined, wallTime: number): Lookout['notice'] {
  return noticesIn(checkup).find(({ from = 0 }) => wallTime >= from - IMMINENT_MS);
}
