import { CloudError } from '../core/cloud.ts';
import type { Deployment } from '../core/deployment.ts';
import { isSameJson } from '../core/json.ts';
import { noteNewRound } from '../core/roles.ts';
import { emptyState, type GroupEvent, type GroupState } from '../core/state.ts';
import { type Clock, HOUR, type Random, sleep } from '../core/time.ts';
import type { Item, Key, Store } from './store.ts';

const FORMAT = 1;
const EVENT_LIFE_MS = 90 * 24 * HOUR;
const UPDATE_TRIES = 12;

export interface Stored<Value> {
  key: Key;
  value: Value;
  body: string;
  /** Undefined for an item that does not exist yet. */
  writeId: string | undefined;
}

export const SESSIONS = 'sessions';
export const SPECS = 'specs';
/** Beside the sessions, so that one read brings both. No watcher can have this name. */
export const HINTS = '#hints';

/** The partition of a shard's sessions and hints. */
export function sessionsOf(shard: number): string {
  return shard === 0 ? SESSIONS : `${SESSIONS}#${shard}`;
}

export const keys = {
  spec: (group: string): Key => ({ partition: SPECS, sort: group }),
  state: (group: string): Key => ({ partition: `group#${group}`, sort: 'state' }),
  /** In a partition of its own, so that IAM can confine a node to it. */
  claim: (group: string, instanceId: string): Key => ({
    partition: `lease#${group}#${instanceId}`,
    sort: 'claim',
  }),
  inspection: (watcher: string, group: string): Key => ({ partition: `readiness#${watcher}`, sort: group }),
  hints: (shard: number): Key => ({ partition: sessionsOf(shard), sort: HINTS }),
  event: (group: string, at: number): Key => ({
    partition: `events#${group}`,
    sort: String(at).padStart(15, '0'),
  }),
};

/** Understudy's items, over a store. */
export class Table {
  readonly store: Store;
  readonly clock: Clock;
  private readonly random: Random;

  constructor(store: Store, clock: Clock, random: Random) {
    this.store = store;
    this.clock = clock;
    this.random = random;
  }

  async read<Value>(key: Key): Promise<Stored<Value> | undefined> {
    const item = await this.store.get(key);
    return item && decode(item);
  }

  async readState(group: string): Promise<Stored<GroupState>> {
    const key = keys.state(group);
    return (await this.read<GroupState>(key)) ?? unwritten(key, emptyState());
  }

  async listDeployments(): Promise<Stored<Deployment>[]> {
    return (await this.store.list(SPECS)).map((item) => decode(item));
  }

  /**
   * Replaces `previous` unless someone else has. A write that reports failure may have landed, so it is read
   * back and recognised by its id. Throws if it has not landed, though it may yet.
   */
  async replace<Value>(
    previous: Pick<Stored<Value>, 'key' | 'writeId'>,
    value: Value,
    directory?: string,
  ): Promise<{ written: boolean; current: Stored<Value> | undefined }> {
    const { key } = previous;
    const body = JSON.stringify(value);
    const writeId = this.random.id();
    let failure: CloudError | undefined;
    try {
      const outcome = await this.store.put(
        { ...key, writeId, format: FORMAT, body, directory },
        previous.writeId,
      );
      if (outcome === 'written') return { written: true, current: { key, value, body, writeId } };
    } catch (error) {
      if (!(error instanceof CloudError) || error.kind !== 'unknown') throw error;
      failure = error;
    }
    const current = await this.read<Value>(key);
    if (failure && current?.writeId === previous.writeId) throw failure;
    return { written: current?.writeId === writeId, current };
  }

  /** Changes an item in place, starting again whenever someone else gets there first. */
  async update<Value, Outcome>(
    key: Key,
    initial: Value,
    change: (value: Value) => Outcome,
  ): Promise<Outcome> {
    let stored = await this.read<Value>(key);
    for (let attempt = 1; attempt <= UPDATE_TRIES; attempt++) {
      const previous = stored ?? unwritten(key, initial);
      const value = JSON.parse(previous.body) as Value;
      const outcome = change(value);
      if (isSameJson(JSON.stringify(value), previous.body)) return outcome;
      const { written, current } = await this.replace(previous, value);
      if (written) return outcome;
      stored = current;
      if (attempt < 3) continue;
      await sleep(this.clock, this.random.fraction() * 10 * attempt);
      stored = await this.read<Value>(key);
    }
    throw new CloudError('unavailable', `${key.partition} is changing too fast to be updated`);
  }

  updateState<Outcome>(group: string, change: (state: GroupState) => Outcome): Promise<Outcome> {
    return this.update(keys.state(group), emptyState(), (state) => noteNewRound(state, () => change(state)));
  }

  /** Returns false if the event was there already. */
  async appendEvent(group: string, event: GroupEvent): Promise<boolean> {
    const item = {
      ...keys.event(group, event.at),
      writeId: this.random.id(),
      format: FORMAT,
      body: JSON.stringify(event),
      expiresAt: Math.round((event.at + EVENT_LIFE_MS) / 1000),
    };
    return (await this.store.put(item, undefined)) === 'written';
  }

  /** Newest first. */
  async listEvents(group: string, limit: number): Promise<GroupEvent[]> {
    const items = await this.store.list(keys.event(group, 0).partition, limit);
    return items.map((item) => decode<GroupEvent>(item).value);
  }
}

export function unwritten<Value>(key: Key, value: Value): Stored<Value> {
  return { key, value, body: JSON.stringify(value), writeId: undefined };
}

export function decode<Value>({ partition, sort, writeId, format, body }: Item): Stored<Value> {
  if (format !== FORMAT) {
    throw new Error(
      `The item ${partition}/${sort} has format ${format}, which needs a later release of Understudy`,
    );
  }
  return { key: { partition, sort }, value: JSON.parse(body) as Value, body, writeId };
}
