import type { Host } from '../base/cloud.ts';
import { Poller } from '../base/poller.ts';
import { SECOND } from '../base/time.ts';
import type { Ports } from '../effects/ports.ts';
import { probeNode } from '../effects/probe-node.ts';
import { hasRoles } from '../failover/state/settings.ts';
import { AnswerTimer } from '../health/answer-timer.ts';
import { Detector, type Health, isFailure } from '../health/detector.ts';
import { type Lapse, LapseTracker } from '../health/lapse.ts';
import { ProbeErrors } from '../health/probe-errors.ts';
import type { Reading } from '../health/reading.ts';
import type { NodeReport, Role } from '../health/report.ts';
import { RoleTracker } from '../health/role-tracker.ts';
import { isClosed, type NodeReading } from '../health/set-reading.ts';
import { isCold, leisurelyMs, promptFenceMs } from '../health/settings.ts';
import { StandingBy } from '../health/standing-by.ts';
import type { ProbeSpec } from '../kinds/probes/index.ts';
import { readingInWords } from '../kinds/probes/words.ts';
import type { Group } from '../spec/deployment.ts';
import { DataMonitor } from './data-monitor.ts';
import { type Duty, isTold } from './duty.ts';
import { EAGER_EVERY_MS, type Pressures, ProbePace } from './probe-pace.ts';
import { ProbeSchedule } from './probe-schedule.ts';
import { SsmQuestion } from './ssm-question.ts';

/** How long a node must be silent before it is asked through SSM. A lost packet or two is not enough. */
const ASK_AFTER_MS = 500;

interface Observer extends Pressures {
  /** Whether the active is in doubt, so that a standby's health is about to matter. */
  isActiveInDoubt(): boolean;
  changed(): void;
  /** The active has been seen working no earlier than this. */
  activeWorkedAt(time: number): void;
  /** A standby has given an answer to `ready` that counts only if the active still works. */
  askActive(): void;
}

/** One watcher's probing of one node's health and role. */
export class NodeMonitor {
  readonly data: DataMonitor;
  /** When its health probe last failed. */
  missedAt = -Infinity;
  /** When it was last seen to work as the active. */
  workedAt = -Infinity;
  /** What the report would say if its health probe went on failing as it last did. */
  lastMiss: Pick<NodeReport, 'health' | 'members'> | undefined;
  private readonly ports: Ports;
  private readonly group: Group;
  private readonly node: string;
  private readonly host: Host;
  private readonly observer: Observer;
  private readonly schedule: ProbeSchedule;
  private readonly pace: ProbePace;
  private readonly healthPoller: Poller;
  private readonly rolePoller: Poller | undefined;
  private readonly question: SsmQuestion;
  private readonly standingBy: StandingBy;
  private readonly errors = new ProbeErrors();
  private detector: Detector;
  private roles: RoleTracker;
  private duty: Duty | undefined;
  private readonly timers = { health: new AnswerTimer(), role: new AnswerTimer() };
  private readonly lapses = { health: new LapseTracker(), role: new LapseTracker() };
  /** The start of each probe's last run that found the node working as the active. */
  private readonly passedAt = { health: -Infinity, role: -Infinity };
  /** Undefined until the role probe has ended once. */
  private isRoleHung: boolean | undefined;
  private aside: NodeReport['aside'];
  private members: NodeReport['members'];

  constructor(ports: Ports, group: Group, node: string, host: Host, observer: Observer) {
    this.ports = ports;
    this.group = group;
    this.node = node;
    this.host = host;
    this.observer = observer;
    const { clock } = ports;
    const { spec } = group;
    const { role } = spec;
    const changed = () => observer.changed();
    this.schedule = new ProbeSchedule(clock, `${group.name}/${node}`);
    this.pace = new ProbePace(clock, spec, observer);
    this.detector = new Detector(spec);
    this.roles = new RoleTracker(spec, undefined);
    this.standingBy = new StandingBy(spec);
    this.healthPoller = new Poller(clock, (isCurrent) => this.probeHealth(isCurrent));
    this.rolePoller = role && new Poller(clock, (isCurrent) => this.probeRole(role, isCurrent));
    this.question = new SsmQuestion(ports, group, { node, instanceId: host.instanceId }, changed);
    this.data = new DataMonitor(ports, group, {
      ip: host.privateIp,
      schedule: this.schedule,
      errors: this.errors,
      roles: () => ({ expected: this.duty?.role, seen: this.roles.role }),
      isBeingCompared: () => this.duty?.isBeingCompared === true,
      changed,
      askActive: () => observer.askActive(),
      noteTrouble: (reading) => {
        this.noteTrouble(reading);
        // Only the health probe tells of a restart, which must not fall between two that are far apart.
        if (reading.kind === 'refused' && this.pace.isShedStandby) this.healthPoller.hurry();
      },
    });
  }

  /** The OS accepts a `tcp` probe for a frozen process, so a hanging role or position probe also means `hung`. */
  get health(): Health {
    const { health } = this.detector;
    // Silence is what is expected of it, so that needs no proof.
    if (health === 'pending' && this.duty?.part === 'asleep') return 'silent';
    if (health !== 'healthy' && health !== 'suspect') return health;
    if (this.isRoleHung || this.data.isHung) return 'hung';
    if (this.rolePoller && this.isRoleHung === undefined) return 'pending';
    const now = this.ports.clock.now();
    const lateMs = Math.max(this.timers.health.lateMs(now), this.timers.role.lateMs(now));
    return lateMs > Math.max(this.group.spec.failAfter.hung / 5, SECOND / 2) ? 'suspect' : health;
  }

  get role(): Role | undefined {
    return this.roles.role;
  }

  /** `writableUntil` is the last moment at which the active may have taken a write. */
  report(writableUntil: number): NodeReport {
    const { health } = this;
    return {
      health,
      role: this.roles.role,
      ...this.data.report(writableUntil),
      ssm: this.question.answer,
      members: this.members,
      aside: this.aside,
      lapse: this.lapse,
      stoodBy: (isTold(this.duty) && this.standingBy.holds(this.ports.clock.now())) || undefined,
      relapsesMs: this.duty?.part === 'asleep' ? undefined : this.detector.relapses.notableMs,
      errors: isFailure(health) ? undefined : this.errors.report(),
    };
  }

  /** Begins a round. Forgets what was seen of the node's role and, if it was just promoted, of its health. */
  assign(duty: Duty): void {
    const { spec } = this.group;
    const before = this.duty;
    const isPromoted = duty.role === 'active' && before?.role !== 'active';
    this.duty = duty;
    this.pace.assign(duty);
    this.roles = new RoleTracker(spec, duty.role, this.roles);
    if (!isTold(duty)) this.standingBy.notYetTold(this.ports.clock.now());
    // Its time asleep is no relapse.
    if (before?.part === 'asleep' && duty.part !== 'asleep') this.detector = new Detector(spec);
    if (isPromoted) {
      // Its relapses go on adding up, or a takeover that is called off would wipe them out each time.
      this.detector = new Detector(spec, this.detector.relapses);
      this.isRoleHung = undefined;
    }
    if (isPromoted || isCold(spec)) this.healthPoller.restart();
    else this.healthPoller.hurry();
    this.rolePoller?.restart();
    this.data.beginRound(isPromoted);
  }

  /** Takes over what the previous invocation had learned over time. */
  inherit(report: NodeReport, writableUntil: number): void {
    this.data.inherit(report, writableUntil);
    this.detector.relapses.inherit(report.relapsesMs);
    this.errors.inherit(report.errors);
    if (report.stoodBy && isTold(this.duty)) this.standingBy.inherit();
  }

  /** The last invocation was watching until `seenAt`, if only for a look. */
  inheritLapse({ health, lapse }: NodeReport, seenAt: number): void {
    if (lapse ?? health === 'healthy')
      for (const tracker of Object.values(this.lapses)) tracker.inherit(lapse, seenAt);
  }

  hurry(...probes: ('health' | 'role')[]): void {
    for (const probe of probes) (probe === 'role' ? this.rolePoller : this.healthPoller)?.hurry();
  }

  /** Waits only for the SSM command. Probes change nothing, and the watcher closes their connections. */
  async stop(): Promise<void> {
    for (const poller of [this.healthPoller, this.rolePoller, ...this.data.pollers]) void poller?.stop();
    await this.question.stop();
  }

  private get lapse(): Lapse | undefined {
    if (this.duty?.part === 'asleep') return undefined;
    if (isFailure(this.detector.health)) return this.lapses.health.latest;
    const isDemoted = this.duty?.role === 'active' && this.roles.role === 'standby';
    return this.isRoleHung || isDemoted ? this.lapses.role.latest : undefined;
  }

  private noteLapse(
    name: 'health' | 'role',
    probe: ProbeSpec,
    reading: NodeReading,
    startedAt: number,
  ): void {
    const { clock } = this.ports;
    const at = clock.wallTime() - (clock.now() - startedAt);
    if (reading.kind === 'yes') this.lapses[name].pass(at);
    else if (reading.kind !== 'error') this.lapses[name].fail(at, readingInWords(probe, reading));
  }

  private async probeHealth(isCurrent: () => boolean): Promise<number> {
    const { clock, prober } = this.ports;
    const { spec } = this.group;
    const limits = this.detector.limits();
    const startedAt = clock.now();
    this.timers.health.ask(startedAt);
    const seen = await probeNode(prober, this.host.privateIp, spec.health, limits);
    if (!isCurrent()) return 0;

    const before = this.health;
    const endedAt = clock.now();
    this.timers.health.hear(seen, endedAt);
    const isServing = this.duty?.role === 'active';
    const roleChanged = isCold(spec) && this.roles.observePort(seen, endedAt);
    if (isCold(spec)) this.standingBy.observe(isClosed(seen), endedAt);
    // A cold standby is healthy when its host answers, even with a refusal. An active set that half runs is not.
    const isIdle = this.duty?.part === 'leaving' ? isClosed(seen) : seen.kind === 'refused';
    const reading: Reading = isCold(spec) && !isServing && isIdle ? { kind: 'yes' } : seen;
    this.detector.observe({ reading, limits, startedAt, endedAt });
    this.noteLapse('health', spec.health, reading, startedAt);
    this.noteTrouble(seen);
    this.errors.observeHealth(seen);

    const { kind } = reading;
    const isMiss = kind !== 'yes' && kind !== 'error';
    // Standbys would copy an old active that comes back as active, so its return is reported together with its role.
    const hasOpened = this.lastMiss?.health === 'refused' && (kind === 'yes' || kind === 'no');
    const hasLoaded = this.lastMiss?.health === 'unhealthy' && kind === 'yes';
    if ((hasOpened || hasLoaded) && this.duty?.part === 'leaving') {
      this.isRoleHung = undefined;
      this.rolePoller?.restart();
    }
    this.lastMiss = isMiss ? { health: kind === 'no' ? 'unhealthy' : kind, members: seen.ailing } : undefined;
    if (reading.kind !== 'yes') this.missedAt = endedAt;
    else if (spec.role ? isTold(this.duty) : isServing) this.notePass('health', startedAt);
    // One refusal may be all that is seen of a restart, after which it may hold nothing.
    if (reading.kind === 'refused' || isFailure(this.detector.health)) this.data.readiness.forget();
    const { health } = this;
    if (health === 'healthy' && (this.role === 'active' || !hasRoles(spec))) this.workedAt = startedAt;
    if (reading.kind === 'refused' || health === 'silent' || health === 'hung')
      this.data.readiness.stopped(endedAt);
    if (reading.kind === 'refused' && this.roles.role === 'active') this.rolePoller?.hurry();
    const isPrincipal = this.duty?.part !== 'none' && this.duty?.part !== 'asleep';
    const isLost = reading.kind === 'silent' && this.detector.badMs >= ASK_AFTER_MS;
    const answerChanged =
      this.question.keepOpen(isPrincipal && isLost) || this.question.noteSilence(startedAt);
    const membersChanged = this.noteMembers(seen);
    if (roleChanged || answerChanged || membersChanged || health !== before) this.observer.changed();

    if (isServing && this.detector.health === 'pending' && this.pace.isEager) return EAGER_EVERY_MS;
    // A hung process is likely to be restarted, and that must not fall between two probes.
    const isUrgent =
      isPrincipal || this.isRoleHung || this.observer.isActiveInDoubt() || this.roles.isUnsettled;
    if (this.detector.health !== 'healthy')
      return this.detector.interval(isUrgent ? spec.probeEvery : leisurelyMs(spec));
    if (!isUrgent) return this.schedule.next('health', startedAt, this.pace.routineMs);
    // Short failures add up only as far as they are seen, so no probe is shed after one.
    const everyMs = this.detector.relapses.areAddingUp ? spec.probeEvery : this.pace.urgentMs;
    return this.schedule.next('health', startedAt, everyMs, spec.probeEvery);
  }

  private async probeRole(probe: ProbeSpec, isCurrent: () => boolean): Promise<number> {
    const { clock, prober } = this.ports;
    const { spec } = this.group;
    const startedAt = clock.now();
    this.timers.role.ask(startedAt);
    const reading = await prober.probe(this.host.privateIp, probe, new Detector(spec).limits());
    if (!isCurrent()) return 0;

    const before = { health: this.health, aside: this.aside };
    this.noteTrouble(reading);
    // A standby's no is the right answer.
    this.noteLapse(
      'role',
      probe,
      reading.kind === 'no' && !isTold(this.duty) ? { kind: 'yes' } : reading,
      startedAt,
    );
    // Some services open the port only as the active.
    if (reading.kind === 'refused' && this.duty?.role !== 'active') this.errors.forget('role');
    else this.errors.observe('role', reading);
    this.timers.role.hear(reading, clock.now());
    // A frozen process falls silent once its accept queue is full.
    this.isRoleHung = reading.kind === 'hung' || (reading.kind === 'silent' && this.isRoleHung === true);
    this.aside = reading.kind === 'no' ? reading.aside : undefined;
    this.standingBy.observe(reading.kind === 'no' || reading.kind === 'refused', clock.now());
    // A frozen service passes a TCP probe, so this may be the only sign of its failure.
    if (reading.kind === 'hung') this.missedAt = clock.now();
    if (reading.kind === 'yes' && isTold(this.duty)) {
      this.notePass('role', startedAt);
      // A sick active may take writes too, and is excused only for the time that it takes to begin fencing it.
      if (this.duty?.role === 'active') this.observer.activeWorkedAt(startedAt - promptFenceMs(spec));
    }
    const roleChanged = this.roles.observeAnswer(reading, clock.now());
    if (roleChanged || this.aside !== before.aside || this.health !== before.health) this.observer.changed();

    if (this.duty?.role !== 'active' || this.roles.role === 'active')
      return this.roles.isUnsettled
        ? spec.probeEvery
        : this.schedule.next('role', startedAt, this.pace.routineMs);
    return this.pace.isEager ? EAGER_EVERY_MS : spec.probeEvery;
  }

  /** Notes that the active works, but only once both probes have passed, since a standby may see it fail first. */
  private notePass(probe: 'health' | 'role', startedAt: number): void {
    // A standby may have said "not ready" because of the active's last miss, so allow time to ask it again.
    if (startedAt < this.missedAt + 1.5 * leisurelyMs(this.group.spec)) return;
    this.passedAt[probe] = startedAt;
    const { health, role } = this.passedAt;
    this.observer.activeWorkedAt(this.rolePoller ? Math.min(health, role) : health);
  }

  /** Returns whether the reported members have changed. */
  private noteMembers({ ailing, open }: NodeReading): boolean {
    const before = this.members?.join();
    const isRogue = this.duty?.role === 'standby' && this.roles.role === 'active';
    this.members = isFailure(this.detector.health) ? ailing : isRogue ? open : undefined;
    return this.members?.join() !== before;
  }

  private noteTrouble(reading: Reading): void {
    if (reading.kind === 'error')
      this.ports.telemetry.trouble(`Cannot probe ${this.group.name}/${this.node}`, reading.detail);
  }
}
