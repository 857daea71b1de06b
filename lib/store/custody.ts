import { type Custody, custodyOf, type GroupState, type Stamp } from '../failover/state/state.ts';
import type { Deployment } from '../spec/deployment.ts';
import { Roster } from './roster.ts';
import { keys, sessionsOf, type Stored, type Table } from './table.ts';

/**
 * Tracks whether this watcher's shard has custody of a group. Shards cannot see each other's sessions or clocks, so the
 * state names the one shard that may write it. To the group, a change of shard is as if its watchers had died.
 */
export class CustodyTracker {
  /** `lost` is final, since the times that this watcher remembers are on a clock that has since been adjusted. */
  phase: 'awaited' | 'held' | 'lost' = 'awaited';
  private readonly table: Table;
  private readonly roster: Pick<Roster<unknown>, 'now'>;
  private readonly own: Custody;

  constructor(table: Table, roster: Pick<Roster<unknown>, 'now'>, shard: number) {
    this.table = table;
    this.roster = roster;
    this.own = { shard, clockOffset: 0 };
  }

  /** The group's own clock. */
  now(): Stamp {
    return this.roster.now() + this.own.clockOffset;
  }

  follow(state: GroupState): void {
    const { shard, clockOffset } = custodyOf(state);
    if (this.phase === 'awaited' && shard === this.own.shard) {
      this.phase = 'held';
      this.own.clockOffset = clockOffset;
    } else if (this.phase === 'held' && (shard !== this.own.shard || clockOffset !== this.own.clockOffset)) {
      this.phase = 'lost';
    }
  }

  /**
   * Tries to take the group from another shard. Returns its state, or nothing if its spec no longer names this shard.
   * The group's clock continues from the old shard's, so no wait is cut short.
   */
  async claim(group: string, stored: Stored<GroupState>): Promise<Stored<GroupState> | undefined> {
    const { table, own } = this;
    const former = custodyOf(stored.value);
    const formerRoster = new Roster(table, sessionsOf(former.shard));
    const [spec] = await Promise.all([table.read<Deployment>(keys.spec(group)), formerRoster.read(false)]);
    if (!spec || (spec.value.shard ?? 0) !== own.shard) return undefined;
    const clockOffset = formerRoster.now() + former.clockOffset - this.roster.now();
    const custody = { shard: own.shard, clockOffset };
    return (await table.replaceState(stored, { ...stored.value, custody, lock: undefined })).current;
  }
}
