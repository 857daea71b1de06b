import type { Clock } from '../base/time.ts';
import type { Ports } from '../effects/ports.ts';
import { isGentle } from '../failover/state/fence.ts';
import { isAilment } from '../failover/state/outage.ts';
import { expectedRole, servingNode } from '../failover/state/roles.ts';
import { phaseOf } from '../failover/state/sleep.ts';
import type { GroupState } from '../failover/state/state.ts';
import { quietReport, reportTag } from '../failover/state/votes.ts';
import { isFailure } from '../health/detector.ts';
import { lengthen, type Positions, type Report, shorten, type Voice } from '../health/report.ts';
import type { Group } from '../spec/deployment.ts';
import type { Duty } from './duty.ts';
import type { Load } from './load.ts';
import { NodeMonitor } from './node-monitor.ts';

/** One watcher's probing of one group, under one version of its spec. */
export class Monitor {
  tag = '';
  private readonly clock: Clock;
  private readonly group: Group;
  private readonly nodes = new Map<string, NodeMonitor>();
  private readonly onChange: () => void;
  private serving: NodeMonitor | undefined;
  private quiet: Report | undefined;
  private wasActiveInDoubt = false;
  /** Since when the serving node has been seen unable to take writes. */
  private writesEndedAt: number | undefined;

  constructor({ ports, load }: { ports: Ports; load: Load }, group: Group, onChange: () => void) {
    this.clock = ports.clock;
    this.group = group;
    this.onChange = onChange;
    const observer = {
      changed: () => this.changed(),
      activeWorkedAt: (time: number) => this.activeWorkedAt(time),
      askActive: () => this.serving?.hurry('health', 'role'),
      isActiveInDoubt: () => this.wasActiveInDoubt,
      shedding: () => (this.seesActiveWork ? load.shedding : 'nothing'),
    };
    for (const [node, host] of Object.entries(group.hosts)) {
      this.nodes.set(node, new NodeMonitor(ports, group, node, host, observer));
    }
  }

  /** Keeps up with what the state expects of each node. */
  follow(state: GroupState): void {
    this.quiet = quietReport(this.group, state);
    for (const [node, { data }] of this.nodes) {
      if (state.breadcrumb.table === undefined) data.forgetStraying();
      else data.noteCopy(state.breadcrumb.data?.copies[node]);
    }
    const tag = reportTag(this.group, state);
    if (tag === this.tag) return;
    this.tag = tag;
    const serving = servingNode(state);
    this.serving = serving === undefined ? undefined : this.nodes.get(serving);
    for (const [node, monitor] of this.nodes) {
      monitor.assign({
        role: expectedRole(state, node),
        part: phaseOf({ group: this.group, state }, node) === 'asleep' ? 'asleep' : partOf(state, node),
        isBeingCompared: state.breadcrumb.takeover?.step === 'comparing',
      });
    }
    this.changed();
  }

  report(): Report {
    const nodes: Report['nodes'] = {};
    for (const [node, monitor] of this.nodes) nodes[node] = monitor.report(this.writableUntil);
    return { tag: this.tag, nodes };
  }

  /** The report in its shortest form, or nothing if all is as expected. */
  news(): Report | Positions | undefined {
    return shorten(this.report(), this.quiet);
  }

  get seesActiveWork(): boolean {
    return this.serving?.health === 'healthy';
  }

  get suspectsActive(): boolean {
    return this.serving?.health === 'suspect';
  }

  /** Whether the serving node has failed, or given up its role, in this watcher's eyes. */
  get accusesActive(): boolean {
    const { serving } = this;
    return serving !== undefined && (isFailure(serving.health) || serving.role === 'standby');
  }

  /** When the node last failed a probe. */
  missedAt(node: string): number {
    return this.nodes.get(node)?.missedAt ?? -Infinity;
  }

  /** How long ago the node was last seen to work as the active. */
  sinceWorkedMs(node: string): number {
    return this.clock.now() - (this.nodes.get(node)?.workedAt ?? -Infinity);
  }

  lastMiss(node: string): NodeMonitor['lastMiss'] {
    return this.nodes.get(node)?.lastMiss;
  }

  /** Takes over from a predecessor that was watching until now. It said nothing if all was as expected. */
  inherit(voice: Voice): void {
    const report = lengthen(voice, this.quiet);
    for (const [node, monitor] of this.nodes) {
      const said = report?.nodes[node];
      if (said) monitor.inherit(said, this.writableUntil);
    }
  }

  /** Learns since when each node has been failing, or else that it worked at `seenAt`. */
  inheritLapses(voice: Voice, seenAt: number): void {
    const report = lengthen(voice, this.quiet);
    for (const [node, said] of Object.entries(report?.nodes ?? {}))
      this.nodes.get(node)?.inheritLapse(said, seenAt);
  }

  activeWorkedAt(time: number): void {
    let changed = false;
    for (const monitor of this.nodes.values())
      changed = monitor.data.readiness.activeWorkedAt(time) || changed;
    if (changed) this.onChange();
  }

  async stop(): Promise<void> {
    await Promise.all([...this.nodes.values()].map((monitor) => monitor.stop()));
  }

  private get writableUntil(): number {
    return this.writesEndedAt ?? this.clock.now();
  }

  /**
   * Probes the standbys at once when the active is in doubt. A fault that hides the active may hide them too, and that
   * must show before the active is declared failed.
   */
  private changed(): void {
    const { health, role } = this.serving ?? {};
    const takesNoWrites = role === 'standby' || (health === 'refused' && role !== 'active');
    this.writesEndedAt = takesNoWrites ? this.writableUntil : undefined;
    const isActiveInDoubt = health === 'suspect' || health === 'pending';
    if (isActiveInDoubt && !this.wasActiveInDoubt) {
      for (const monitor of this.nodes.values()) if (monitor !== this.serving) monitor.hurry('health');
    }
    this.wasActiveInDoubt = isActiveInDoubt;
    this.onChange();
  }
}

function partOf({ breadcrumb: { active, takeover, fences } }: GroupState, node: string): Duty['part'] {
  const isCandidate = node === takeover?.candidate.node;
  if (node !== active?.node) return isCandidate ? 'candidate' : 'none';
  const fence = fences[node];
  const mayStay = fence !== undefined && (isAilment(fence.cause) || isGentle(fence));
  return mayStay && !isCandidate ? 'leaving' : 'told';
}
