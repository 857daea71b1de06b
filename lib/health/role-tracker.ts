import type { Reading } from './reading.ts';
import type { Role } from './report.ts';
import type { NodeReading } from './set-reading.ts';
import type { HealthSettings } from './settings.ts';

const ROGUE_AFTER_MS = 500;
/** How long the watchers need to read a node's role afresh, even if the role is unexpected. */
export const ROLE_WAIT_MS = 2000;

/** What a node's role is seen to be during one round. An unexpected role must last before it is reported. */
export class RoleTracker {
  role: Role | undefined;
  private readonly expected: Role | undefined;
  private readonly patienceMs: number;
  private unexpectedSince: number | undefined;

  constructor(spec: HealthSettings, expected: Role | undefined, lastRound?: RoleTracker) {
    this.expected = expected;
    // The timer carries over, since rounds may come so quickly that a second active would never be reported.
    if (expected === 'standby' && lastRound?.expected === expected)
      this.unexpectedSince = lastRound.unexpectedSince;
    // A user's role probe may fail for a moment. A database that says it is a standby takes no writes until it is promoted.
    const demotedAfterMs = spec.traits.replication === 'unmanaged' ? spec.failAfter.unhealthy : 0;
    this.patienceMs = expected === 'active' ? demotedAfterMs : ROGUE_AFTER_MS;
  }

  get isUnsettled(): boolean {
    return this.unexpectedSince !== undefined && this.role === undefined;
  }

  /** A reading of the role probe. Returns whether the role has changed. */
  observeAnswer({ kind }: Reading, at: number): boolean {
    return this.observe(kind === 'yes' ? 'active' : kind === 'no' ? 'standby' : undefined, at);
  }

  /** A reading of a cold service's health probe. On the active, a closed port means a crash, not the standby role. */
  observePort(reading: NodeReading, at: number): boolean {
    const { kind, open } = reading;
    if (open?.length) return this.observe('active', at);
    if (kind === 'refused') return this.observe(this.expected === 'active' ? undefined : 'standby', at);
    return this.observe(kind === 'silent' || kind === 'error' ? undefined : 'active', at);
  }

  private observe(seen: Role | undefined, at: number): boolean {
    const before = this.role;
    const isUnexpected = seen !== undefined && this.expected !== undefined && seen !== this.expected;
    this.unexpectedSince = isUnexpected ? (this.unexpectedSince ?? at) : undefined;
    this.role = at < (this.unexpectedSince ?? -Infinity) + this.patienceMs ? undefined : seen;
    return this.role !== before;
  }
}
