import type { Reading } from './reading.ts';
import { Relapses } from './relapses.ts';
import { type HealthSettings, leisurelyMs } from './settings.ts';

/** The strongest evidence comes first. */
export const FAILURES = ['refused', 'unhealthy', 'hung', 'silent'] as const;
export type Failure = (typeof FAILURES)[number];

export type Health =
  | 'healthy'
  /** It was healthy, and has missed too few probes to have failed. */
  | 'suspect'
  /** Too few probes so far to say. */
  | 'pending'
  /** The watcher cannot tell, and abstains. */
  | 'unknown'
  | Failure;

/** Whether the service runs and replies, well or not. */
export function isAnswering(health: Health): boolean {
  return health === 'healthy' || health === 'suspect' || health === 'unhealthy';
}

export function isFailure(health: Health): health is Failure {
  return (FAILURES as readonly Health[]).includes(health);
}

const REFUSALS_TO_FAIL = 3;
const REFUSAL_RETRY_MS = 50;
/** Well under the kernel's one-second retransmission, so that one lost packet costs little. */
const CONNECT_MS = 300;
const LEAST_ANSWER_MS = 100;
/** The attempt that decides on a silent host. It can be this short because the earlier ones were long. */
const LAST_CONNECT_MS = 30;
/** Timers may fire a millisecond early. */
const EARLY_MS = 2;
/** A timer that is this late means that the watcher was not running. */
const STALL_MS = 250;

export interface ProbeLimits {
  connectMs: number;
  answerMs: number;
}

export interface TimedReading {
  reading: Reading;
  limits: ProbeLimits;
  startedAt: number;
  endedAt: number;
}

/** Judges a node's health from one watcher's probes. A dead process fails almost at once, and a paused one later. */
export class Detector {
  readonly relapses: Relapses;
  /** How long the node has gone without a good answer, counting only the time in which this watcher was probing. */
  badMs = 0;
  /** The health according to the latest run of probes, ignoring relapses. */
  private latest: Health = 'pending';
  private refusals = 0;
  /** The part of `badMs` since the service last answered, if only to say that it is unwell. */
  private unansweredMs = 0;
  /** The part of `badMs` since the host last answered at all. */
  private silentMs = 0;
  private lastReading: Reading['kind'] | undefined;
  private lastEndedAt: number | undefined;
  private readonly spec: HealthSettings;

  constructor(spec: HealthSettings, relapses = new Relapses(spec)) {
    this.spec = spec;
    this.relapses = relapses;
  }

  get health(): Health {
    const { latest } = this;
    return latest === 'unknown' || isFailure(latest) ? latest : (this.relapses.failure ?? latest);
  }

  /**
   * Timeouts for the next probe. The wait for an answer ends just when the node would be declared hung. A host that
   * comes back is seen only by the next attempt to connect, so one of those begins at the threshold, and another when
   * the host could be powered off.
   */
  limits(): ProbeLimits {
    const { silent, hung } = this.spec.failAfter;
    const spent = isFailure(this.latest) ? 0 : this.unansweredMs;
    const answerMs = Math.max(hung - spent, LEAST_ANSWER_MS);
    const leftMs = this.mayBeLost && this.untilStopMs > EARLY_MS ? this.untilStopMs : silent - spent;
    // The attempts near the threshold are short, so that no one lost packet decides.
    const patienceMs = spent > 0 ? Math.max(leftMs - CONNECT_MS, LEAST_ANSWER_MS) : CONNECT_MS;
    const attemptMs = Math.max(Math.min(CONNECT_MS, patienceMs, silent / 2, leftMs), LAST_CONNECT_MS);
    return { connectMs: Math.min(attemptMs, answerMs), answerMs };
  }

  /** The time from the start of one probe to the start of the next. */
  interval(usualMs: number): number {
    // Attempts follow closely from just before the host could be powered off until just after.
    if (this.mayBeLost && this.untilStopMs > -CONNECT_MS)
      return Math.min(usualMs, Math.max(this.untilStopMs - CONNECT_MS, LAST_CONNECT_MS));
    if (this.latest === 'healthy' || this.latest === 'unknown' || isFailure(this.latest)) return usualMs;
    if (this.refusals > 0) return REFUSAL_RETRY_MS;
    const retryMs =
      this.lastReading === 'silent' ? Math.min(LEAST_ANSWER_MS, this.limits().connectMs) : Infinity;
    return Math.min(usualMs, this.spec.probeEvery, retryMs);
  }

  observe(probe: TimedReading): void {
    const { kind } = probe.reading;
    if (kind === 'yes') {
      this.weighAnswer(probe);
      this.restart('healthy');
    } else if (kind === 'error') {
      this.restart('unknown');
    } else if (hasStalled(probe)) {
      this.latest = 'unknown';
    } else {
      this.grade(kind === 'no' ? 'unhealthy' : kind, probe);
    }
    this.lastReading = kind;
    this.lastEndedAt = probe.endedAt;
  }

  /** A host that is lost in the middle of a probe stays `hung`. */
  private get mayBeLost(): boolean {
    return this.latest === 'silent' || (this.latest === 'hung' && this.lastReading === 'silent');
  }

  private get untilStopMs(): number {
    return this.spec.waitBefore.stop - this.unansweredMs;
  }

  /** If the previous probe hung, the wait for this good answer counts as part of the hang. */
  private weighAnswer({ startedAt, endedAt }: TimedReading): void {
    if (this.lastReading === 'hung') this.relapses.fail('hung', endedAt - startedAt, this.badMs);
    else if (this.lastReading === 'yes')
      this.relapses.work(Math.min(endedAt - (this.lastEndedAt ?? startedAt), leisurelyMs(this.spec)));
  }

  private restart(health: Health): void {
    this.latest = health;
    this.badMs = 0;
    this.unansweredMs = 0;
    this.refusals = 0;
    this.silentMs = 0;
  }

  private grade(failure: Failure, { startedAt, endedAt }: TimedReading): void {
    const isFirst = this.lastReading === 'yes' || this.lastReading === 'error';
    const pause = isFirst ? 0 : Math.min(startedAt - (this.lastEndedAt ?? startedAt), this.spec.probeEvery);
    const spentMs = pause + (endedAt - startedAt);
    if (failure !== 'refused') this.relapses.fail(failure, spentMs, this.badMs);
    this.badMs += spentMs;
    this.unansweredMs = failure === 'unhealthy' ? 0 : this.unansweredMs + spentMs;
    this.silentMs = failure === 'silent' ? this.silentMs + spentMs : 0;
    this.refusals = failure === 'refused' ? this.refusals + 1 : 0;

    // Silence need not mean that the host is lost. A frozen process falls silent once its accept queue is full, and a
    // probe of a node that has already failed may simply be dropped.
    const isBrief = isFailure(this.latest) && this.silentMs + EARLY_MS < this.spec.failAfter.silent;
    const isHostThere = failure === 'silent' && (this.latest === 'hung' || isBrief);
    if (this.isCertain(failure, endedAt - startedAt) && !isHostThere) this.latest = failure;
    else if (this.latest === 'healthy') this.latest = 'suspect';
    else if (this.latest === 'unknown') this.latest = 'pending';
  }

  private isCertain(failure: Failure, probeMs: number): boolean {
    const { unhealthy, hung, silent } = this.spec.failAfter;
    switch (failure) {
      case 'refused':
        return this.refusals >= REFUSALS_TO_FAIL;
      case 'unhealthy':
        // A node that has failed stays failed, but one that answers must not pass for lost or dead. The answer may have
        // been given as the probe began, and read late.
        return isFailure(this.latest) || this.badMs - probeMs + EARLY_MS >= unhealthy;
      case 'hung':
        return this.unansweredMs + EARLY_MS >= hung;
      case 'silent':
        // An attempt to connect shows only how the host was as it began.
        return this.unansweredMs - probeMs + EARLY_MS >= silent;
    }
  }
}

function hasStalled({ reading, limits, startedAt, endedAt }: TimedReading): boolean {
  // A busy watcher may give a connected node up to twice its time to answer.
  const limit = reading.kind === 'silent' ? limits.connectMs : 2 * limits.answerMs;
  return endedAt - startedAt > limit + STALL_MS;
}
