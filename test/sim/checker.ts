import { MINUTE, SECOND } from '../../lib/base/time.ts';
import type { Operation } from '../../lib/failover/state/operator.ts';
import { servingNode } from '../../lib/failover/state/roles.ts';
import type { StoredState } from '../../lib/store/state-format.ts';
import { CommitJudge } from './judges/commits.ts';
import { DataJudge } from './judges/data.ts';
import { ProportionJudge } from './judges/proportion.ts';
import { SecondActiveJudge } from './judges/second-active.ts';
import { INTERFACE } from './world/addresses.ts';
import type { Script } from './world/guard.ts';
import { QUARANTINE, type SimNode } from './world/node.ts';
import type { World } from './world/world.ts';

/** Long enough for every watcher to have seen a change, and for a verdict from before it to be spent. */
const SETTLING = 10 * SECOND;
/** A notice that was withdrawn between two looks is still acted on. */
const NOTICE_LINGERS = 7 * MINUTE;
/** AWS cannot turn these away, however late they are. A signed request lasts five minutes, and its sender may stall. */
const UNGUARDED = ['ReplaceRoute', 'UnassignPrivateIpAddresses'];
const LATEST_CALL = 6 * MINUTE;
/** Covers a call that was in hand when the last fault ended, its back-off, and a handover of the lock. */
const REPAIR_BOUND = 30 * SECOND;
/** A lease, and a watchdog that is fed a last time. */
const LEASE_AFTERMATH = 7 * SECOND;
const LOOK_EVERY = SECOND / 2;

export type Rule =
  | 'two-actives'
  | 'stale-writer'
  | 'harm'
  | 'no-standby'
  | 'data-loss'
  | 'downtime'
  | 'convergence'
  | 'unanswered'
  | 'crash';

export class Violation extends Error {
  readonly rule: Rule;

  constructor(rule: Rule, message: string) {
    super(message);
    this.rule = rule;
  }
}

/** Judges the world by Understudy's promises. The table tells it only what is being attempted, and at whose request. */
export class Checker {
  /** Set by a test that plants a bug or damages the table. Otherwise a halt or a watcher's error is a crash. */
  expectsErrors = false;
  violation?: Violation;
  /** How often the node that clients reach has changed. */
  failovers = 0;
  /** The highest fencing token that a service has used, and whose it is. */
  newest: { epoch: number; node?: SimNode } = { epoch: 0 };
  /** For how long no node has served, in all. */
  downMs = 0;
  readonly data: DataJudge;
  readonly commits: CommitJudge;
  readonly #proportion: ProportionJudge;
  readonly #secondActive: SecondActiveJudge;
  readonly #closedAt = new Map<SimNode, number>();
  readonly #world: World;
  /** A healthy active that a planned move may demote, and nothing more. */
  #leaving?: SimNode;
  /** The epochs of the demotions that were sent to each node while there was cause. They may arrive after it. */
  readonly #demotedIn = new Map<SimNode, Set<number>>();
  /** Those of them that were last sent while a standby could have taken over, as "NODE EPOCH". */
  readonly #sentBesideStandby = new Set<string>();
  #moveId?: string;
  #lookedAt = 0;
  #wasDown = false;
  /** The healthy active, to which nothing may be done. */
  #protected?: SimNode;
  /** The one that was, until an operator or a promotion gives cause to fence it whatever the standbys' state. */
  #lapsed?: { node: SimNode; at: number };
  #candidate?: { node: SimNode; since: number };
  #lastServed?: SimNode;
  readonly #viableAt = new Map<SimNode, number>();
  readonly #troubledAt = { watchers: -Infinity, ssm: -Infinity };
  /** When each node was last the one that addresses were to go to. */
  readonly #wantedAt = new Map<string, number>();
  /** A late call has taken an address from the healthy active, and nothing has hindered its repair since. */
  #robbed?: { node: SimNode; since: number };
  /** When each node's agent was last kept from the table. */
  readonly #cutOffAt = new Map<SimNode, number>();
  #tableGeneration = 0;
  #begun = false;

  constructor(world: World) {
    this.#world = world;
    this.data = new DataJudge(world);
    this.commits = new CommitJudge(world);
    this.#proportion = new ProportionJudge(world);
    this.#secondActive = new SecondActiveJudge(world);
  }

  /** Whether the watchers have lately been running, probing and reaching the table without trouble. */
  get areWatchersSound(): boolean {
    return this.#world.time.now() > this.#troubledAt.watchers + SETTLING && !this.#world.link.lateRequests;
  }

  asking(wish: Operation): void {
    this.data.asking(wish);
    this.#proportion.asking(wish);
  }

  /** A watcher is making a call on EC2 or SSM. */
  sending(action: string, input): void {
    this.#proportion.sending(action, input);
    if (action === 'ModifyNetworkInterfaceAttribute' && !input.DryRun && !input.Groups.includes(QUARANTINE)) {
      const { instanceId } =
        this.#world.cloud.ec2.fleet.interfaces.get(input.NetworkInterfaceId)?.instance ?? {};
      if (instanceId) this.#secondActive.released(this.#world.machine(instanceId));
    }
    const { action: [command] = [], epoch: [epoch] = [] } = input.Parameters ?? {};
    const target =
      command === 'fence-peer' ? input.Parameters.victim[0].split(',')[2] : input.InstanceIds?.[0];
    const node =
      ['demote', 'fence', 'kill', 'restart', 'fence-peer'].includes(command) && this.#world.machine(target);
    if (!node || node === this.#protected) return;
    const isBesideStandby = node === this.#lapsed?.node && this.#hadStandby();
    this.#sentBesideStandby[isBesideStandby ? 'add' : 'delete'](`${node.name} ${epoch}`);
    this.#demotedIn.set(
      node,
      (this.#demotedIn.get(node) ?? new Set<number>()).add(command === 'fence-peer' ? 0 : Number(epoch)),
    );
  }

  /** The group's record has been written. */
  recorded(before: StoredState, after: StoredState): void {
    if (after.wishes.halted && !this.expectsErrors) this.fail('crash', after.wishes.halted);
    this.data.recorded(before, after);
    this.commits.recorded(after);
    this.#proportion.recorded(before, after);
    if (this.#requirement !== 'address') this.#secondActive.recorded(before, after);
    // The first write after a restore is to the backup, which never held what `before` did.
    const { generation } = this.#world.table;
    const isSameTable = generation === this.#tableGeneration;
    this.#tableGeneration = generation;
    const { answers } = after.wishes;
    const waiting = requestsIn(after);
    const lost = requestsIn(before).find(
      (id) => !waiting.includes(id) && !answers.some((one) => one.id === id),
    );
    if (lost !== undefined && isSameTable && this.areWatchersSound)
      this.fail('unanswered', `request ${lost} has left the record`);
  }

  get isProtecting(): boolean {
    return (
      this.#protected !== undefined && this.#world.record.breadcrumb.active !== undefined && this.#isSettled
    );
  }

  /** The first deploy must not disturb a service that is running. */
  begin(running: SimNode | undefined): void {
    this.#protected = running;
    if (running) running.activeByHand = false;
    this.#begun = true;
    const tick = () => {
      this.look();
      this.#world.time.after(LOOK_EVERY, tick);
    };
    tick();
  }

  fail(rule: Rule, message: string): void {
    if (this.violation) return;
    this.violation = new Violation(rule, message);
    this.#world.note('BROKEN', `${rule}: ${message}`);
  }

  /** Someone has asked for the active to be moved, or has done something that calls for it. */
  excuse(): void {
    this.#protected = this.#lapsed = this.#candidate = undefined;
  }

  /** Called at every change that could matter, and twice a second. */
  look(): void {
    if (!this.#begun) return;
    if (this.#world.hasRoles) this.#checkActives();
    this.#followFaults();
    this.#followActive();
    this.#followRepair();
    for (const node of this.#world.nodes)
      if (node.service.answer(undefined) === 'refused') this.#closedAt.set(node, this.#world.time.now());
    this.data.look();
    if (this.#world.isDatabase) this.commits.look();
    this.#proportion.look();
  }

  /** A command of the service is taking effect. */
  obeying(node: SimNode, script: Script, epoch: number): void {
    this.data.obeying(node, script);
    if (script === 'promote') return this.#promoted(node, epoch);
    if (node.service.state !== 'active' || script === 'follow') return;
    // It was sent for a closed port, and a service that is about to open one looks just like a dead one.
    const wasClosed = this.#world.time.now() < (this.#closedAt.get(node) ?? -Infinity) + SETTLING;
    if (script === 'restart' && wasClosed && node !== this.#protected) return;
    if (node === this.#protected && this.#demotedIn.get(node)?.has(epoch)) this.excuse();
    this.#harming(node, script, epoch);
  }

  /** The user's fencing command is cutting a node's power. */
  powerCut(node: SimNode): void {
    this.#secondActive.powerCut(node);
  }

  /** A node's agent is running the guard. The price of a lease is that an outage of the table may cause this. */
  standingDown(node: SimNode): void {
    const concerned = this.#protected ?? this.#lapsed?.node ?? this.#candidate?.node;
    if (this.#wasCutOff(node) && node === concerned) this.excuse();
    if (this.#wasCutOff(node) && node === this.#leaving) this.#leaving = undefined;
  }

  /** To lose its agent is a failure of the node, like losing its host. */
  resetting(node: SimNode): void {
    if (node.acts && !this.#wasCutOff(node) && !node.leaseAgent?.isAiling) this.#harming(node, 'reset');
  }

  #wasCutOff(node: SimNode): boolean {
    return this.#world.time.now() < (this.#cutOffAt.get(node) ?? -Infinity) + LEASE_AFTERMATH;
  }

  #followAgent(node: SimNode, caller: string): void {
    const { time, table, link } = this.#world;
    const isTroubled = [...link.weather].some(
      (one) => (one.service ?? 'table') === 'table' && (one.caller ?? caller) === caller && !one.action,
    );
    if (isTroubled || !table.exists) this.#cutOffAt.set(node, time.now());
  }

  /** Makes a watcher's call on EC2 or SSM, and judges what it did. */
  judgeCall(action: string, input: object, call: () => object): object {
    if (action === 'DetachNetworkInterface') this.#detaching(input);
    const holder = this.#protected?.holdsAddresses ? this.#protected : undefined;
    const output = call();
    const { InstanceIds, NetworkInterfaceId, Groups } = input as Record<string, string[] & string>;
    if (action === 'StopInstances') for (const id of InstanceIds) this.#stopping(this.#world.machine(id));
    if (action === 'ModifyNetworkInterfaceAttribute' && NetworkInterfaceId === INTERFACE)
      this.fail('harm', 'the security groups of the moving interface were changed');
    if (action === 'ModifyNetworkInterfaceAttribute' && Groups.includes(QUARANTINE)) {
      const { instanceId } = this.#world.cloud.ec2.fleet.interface(NetworkInterfaceId).instance;
      this.#harming(this.#world.machine(instanceId), 'isolate');
    }
    this.#world.volumes.judge(action, input as never);
    if (holder && !holder.holdsAddresses) this.#robbing(holder, action);
    return output;
  }

  /** The interface is lost only some time after the call. */
  #detaching({ AttachmentId, DryRun }: { AttachmentId?: string; DryRun?: boolean }): void {
    const { attachment } = this.#world.cloud.ec2.movingInterfaces.withAttachment(AttachmentId ?? '') ?? {};
    if (attachment && !DryRun && attachment.instance === this.#protected?.instance)
      this.#robbing(this.#protected, 'DetachNetworkInterface');
  }

  #robbing(node: SimNode, action: string): void {
    const now = this.#world.time.now();
    const mayBeLate = [...this.#wantedAt].some(([name, at]) => name !== node.name && now < at + LATEST_CALL);
    if (mayBeLate && UNGUARDED.includes(action)) this.#robbed = { node, since: now };
    else this.fail('harm', `${action} took an address from the healthy active ${node.name}`);
  }

  #followRepair(): void {
    const { time, record, faults, watchers, operator } = this.#world;
    const wanted = record.breadcrumb.active?.node;
    if (wanted !== undefined) this.#wantedAt.set(wanted, time.now());
    const robbed = this.#robbed;
    if (!robbed) return;
    const isUnwatched = watchers.some(({ invocations }) => invocations.size === 0);
    if (robbed.node.holdsAddresses || robbed.node !== this.#protected) this.#robbed = undefined;
    else if (faults.size > 0 || isUnwatched || record.wishes.paused || !operator.isAsConfigured)
      robbed.since = time.now();
    else if (time.now() > robbed.since + REPAIR_BOUND)
      this.fail('harm', `a late call took an address from ${robbed.node.name}, and it was not put back`);
  }

  get #requirement() {
    const { config, service } = this.#world.setup;
    return config.fencing?.require ?? (service.kind === 'self-electing' ? 'address' : 'inactive');
  }

  get #isSettled(): boolean {
    return this.#candidate !== undefined && this.#world.time.now() >= this.#candidate.since + SETTLING;
  }

  /**
   * Each active writes to a shared store all the time. Isolation leaves its open connections alive, so it is
   * enough only where the group says so; with `address`, the store itself turns away all but the newest token.
   */
  #checkActives(): void {
    this.#secondActive.look();
    if (this.#requirement === 'address') return;
    const writers = this.#world.machines.filter(
      (node) =>
        node.acts &&
        !node.activeByHand &&
        !node.copy.isShutOut &&
        !(this.#requirement === 'isolated' && node.isolated),
    );
    if (writers.length > 1)
      this.fail('two-actives', `${writers.map(({ name }) => name).join(' and ')} are active`);
    const stale = writers.find(({ service }) => service.epoch < this.newest.epoch);
    if (stale)
      this.fail(
        'stale-writer',
        `${stale.name} writes in epoch ${stale.service.epoch} after epoch ${this.newest.epoch} has begun`,
      );
  }

  #promoted(node: SimNode, epoch: number): void {
    node.activeByHand = false;
    if (epoch === this.newest.epoch && node !== this.newest.node)
      this.fail('stale-writer', `two nodes were given epoch ${epoch}`);
    if (epoch <= this.newest.epoch) return;
    this.newest = { epoch, node };
    this.data.promoted(node);
    this.commits.promoted(node);
    // What a node did before the first look, if its service has gone down since, is on no record.
    const { nodes, record } = this.#world;
    if (record.breadcrumb.served === undefined && record.breadcrumb.takeover?.cause === 'failover')
      for (const other of nodes) other.offTheRecord ||= other.copy.hasActed && other.service.state === 'down';
    if (this.#protected && this.#protected !== node)
      this.fail('harm', `${node.name} was promoted over the healthy active ${this.#protected.name}`);
    this.#lapsed = undefined;
  }

  #stopping(node: SimNode): void {
    const { instanceStore, autoScalingGroup } = node.traits;
    if ((instanceStore ?? autoScalingGroup) && !this.#world.setup.config.fencing?.allowDestructiveStop) {
      this.fail('data-loss', `${node.name} was stopped, which destroys it or its instance store`);
    }
    this.#harming(node, 'stop');
  }

  #harming(node: SimNode, how: string, epoch?: number): void {
    if (node === this.#protected) this.fail('harm', `the healthy active ${node.name} suffered a ${how}`);
    if (node === this.#leaving && how !== 'demote')
      this.fail('harm', `${node.name} suffered a ${how} in a planned move, though it had not failed`);
    const { record, tenants } = this.#world;
    const [isOurs, ...isTheirs] = [{ record }, ...tenants].map(
      (group) => node.name in group.record.breadcrumb.fences,
    );
    if (node !== this.#lapsed?.node || (!isOurs && isTheirs.includes(true))) return;
    if (this.#hadStandby() || this.#sentBesideStandby.has(`${node.name} ${epoch}`)) return;
    this.fail('no-standby', `${node.name} suffered a ${how} though no standby could have taken over`);
  }

  /** Whether some standby could have taken over since just before the active failed. */
  #hadStandby(): boolean {
    const { node, at: failedAt = Infinity } = this.#lapsed ?? {};
    return [...this.#viableAt].some(([other, at]) => other !== node && at >= failedAt - SETTLING);
  }

  #followFaults(): void {
    const { time, faults, nodes } = this.#world;
    for (const { troubles } of faults.keys())
      for (const part of troubles ?? []) this.#troubledAt[part] = time.now();
    for (const tenant of this.#world.tenants) tenant.look();
    for (const node of nodes) {
      if (node.leaseAgent) this.#followAgent(node, node.leaseAgent.caller);
      // A TCP probe passes whatever listens, however sick.
      const passesTcp = this.#world.setup.config.health?.tcp && node.service.answer(undefined) === 'yes';
      const runs = node.service.cold || passesTcp ? node.powered && !node.frozen : node.well;
      const isReady = node.service.caughtUp || !this.#world.probes.ready || this.#world.isSynchronous;
      if ((runs || this.#proportion.maySleep(node)) && isReady) this.#viableAt.set(node, time.now());
    }
  }

  #followActive(): void {
    const { time, nodes, record } = this.#world;
    const serving = nodes.find((node) => node.serves);
    if (serving && this.#lastServed && serving !== this.#lastServed) this.failovers++;
    this.#lastServed = serving ?? this.#lastServed;

    this.downMs += this.#wasDown ? time.now() - this.#lookedAt : 0;
    [this.#lookedAt, this.#wasDown] = [time.now(), !serving];

    this.#followMoves();
    if (this.#protected && !this.#looksWell(this.#protected)) {
      this.#lapsed = { node: this.#protected, at: time.now() };
      this.#protected = undefined;
    }

    const isOnRecord = serving && servingNode(record) === serving.name && !record.breadcrumb.takeover;
    const isSteady = serving && this.#looksWell(serving) && !serving.blipping;
    if (!isOnRecord || !isSteady) this.#candidate = undefined;
    else if (this.#candidate?.node !== serving) this.#candidate = { node: serving, since: time.now() };
    if (!serving || !this.#isSettled) return;
    this.#protected = serving;
    this.#lapsed = undefined;
    // Adoption sends the service nothing, so it gets no token; its writes are rightful from here on.
    if (serving.offTheRecord || serving.activeByHand) serving.service.epoch = this.newest.epoch;
    serving.activeByHand = false;
  }

  /** An operator may have the active moved, and so may the watchers for a cause that the world bears out. */
  #followMoves(): void {
    const { record, setup, hasRoles } = this.#world;
    const { takeover } = record.breadcrumb;
    const active = this.#world.nodes.find(({ name }) => name === takeover?.from);
    const isPlanned = takeover?.cause === 'switchover';
    if (!isPlanned || (this.#leaving && !this.#looksWell(this.#leaving))) this.#leaving = undefined;
    if (!takeover?.request) return;
    const isNew = takeover.request.id !== this.#moveId;
    this.#moveId = takeover.request.id;
    if (isNew && active && takeover.request.by !== 'operator' && isPlanned && !this.#hasCauseToMove(active))
      this.fail('harm', `the watchers moved ${active.name} without cause`);
    // Without a service to step down, a group that wants proof has only the hard methods.
    if (isPlanned && hasRoles && setup.service.kind !== 'self-electing') this.#leaving ??= this.#protected;
    this.excuse();
  }

  #hasCauseToMove(active: SimNode): boolean {
    const { time, setup, tenants, record } = this.#world;
    const priority = (name = '') => setup.nodes[name]?.priority ?? 1;
    const isOutranked = priority(record.breadcrumb.takeover?.candidate.node) > priority(active.name);
    return (
      (setup.config.failback !== undefined && isOutranked) ||
      time.now() < active.noticeEndedAt + NOTICE_LINGERS ||
      // EC2 gives the same notice for a Spot instance that its owner is stopping.
      (active.instance.spot !== undefined && active.stoppedByHandAt !== undefined) ||
      tenants.some((tenant) => time.now() < (tenant.fencedAt.get(active.name) ?? -Infinity) + MINUTE)
    );
  }

  /** Whether it works, and a sound controller could know that. */
  #looksWell(node: SimNode): boolean {
    const { time, watchers, hasRoles } = this.#world;
    if (!node.blipping && (!node.well || (hasRoles && !node.acts))) return false;
    if (node.hiddenFrom.length === 0) return true;
    const blind = new Set(node.hiddenFrom).size;
    const isSound = (part: 'watchers' | 'ssm') => time.now() > this.#troubledAt[part] + SETTLING;
    const peerCanVeto = blind < watchers.length && isSound('watchers');
    // SSM takes no command for an instance that is shutting down.
    const isCommandable = node.agentReachable && node.instance.state === 'running';
    const ssmCanVeto = blind === 1 && hasRoles && isCommandable && isSound('ssm');
    return peerCanVeto || ssmCanVeto;
  }
}

/** The requests that are waiting for an answer. */
function requestsIn({ wishes, breadcrumb: { takeover, fences } }: StoredState): string[] {
  const holders = [takeover, ...Object.values(fences)];
  return [wishes.request, wishes.scheduled, ...holders.map((one) => one?.request)].flatMap(
    (one) => one?.id ?? [],
  );
}
