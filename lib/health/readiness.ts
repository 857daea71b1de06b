import { SECOND } from '../base/time.ts';
import type { Reading } from './reading.ts';
import type { NodeReport } from './report.ts';
import { type HealthSettings, leisurelyMs } from './settings.ts';

/** The longest that it normally takes to detect a failed active and fence it. */
function slowFenceMs({ failAfter, waitBefore, timeouts }: HealthSettings): number {
  return Math.max(...Object.values(failAfter), waitBefore.stop, timeouts.demote) + 10 * SECOND;
}

/** A standby's link to the active. It matters because a standby with nothing to copy from may say it is caught up. */
type Link =
  | { is: 'following' }
  /** It had fallen behind and passes again, perhaps only because the active has died and left nothing to copy. */
  | { is: 'catching-up'; firstYesAt: number }
  /** It has yet to be pointed at the active. */
  | { is: 'astray' }
  /** Its service has stopped or cannot be reached, and the active has not been seen working since. */
  | { is: 'stopped'; at: number }
  /** It has missed writes, so its `ready` probe counts only once the active is seen working after the first pass. */
  | { is: 'returning'; firstYesAt?: number };

type Say = Pick<NodeReport, 'ready' | 'unconfirmedMs' | 'catchingUp' | 'returning'>;

/**
 * Whether a standby is caught up, as one watcher knows it. A replica starts to fail its `ready` probe when its primary
 * dies, so its last pass still counts after that, but only while the active can have taken few writes since.
 */
export class Readiness {
  private link: Link = { is: 'following' };
  private answer: boolean | undefined;
  private confirmedAt = 0;
  private doubtedAt: number | undefined;
  private misses = 0;
  private readonly spec: HealthSettings;
  /** True if the node's readiness does not depend on the active. */
  private readonly isOwn: boolean;

  constructor(spec: HealthSettings) {
    this.spec = spec;
    this.isOwn = spec.traits.readiness === 'own';
  }

  get isAstray(): boolean {
    return this.link.is === 'astray';
  }

  private get isLinked(): boolean {
    return this.link.is === 'following' || this.link.is === 'catching-up';
  }

  /** Whether its last answer will count once the active has been seen working. */
  get awaitsActive(): boolean {
    if ('firstYesAt' in this.link && this.link.firstYesAt !== undefined) return true;
    return this.doubtedAt !== undefined && this.answer !== false;
  }

  strayed(): void {
    this.link = { is: 'astray' };
    this.forget();
  }

  returned(): void {
    this.link = { is: 'returning' };
    this.forget();
  }

  stopped(at: number): void {
    if (this.isLinked && !this.isOwn) this.link = { is: 'stopped', at };
  }

  /** `writableUntil` is the last moment at which the active may have taken a write. */
  say(writableUntil: number): Say {
    if (this.link.is === 'returning' || this.isAstray) return { ready: this.answer, returning: true };
    if (!this.answer || this.isOwn) return { ready: this.answer };
    const unconfirmedMs = writableUntil - this.confirmedAt - leisurelyMs(this.spec);
    if (unconfirmedMs > slowFenceMs(this.spec)) return { ready: undefined };
    const catchingUp = this.link.is === 'catching-up' || undefined;
    if (unconfirmedMs < SECOND) return { ready: true, catchingUp };
    return { ready: true, unconfirmedMs: unconfirmedMs - (unconfirmedMs % SECOND), catchingUp };
  }

  /** Returns whether the answer has changed. */
  observe({ kind }: Reading, at: number): boolean {
    const before = this.answer;
    this.misses = kind === 'yes' || kind === 'no' ? 0 : this.misses + 1;
    if (this.link.is === 'returning')
      this.link.firstYesAt = kind === 'yes' ? (this.link.firstYesAt ?? at) : undefined;
    if (kind === 'yes') {
      if (this.link.is === 'stopped') this.link = { is: 'following' };
      const hasLagged = !before && (before === false || this.doubtedAt !== undefined);
      if (this.isLinked && hasLagged && !this.isOwn) this.link = { is: 'catching-up', firstYesAt: at };
      this.answer = this.isLinked || undefined;
      this.confirmedAt = at;
      this.doubtedAt = undefined;
    } else if (kind === 'no' || this.misses > 1) {
      this.doubtedAt ??= at;
      if (this.isOwn) this.activeWorkedAt(at);
    }
    return this.answer !== before;
  }

  /** Returns whether the answer has changed. */
  activeWorkedAt(time: number): boolean {
    if (this.link.is === 'stopped' && time >= this.link.at) this.link = { is: 'returning' };
    if (this.link.is === 'returning' && time >= (this.link.firstYesAt ?? Infinity)) {
      this.link = { is: 'following' };
      return (this.answer = true);
    }
    if (this.link.is === 'catching-up' && time >= this.link.firstYesAt) {
      this.link = { is: 'following' };
      return true;
    }
    if (this.doubtedAt === undefined || time < this.doubtedAt) return false;
    const before = this.answer;
    // No answer means unknown rather than not ready, so that this watcher cannot overrule one that gets answers.
    this.answer = this.misses > 0 ? undefined : false;
    this.doubtedAt = undefined;
    return this.answer !== before;
  }

  /** Takes over what the previous invocation knew, which cannot be learned afresh while the active is down. */
  inherit({ ready, unconfirmedMs, catchingUp, returning }: Say, writableUntil: number): void {
    if (returning && !this.isAstray) this.returned();
    // This invocation's own passes may all have come after the active's death.
    const hasLagged = catchingUp ?? (ready === false && this.answer);
    if (hasLagged && this.link.is === 'following' && !this.isOwn)
      this.link = { is: 'catching-up', firstYesAt: this.answer ? this.confirmedAt : writableUntil };
    if (this.answer !== undefined) return;
    this.answer = ready;
    // `unconfirmedMs` was rounded down, and leaves out the usual time between probes.
    this.confirmedAt = writableUntil - leisurelyMs(this.spec) - (unconfirmedMs ? unconfirmedMs + SECOND : 0);
  }

  forget(): void {
    this.answer = undefined;
    if (this.link.is === 'returning') delete this.link.firstYesAt;
  }
}
