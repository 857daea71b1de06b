import { name } from '../../base/fields.ts';
import type { Key } from '../../store/store.ts';
import { keys } from '../../store/table.ts';

/** The directory that lists embedded groups. Each group adds itself by naming it on one of its own items. */
export const DIRECTORY = 'electors';

/** A group's keys in the table. No group's name holds a "#", so they cannot clash with any other group's. */
export function placesOf(group: string) {
  const prefix = `elector#${group}`;
  return {
    /** The lock and the candidates' sessions, so that one read brings both. */
    election: prefix,
    entry: { partition: `${prefix}#entry`, sort: 'entry' },
    /** The name under which the table keeps the group's events. */
    history: prefix,
    head: { partition: `${prefix}#state`, sort: 'head' },
    stopRequest: { partition: `${prefix}#state`, sort: 'knock' },
    /** The keys and runs of `elect --once`. It lists the group instead of `entry`, which implies a standing leader. */
    ledger: { partition: `${prefix}#state`, sort: 'runs' },
    segments: `${prefix}#segments`,
  };
}

export type Places = ReturnType<typeof placesOf>;

/** Every partition key that an embedded group uses, for IAM's `dynamodb:LeadingKeys`. */
export function electorPartitions(group: string): string[] {
  const { election, entry, history, head, segments } = placesOf(group);
  return [election, entry.partition, keys.event(history, 0).partition, head.partition, segments];
}

/** What an elector and a state store do in those partitions. */
export const ELECTOR_ACTIONS = [
  'dynamodb:GetItem',
  'dynamodb:Query',
  'dynamodb:PutItem',
  'dynamodb:DeleteItem',
];

/** A group is listed by its entry if it should always have a leader, or by its ledger if it runs once per key. */
export type Listing = 'entry' | 'ledger';

/** The group that owns a listed item. It is read from the partition key, which an elector cannot forge. */
export function groupListedBy(listing: Listing, { partition }: Key): string | undefined {
  const [, group = ''] = partition.split('#');
  return name.safeParse(group).success && placesOf(group)[listing].partition === partition
    ? group
    : undefined;
}
