import { CloudError } from '../core/cloud.ts';
import type { Group, Host } from '../core/deployment.ts';
import { Detector, isFailure } from '../health/detector.ts';
import { Readiness, RoleTracker } from '../health/evidence.ts';
import { traitsOf } from '../core/presets.ts';
import type { Reading } from '../health/reading.ts';
import type { NodeReport, Role } from '../health/report.ts';
import type { NodeReading } from '../health/set-reading.ts';
import { isCold, type ProbeSpec } from '../core/spec.ts';
import { SECOND } from '../core/time.ts';
import { Poller, WHEN_ASKED } from './poller.ts';
import type { Ports } from './ports.ts';
import { probeNode } from './probe-node.ts';
import { Rhythm } from './rhythm.ts';

const STANDBY_EVERY_MS = SECOND;
/** While a takeover waits on the answer. */
const EAGER_EVERY_MS = 25;
const EAGER_FOR_MS = 2 * SECOND;
/** Long enough that a lost packet or two sends no command. */
const ASK_AFTER_MS = 500;
const ASK_WAIT_MS = 4 * SECOND;

export interface Duty {
  role: Role | undefined;
  /** It is, or is about to be, the last node told to be active. */
  isPrincipal: boolean;
}

interface Observer {
  changed(): void;
  /** A probe that began at this time found the serving node healthy. */
  activeWorkedAt(time: number): void;
  /** Whether the active is in doubt, so that a standby's health is about to matter. */
  isAnxious(): boolean;
}

/** One watcher's probing of one node. */
export class NodeMonitor {
  readonly readiness: Readiness;
  private readonly ports: Ports;
  private readonly group: Group;
  private readonly node: string;
  private readonly host: Host;
  private readonly observer: Observer;
  private readonly rhythm: Rhythm;
  private readonly health: Poller;
  private readonly others: Poller[] = [];
  private readonly ask: Poller | undefined;
  private detector: Detector;
  private roles: RoleTracker;
  private duty: Duty = { role: undefined, isPrincipal: false };
  private dutySince = 0;
  private probingSince: number | undefined;
  private ssm: NodeReport['ssm'];
  private aside: NodeReport['aside'];
  private members: NodeReport['members'];
  private isAsking = false;

  constructor(ports: Ports, group: Group, node: string, host: Host, observer: Observer) {
    this.ports = ports;
    this.group = group;
    this.node = node;
    this.host = host;
    this.observer = observer;
    const { clock } = ports;
    const { spec, document } = group;
    const { role, ready } = spec;
    this.rhythm = new Rhythm(clock, `${group.name}/${node}`);
    this.detector = new Detector(spec);
    this.readiness = new Readiness(spec);
    this.roles = new RoleTracker(spec, undefined);
    this.health = new Poller(clock, (isCurrent) => this.probeHealth(isCurrent));
    if (role) this.others.push(new Poller(clock, (isCurrent) => this.probeRole(role, isCurrent)));
    if (ready) this.others.push(new Poller(clock, (isCurrent) => this.probeReady(ready, isCurrent)));
    if (document !== undefined)
      this.ask = new Poller(clock, (isCurrent) => this.askThroughSsm(document, isCurrent));
  }

  report(): NodeReport {
    const { health } = this.detector;
    const waitedMs = this.ports.clock.now() - (this.probingSince ?? Infinity);
    const isLate =
      health === 'healthy' && waitedMs > Math.max(this.group.spec.failAfter.hung / 5, SECOND / 2);
    return {
      health: isLate ? 'suspect' : health,
      role: this.roles.role,
      ready: this.readiness.ready,
      ssm: this.ssm,
      members: this.members,
      aside: this.aside,
    };
  }

  /** Begins a round: what was seen of its role no longer counts, nor, if it was just promoted, of its health. */
  assign(duty: Duty): void {
    const isPromoted = duty.role === 'active' && this.duty.role !== 'active';
    this.duty = duty;
    this.dutySince = this.ports.clock.now();
    this.roles = new RoleTracker(this.group.spec, duty.role);
    if (isPromoted) {
      this.detector = new Detector(this.group.spec);
      this.readiness.forget();
    }
    if (isPromoted || isCold(this.group.spec)) this.health.restart();
    else this.health.hurry();
    for (const poller of this.others) poller.restart();
  }

  hurry(): void {
    this.health.hurry();
  }

  /** Probes end by themselves and change nothing, so only a command is waited for. */
  async stop(): Promise<void> {
    for (const poller of [this.health, ...this.others]) void poller.stop();
    await this.ask?.stop();
  }

  private async probeHealth(isCurrent: () => boolean): Promise<number> {
    const { clock, prober } = this.ports;
    const { spec } = this.group;
    const limits = this.detector.limits();
    const startedAt = (this.probingSince = clock.now());
    const seen = await probeNode(prober, this.host.privateIp, spec.health, limits);
    if (!isCurrent()) return 0;

    const before = this.detector.health;
    const wasLate = this.report().health !== before;
    const endedAt = clock.now();
    this.probingSince = undefined;
    const isServing = this.duty.role === 'active';
    const roleChanged = isCold(spec) && this.roles.observePort(seen, endedAt);
    // A cold standby is healthy when its host answers, even with a refusal.
    const reading: Reading = isCold(spec) && !isServing && seen.kind === 'refused' ? { kind: 'yes' } : seen;
    this.detector.observe({ reading, limits, startedAt, endedAt });
    this.noteTrouble(seen);

    if (isServing && reading.kind === 'yes') this.observer.activeWorkedAt(startedAt);
    if (isFailure(this.detector.health)) this.readiness.forget();
    const askingChanged = this.considerAsking(reading);
    const membersChanged = this.noteMembers(seen);
    if (roleChanged || askingChanged || membersChanged || wasLate || this.detector.health !== before)
      this.observer.changed();

    if (isServing && this.detector.health === 'pending' && this.isEager()) return EAGER_EVERY_MS;
    const isUrgent = this.duty.isPrincipal || this.observer.isAnxious() || this.roles.isUnsettled;
    const usualMs = isUrgent ? spec.probeEvery : this.leisurely();
    const isWell = this.detector.health === 'healthy';
    return isWell ? this.rhythm.next('health', startedAt, usualMs) : this.detector.interval(usualMs);
  }

  private async probeRole(probe: ProbeSpec, isCurrent: () => boolean): Promise<number> {
    const startedAt = this.ports.clock.now();
    const reading = await this.probe(probe);
    if (!isCurrent()) return 0;
    const before = this.aside;
    this.aside = reading.kind === 'no' ? reading.aside : undefined;
    if (this.roles.observeAnswer(reading, this.ports.clock.now()) || this.aside !== before)
      this.observer.changed();
    if (this.duty.role !== 'active' || this.roles.role === 'active') {
      return this.roles.isUnsettled
        ? this.group.spec.probeEvery
        : this.rhythm.next('role', startedAt, this.leisurely());
    }
    return this.isEager() ? EAGER_EVERY_MS : this.group.spec.probeEvery;
  }

  private async probeReady(probe: ProbeSpec, isCurrent: () => boolean): Promise<number> {
    if (this.duty.role === 'active' && !traitsOf(this.group.spec).ownReadiness) return WHEN_ASKED;
    // An active that has lost its role, as by a restart, may be promoted again only once it is ready.
    if (this.duty.role === 'active' && this.roles.role !== 'standby') {
      this.readiness.forget();
      return this.leisurely();
    }
    const startedAt = this.ports.clock.now();
    const reading = await this.probe(probe);
    if (!isCurrent()) return 0;
    if (this.readiness.observe(reading, this.ports.clock.now())) this.observer.changed();
    return this.rhythm.next('ready', startedAt, this.leisurely());
  }

  private async probe(probe: ProbeSpec): Promise<Reading> {
    const limits = new Detector(this.group.spec).limits();
    const reading = await this.ports.prober.probe(this.host.privateIp, probe, limits);
    this.noteTrouble(reading);
    return reading;
  }

  /** Returns whether they have changed. */
  private noteMembers({ ailing, open }: NodeReading): boolean {
    const before = this.members?.join();
    const isRogue = this.duty.role === 'standby' && this.roles.role === 'active';
    this.members = isFailure(this.detector.health) ? ailing : isRogue ? open : undefined;
    return this.members?.join() !== before;
  }

  /** Returns true if an earlier answer was dropped. */
  private considerAsking({ kind }: Reading): boolean {
    const wasAsking = this.isAsking;
    this.isAsking = this.duty.isPrincipal && kind === 'silent' && this.detector.badMs >= ASK_AFTER_MS;
    if (this.isAsking === wasAsking) return false;
    this.ssm = undefined;
    this.ask?.restart();
    return wasAsking;
  }

  /** Tells a node that is cut off from one that is gone. */
  private async askThroughSsm(document: string, isCurrent: () => boolean): Promise<number> {
    if (!this.isAsking) return WHEN_ASKED;
    const { instanceId } = this.host;
    const command = {
      document,
      instanceId,
      group: this.group.name,
      node: this.node,
      action: 'inspect',
      epoch: 0,
      timeoutMs: SECOND,
    } as const;
    const answer = await this.ports.commands
      .run(command, ASK_WAIT_MS, () => !isCurrent())
      .then(
        () => 'answers' as const,
        (error: unknown) =>
          error instanceof CloudError && error.kind === 'unanswered' ? ('mute' as const) : undefined,
      );
    if (!isCurrent()) return 0;
    this.ssm = answer;
    this.observer.changed();
    return answer === undefined ? SECOND : ASK_WAIT_MS;
  }

  private isEager(): boolean {
    return this.ports.clock.now() < this.dutySince + EAGER_FOR_MS;
  }

  private leisurely(): number {
    return Math.max(STANDBY_EVERY_MS, this.group.spec.probeEvery);
  }

  private noteTrouble(reading: Reading): void {
    if (reading.kind === 'error')
      this.ports.telemetry.trouble(`Cannot probe ${this.group.name}/${this.node}`, reading.detail);
  }
}
