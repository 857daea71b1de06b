import { name } from '../../base/fields.ts';
import type { Key } from '../../store/store.ts';
import { keys } from '../../store/table.ts';

/** Where each group lists itself, by a mark on an item of its own. */
export const DIRECTORY = 'electors';

/** No group's name holds a "#", so these are nobody else's, and no watched group's. */
export function placesOf(group: string) {
  const prefix = `elector#${group}`;
  return {
    /** The lock and the candidates' sessions, so that one read brings both. */
    election: prefix,
    entry: { partition: `${prefix}#entry`, sort: 'entry' },
    /** The name under which the table keeps the group's events. */
    history: prefix,
    head: { partition: `${prefix}#state`, sort: 'head' },
    knock: { partition: `${prefix}#state`, sort: 'knock' },
    /** The keys and runs of `elect --once`. It lists the group in place of an entry, which would call for a leader. */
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

/** How a group is listed: by its entry if it should always have a leader, and by its ledger if it runs once for each key. */
export type Listing = 'entry' | 'ledger';

/** The group that owns a listed item. It is read from the partition key, which an elector cannot forge. */
export function groupListedBy(listing: Listing, { partition }: Key): string | undefined {
  const [, group = ''] = partition.split('#');
  return name.safeParse(group).success && placesOf(group)[listing].partition === partition
    ? group
    : undefined;
}
