import { Poller, WHEN_ASKED } from '../base/poller.ts';
import { SECOND } from '../base/time.ts';
import type { Ports } from '../effects/ports.ts';
import {
  boundOf,
  type Claim,
  type LeaseSighting,
  type Revocation,
  usesLease,
} from '../failover/state/lease.ts';
import type { GroupState } from '../failover/state/state.ts';
import type { Report } from '../health/report.ts';
import type { Group } from '../spec/deployment.ts';
import { readClaim } from '../store/claims.ts';
import type { Table } from '../store/table.ts';

const EAGER_EVERY_MS = 200;
const EAGER_FOR_MS = 15 * SECOND;

interface Suspect {
  instanceId: string;
  revocation?: string;
  recorded?: Revocation['lease'];
}

interface Observation extends Suspect {
  claim?: Claim;
  writeId?: string;
  /** When this watcher first saw this write, taken at the end of the read. */
  seenAt: number;
  lease?: { epoch: number; endsAt: number };
}

/**
 * Reads a group's lease claims during one invocation. Every watcher starts as soon as it suspects the active, even
 * without the lock, so that the wait for the lease overlaps the detection of the failure.
 */
export class LeaseWatch {
  private readonly ports: Ports;
  private readonly table: Table;
  private readonly group: string;
  private readonly wake: () => void;
  private readonly poller: Poller;
  private readonly observations = new Map<string, Observation>();
  private suspects: [node: string, Suspect][] = [];
  private eagerUntil = 0;

  constructor({ ports, table }: { ports: Ports; table: Table }, group: string, wake: () => void) {
    this.ports = ports;
    this.table = table;
    this.group = group;
    this.wake = wake;
    this.poller = new Poller(ports.clock, () => this.poll());
  }

  /** `state` must be as it is stored. */
  follow({ spec }: Group, state: GroupState, report: () => Report): void {
    const suspects = usesLease(spec) ? suspectsIn(state, report()) : [];
    if (JSON.stringify(suspects) === JSON.stringify(this.suspects)) return;
    this.suspects = suspects;
    this.eagerUntil = this.ports.clock.now() + EAGER_FOR_MS;
    this.poller.hurry();
  }

  sightings(): Map<string, LeaseSighting> {
    const now = this.ports.clock.now();
    const sightings = new Map<string, LeaseSighting>();
    for (const [node, { revocation, claim, lease }] of this.observations) {
      if (revocation === undefined) continue;
      sightings.set(node, { revocation, claim, lease: lease && { ...lease, leftMs: lease.endsAt - now } });
    }
    return sightings;
  }

  stop(): Promise<void> {
    return this.poller.stop();
  }

  private async poll(): Promise<number> {
    const { clock, telemetry } = this.ports;
    const startedAt = clock.now();
    if (this.suspects.length === 0) return WHEN_ASKED;
    try {
      await Promise.all(this.suspects.map(([node, suspect]) => this.observe(node, suspect)));
    } catch (error) {
      telemetry.trouble(`Cannot read the leases of ${this.group}`, error);
    }
    this.wake();
    const ends = [...this.observations.values()].map(({ lease }) => (lease?.endsAt ?? 0) - startedAt);
    return Math.min(startedAt < this.eagerUntil ? EAGER_EVERY_MS : SECOND, ...ends.filter((ms) => ms > 0));
  }

  private async observe(node: string, suspect: Suspect): Promise<void> {
    const { claim, writeId } = await readClaim(this.table, this.group, suspect.instanceId);
    const last = this.observations.get(node);
    const seenAt = last && last.writeId === writeId ? last.seenAt : this.ports.clock.now();
    // The first held claim seen after a revocation fixes the lease's end, since later claims cannot extend it.
    let lease = last?.revocation === suspect.revocation ? last?.lease : undefined;
    if (suspect.revocation !== undefined && claim?.holding !== undefined && claim.isWatchdogOpen)
      lease ??= { epoch: claim.holding, endsAt: seenAt + boundOf(claim) };
    // Time that an earlier watcher has already waited counts too.
    const { epoch, leftMs = Infinity } = suspect.recorded ?? {};
    const endsAt = this.ports.clock.now() + leftMs;
    if (epoch !== undefined && endsAt < (lease?.endsAt ?? Infinity)) lease = { epoch, endsAt };
    this.observations.set(node, { ...suspect, claim, writeId, seenAt, lease });
  }
}

function suspectsIn({ breadcrumb: { active, fences } }: GroupState, report: Report): [string, Suspect][] {
  const suspects = new Map<string, Suspect>();
  const health = active && report.nodes[active.node]?.health;
  if (active && (health === 'suspect' || health === 'silent') && fences[active.node]?.proof !== 'inactive')
    suspects.set(active.node, { instanceId: active.instanceId });
  for (const [
    node,
    {
      instanceId,
      attempts: { revocation },
      proof,
    },
  ] of Object.entries(fences))
    if (revocation && proof !== 'inactive')
      suspects.set(node, { instanceId, revocation: revocation.id, recorded: revocation.lease });
  return [...suspects];
}
