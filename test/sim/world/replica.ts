import { SECOND } from '../../../lib/base/time.ts';
import type { SimNode } from './node.ts';
import { Copy, type Row, shared, type Term } from './rows.ts';
import type { World } from './world.ts';

/** A standby takes this long to notice that its primary has gone quiet. */
const QUIET_MS = 3.5 * SECOND;
/** Each client waits for its commit, so no more than this are ever waiting. */
const CLIENTS = 8;
const BATCH = 40;

/** The data of a PostgreSQL or Redis server. A row is a record of its log, which need not be a commit. */
export class Replica extends Copy {
  /** `synchronous_standby_names`. It outlasts a restart and a promotion. */
  waitsFor: string[] = [];
  /** Redis's history file names a source. */
  hasOnlyCopied = false;
  readonly #world: World;
  readonly #node: SimNode;
  readonly #isPostgres: boolean;
  /** The timeline or replication id that it is in, and the one before. */
  #history?: Term;
  #earlierHistory?: Term;
  /** The one in which Understudy last pointed or promoted it. Only a node that it has pointed has the name it waits for. */
  #known?: Term;
  #isPointed = false;
  #isConnected = false;
  #heardAt = -Infinity;
  #waiting: Row[] = [];

  constructor(world: World, node: SimNode) {
    super(world, node);
    this.#world = world;
    this.#node = node;
    this.#isPostgres = world.setup.service.kind === 'postgres';
  }

  get #source(): Replica | undefined {
    return this.upstream?.copy as Replica | undefined;
  }

  /** For how long its oldest commit has been waiting. */
  get blockedMs(): number {
    return this.#world.time.now() - (this.#waiting[0]?.at ?? this.#world.time.now());
  }

  override get isShutOut(): boolean {
    const standbys = this.#world.machines.filter(({ copy }) => copy.upstream === this.#node);
    return this.waitsFor.some((name) => !standbys.some((standby) => standby.name === name));
  }

  override get isStuck(): boolean {
    const { upstream } = this;
    return this.#isPostgres && upstream?.acts === true && (!this.isInLineWith(upstream) || this.lacksTooMuch);
  }

  get lacksTooMuch(): boolean {
    const { keptRows = Infinity } = this.#world.setup.service;
    return !this.#isConnected && (this.#source?.rows.length ?? 0) - this.rows.length > keptRows;
  }

  get isStreaming(): boolean {
    return this.#isConnected && this.upstream !== undefined;
  }

  /** A synchronous standby says so however far behind it is. */
  get isReady(): boolean {
    const isHeard = this.isStreaming && this.#world.time.now() < this.#heardAt + QUIET_MS;
    const isNear = this.isCaughtUp || !this.#isPostgres || this.#world.isSynchronous;
    return isHeard && this.#isPointed && this.#history === this.#known && isNear;
  }

  isInLineWith({ copy }: SimNode): boolean {
    return shared(this.rows, copy.rows) === this.rows.length;
  }

  reaches(other: SimNode): boolean {
    const isUp = other.powered && !other.frozen && other.service.answer('/position') !== 'hung';
    const isOpen = other.service.answer(undefined) === 'yes' && !other.isolated && !this.#node.isolated;
    return isUp && isOpen && other.cutOff === 0 && this.#node.cutOff === 0;
  }

  /** The standby of that name, if it streams from here. */
  senderTo(name: string | undefined): Replica | undefined {
    return this.#standbys().find((one) => one.#node.name === name && one.#isPointed && one.isLinked);
  }

  waitFor(...names: string[]): void {
    if (names.join() !== this.waitsFor.join())
      this.#world.note('node', `${this.#node.name} waits for ${names.join(' and ') || 'no standby'}`);
    this.waitsFor = names;
    this.#acknowledge();
  }

  /** Outside the history that Understudy knows, Redis says only whether it holds anything. */
  override showPosition(): number {
    const count = super.showPosition();
    const isKnown = [undefined, this.#history, this.#earlierHistory].includes(this.#known);
    return this.#isPostgres || this.#node.acts || isKnown ? count : Math.min(count, 1);
  }

  override changed(was: string, why: string): void {
    const { state } = this.#node.service;
    this.#waiting = [];
    this.#isConnected = false;
    for (const standby of this.#standbys()) standby.#isConnected = false;
    if (state === 'active') {
      this.term = { standing: 'unknown', why };
      this.hasActed = true;
      this.upstream = undefined;
      this.#isPointed = false;
      // A PostgreSQL primary that starts as one stays in its timeline.
      if (was !== 'down' || !this.#isPostgres) this.#enter(this.term);
      if (why.startsWith('promoted'))
        [this.mostShown, this.hasOnlyCopied, this.#known] = [0, false, this.term];
      if (this.#isPostgres) this.#write();
    } else if (was === 'active' && why === 'demoted')
      [this.hasOnlyCopied, this.#known] = [false, this.#history];
    if (state === 'down' && !this.#isPostgres) {
      this.wipe();
      this.emptiedAt = this.#world.time.now();
    }
  }

  /** As it steps down. PostgreSQL's last record is its checkpoint. */
  sendTheRest(): void {
    this.#waiting = [];
    if (this.#isPostgres) this.#write();
    for (const standby of this.#standbys()) if (standby.isLinked) standby.#pull(0);
  }

  wipe(): void {
    this.rows = [];
    this.#history = this.#earlierHistory = undefined;
  }

  /** What `follow` and `rejoin` do last. */
  follow(active: SimNode): void {
    if (active !== this.upstream) this.#isConnected = false;
    this.upstream = active;
    this.waitsFor = [];
    this.hasActed = false;
    this.#known = (active.copy as Replica).#history;
    this.#isPointed = this.hasOnlyCopied = true;
  }

  protected override tick(): void {
    const node = this.#node;
    if (node.acts) return this.#serveClients();
    const { upstream } = this;
    if (!upstream || !this.isLinked) {
      if (this.#world.time.now() > this.#heardAt + QUIET_MS) this.#isConnected = false;
      return;
    }
    // A PostgreSQL standby passes on what it has. A Redis replica does so only while it has a primary itself.
    const isOffered = this.#isPostgres
      ? this.isInLineWith(upstream) && !this.lacksTooMuch
      : upstream.acts || (upstream.copy as Replica).isStreaming;
    this.#isConnected = isOffered && (this.#isConnected || this.reaches(upstream));
    if (this.#isConnected) this.#pull(this.lagMs);
  }

  /** Clients whose commits are waiting keep their connections, wherever the addresses are. */
  #serveClients(): void {
    const node = this.#node;
    const { addresses, cloud } = this.#world;
    const isAddressed =
      addresses.length === 0 || cloud.addresses.holder(addresses[0]) === node.host.instanceId;
    const isReached = (isAddressed && !node.isolated) || this.waitsFor.length > 0;
    if (node.frozen || !node.service.takesWrites) return;
    if (isReached && this.#waiting.length < CLIENTS) this.#waiting.push(this.#write());
    this.#acknowledge();
  }

  #write(): Row {
    const row = { at: this.#world.time.now(), term: this.term, isUnacknowledged: true };
    this.rows.push(row);
    return row;
  }

  #acknowledge(): void {
    const copies = [this.rows, ...this.waitsFor.map((name) => this.senderTo(name)?.rows ?? [])];
    while (this.#waiting.length > 0 && copies.every((held) => held.lastIndexOf(this.#waiting[0]) >= 0)) {
      const row = this.#waiting.shift() as Row;
      row.isUnacknowledged = false;
      this.#world.checker.commits.acknowledging(this.#node, row);
    }
  }

  #pull(lagMs: number): void {
    const source = this.#source as Replica;
    const now = (this.#heardAt = this.#world.time.now());
    // Redis throws away whatever its source does not have, and takes a whole copy at once.
    const isAfresh = !this.#isPostgres && (!this.isInLineWith(source.#node) || this.rows.length === 0);
    if (isAfresh) this.rows = [];
    const most = isAfresh ? Infinity : this.rows.length + BATCH;
    const fresh = source.rows.slice(this.rows.length, most).filter(({ at }) => at <= now - lagMs);
    this.rows.push(...fresh);
    if (fresh.length > 0) this.grewAt = now;
    this.#enter(source.#history);
    source.#acknowledge();
  }

  #enter(history: Term | undefined): void {
    if (history !== this.#history) [this.#earlierHistory, this.#history] = [this.#history, history];
  }

  #standbys(): Replica[] {
    const copies = this.#world.machines.map(({ copy }) => copy as Replica);
    return copies.filter((one) => one.upstream === this.#node && one.#isConnected);
  }
}
