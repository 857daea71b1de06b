import { SECOND } from '../base/time.ts';
import type { Stamp } from '../failover/state/state.ts';
import type { Positions, Report } from '../health/report.ts';
import type { Roster } from './roster.ts';
import type { Table } from './table.ts';

export const HEARTBEAT_MS = SECOND;

export interface SessionRecord<Payload> {
  invocation: string;
  /** The shared clock, which is also the counter that shows the session to be alive. */
  clock: Stamp;
  /** For display only. */
  wallTime: number;
  expired: Record<string, string>;
  payload: Payload;
}

/** One invocation's use of a session. The session outlives the invocation, whose successor takes it over. */
export class Session<Payload> {
  readonly name: string;
  readonly invocation: string;
  phase: 'waiting' | 'current' | 'relieved' = 'waiting';
  private readonly table: Table;
  private readonly roster: Roster<Payload>;
  private writeId: string | undefined;
  private renewedAt = -Infinity;

  constructor(table: Table, roster: Roster<Payload>, name: string, invocation: string) {
    this.table = table;
    this.roster = roster;
    this.name = name;
    this.invocation = invocation;
  }

  get isBeating(): boolean {
    return this.phase === 'current' && this.table.clock.now() < this.renewedAt + 2 * HEARTBEAT_MS;
  }

  /** Takes the session from whoever had it at the roster's last read. It may take more than one try. */
  async takeOver(payload: Payload): Promise<void> {
    const previous = this.roster.sessions.get(this.name)?.stored;
    this.writeId = previous?.writeId;
    if (previous) this.roster.inherit(previous.value.expired);
    if (await this.write(payload)) this.phase = 'current';
  }

  /** A successor may have taken the session, so it counts as not beating until the next renewal succeeds. */
  doubt(): void {
    this.renewedAt = -Infinity;
  }

  /** Calls must not overlap. */
  async renew(payload: Payload): Promise<void> {
    if (this.phase === 'current' && !(await this.write(payload))) this.phase = 'relieved';
  }

  /** Returns whether the session is this invocation's. An earlier write of its own may have landed late. */
  private async write(payload: Payload): Promise<boolean> {
    const { clock } = this.table;
    const startedAt = clock.now();
    const record = {
      invocation: this.invocation,
      clock: this.roster.now(),
      wallTime: clock.wallTime(),
      expired: this.roster.expired(),
      payload,
    };
    const { written, current } = await this.table.replace(
      { key: { partition: this.roster.partition, sort: this.name }, writeId: this.writeId },
      record,
    );
    this.writeId = current?.writeId;
    if (written) this.renewedAt = startedAt;
    return current?.value.invocation === this.invocation;
  }
}

/** A session's payload: its watcher's reports on the groups that are not as expected. */
export type Reports = Record<string, Report | Positions>;
