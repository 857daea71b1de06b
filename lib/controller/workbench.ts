import type { Group } from '../core/deployment.ts';
import { changesTheWorld, type Effect, effectKey, type Problem, type Result } from '../core/effects.ts';
import type { Stamp } from '../core/state.ts';
import { doubled, MINUTE, SECOND } from '../core/time.ts';
import type { Setback, View } from '../core/view.ts';
import { perform } from './perform.ts';
import type { Ports } from './ports.ts';
import type { Turns } from './turns.ts';

/** The first wait after each kind of setback, and the longest. */
const BACKOFF_MS: Record<Problem['kind'], [first: number, longest: number]> = {
  pending: [100, SECOND],
  unknown: [100, 10 * SECOND],
  unavailable: [200, 10 * SECOND],
  rejected: [100, 10 * SECOND],
  unanswered: [500, 5 * SECOND],
  failed: [500, MINUTE],
};

const HELPLESS_AFTER_MS = 4 * SECOND;

/** The effects under way in one group, and what came of earlier ones. None of it outlives the invocation. */
export class Workbench {
  readonly running = new Map<string, Stamp>();
  readonly setbacks = new Map<string, Setback>();
  placements: View['placements'][number][] = [];
  /** Oldest first, until they are safely in the table. */
  readonly results: Result[] = [];
  private readonly ports: Ports;
  private readonly turns: Turns;
  private readonly now: () => Stamp;
  private readonly wake: () => void;
  private readonly tasks = new Set<Promise<void>>();
  private isClosing = false;

  constructor({ ports, turns }: { ports: Ports; turns: Turns }, now: () => Stamp, wake: () => void) {
    this.ports = ports;
    this.turns = turns;
    this.now = now;
    this.wake = wake;
  }

  start(group: Group, effect: Effect): void {
    const startedAt = this.now();
    const { placements } = this;
    this.running.set(effectKey(effect), startedAt);
    const task = perform({ ports: this.ports, group, abandoned: () => this.isClosing }, effect).then(
      (findings) => {
        this.tasks.delete(task);
        if ('address' in effect) {
          const isSuperseded = effect.kind === 'locate' && (placements[effect.address]?.at ?? 0) > startedAt;
          const seen = findings.placement && {
            ...findings.placement,
            at: effect.kind === 'move' ? this.now() : startedAt,
          };
          if (!isSuperseded && (seen ?? effect.kind === 'move')) placements[effect.address] = seen;
        }
        this.finish({ effect, startedAt, ...findings });
      },
    );
    this.tasks.add(task);
  }

  /** For an effect that may have been recorded and will not be started. */
  withdraw(effect: Effect): void {
    const problem = { kind: 'pending', message: 'the call was not sent' } as const;
    if ('callId' in effect || ('ticket' in effect && effect.ticket))
      this.results.push({ effect, startedAt: this.now(), problem, lingersMs: 0 });
  }

  get isCheckingUp(): boolean {
    return [...this.running.keys()].some((key) => /^(checkup|maintenance) /.test(key));
  }

  /** Whether AWS has been out of this watcher's reach for so long that another had better try. */
  get isHelpless(): boolean {
    for (const { kind, isThrottled, count, since } of this.setbacks.values()) {
      const isOwnTrouble = (kind === 'unavailable' && !isThrottled) || kind === 'unknown';
      if (isOwnTrouble && count > 1 && this.now() > since + HELPLESS_AFTER_MS) return true;
    }
    return false;
  }

  /** Something has changed, so what failed may work now. */
  retryAtOnce(): void {
    for (const setback of this.setbacks.values()) if (setback.kind !== 'unavailable') setback.retryAt = 0;
  }

  forgetPlacements(): void {
    if (this.placements.length > 0) this.placements = [];
  }

  async close(): Promise<void> {
    this.isClosing = true;
    await Promise.all(this.tasks);
  }

  private finish(result: Result): void {
    const key = effectKey(result.effect);
    this.running.delete(key);
    this.results.push(result);
    if (result.problem) this.backOff(result, result.problem);
    else this.setbacks.delete(key);
    this.wake();
  }

  private backOff({ effect, startedAt }: Result, problem: Problem): void {
    const key = effectKey(effect);
    const { clock, random, telemetry } = this.ports;
    const earlier = this.setbacks.get(key);
    const count = (earlier?.count ?? 0) + 1;
    const [firstMs, longestMs] = BACKOFF_MS[problem.kind];
    const backoffMs = doubled(firstMs, count - 1, longestMs) * (0.5 + random.fraction() / 2);
    const delayMs = Math.ceil(problem.isThrottled ? this.throttledMs(effect, backoffMs) : backoffMs);
    this.setbacks.set(key, {
      ...problem,
      count,
      since: earlier?.since ?? startedAt,
      retryAt: this.now() + delayMs,
    });
    if (problem.kind !== 'pending') telemetry.trouble(key.trim(), problem.message);
    // Longer waits are ended by the watcher's own tick, unless a turn would be missed.
    if ((delayMs < SECOND || (problem.isThrottled && takesTurns(effect))) && !this.isClosing)
      clock.after(delayMs + 2, this.wake);
  }

  private throttledMs(effect: Effect, backoffMs: number): number {
    const ownMs = Math.min(backoffMs, SECOND);
    return takesTurns(effect) ? Math.max(this.turns.take(effect.kind), ownMs) : ownMs;
  }
}

/** The other looks share calls, so they do better to try again together. */
function takesTurns(effect: Effect): boolean {
  return changesTheWorld(effect) || effect.kind === 'checkup' || effect.kind === 'roll-call';
}
