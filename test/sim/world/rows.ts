import { SECOND } from '../../../lib/base/time.ts';
import type { SimNode } from './node.ts';
import type { World } from './world.ts';

const TICK_MS = 250;
/** The most rows that a standby takes in one tick, so that a full copy takes a while. */
const BATCH = 40;
/** A `ready` probe passes on a standby that is no further behind than this. */
export const READY_WITHIN_MS = 2 * SECOND;

/** One spell of one node as an active. */
export interface Term {
  /** `rightful` once Understudy has verified or adopted it; `noticed` if it has seen it act beside the real active. */
  standing: 'unknown' | 'noticed' | 'rightful';
  /** How it began. */
  why?: string;
}

/** A write that a client was told had succeeded. Two copies that share a row share every row before it. */
export interface Row {
  at: number;
  term: Term;
  /** A database also writes records that no client is told of, or not yet. */
  isUnacknowledged?: boolean;
}

/** How many rows two copies have in common. */
export function shared(one: Row[], other: Row[]): number {
  let [least, most] = [0, Math.min(one.length, other.length)];
  while (least < most) {
    const middle = Math.ceil((least + most) / 2);
    if (one[middle - 1] === other[middle - 1]) least = middle;
    else most = middle - 1;
  }
  return least;
}

/** For how long clients were writing the rows. */
export function spanOf(rows: Row[]): number {
  return rows.length * TICK_MS;
}

/** One node's copy of the data. An array is only ever added to, so one that is replaced still shows what was held. */
export class Copy {
  rows: Row[] = [];
  /** Whom it copies from. */
  upstream?: SimNode;
  term: Term = { standing: 'unknown' };
  /** It has acted as active since it last ran `rejoin`. */
  hasActed = false;
  /** When it last took a row, and last lost them all in a restart. */
  grewAt = -Infinity;
  emptiedAt = -Infinity;
  /** When an active restarted empty, if this node then found it by itself and threw its own rows away. */
  copiedEmptyFrom = -Infinity;
  /** The last rows that position probes have counted while it was active, and when. */
  shown: { at: number; row?: Row }[] = [];
  /** The most rows that they have counted since its last promotion. */
  mostShown = 0;
  readonly lagMs: number;
  readonly #world: World;
  readonly #node: SimNode;

  constructor(world: World, node: SimNode) {
    this.#world = world;
    this.#node = node;
    this.lagMs = node.traits.lagMs ?? 0;
    this.upstream = world.nodes.find(({ acts }) => acts);
    const tick = () => {
      this.tick();
      world.time.after(TICK_MS, tick);
    };
    if (world.hasRows) world.time.after(TICK_MS, tick);
  }

  /** It has rows of its own that its upstream lacks, and only `rejoin` undoes that. */
  get isStuck(): boolean {
    const source = this.upstream?.copy.rows ?? this.rows;
    const needsRejoin = this.hasActed && this.#node.service.has('rejoin');
    return needsRejoin && this.upstream?.acts === true && shared(this.rows, source) < this.rows.length;
  }

  /** It waits for a standby that no longer copies from it, and so can commit nothing. */
  get isShutOut(): boolean {
    return false;
  }

  /** What the node itself can tell: with nobody to copy from, it lacks nothing. */
  get isCaughtUp(): boolean {
    const source = this.upstream?.copy.rows ?? [];
    return !this.isStuck && spanOf(source.slice(shared(this.rows, source))) <= READY_WITHIN_MS;
  }

  get isLinked(): boolean {
    const ends = [this.#node, this.upstream];
    const isUp = (node?: SimNode) =>
      node?.powered &&
      !node.frozen &&
      node.cutOff === 0 &&
      node.service.answer(undefined) === 'yes' &&
      !node.service.hung;
    return ends.every(isUp) && !this.#node.service.lagging && !this.#node.service.cold;
  }

  showPosition(): number {
    if (this.#node.acts) {
      this.shown = [...this.shown.slice(-7), { at: this.#world.time.now(), row: this.rows.at(-1) }];
      this.mostShown = Math.max(this.mostShown, this.rows.length);
    }
    return this.rows.length;
  }

  /** Follows its service's changes of role. */
  changed(was: string, why: string): void {
    const { setup, nodes, time } = this.#world;
    const { state, cold } = this.#node.service;
    if (state === 'active' && was !== 'active') {
      this.term = { standing: 'unknown', why };
      this.hasActed = true;
      if (why.startsWith('promoted')) this.mostShown = 0;
      this.upstream = undefined;
    }
    if (state === 'down' && setup.service.restartsEmpty && !cold) {
      this.rows = [];
      this.emptiedAt = time.now();
    }
    if (was === 'active' && why === 'demoted' && setup.service.flushes)
      for (const { copy } of nodes) if (copy.upstream === this.#node && copy.isLinked) copy.#pull(0);
  }

  /** The `follow` and `rejoin` commands. */
  pointAt(source: SimNode | undefined): void {
    this.upstream = source;
  }

  rejoin(source: SimNode | undefined): void {
    this.upstream = source;
    this.hasActed = false;
    this.rows = [...(source?.copy.rows ?? [])];
  }

  protected tick(): void {
    const node = this.#node;
    const { nodes, setup, time, addresses, cloud } = this.#world;
    if (node.acts) {
      const isReached =
        addresses.length === 0 || cloud.addresses.holder(addresses[0]) === node.host.instanceId;
      const isUp = node.powered && !node.frozen && !node.isolated && node.service.takesWrites;
      if (isReached && isUp) this.rows.push({ at: time.now(), term: this.term });
      return;
    }
    // Without a `follow` command, standbys find the active by themselves. One that is isolated takes no new connection.
    const isFound = (other: SimNode) => other.acts && (!other.isolated || other === this.upstream);
    const actives = setup.service.scripts.includes('follow') ? [] : nodes.filter(isFound);
    const [newest] = actives.toSorted((one, other) => other.service.epoch - one.service.epoch);
    if (actives.length === 1 || (newest && !actives.some(({ activeByHand }) => activeByHand)))
      this.upstream = newest;
    if (this.isLinked && (this.upstream?.acts || setup.service.flushes)) this.#pull(this.lagMs);
  }

  #pull(lagMs: number): void {
    const { upstream } = this;
    if (!upstream || this.isStuck) return;
    const now = this.#world.time.now();
    const source = upstream.copy.rows;
    const common = shared(this.rows, source);
    if (common < this.rows.length) {
      // Like Redis, it throws away whatever an active does not have.
      if (!upstream.acts) return;
      const { emptiedAt, term } = upstream.copy;
      if (term.why === 'started' && emptiedAt >= this.rows[common].at) this.copiedEmptyFrom = emptiedAt;
      this.rows = source.slice(0, common);
    }
    const fresh = source.slice(common, common + BATCH).filter(({ at }) => at <= now - lagMs);
    this.rows.push(...fresh);
    if (fresh.length > 0) this.grewAt = now;
  }
}
