import { CloudError } from '../../base/errors.ts';
import type { Item } from '../../store/store.ts';
import { decode, type Table } from '../../store/table.ts';
import { DIRECTORY, placesOf } from '../election/partitions.ts';
import { EMPTY_LEDGER, type Ledger, ledgerSchema } from './ledger.ts';

export function ledgerIn(item: Item | undefined): Ledger {
  return item ? ledgerSchema.parse(decode(item).value) : EMPTY_LEDGER;
}

/** The ledger's item, if it is listed in the directory. */
export async function listedLedger(table: Table, group: string): Promise<Item | undefined> {
  const item = await table.store.get(placesOf(group).ledger);
  return item?.directory === undefined ? undefined : item;
}

/** One try at a change. A change that returns the ledger it was given writes nothing. */
export async function changeLedger(
  table: Table,
  group: string,
  change: (ledger: Ledger) => Ledger,
): Promise<{ before: Ledger; after: Ledger }> {
  const key = placesOf(group).ledger;
  const item = await table.store.get(key);
  const before = ledgerIn(item);
  const after = change(before);
  if (after !== before && !(await table.replace({ key, writeId: item?.writeId }, after, DIRECTORY)).written)
    throw new CloudError('unavailable', `The runs of ${group} are changing too fast to be updated`);
  return { before, after };
}

/** Takes the group out of the directory. Its keys stay, so a late host still skips a key that has run. */
export async function unlistLedger(table: Table, group: string): Promise<void> {
  const item = await listedLedger(table, group);
  if (item && !(await table.replace(decode(item), ledgerIn(item))).written)
    throw new Error(`${group} has just run again; take it out of every crontab first`);
}
