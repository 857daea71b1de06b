import { isSameJson } from '../base/json.ts';
import { Poller, WHEN_ASKED } from '../base/poller.ts';
import { SECOND } from '../base/time.ts';
import { EffectRunner } from '../effects/runner.ts';
import { absorb } from '../failover/absorb.ts';
import { decide } from '../failover/decide.ts';
import { brokenInvariant, halt } from '../failover/invariants.ts';
import { changesTheWorld, type Effect, effectKey } from '../failover/state/effects.ts';
import { Draft } from '../failover/state/plan.ts';
import { noteNewRound, servingNode } from '../failover/state/roles.ts';
import type { GroupState } from '../failover/state/state.ts';
import { works } from '../failover/state/view.ts';
import { quietReport, verdicts } from '../failover/state/votes.ts';
import { isOnlyFresher } from '../failover/upkeep/inspections.ts';
import { isChore } from '../failover/upkeep/rest.ts';
import { lengthen, type Report, type Voice } from '../health/report.ts';
import { Monitor } from '../monitor/monitor.ts';
import type { Group, GroupSituation } from '../spec/deployment.ts';
import { CustodyTracker } from '../store/custody.ts';
import { mayHold, nextHolder } from '../store/lock.ts';
import { LEASE_MS } from '../store/roster.ts';
import type { Stored } from '../store/table.ts';
import { DeferredWrites } from './deferred-writes.ts';
import { HistoryWriter } from './history-writer.ts';
import { LeaseWatch } from './lease.ts';
import type { Watch, Write } from './watch.ts';

/** A slower write shows that the watcher stalled, so the decision that it recorded may be out of date. */
const FRESH_WRITE_MS = 3 * SECOND;
const RETRY_MS = 250;
/** How long the previous shard may keep a group that has a takeover under way or no healthy active. */
const HANDOVER_MS = 15 * SECOND;

/** Runs one group in one invocation: gathers a view, has it decided, records the decision, then acts on it. */
export class Driver {
  group: Group;
  monitor: Monitor;
  readonly custody: CustodyTracker;
  readonly begunAt: number;
  private stored: Stored<GroupState>;
  private readonly watch: Watch;
  private readonly runner: EffectRunner;
  private readonly historyWriter: HistoryWriter;
  private readonly deferredWrites: DeferredWrites;
  private readonly leases: LeaseWatch;
  private readonly stepper: Poller;
  private isOutdated = false;
  private healthSeen = '';
  /** How long after the last decision the next is due, whatever else happens. */
  private dueInMs = WHEN_ASKED;

  constructor(watch: Watch, group: Group, stored: Stored<GroupState>) {
    this.watch = watch;
    this.group = group;
    this.stored = stored;
    this.begunAt = watch.ports.clock.now();
    this.custody = new CustodyTracker(watch.table, watch.roster, watch.shard);
    this.custody.follow(stored.value);
    this.stepper = new Poller(watch.ports.clock, () => this.stepOrRetry());
    this.runner = new EffectRunner(
      watch,
      () => this.custody.now(),
      () => this.wake(),
    );
    this.historyWriter = new HistoryWriter(watch, group.name);
    this.deferredWrites = new DeferredWrites(watch.ports.clock, () => this.shouldDeferWrites);
    this.leases = new LeaseWatch(watch, group.name, () => this.wake());
    this.monitor = this.newMonitor();
  }

  get state(): GroupState {
    return this.stored.value;
  }

  get holdsLock(): boolean {
    return this.state.lock?.session === this.watch.session.name;
  }

  /** What this watcher's session says of the group. */
  get report(): Report | undefined {
    const kept = this.watch.sleep.keptReports;
    if (!kept) return this.monitor.report();
    return lengthen(kept[this.group.name] ?? 'quiet', quietReport(this.group, this.state));
  }

  /** Whether nothing at all is under way or left to record. */
  get isIdle(): boolean {
    const { running, results } = this.runner;
    const isStepping = this.stepper.isRunning || this.isOutdated;
    return !isStepping && running.size === 0 && results.length === 0 && !this.historyWriter.isBehind;
  }

  /** Whether more than chores is under way. */
  get isWorking(): boolean {
    return this.runner.kinds.some((kind) => !isChore({ kind })) || this.historyWriter.isBehind;
  }

  /** Whether AWS will not say where some resource is. */
  get cannotLocate(): boolean {
    return this.group.resources.some((_, resource) => {
      const failure = this.runner.failures.get(effectKey({ kind: 'locate', resource }));
      return failure !== undefined && !failure.isThrottled;
    });
  }

  /** Whether the other watchers' votes are all that this one lacks in order to act. */
  get awaitsAgreement(): boolean {
    return this.holdsLock && this.monitor.accusesActive;
  }

  /** Whether to delay writes: a suspicion changes no vote, and nobody waits for the holder's report in a takeover. */
  private get shouldDeferWrites(): boolean {
    const isTakingOver = this.holdsLock && this.state.breadcrumb.takeover !== undefined;
    return isTakingOver || this.awaitsAgreement || this.monitor.suspectsActive;
  }

  begin(): void {
    this.monitor.follow(this.state);
  }

  wake(): void {
    this.stepper.hurry();
  }

  /** Someone else has written the group's state. */
  refresh(): void {
    this.isOutdated = true;
    this.wake();
  }

  redeploy(group: Group): void {
    const previous = this.monitor;
    const isSameHosts =
      JSON.stringify([group.hosts, group.spec.ready, group.spec.position]) ===
      JSON.stringify([this.group.hosts, this.group.spec.ready, this.group.spec.position]);
    this.group = group;
    this.monitor = this.newMonitor();
    this.monitor.follow(this.state);
    if (isSameHosts) this.monitor.inherit(previous.report());
    this.runner.forgetPlacements();
    void previous.stop();
  }

  situation(state = this.state): GroupSituation {
    const { watch, group } = this;
    return {
      group,
      state,
      nodes: verdicts(group, state, this.voices()),
      now: this.custody.now(),
      wallTime: watch.ports.clock.wallTime(),
      neighbours: (instanceId) => watch.neighbours(group.name, instanceId),
    };
  }

  /** Waits for the calls under way and records how they ended, so that none is left in doubt. */
  async close(): Promise<void> {
    await this.stepper.stop();
    await Promise.all([this.monitor.stop(), this.runner.close(), this.leases.stop()]);
    for (let tries = 0; tries < 5 && this.runner.results.length > 0; tries++) await this.stepOrRetry(false);
    this.deferredWrites.flush();
    await this.historyWriter.close();
  }

  private newMonitor(): Monitor {
    return new Monitor(this.watch, this.group, () => {
      if (this.awaitsAgreement) this.watch.seekAgreement();
      this.deferredWrites.add('report', () => this.watch.publish());
      this.prepareToDemote();
      this.wake();
    });
  }

  private prepareToDemote(): void {
    const { active } = this.state.breadcrumb;
    if (active && this.group.spec.service && this.holdsLock && this.monitor.suspectsActive)
      this.watch.ports.commands.prepare(active.instanceId);
  }

  private voices(): Voice[] {
    const { roster, session, sleep } = this.watch;
    const kept = sleep.keptReports;
    const voices: Voice[] = [kept ? (kept[this.group.name] ?? 'quiet') : this.monitor.report()];
    for (const [name, { liveness, stored }] of roster.sessions) {
      if (name === session.name || liveness === 'expired') continue;
      // A sleeper's old report is no vote. It counts only in a look, which decides nothing that takes one.
      const isHeard = liveness === 'live' || (liveness === 'asleep' && kept);
      voices.push(isHeard ? (stored.value.payload[this.group.name] ?? 'quiet') : 'absent');
    }
    return voices;
  }

  private async stepOrRetry(mayDecide = true): Promise<number> {
    // Lets whatever woke the driver finish first.
    await Promise.resolve();
    this.dueInMs = WHEN_ASKED;
    try {
      if (this.isOutdated) {
        this.isOutdated = false;
        this.accept(await this.watch.table.readState(this.group.name));
      }
      if (this.custody.phase === 'held') await this.step(mayDecide);
      else if (mayDecide) await this.seekCustody();
      return this.dueInMs;
    } catch (error) {
      this.watch.ports.telemetry.trouble(`Cannot look after ${this.group.name}`, error);
      this.isOutdated = true;
      return RETRY_MS;
    }
  }

  private async seekCustody(): Promise<void> {
    const { watch, state } = this;
    if (this.custody.phase === 'lost') return watch.sweep();
    const isAtRest = this.monitor.seesActiveWork && !state.breadcrumb.takeover;
    const isDue = !state.lock || isAtRest || watch.ports.clock.now() > this.begunAt + HANDOVER_MS;
    if (!isDue || !watch.session.isBeating || !watch.roster.isFresh) return;
    const current = await this.custody.claim(this.group.name, this.stored);
    if (current) this.accept(current);
    else watch.sweep();
  }

  private async step(mayDecide: boolean): Promise<void> {
    const { watch, runner, group } = this;
    const isFree = mayDecide && watch.sleep.mayDecide(this) && watch.hasSharersOf(this.state);
    const mayLead = isFree && mayHold(this.state.lock, watch.session, watch.roster);
    if (!this.holdsLock) runner.forgetPlacements();
    if (!this.monitor.seesActiveWork) this.learnFromPeers();
    this.leases.follow(group, this.state, () => this.monitor.report());
    const decided = mayLead ? watch.sleep.admit(this, this.nextWrite(true)) : undefined;
    const isHolder = decided !== undefined;
    if (!isHolder && runner.results.length === 0) return;

    const absorbed = runner.results.length;
    const { state, effects } = decided ?? this.nextWrite(false);
    const isActing = effects.some(changesTheWorld);
    // An inspection that found nothing new waits to share a write with the others, since every write is billed.
    const canWait = !isActing && absorbed > 0 && runner.isInspecting && isOnlyFresher(this.state, state);
    const mustRecord = isActing || (!canWait && !isSameJson(JSON.stringify(state), this.stored.body));
    if (mustRecord && !(await this.record(state, effects, isHolder))) return;
    if (!canWait) runner.results.splice(0, absorbed);
    for (const effect of effects) runner.start(group, effect);
    // The newest event always stays in the outbox, and was copied before the watchers slept.
    if (watch.sleep.isResting && state.outbox.length <= 1) return;
    if (isHolder) this.deferredWrites.add('history', () => this.historyWriter.copy(state.outbox));
  }

  /** Absorbs the results into a copy of the state, and decides if this watcher may. */
  private nextWrite(isHolder: boolean): Write {
    const { results } = this.runner;
    const draft = this.newDraft();
    const { state, spec } = draft;
    if (results.length > 0) noteNewRound(state, () => results.forEach((result) => absorb(draft, result)));
    const effects = isHolder ? this.decide(state) : [];
    const broken = brokenInvariant({
      spec,
      hosts: this.group.hosts,
      before: this.state,
      after: state,
      effects,
    });
    if (broken === undefined) return { state, effects };

    this.watch.ports.telemetry.trouble(
      `Halting ${this.group.name}`,
      JSON.stringify({ broken, state, effects }),
    );
    const halted = this.newDraft();
    halt(halted, broken);
    return { state: halted.state, effects: [] };
  }

  private newDraft(): Draft {
    const { ports, session } = this.watch;
    const state = JSON.parse(this.stored.body) as GroupState;
    return new Draft({
      group: this.group,
      state,
      now: this.custody.now(),
      wallTime: ports.clock.wallTime(),
      watcher: session.name,
    });
  }

  private decide(state: GroupState): Effect[] {
    const { watch, runner } = this;
    const successor = runner.isCutOff ? nextHolder(watch.session, watch.roster) : undefined;
    if (successor !== undefined || !this.holdsLock) {
      runner.failures.clear();
      state.lock = { session: successor ?? watch.session.name };
      if (successor !== undefined) return [];
    }

    const situation = this.situation(state);
    const health = `${state.breadcrumb.epoch} ${Object.values(situation.nodes)
      .map((node) => node.health === 'healthy' || node.health === 'suspect' || node.health)
      .join()}`;
    if (health !== this.healthSeen) runner.retryAtOnce();
    this.healthSeen = health;

    const { running, failures, placements } = runner;
    const newId = () => watch.ports.random.id();
    const view = {
      ...situation,
      watcher: watch.session.name,
      table: watch.tableIdentity,
      shards: watch.shards,
      isResting: watch.sleep.isResting,
      running,
      failures,
      placements,
      leases: this.leases.sightings(),
      workedAt: (node: string) => situation.now - this.monitor.sinceWorkedMs(node),
      newId,
    };
    const { effects, dueAt } = noteNewRound(state, () => decide(view));
    this.dueInMs = dueAt - view.now;
    return effects;
  }

  /** Returns whether the write landed, and recently enough to act on. */
  private async record(state: GroupState, effects: Effect[], isHolder: boolean): Promise<boolean> {
    const { table, session, ports } = this.watch;
    const before = this.state;
    const startedAt = ports.clock.now();
    if (isHolder && state.lock?.session === session.name) state.lock.invocation = session.invocation;
    state.outbox = this.historyWriter.uncopied(state.outbox);

    let mayAct = false;
    try {
      const { written, current } = await table.replaceState(this.stored, state);
      this.accept(current ?? (await table.readState(this.group.name)));
      if (written && !isSameJson(sharedPart(before), sharedPart(state)))
        this.deferredWrites.add('hint', () => this.watch.announce(this.group.name));
      mayAct = written && ports.clock.now() - startedAt < FRESH_WRITE_MS;
      return mayAct;
    } finally {
      if (!mayAct) for (const effect of effects) this.runner.withdraw(effect);
    }
  }

  private accept(stored: Stored<GroupState>): void {
    if (stored.writeId === this.stored.writeId) return;
    const { session } = this.watch;
    const previous = this.state;
    this.stored = stored;
    this.custody.follow(this.state);
    const { lock, breadcrumb } = this.state;
    // Another invocation has written under this session's lock, so check at once which invocation has the session.
    if (
      previous.lock?.invocation === session.invocation &&
      this.holdsLock &&
      lock?.invocation !== session.invocation
    ) {
      session.doubt();
      this.watch.publish();
    }
    if (breadcrumb.epoch !== previous.breadcrumb.epoch) this.runner.failures.clear();
    this.monitor.follow(this.state);
    this.wake();
  }

  /** A watcher that cannot see the active must still learn that it worked after a standby fell behind. */
  private learnFromPeers(): void {
    const { roster, ports } = this.watch;
    const serving = servingNode(this.state);
    if (serving === undefined || !roster.isFresh || !works(this.situation(), serving)) return;
    this.monitor.activeWorkedAt(ports.clock.now() - LEASE_MS - 2 * SECOND - this.group.spec.failAfter.hung);
  }
}

/** The part of the state that other watchers depend on. */
function sharedPart({ lock, breadcrumb }: GroupState): string {
  return JSON.stringify([lock?.session, breadcrumb]);
}
