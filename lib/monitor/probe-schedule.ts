import { scatter } from '../base/digest.ts';
import { type Clock, SECOND } from '../base/time.ts';

const SLOT_MS = 50;
const SLOTS = 20;
/** Each probe has its own slot, so that a node's probes are spread out. */
const SLOT_OF = { health: 0, role: 1, ready: 2, position: 3 };
/** Timers may fire a little early. */
const EARLY_MS = 5;
const SHIFT_EVERY_MS = 5 * SECOND;

/**
 * Schedules a node's routine probes at fixed times on the wall clock. All watchers then notice a failure together, and
 * a watcher wakes once for many probes. A wrong clock only shifts the times.
 */
export class ProbeSchedule {
  private readonly clock: Clock;
  private readonly slot: number;

  constructor(clock: Clock, name: string) {
    this.clock = clock;
    this.slot = scatter(name, SLOTS);
  }

  /**
   * The time from the start of a probe until it is next due. Every few seconds the times come `shiftMs` earlier, so that
   * they cannot stay in step with a fault that comes and goes.
   */
  next(probe: keyof typeof SLOT_OF, startedAt: number, everyMs: number, shiftMs = 0): number {
    const wallTime = this.clock.wallTime() - (this.clock.now() - startedAt);
    const phaseMs = (this.slot + SLOT_OF[probe]) * SLOT_MS + shiftMs * Math.floor(wallTime / SHIFT_EVERY_MS);
    return everyMs + EARLY_MS - ((wallTime + phaseMs + EARLY_MS) % everyMs);
  }
}
