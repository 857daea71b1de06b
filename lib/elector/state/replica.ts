import { CloudError } from '../../base/errors.ts';
import { decode } from '../../store/table.ts';
import type { GroupConnection } from '../election/connect.ts';
import { allSegments, type Change, EMPTY, type Head, segmentsSince, weightOf } from './head.ts';

/** For more than this, one listing beats fetching each. */
const MOST_FETCHED_SINGLY = 32;

/** Reads of the state. Each gives a fresh copy, so changing one changes nothing else. */
export interface StateView<Value> {
  get(key: string): Value | undefined;
  /** The entries whose keys start with `prefix`, in order of key. */
  list(prefix?: string): [key: string, value: Value][];
}

/** A copy of the state in memory. It moves from one head to the next in a single step. */
export class Replica<Value> implements StateView<Value> {
  head = EMPTY;
  weight = 0;
  readonly values = new Map<string, string>();
  readonly #connection: GroupConnection;

  constructor(connection: GroupConnection) {
    this.#connection = connection;
  }

  get(key: string): Value | undefined {
    const json = this.values.get(key);
    return json === undefined ? undefined : (JSON.parse(json) as Value);
  }

  list(prefix = ''): [string, Value][] {
    return [...this.values]
      .filter(([key]) => key.startsWith(prefix))
      .sort(([one], [other]) => (one < other ? -1 : 1))
      .map(([key, json]) => [key, JSON.parse(json) as Value]);
  }

  /** Calls must not overlap. */
  async catchUp(head: Head): Promise<void> {
    if (head.own.name === this.head.own.name && head.version === this.head.version) return;
    const missed = segmentsSince(this.head, head);
    const segments = await this.#fetch(missed ?? allSegments(head));
    if (!missed) {
      this.values.clear();
      this.weight = 0;
    }
    this.advance(head, [...segments.flat(), ...head.tail]);
  }

  advance(head: Head, changes: Change[]): void {
    for (const change of changes) {
      const [key, json] = change;
      const old = this.values.get(key);
      if (old !== undefined) this.weight -= weightOf([key, old]);
      if (json === undefined) {
        this.values.delete(key);
      } else {
        this.values.set(key, json);
        this.weight += weightOf(change);
      }
    }
    this.head = head;
  }

  async #fetch(names: string[]): Promise<Change[][]> {
    const { store } = this.#connection.table;
    const partition = this.#connection.places.segments;
    const items =
      names.length > MOST_FETCHED_SINGLY
        ? await store.list(partition)
        : await Promise.all(names.map((sort) => store.get({ partition, sort })));
    const byName = new Map(items.map((item) => [item?.sort, item]));
    return names.map((name) => {
      const item = byName.get(name);
      // A compaction has deleted the segment, so a retry will read a newer head that names other segments.
      if (!item)
        throw new CloudError('unavailable', `The state's segment ${name} is missing from ${partition}`);
      return decode<Change[]>(item).value;
    });
  }
}
