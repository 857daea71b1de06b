import { type Clock, SECOND } from '../../../lib/base/time.ts';
import type { GuardAction, GuardOutcome } from '../../../lib/guard/protocol.ts';

export type Script =
  'promote' | 'demote' | 'kill' | 'rejoin' | 'restart' | 'follow' | 'revive' | 'unseat' | 'replicate';

export type Exit = (status: number, notes?: string[]) => void;

/** What a script can read of the command that it runs for. */
export interface Command {
  action: GuardAction;
  order: { serial: number; is: string; standby: string; kept: string };
  position: number;
}

export type Details = [seat: string, members: string, activeIp: string, command: Command];

/** The service's own commands, as the guard sees them. */
export interface Scripts {
  cold: boolean;
  has(script: Script): boolean;
  /** Calls `exit` later, if ever. Returns a function that kills the command. */
  start(script: Script, epoch: number, exit: Exit, ...details: Details): () => void;
  /** Runs the fencing command against an instance, likewise. */
  fence?(instanceId: string, exit: (status: number) => void): () => void;
  /** Whether the service has its port open. */
  readonly listens: boolean;
  /** The notes of an inspection. */
  inspect(): string[];
  /** The notes of a kill. */
  afterKill?(): string[];
}

/** What survives a reboot. */
export interface GuardDisk {
  epoch: number;
  rank: number;
  demotedIn?: number;
}

interface Job extends Command {
  epoch: number;
  timeoutMs: number;
  seat: string;
  members: string;
  activeIp: string;
  notes?: string[];
  interrupt?: () => void;
}

const RANK: Partial<Record<GuardAction, number>> = { restart: 1, promote: 2, demote: 3, fence: 3, kill: 3 };
const STANDBY_SCRIPTS: Partial<Record<GuardAction, Script>> = {
  'restart-standby': 'restart',
  repoint: 'follow',
};
const NEEDS_BOOT: GuardAction[] = ['promote', 'restart', 'restart-standby'];
const ABOUT_THE_ACTIVE: GuardAction[] = ['repoint', 'replicate'];
const ENDS_EARLIER_REPOINT: GuardAction[] = ['repoint', 'promote', 'restart'];
const KILL_TIMEOUT = 5 * SECOND;
const isDemotion = (action: GuardAction) => action === 'demote' || action === 'fence' || action === 'kill';
const onceOf = ({ action, members }: Job) => (action === 'promote' ? `promote ${members}` : action);
const nameOf = ({ epoch, order }: Job) =>
  `${epoch} ${order.serial} ${order.is} ${order.standby} ${order.kept}`;
const isChore = (action: GuardAction) => action === 'revive' || action === 'unseat';
const isForStandby = (action: GuardAction) => action in STANDBY_SCRIPTS;

/** lib/guard/scripts/guard.sh, for one boot of a machine. guard.test.ts holds the two together. */
export class GuardModel {
  readonly #scripts: Scripts;
  readonly #clock: Clock;
  readonly #disk: GuardDisk;
  readonly #boot: string;
  readonly #finished = new Map<string, { epoch: number; outcome: GuardOutcome }>();
  /** The outcomes of fencing commands by call, and the victims of those that are running. */
  readonly #fences = new Map<string, GuardOutcome>();
  readonly #victims = new Set<string>();
  #job?: Job;
  #steppedDownIn?: number;
  #lastOrder = { epoch: 0, serial: 0 };
  #obeyed?: { name: string; outcome: GuardOutcome };

  constructor(scripts: Scripts, clock: Clock, disk: GuardDisk, boot: string) {
    this.#scripts = scripts;
    this.#clock = clock;
    this.#disk = disk;
    this.#boot = boot;
  }

  /** Takes the document's parameters, and gives its standard output. */
  async run(parameters: Record<string, string>): Promise<string> {
    const action = parameters.action as GuardAction;
    if (action === 'inspect')
      return this.#reply('done', parameters.timeout === '1' ? [] : this.#scripts.inspect());
    if (action === 'fence-peer') return this.#reply(await this.#fencePeer(parameters));
    const [serial, is = '', standby = '', kept = ''] = (parameters.order ?? '').split(',');
    const job: Job = {
      action,
      position: Number(parameters.position ?? 0),
      order: { serial: Number(serial), is, standby, kept },
      epoch: Number(parameters.epoch),
      timeoutMs: Number(parameters.timeout) * SECOND,
      seat: parameters.seat ?? '',
      members: parameters.members ?? '',
      activeIp: parameters.activeIp ?? '',
    };
    if (action === 'replicate') return this.#replicate(job, Number(parameters.deadline));
    const refusal = this.#refusal(job, Number(parameters.deadline), parameters.boot);
    if (refusal) return this.#reply(refusal);
    this.#takeOver(job);
    const outcome = await this.#perform(job);
    if (this.#job !== job) return this.#reply('stale');
    this.#job = undefined;
    if (isChore(action) || isForStandby(action)) return this.#reply(outcome, job.notes);
    if (!isDemotion(action)) this.#finished.set(onceOf(job), { epoch: job.epoch, outcome });
    else if (outcome !== 'failed') this.#disk.demotedIn = job.epoch;
    return this.#reply(outcome, outcome === 'killed' ? this.#scripts.afterKill?.() : []);
  }

  /** lib/guard/scripts/replicate.sh. */
  async #replicate(job: Job, deadline: number): Promise<string> {
    const {
      epoch,
      order: { serial },
    } = job;
    const [held, past] = [this.#disk, this.#lastOrder];
    if (held.epoch > epoch || (held.epoch === epoch && held.rank > 2)) return this.#reply('stale');
    if (this.#seconds() > deadline) return this.#reply('expired');
    if (epoch < past.epoch || (epoch === past.epoch && serial < past.serial))
      return this.#reply('stale', [], Math.max(held.epoch, past.epoch));
    const isRepeated = epoch === past.epoch && serial === past.serial;
    if (this.#job && (this.#job.action !== 'replicate' || isRepeated)) return this.#reply('busy');
    if (this.#obeyed?.name === nameOf(job)) return this.#reply(this.#obeyed.outcome);
    this.#lastOrder = { epoch, serial };
    this.#takeOver(job);
    const outcome = await this.#perform(job);
    if (this.#job !== job) return this.#reply('stale');
    this.#job = undefined;
    this.#obeyed = { name: nameOf(job), outcome };
    return this.#reply(outcome);
  }

  async #fencePeer({
    victim = '',
    epoch,
    deadline,
    boot,
    timeout,
  }: Record<string, string>): Promise<GuardOutcome> {
    const [, , instanceId = '', call = ''] = victim.split(',');
    if (Number(epoch) < this.#disk.epoch) return 'stale';
    if (this.#seconds() > Number(deadline)) return 'expired';
    if (boot !== this.#boot) return 'rebooted';
    if (this.#victims.has(instanceId)) return 'busy';
    const past = this.#fences.get(call);
    if (past || !this.#scripts.fence) return past ?? 'failed';
    this.#victims.add(instanceId);
    let kill: (() => void) | undefined;
    const status = await new Promise((resolve) => {
      kill = this.#scripts.fence?.(instanceId, resolve);
      this.#clock.after(Number(timeout) * SECOND, () => resolve(undefined));
    });
    kill?.();
    this.#victims.delete(instanceId);
    this.#fences.set(call, status === 0 ? 'done' : 'failed');
    return status === 0 ? 'done' : 'failed';
  }

  #refusal(job: Job, deadline: number, boot: string | undefined): GuardOutcome | undefined {
    const { action, epoch } = job;
    const held = this.#disk;
    const isOutranked = isForStandby(action)
      ? held.rank === RANK.promote
      : (RANK[action] ?? Infinity) < held.rank;
    const isBehind = epoch < held.epoch || (epoch === held.epoch && isOutranked);
    if (isBehind && !isChore(action)) return 'stale';
    if (this.#seconds() > deadline) return 'expired';
    if (NEEDS_BOOT.includes(action) && boot !== this.#boot) return 'rebooted';
    if ((action === 'fence' || action === 'kill') && boot !== this.#boot && boot !== 'none')
      return 'rebooted';
    if (this.#job && !this.#mayInterrupt(action, epoch, this.#job)) return 'busy';
    const past = this.#finished.get(onceOf(job));
    if (past?.epoch === epoch) return past.outcome;
    if (action === 'rejoin' && held.demotedIn !== epoch) return 'stale';
    if (action === 'rejoin' && job.members !== 'none' && this.#scripts.listens) return 'started-again';
    return undefined;
  }

  #mayInterrupt(action: GuardAction, epoch: number, running: Job): boolean {
    if (
      ABOUT_THE_ACTIVE.includes(running.action) &&
      running.epoch < epoch &&
      ENDS_EARLIER_REPOINT.includes(action)
    )
      return true;
    if (!isDemotion(action) || running.action === 'kill') return false;
    if (isChore(running.action) || isForStandby(running.action) || running.action === 'replicate')
      return true;
    if (running.action === 'promote' || running.action === 'restart' || running.epoch < epoch) return true;
    return running.action !== 'rejoin' && action === 'kill' && this.#scripts.has('kill');
  }

  #takeOver(job: Job): void {
    if (job.action in RANK) Object.assign(this.#disk, { epoch: job.epoch, rank: RANK[job.action] });
    if (isForStandby(job.action) && job.epoch > this.#disk.epoch)
      Object.assign(this.#disk, { epoch: job.epoch, rank: RANK.restart });
    this.#job?.interrupt?.();
    this.#job = job;
    if (job.action !== 'demote') this.#steppedDownIn = undefined;
    if (!isDemotion(job.action)) return;
    this.#finished.delete('rejoin');
    delete this.#disk.demotedIn;
  }

  async #perform(job: Job): Promise<GuardOutcome> {
    if (job.action === 'kill') return this.#kill(job);
    if (job.action === 'demote') return this.#demote(job);
    if (job.action === 'fence') return this.#fence(job);
    if (job.action === 'rejoin' && !this.#scripts.has('rejoin')) return 'done';
    if (job.action === 'restart' && this.#scripts.cold && !this.#scripts.has('restart'))
      return (await this.#fence(job)) === 'failed' ? 'failed' : 'done';
    const script = STANDBY_SCRIPTS[job.action] ?? (job.action as Script);
    return (await this.#attempt(job, script, job.timeoutMs)) === 0 ? 'done' : 'failed';
  }

  async #demote(job: Job): Promise<GuardOutcome> {
    if ((await this.#attempt(job, 'demote', job.timeoutMs)) !== 0)
      return this.#steppedDownIn === job.epoch ? 'done-before' : 'failed';
    this.#steppedDownIn = job.epoch;
    return 'done';
  }

  async #fence(job: Job): Promise<GuardOutcome> {
    return (await this.#attempt(job, 'demote', job.timeoutMs)) === 0 ? 'done' : this.#kill(job);
  }

  async #kill(job: Job): Promise<GuardOutcome> {
    const status = await this.#attempt(job, 'kill', KILL_TIMEOUT);
    return status === 0 ? 'killed' : status === 1 ? 'nothing-to-kill' : 'failed';
  }

  /** The exit status, or nothing if the command is missing, was interrupted or ran out of time. */
  #attempt(job: Job, script: Script, timeoutMs: number): Promise<number | undefined> {
    if (this.#job !== job || !this.#scripts.has(script)) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      const end = (status?: number, notes?: string[]) => {
        job.notes = notes;
        kill();
        cancel();
        resolve(status);
      };
      const kill = this.#scripts.start(script, job.epoch, end, job.seat, job.members, job.activeIp, job);
      const cancel = this.#clock.after(timeoutMs, end);
      job.interrupt = end;
    });
  }

  #seconds(): number {
    return Math.floor(this.#clock.wallTime() / SECOND);
  }

  #reply(outcome: GuardOutcome, notes: string[] = [], epoch = this.#disk.epoch): string {
    const lines = notes.map((note) => `understudy-note/1 ${note}\n`).join('');
    return `${lines}understudy/1 ${outcome} epoch=${epoch} boot=${this.#boot} time=${this.#seconds()}\n`;
  }
}
