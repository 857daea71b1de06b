import { type Clock, SECOND } from '../../../lib/base/time.ts';
import type { Reading } from '../../../lib/health/reading.ts';
import type { Role } from '../../../lib/health/report.ts';
import type { TransitionOutcome } from '../../../lib/kinds/probes/common/kind.ts';
import type { Daemons } from '../../../lib/kinds/probes/runners.ts';
import { DatabaseModel } from './database.ts';
import type { Script } from './guard.ts';
import type { SimNode } from './node.ts';
import { ServiceModel, type Surroundings } from './service.ts';
import { SetModel } from './set.ts';
import type { World } from './world.ts';

const TICK_MS = 250;
const SESSION_MS = 90 * SECOND;

/** One of Hadoop's or HBase's daemons. Understudy may start it again, which takes a while. */
abstract class Daemon extends ServiceModel {
  /** Rises with each death. */
  life = 0;
  protected readonly world: World;
  protected readonly node: SimNode;
  protected readonly around: Surroundings;

  constructor(world: World, node: SimNode, around: Surroundings) {
    super(world.setup.service, around);
    this.world = world;
    this.node = node;
    this.around = around;
    const tick = () => {
      this.tick();
      world.time.after(TICK_MS, tick);
    };
    world.time.after(TICK_MS, tick);
  }

  protected abstract tick(): void;

  protected get runs(): boolean {
    return this.state !== 'down' && !this.hung && !this.node.frozen;
  }

  override become(state: ServiceModel['state'], why: string): void {
    if (state === 'down' && this.state !== 'down') this.life++;
    super.become(state, why);
  }

  override start(script: Script, epoch: number, exit: (status: number) => void, seat = ''): () => void {
    if (script !== 'revive') return super.start(script, epoch, exit, seat);
    const clock = this.around.clock();
    clock.after(this.around.dice.spread(300, 8 * SECOND), () => this.node.startService());
    return clock.after(50, () => exit(0));
  }
}

interface Call {
  role: Role;
  arrivesAt: number;
  /** Nothing, if the process dies first. */
  reply(outcome?: TransitionOutcome): void;
}

/** A NameNode or ResourceManager. It obeys every call that reaches the process, in any order, however late. */
export class GuardlessDaemon extends Daemon {
  observer = false;
  /** How long a call that is sent now stays on its way, even if its caller gives up. */
  delayMs = 0;
  /** Hadoop's own automatic failover is on, so it refuses every transition. */
  underZkfc = false;
  /** Every transition that it has carried out. */
  readonly obeyed: Role[] = [];
  #calls: Call[] = [];
  #busyUntil = 0;
  #deposed = false;

  override has(script: Script): boolean {
    return script === 'kill' || script === 'revive';
  }

  /** A transition holds up every probe. `lagging` is safe mode. */
  override answer(path: string | undefined) {
    const isBusy = this.state !== 'down' && path !== undefined && this.world.time.now() < this.#busyUntil;
    if (isBusy) return 'hung';
    const answer = super.answer(path);
    if (path !== '/ready' || (answer !== 'yes' && answer !== 'no')) return answer;
    return this.state === 'active' || !(this.lagging || this.observer) ? 'yes' : 'no';
  }

  override become(state: ServiceModel['state'], why: string): void {
    this.#deposed = false;
    if (state === 'down') {
      this.observer = false;
      this.#busyUntil = 0;
      for (const call of this.#calls.splice(0)) call.reply();
    }
    super.become(state, why);
  }

  receive(role: Role, reply: Call['reply']): void {
    const { time, setup, dice } = this.world;
    const takesMs = role === 'active' ? setup.service.promoteMs * dice.between(0.5, 1.5) : 10;
    if (this.delayMs === 0) this.#busyUntil = Math.max(this.#busyUntil, time.now() + takesMs);
    this.#calls.push({ role, reply, arrivesAt: time.now() + this.delayMs + takesMs });
    time.after(this.delayMs + takesMs + 1, () => this.tick());
  }

  protected tick(): void {
    // JournalNodes turn a deposed active away at its next write, and it exits.
    if (this.runs && this.#deposed) this.become('down', 'deposed');
    for (let call; this.runs && (call = this.#calls.find((one) => this.#isDue(one)));) {
      this.#calls = this.#calls.filter((other) => other !== call);
      call.reply(this.#obey(call.role));
    }
  }

  #isDue({ role, arrivesAt }: Call): boolean {
    const isStuck = (role === 'active' ? this.promotion : this.demotion) === 'hangs';
    return !isStuck && this.world.time.now() >= arrivesAt;
  }

  #obey(role: Role): TransitionOutcome | undefined {
    const refusal = (reason: string) =>
      ({ outcome: reason === 'AccessControlException' ? 'forbidden' : 'rejected', reason }) as const;
    if (this.underZkfc) return refusal('AccessControlException');
    if (role === 'standby') {
      if (this.demotion === 'fails') return refusal('ServiceFailedException');
      this.around.obeying('demote', 0);
      this.obeyed.push(role);
      this.observer = false;
      this.become('standby', 'demoted');
      return { outcome: 'done' };
    }
    if (this.observer) return refusal('ServiceFailedException');
    if (this.promotion === 'fails') {
      this.become('down', 'its promotion failed');
      return undefined;
    }
    if (this.promotion !== 'does-nothing') this.#takeTheRole();
    if (this.promotion === 'works-then-fails') return refusal('ServiceFailedException');
    return this.promotion === 'works-then-hangs'
      ? { outcome: 'unknown', miss: { kind: 'hung' } }
      : { outcome: 'done' };
  }

  /** The call has no epoch: whoever is promoted last has the newest token. */
  #takeTheRole(): void {
    const { checker, machines, record, setup } = this.world;
    const require = setup.config.fencing?.require ?? 'inactive';
    // A group that asks for no proof goes on without it, and accepts this of a node that could not be killed.
    const fence = record.breadcrumb.fences[this.node.name];
    if (require !== 'inactive' && fence && fence.proof !== 'inactive' && fence.demotion !== 'sent')
      checker.excuse();
    this.obeyed.push('active');
    this.epoch = checker.newest.epoch + 1;
    this.around.obeying('promote', this.epoch);
    this.become('active', 'told to');
    for (const { service } of require === 'address' ? machines : [])
      if (service !== this && service instanceof GuardlessDaemon)
        service.#deposed = service.state === 'active';
  }
}

/** HBase's znode. */
export interface Election {
  holder?: { daemon: SelfElectingDaemon; seat: string; heardAt: number };
}

/** An HBase master. Whichever first finds the znode free takes it, and shows that up to ten seconds later. */
export class SelfElectingDaemon extends Daemon {
  /** Its health probe passes on any answer. */
  override mayBeSick = false;
  #shown: ServiceModel['state'] | undefined = 'standby';
  #shownAt = 0;

  get seat(): string {
    return `${this.node.host.privateIp},16000,${this.life}`;
  }

  get isPublished(): boolean {
    return this.#shown !== undefined;
  }

  override has(script: Script): boolean {
    return ['demote', 'kill', 'revive', 'unseat'].includes(script);
  }

  override answer(path: string | undefined) {
    const answer = super.answer(path);
    return path === '/active' && answer === 'yes' && this.#shown !== 'active' ? 'no' : answer;
  }

  /** It leaves the role only by exiting. */
  override become(state: ServiceModel['state'], why: string): void {
    const { election } = this.world;
    const isStart = this.state === 'down' && state === 'standby';
    // A clean stop frees the znode, and so does a start at the same address.
    if ((why === 'demoted' || isStart) && election.holder?.daemon === this) delete election.holder;
    if (isStart) [this.#shown, this.#shownAt] = [undefined, this.world.time.now()];
    super.become(state === 'standby' && !isStart ? 'down' : state, why);
  }

  override runAsActive(why: string): void {
    const { election, time } = this.world;
    if (election.holder || this.state !== 'standby') return;
    election.holder = { daemon: this, seat: this.seat, heardAt: time.now() };
    if (why === 'by hand') this.#shown = 'active';
    super.runAsActive(why);
  }

  override start(script: Script, epoch: number, exit: (status: number) => void, seat?: string): () => void {
    if (script === 'demote' && this.demotion === 'works' && !this.hung) {
      return this.around.clock().after(SECOND, () => {
        this.around.obeying(script, epoch);
        this.become('down', 'demoted');
        exit(0);
      });
    }
    if (script !== 'unseat') return super.start(script, epoch, exit, seat);
    return this.around.clock().after(2 * SECOND, () => {
      const { election, checker } = this.world;
      const holder = election.holder?.seat === seat ? election.holder?.daemon : undefined;
      if (holder) delete election.holder;
      if (holder?.state === 'active')
        checker.fail('two-actives', `the znode of the living ${holder.node.name} was cleared`);
      exit(0);
    });
  }

  protected tick(): void {
    const { election, time, setup } = this.world;
    if (election.holder && time.now() > election.holder.heardAt + SESSION_MS) delete election.holder;
    if (!this.runs) return;
    if (election.holder?.seat === this.seat) election.holder.heardAt = time.now();
    else if (this.state === 'active') this.become('down', 'its session has expired');
    else if (!this.node.isolated) this.runAsActive('elected');
    if (time.now() < this.#shownAt + (setup.service.roleCacheMs ?? 10 * SECOND)) return;
    [this.#shown, this.#shownAt] = [this.state, time.now()];
  }
}

export function serviceOn(world: World, node: SimNode, around: Surroundings): ServiceModel {
  const { service } = world.setup;
  if (world.isDatabase) return new DatabaseModel(world, node, around);
  if (service.kind === 'guardless') return new GuardlessDaemon(world, node, around);
  if (service.kind === 'self-electing') return new SelfElectingDaemon(world, node, around);
  return service.kind === 'set' ? new SetModel(service, around) : new ServiceModel(service, around);
}

/** A watcher's own calls on daemons. `reach` says what a new connection meets. */
export function daemonsPort(
  world: World,
  clock: Clock,
  reach: (ip: string, path?: string) => Reading,
): Daemons {
  return {
    transition: (ip, _target, role, { connectMs, answerMs }, maySend) =>
      new Promise((resolve) => {
        const miss = reach(ip);
        const daemon = world.nodeAt(ip)?.service as GuardlessDaemon;
        if (miss.kind !== 'yes' && miss.kind !== 'no')
          return void clock.after(miss.kind === 'silent' ? connectMs : 1, () =>
            resolve({ outcome: 'not-sent', miss }),
          );
        const { life } = daemon;
        const reset = { outcome: 'unknown', miss: { kind: 'refused' } } as const;
        clock.after(1, () => {
          if (!maySend()) return resolve({ outcome: 'withheld' });
          if (daemon.life !== life) return resolve(reset);
          clock.after(answerMs, () => resolve({ outcome: 'unknown', miss: { kind: 'hung' } }));
          daemon.receive(role, (outcome = reset) => {
            if (reach(ip).kind !== 'silent') clock.after(1, () => resolve(outcome));
          });
        });
      }),
    seatOf: (ip) =>
      new Promise((resolve) => {
        const daemon = world.nodeAt(ip)?.service as SelfElectingDaemon;
        const seat = reach(ip, '/health').kind === 'yes' && daemon.isPublished ? daemon.seat : undefined;
        clock.after(2, () => resolve(seat));
      }),
  };
}
