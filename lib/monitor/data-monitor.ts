import { Poller, WHEN_ASKED } from '../base/poller.ts';
import { SECOND } from '../base/time.ts';
import type { Ports } from '../effects/ports.ts';
import type { Standing } from '../failover/state/copies.ts';
import { Detector, type ProbeLimits } from '../health/detector.ts';
import type { ProbeErrors } from '../health/probe-errors.ts';
import { Readiness } from '../health/readiness.ts';
import type { Reading } from '../health/reading.ts';
import type { NodeReport, Role } from '../health/report.ts';
import { leisurelyMs } from '../health/settings.ts';
import { type ProbeSpec, whatIsJudged } from '../kinds/probes/index.ts';
import type { Group } from '../spec/deployment.ts';
import { ProbeSchedule } from './probe-schedule.ts';

/** The probe interval while a takeover waits for positions. */
const COMPARING_EVERY_MS = 100;

/** If a node stays below an earlier position for this long, that position is taken to be wrong or obsolete. */
const CATCH_UP_MS = 10 * SECOND;

/** What a DataMonitor needs from its node's NodeMonitor. */
export interface DataSubject {
  ip: string;
  schedule: ProbeSchedule;
  errors: ProbeErrors;
  /** The role that the node should have, and the role that it is seen to have. */
  roles(): { expected: Role | undefined; seen: Role | undefined };
  isBeingCompared(): boolean;
  changed(): void;
  /** Probes the active now, since this node's answer to `ready` counts only if the active still works. */
  askActive(): void;
  noteTrouble(reading: Reading): void;
}

/** One watcher's probing of what one node holds: whether it is ready, and its position. */
export class DataMonitor {
  readiness: Readiness;
  readonly pollers: Poller[] = [];
  /** A position probe that used to answer now hangs. */
  isHung = false;
  private readonly ports: Ports;
  private readonly group: Group;
  private readonly subject: DataSubject;
  private readonly limits: ProbeLimits;
  /** All nodes are asked at one moment, so that the difference between their positions is their lag. */
  private readonly sharedSchedule: ProbeSchedule;
  private position: bigint | undefined;
  private previous: bigint | undefined;
  private readAt = -Infinity;
  /** Set when the node's position goes backward, and cleared when it catches up or CATCH_UP_MS has passed. */
  private fall: { from: bigint; at: number } | undefined;
  private reached: bigint | undefined;
  /** Since when the node has acted as active with a position below `reached`. */
  private belowReachedSince: number | undefined;

  constructor(ports: Ports, group: Group, subject: DataSubject) {
    const { clock } = ports;
    const { ready, position } = group.spec;
    this.ports = ports;
    this.group = group;
    this.subject = subject;
    this.limits = new Detector(group.spec).limits();
    this.sharedSchedule = new ProbeSchedule(clock, group.name);
    this.readiness = new Readiness(group.spec);
    if (ready) this.pollers.push(new Poller(clock, (isCurrent) => this.probeReady(ready, isCurrent)));
    if (position)
      this.pollers.push(new Poller(clock, (isCurrent) => this.probePosition(position, isCurrent)));
  }

  report(
    writableUntil: number,
  ): Pick<
    NodeReport,
    'ready' | 'unconfirmedMs' | 'catchingUp' | 'returning' | 'position' | 'reached' | 'unread' | 'fellBack'
  > {
    const isActive = this.subject.roles().expected === 'active' && this.reached !== undefined;
    return {
      ...(this.isAskedIfReady() && this.readiness.say(writableUntil)),
      position: this.position?.toString(),
      reached: this.reached === this.position ? undefined : this.reached?.toString(),
      unread: (isActive && writableUntil - this.readAt > 2.5 * leisurelyMs(this.group.spec)) || undefined,
      fellBack: this.fall && true,
    };
  }

  /** A position counts only in the round in which it was read, and so only after the fence that began the round. */
  beginRound(isPromoted: boolean): void {
    this.position = undefined;
    if (isPromoted) {
      this.readiness.forget();
      this.reached = undefined;
      this.isHung = false;
    }
    for (const poller of this.pollers) poller.restart();
  }

  /** Until a command has pointed a standby at the active, its `ready` probe may be about an earlier active or copy. */
  noteCopy(copy: Standing | undefined): void {
    const isAstray = copy?.is === 'unpointed' || copy?.is === 'superseded' || copy?.is === 'diverged';
    if (isAstray === this.readiness.isAstray) return;
    if (isAstray) this.readiness.strayed();
    else this.readiness.returned();
    // Its earlier positions were in another history, so a lower one now is no loss.
    if (copy?.is === 'following') this.fall = this.previous = undefined;
    for (const poller of this.pollers) poller.restart();
  }

  /** While the record is not trusted, only the `ready` probe can show whether the node follows the active. */
  forgetStraying(): void {
    if (!this.readiness.isAstray) return;
    this.readiness = new Readiness(this.group.spec);
    for (const poller of this.pollers) poller.restart();
  }

  inherit(report: NodeReport, writableUntil: number): void {
    this.readiness.inherit(report, writableUntil);
    if (!report.unread) this.readAt = Math.max(this.readAt, writableUntil - leisurelyMs(this.group.spec));
    const reached = report.reached ?? report.position;
    if (reached !== undefined && this.subject.roles().expected === 'active') this.reach(BigInt(reached));
  }

  private isAskedIfReady(): boolean {
    const { spec } = this.group;
    const isJudged = this.subject.roles().expected !== 'active' || spec.traits.readiness === 'own';
    return spec.ready !== undefined && isJudged;
  }

  private async probeReady(probe: ProbeSpec, isCurrent: () => boolean): Promise<number> {
    const { clock, prober } = this.ports;
    const { spec } = this.group;
    const { expected, seen } = this.subject.roles();
    const { errors } = this.subject;
    if (this.readiness.isAstray || !this.isAskedIfReady()) {
      errors.forget('ready');
      return WHEN_ASKED;
    }
    // An active that has lost its role, as by a restart, may be promoted again only once it is ready.
    if (expected === 'active' && seen !== 'standby') {
      this.readiness.forget();
      errors.forget('ready');
      return leisurelyMs(spec);
    }
    const startedAt = clock.now();
    const reading = await prober.probe(this.subject.ip, probe, this.limits);
    if (!isCurrent()) return 0;
    this.subject.noteTrouble(reading);
    // For a probe that only tests a port, a closed port means "not ready" and is not an error.
    if (reading.kind === 'refused' && whatIsJudged(probe) === 'port') errors.forget('ready');
    else errors.observe('ready', reading);
    const { awaitsActive } = this.readiness;
    if (this.readiness.observe(reading, clock.now())) this.subject.changed();
    if (this.readiness.awaitsActive && !awaitsActive) this.subject.askActive();
    return this.subject.schedule.next('ready', startedAt, leisurelyMs(spec));
  }

  private async probePosition(probe: ProbeSpec, isCurrent: () => boolean): Promise<number> {
    const { clock, prober } = this.ports;
    const startedAt = clock.now();
    const reading = await prober.position(this.subject.ip, probe, this.limits);
    if (!isCurrent()) return 0;
    this.subject.noteTrouble(reading);
    this.subject.errors.observe('position', reading);
    const before = this.position;
    const { expected, seen } = this.subject.roles();
    const wasHung = this.isHung;
    this.isHung = reading.kind === 'hung' && expected === 'active' && this.previous !== undefined;
    this.position = reading.kind === 'yes' ? reading.position : undefined;

    if (this.position !== undefined) {
      // The node has lost data, perhaps in a restart that no probe saw.
      if (this.previous !== undefined && this.position < this.previous) {
        this.readiness.forget();
        this.fall = { from: this.previous, at: startedAt };
        this.subject.changed();
      } else if (this.fall && (this.position >= this.fall.from || startedAt > this.fall.at + CATCH_UP_MS)) {
        this.fall = undefined;
      }
      this.previous = this.position;
      this.readAt = startedAt;
      if (expected === 'active') this.reach(this.position);
    } else if (seen === 'active' && (reading.kind === 'no' || reading.kind === 'error')) {
      // The active goes on taking writes that nobody can count, so its highest position is no longer known.
      this.reached = undefined;
    }
    if (expected === 'standby') this.reached = undefined;
    const isBelowReached = seen === 'active' && this.position !== undefined && this.position !== this.reached;
    this.belowReachedSince = isBelowReached ? (this.belowReachedSince ?? startedAt) : undefined;
    if (expected === 'active' && startedAt > (this.belowReachedSince ?? Infinity) + CATCH_UP_MS)
      this.reached = this.position;

    // Positions change all the time, so they go out with the heartbeat unless a takeover is waiting. It waits
    // while it compares the nodes, and again for the first position of the new active.
    const isAwaited = this.subject.isBeingCompared();
    const isNews = isAwaited || (expected === 'active' && before === undefined);
    if (this.isHung !== wasHung || (isNews && this.position !== before)) this.subject.changed();
    return isAwaited
      ? COMPARING_EVERY_MS
      : this.sharedSchedule.next('position', startedAt, leisurelyMs(this.group.spec));
  }

  private reach(position: bigint): void {
    if (this.reached === undefined || position > this.reached) this.reached = position;
  }
}
