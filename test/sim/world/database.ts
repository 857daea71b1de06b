import { SECOND } from '../../../lib/base/time.ts';
import type { Reading } from '../../../lib/health/reading.ts';
import type { Command, Details, Exit, Script } from './guard.ts';
import type { SimNode } from './node.ts';
import type { Replica } from './replica.ts';
import { ServiceModel, type Surroundings } from './service.ts';
import type { World } from './world.ts';

const POLL_MS = 100;
/** How long the scripts wait for a standby that does not stream, and for one that does not confirm. */
const PATIENCE = { streaming: 8 * SECOND, connecting: 2 * SECOND, confirming: 10 * SECOND };
/** A PostgreSQL standby that has just started gives no position until it has replayed what it has. */
const REPLAY_MS = 400;
/** Longer than a commit waits for a standby that only lags. */
const FILLING_MS = 1.8 * SECOND;

/** Yields how long it waits, so that a kill can end it at any of those points. Returns its exit status and notes. */
type Steps<Result = Parameters<Exit>> = Generator<number, Result>;

/** The server and the scripts of lib/kinds/services/postgres or redis. */
export class DatabaseModel extends ServiceModel {
  /** `standby.signal`, or the `replicaof` line. */
  startsAsStandby = true;
  /** Its data is half replaced, and it cannot start. */
  isRewriting = false;
  readonly #world: World;
  readonly #node: SimNode;
  readonly #around: Surroundings;
  readonly #isPostgres: boolean;
  #startedAt = -Infinity;

  constructor(world: World, node: SimNode, around: Surroundings) {
    super(world.setup.service, around);
    this.#world = world;
    this.#node = node;
    this.#around = around;
    this.#isPostgres = world.setup.service.kind === 'postgres';
  }

  get #copy(): Replica {
    return this.#node.copy as Replica;
  }

  override get startsAsActive(): boolean {
    return !this.startsAsStandby && this.savedRole === 'active';
  }

  /** The health probe has no reserved connection, as the responder's checks do. */
  get isFull(): boolean {
    return this.#world.setup.service.fillsUp === true && this.#copy.blockedMs > FILLING_MS;
  }

  override has(script: Script): boolean {
    return script !== 'unseat';
  }

  override answer(path: string | undefined): Exclude<Reading['kind'], 'error'> {
    const usual = super.answer(path);
    if (usual !== 'yes' && usual !== 'no') return usual;
    if (path === '/ready') return this.#copy.isReady ? 'yes' : 'no';
    const isReplaying = this.#isPostgres && this.#world.time.now() < this.#startedAt + REPLAY_MS;
    return path === '/position' && isReplaying && this.state === 'standby' ? 'no' : usual;
  }

  override become(state: ServiceModel['state'], why: string): void {
    if (this.isRewriting && state !== 'down') return;
    if (this.state === 'down') this.#startedAt = this.#world.time.now();
    // PostgreSQL removes the file as it is promoted. A primary that is there at the first deploy has never had either.
    if (why === 'by hand' && state === 'active' && (this.#isPostgres || this.#world.time.now() === 0))
      this.startsAsStandby = false;
    super.become(state, why);
  }

  override start(script: Script, epoch: number, exit: Exit, ...[, , activeIp, command]: Details): () => void {
    const clock = this.#around.clock();
    const steps = this.#run(script, epoch, this.#world.nodeAt(activeIp), command);
    let cancel: () => void;
    const goOn = () => {
      // Each step asks the server something, and only a kill does without its answer.
      const { done, value } = this.hung && script !== 'kill' ? { done: false, value: POLL_MS } : steps.next();
      if (done) exit(...(value as Parameters<Exit>));
      else cancel = clock.after(value as number, goOn);
    };
    cancel = clock.after(this.#around.dice.between(25, 75), goOn);
    return () => cancel();
  }

  *#run(script: Script, epoch: number, active: SimNode | undefined, command: Command): Steps {
    if (script === 'promote') return yield* this.#promote(epoch, command.position);
    if (script === 'replicate') return yield* this.#replicate(command.order);
    if (script === 'revive' && this.isRewriting) return [2, ['too-far-behind']];
    if (script === 'revive') return [(yield* this.#launch()) ? 0 : 2];
    this.#around.obeying(script, epoch);
    if (script === 'follow') return yield* this.#follow(active);
    if (script === 'rejoin') return yield* this.#rejoin(active);
    this.startsAsStandby = true;
    if (script === 'kill') {
      const wasDown = this.state === 'down';
      this.become('down', script);
      return [wasDown ? 1 : 0];
    }
    if (script === 'demote') return yield* this.#demote(command.action === 'fence');
    if (this.state === 'active') yield* this.#demote(false);
    return [(yield* this.#launch()) ? 0 : 2];
  }

  /** Starts it as a standby unless it runs, and waits for its port. */
  *#launch(): Steps<boolean> {
    if (this.isRewriting) return false;
    if (this.state === 'down') {
      this.startsAsStandby = true;
      this.become('standby', 'started');
    }
    while (this.answer(undefined) === 'refused') {
      if (this.state === 'down') return false;
      yield POLL_MS;
    }
    return true;
  }

  *#promote(epoch: number, position: number): Steps {
    if (!(yield* this.#launch())) return [2];
    yield this.#world.setup.service.promoteMs * this.#around.dice.between(0.5, 1.5);
    const { promotion } = this;
    while (promotion === 'hangs') yield SECOND;
    if (promotion === 'fails' || this.state === 'down' || this.isSteppingDown) return [2];
    if (!this.#isPostgres && this.#copy.showPosition() < position) return [2];
    if (promotion === 'does-nothing') return [0];
    this.epoch = epoch;
    this.startsAsStandby = true;
    this.#around.obeying('promote', epoch);
    this.become('active', `promoted in epoch ${epoch}`);
    while (promotion === 'works-then-hangs') yield SECOND;
    return [promotion === 'works' ? 0 : 2];
  }

  /** PostgreSQL shuts down, and is started again unless it is being fenced. */
  *#demote(isFence: boolean): Steps {
    if (this.state !== 'active') return [0];
    const { demotion } = this;
    while (demotion === 'hangs') yield SECOND;
    if (demotion === 'fails') return [2];
    const { stepDownMs = 0 } = this.#world.setup.service;
    const { term } = this.#copy;
    // A shutdown goes on even if its command is ended.
    const end = () => {
      if (this.state !== 'active' || this.#copy.term !== term) return;
      if (this.hung) return void this.#around.clock().after(POLL_MS, end);
      this.#copy.sendTheRest();
      this.become(this.#isPostgres ? 'down' : 'standby', 'demoted');
    };
    if (!this.isSteppingDown) this.#around.clock().after(stepDownMs, end);
    this.isSteppingDown = true;
    while (this.state === 'active') yield POLL_MS / 5;
    if (!isFence) yield* this.#launch();
    return [0];
  }

  *#replicate({ is, standby, kept }: Command['order']): Steps {
    const copy = this.#copy;
    if (this.state !== 'active' || this.isSteppingDown) return [2];
    this.startsAsStandby = is !== 'released';
    if (is !== 'paired') {
      copy.waitFor();
      return [0];
    }
    if (kept) copy.waitFor(kept);
    const sender = () => copy.senderTo(standby);
    if (!sender()?.isCaughtUp) {
      if (!kept) copy.waitFor();
      while (!sender()?.isCaughtUp) {
        if (!(yield* this.#until(PATIENCE.connecting, () => sender() !== undefined))) return [2];
        yield POLL_MS;
      }
    }
    copy.waitFor(...new Set([standby, kept || standby]));
    // Its checkpoint.
    yield kept ? POLL_MS : this.#around.dice.spread(50, 2 * SECOND);
    const written = copy.rows.length;
    const hasAll = () => this.state === 'active' && (sender()?.rows.length ?? -1) >= written;
    return [(yield* this.#until(PATIENCE.confirming, hasAll)) ? 0 : 2];
  }

  *#follow(active: SimNode | undefined): Steps {
    const copy = this.#copy;
    if (this.isRewriting) return [2, ['too-far-behind']];
    if (this.following === 'fails' || this.state !== 'standby' || !this.#canMeet(active)) return [2];
    // Redis replaces what it has only ever copied from an active.
    if (!copy.isInLineWith(active) && (this.#isPostgres || !copy.hasOnlyCopied)) {
      if (this.#isPostgres) copy.upstream = undefined;
      return [2, ['parted']];
    }
    this.#world.checker.data.overwriting(this.#node, 'follow', active);
    return yield* this.#point(active);
  }

  *#rejoin(active: SimNode | undefined): Steps {
    const copy = this.#copy;
    const runs = yield* this.#launch();
    if (this.state === 'active' || !this.#canMeet(active)) return [2];
    this.#world.checker.data.overwriting(this.#node, 'rejoin', active);
    this.#world.checker.commits.overwriting(this.#node, active);
    if (!this.#isPostgres) return runs ? yield* this.#point(active) : [2];
    if (runs && copy.isInLineWith(active)) {
      const [status, notes] = yield* this.#point(active);
      if (!notes) return [status];
    }
    this.become('down', 'rejoin');
    this.isRewriting = true;
    copy.wipe();
    yield this.#around.dice.spread(200, 4 * SECOND);
    if (!this.#canMeet(active)) return [2];
    copy.rejoin(active);
    this.isRewriting = false;
    return (yield* this.#launch()) ? [(yield* this.#point(active))[0]] : [2];
  }

  /** Only Redis's scripts make sure that it is a primary. */
  #canMeet(active: SimNode | undefined): active is SimNode {
    return active !== undefined && this.#copy.reaches(active) && (this.#isPostgres || active.acts);
  }

  *#point(active: SimNode): Steps {
    const copy = this.#copy;
    this.startsAsStandby = true;
    copy.follow(active);
    while (!copy.isReady) {
      if (this.state !== 'standby') return [2];
      if (copy.lacksTooMuch) return [2, ['too-far-behind']];
      if (!(yield* this.#until(PATIENCE.streaming, () => copy.isStreaming || copy.lacksTooMuch))) return [2];
      yield POLL_MS;
    }
    return [0];
  }

  *#until(limitMs: number, condition: () => boolean): Steps<boolean> {
    for (let leftMs = limitMs; !condition(); leftMs -= POLL_MS) {
      if (leftMs <= 0) return false;
      yield POLL_MS;
    }
    return true;
  }
}
