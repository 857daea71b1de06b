export interface Key {
  partition: string;
  sort: string;
}

export interface Item extends Key {
  /** Chosen by the writer, anew for every write. */
  writeId: string;
  format: number;
  /** JSON. */
  body: string;
  /** Seconds since 1970 after which the store may delete the item. */
  expiresAt?: number;
  /** Lists the item in the directory of this name. */
  directory?: string;
}

/** Consistent reads and single-item conditional writes. Every method throws CloudError, and none retries. */
export interface Store {
  /** Differs between a table and any that is recreated or restored in its place. */
  identity(): Promise<string>;
  get(key: Key): Promise<Item | undefined>;
  /** A partition in sort order, or its last `newest` items, last first. */
  list(partition: string, newest?: number): Promise<Item[]>;
  /** The items of a partition that are in no directory. */
  unlisted(partition: string): Promise<Item[]>;
  /** The items that name this directory, from every partition. Unlike other reads, it may lag a little. */
  directory(name: string): Promise<Key[]>;
  /** Writes if the stored item's writeId is `expected`, or, given undefined, if there is none. */
  put(item: Item, expected: string | undefined): Promise<'written' | 'conflict'>;
  delete(key: Key, expected: string): Promise<'written' | 'conflict'>;
}

/** The name of both the sparse index behind `Store.directory` and the attribute that it indexes. */
export const DIRECTORY_INDEX = 'directory';
