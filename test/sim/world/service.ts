import type { Clock } from '../../../lib/base/time.ts';
import type { Reading } from '../../../lib/health/reading.ts';
import type { Dice } from '../engine/dice.ts';
import type { Details, Exit, Script, Scripts } from './guard.ts';

export type ServiceKind =
  'warm' | 'cold' | 'systemd' | 'set' | 'no-roles' | 'guardless' | 'self-electing' | 'postgres' | 'redis';

export interface ServiceTraits {
  kind: ServiceKind;
  /** Its optional commands. */
  scripts: Script[];
  /** How long a promotion takes, and a cold service takes to open its port. */
  promoteMs: number;
  /** Like a replica, it calls itself ready only while it has an active to follow. */
  readyNeedsActive: boolean;
  /** How long it takes to open its port once it has started, and to step down. */
  portMs?: number;
  stepDownMs?: number;
  /** It keeps its data in memory. */
  restartsEmpty?: boolean;
  /** It comes back in the role that it had. */
  remembersRole?: boolean;
  /** Once it has stepped down, it sends its standbys what they lack. */
  flushes?: boolean;
  /** Its `demote` command stops it, though it is warm. */
  stopsToStepDown?: boolean;
  /** It takes writes even while it says that it is sick. */
  writesWhenSick?: boolean;
  /** For how long one that elects itself shows an old role. */
  roleCacheMs?: number;
  /** PostgreSQL's: its setting, and how far behind a standby may be when it connects. */
  synchronous?: boolean;
  keptRows?: number;
  /** Clients whose commits wait soon use up its connections. */
  fillsUp?: boolean;
}

/** What the service needs of the machine and the world around it. */
export interface Surroundings {
  clock(): Clock;
  dice: Dice;
  /** What its replication says. A service without rows has none. */
  replica?: { isCaughtUp(): boolean; hasActive(): boolean };
  /** Runs `rejoin` or `follow` on the data. */
  copy?(script: 'rejoin' | 'follow', activeIp: string): void;
  /** Called as a command takes effect. */
  obeying(script: Script, epoch: number): void;
  changed(what: string, was?: string, why?: string): void;
  /** The fencing command takes effect. */
  fence(instanceId: string): number | 'hangs';
  /** Whether the group has a network interface, and this node has no device for it. */
  lacksInterface?(): boolean;
}

/** The user's service on one node: it knows nothing of epochs but the token that it was given. */
export class ServiceModel implements Scripts {
  readonly cold: boolean;
  /** Without roles, a running service is a `standby`. */
  state: 'down' | 'standby' | 'active';
  /** The fencing token of its last promotion. */
  epoch = 0;
  hung = false;
  sick = false;
  mayBeSick = true;
  lagging = false;
  /** It listens on the loopback address alone. */
  isLocal = false;
  /** What its guard finds wrong with the node. */
  notes: string[] = [];
  /** How long it takes over each probe. */
  answerMs = (_path: string) => 2;
  /** The role that it was last given. */
  savedRole: 'standby' | 'active' = 'standby';
  /** A step-down has begun. It goes on even if its command is ended. */
  isSteppingDown = false;
  following: 'works' | 'fails' = 'works';
  promotion: 'works' | 'fails' | 'hangs' | 'does-nothing' | 'works-then-fails' | 'works-then-hangs' = 'works';
  demotion: 'works' | 'fails' | 'hangs' = 'works';
  readonly #traits: ServiceTraits;
  readonly #around: Surroundings;
  listensAt = 0;
  #stepsDownAt = 0;

  constructor(traits: ServiceTraits, around: Surroundings) {
    this.#traits = traits;
    this.#around = around;
    this.cold = traits.kind === 'cold' || traits.kind === 'systemd';
    this.state = this.cold ? 'down' : 'standby';
  }

  get works(): boolean {
    return this.state !== 'down' && !this.hung && !this.sick && this.#listening;
  }

  get takesWrites(): boolean {
    const isWilling = !this.sick || this.#traits.writesWhenSick === true;
    return this.state === 'active' && !this.hung && !this.isSteppingDown && this.#listening && isWilling;
  }

  get startsAsActive(): boolean {
    return this.#traits.remembersRole === true && this.savedRole === 'active';
  }

  get caughtUp(): boolean {
    return !this.lagging && (this.#around.replica?.isCaughtUp() ?? true);
  }

  get #listening(): boolean {
    return this.#around.clock().now() >= this.listensAt;
  }

  /** `path` is absent for a TCP probe, which the kernel answers even for a hung process. */
  answer(path: string | undefined): Exclude<Reading['kind'], 'error'> {
    if (!this.listens || this.isLocal) return 'refused';
    if (path === undefined) return 'yes';
    if (this.hung) return 'hung';
    return this.#passes(path) ? 'yes' : 'no';
  }

  get listens(): boolean {
    return this.state !== 'down' && this.#listening;
  }

  #passes(path: string): boolean {
    if (path.startsWith('/health')) return !this.sick;
    if (path === '/active') return this.state === 'active';
    if (path === '/position') return true;
    if (path === '/standby') return this.state === 'standby';
    if (path !== '/ready' || this.state !== 'standby') return false;
    return this.caughtUp && (!this.#traits.readyNeedsActive || this.#around.replica?.hasActive() === true);
  }

  become(state: ServiceModel['state'], why: string): void {
    if (state === this.state) return;
    const was = this.state;
    if (state === 'down') this.hung = this.sick = false;
    else this.savedRole = state;
    const startMs = this.#traits.portMs ?? (this.cold ? this.#traits.promoteMs : 0);
    this.listensAt = was === 'down' ? this.#around.clock().now() + startMs : 0;
    this.isSteppingDown = false;
    this.state = state;
    this.#around.changed(`is ${state} (${why})`, was, why);
  }

  /** Makes it the active with its port already open, as a service is that was running before. */
  runAsActive(why: string): void {
    this.become('active', why);
    this.listensAt = 0;
  }

  has(script: Script): boolean {
    if (script === 'kill' && this.#traits.kind === 'systemd') return true;
    return script === 'promote' || script === 'demote' || this.#traits.scripts.includes(script);
  }

  inspect(): string[] {
    const running = `running ${this.state === 'down' ? 'no' : 'yes'}`;
    return [...(this.#traits.kind === 'systemd' ? [running] : []), ...this.notes];
  }

  start(script: Script, epoch: number, exit: Exit, ...more: Details): () => void {
    if (script === 'promote' && this.#around.lacksInterface?.())
      return this.#awaitInterface(epoch, exit, more);
    const { stepDownMs } = this.#traits;
    const isSlow = script === 'demote' && this.state === 'active' && !this.hung && this.demotion === 'works';
    if (isSlow && stepDownMs) return this.#stepDownSlowly(stepDownMs, epoch, exit);
    const isTooEarly = script === 'demote' && this.state === 'down' && stepDownMs;
    const typicalMs = script === 'promote' ? this.#traits.promoteMs : 50;
    return this.#around.clock().after(typicalMs * this.#around.dice.between(0.5, 1.5), () => {
      // A command that found nothing running cannot hurry a service that has started since.
      const status = isTooEarly && this.state === 'active' ? 1 : this.#run(script, epoch, more[2]);
      if (status !== 'hangs') exit(status);
    });
  }

  /** As the guard does, until the promotion's time is up. */
  #awaitInterface(epoch: number, exit: Exit, more: Details): () => void {
    let cancel = this.#around
      .clock()
      .after(100, () => (cancel = this.start('promote', epoch, exit, ...more)));
    return () => cancel();
  }

  #stepDownSlowly(takesMs: number, epoch: number, exit: (status: number) => void): () => void {
    const clock = this.#around.clock();
    this.#around.obeying('demote', epoch);
    if (!this.isSteppingDown) this.#stepsDownAt = clock.now() + takesMs;
    this.isSteppingDown = true;
    const stepsDownAt = this.#stepsDownAt;
    let isEnded = false;
    clock.after(Math.max(0, stepsDownAt - clock.now()), () => {
      // A process that was killed and has begun again takes its own time.
      const isDue = stepsDownAt === this.#stepsDownAt;
      if (isDue && this.isSteppingDown && !this.hung) this.#stepDown();
      if (isDue) this.isSteppingDown = false;
      if (!isEnded) exit(this.state === 'active' ? 1 : 0);
    });
    return () => (isEnded = true);
  }

  fence(instanceId: string, exit: (status: number) => void): () => void {
    return this.#around.clock().after(this.#around.dice.between(50, 900), () => {
      const status = this.#around.fence(instanceId);
      if (status !== 'hangs') exit(status);
    });
  }

  #run(script: Script, epoch: number, activeIp = ''): number | 'hangs' {
    if (this.#traits.kind === 'no-roles')
      return this.#hook(script === 'promote' ? this.promotion : this.demotion);
    if (script === 'promote') return this.#promote(epoch);
    this.#around.obeying(script, epoch);
    if (script === 'demote') return this.#demote();
    if (script === 'follow' && (this.following === 'fails' || this.state !== 'standby')) return 1;
    if (script === 'rejoin' || script === 'follow') {
      this.#around.copy?.(script, activeIp);
      return 0;
    }
    const wasDown = this.state === 'down';
    this.become('down', script);
    if (script === 'restart') this.become('standby', script);
    return script === 'kill' && wasDown ? 1 : 0;
  }

  /** Without roles, `promote` and `demote` are the hooks, which change nothing here. */
  #hook(how: string): number | 'hangs' {
    return how === 'hangs' ? how : Number(how !== 'works');
  }

  #promote(epoch: number): number | 'hangs' {
    if (this.hung || this.promotion === 'hangs') return 'hangs';
    if (this.promotion === 'fails' || (!this.cold && this.state === 'down')) return 1;
    if (this.isSteppingDown || (!this.cold && !this.#listening)) return 1;
    if (this.promotion === 'does-nothing') return 0;
    this.epoch = epoch;
    this.#around.obeying('promote', epoch);
    this.become('active', `promoted in epoch ${epoch}`);
    return this.promotion === 'works' ? 0 : this.promotion === 'works-then-fails' ? 1 : 'hangs';
  }

  #demote(): number | 'hangs' {
    if (this.state === 'down') return this.cold ? 0 : 1;
    if (this.hung || this.demotion === 'hangs') return 'hangs';
    if (this.demotion === 'fails') return 1;
    this.#stepDown();
    return 0;
  }

  #stepDown(): void {
    const stops = this.#traits.stopsToStepDown && this.state === 'active';
    this.become(this.cold ? 'down' : 'standby', 'demoted');
    if (stops) this.become('down', 'stopped');
  }
}
