import { setTimeout as delay } from 'node:timers/promises';
import { MINUTE, SECOND } from '../../../lib/base/time.ts';
import { HARMFUL, HARMLESS } from './faults.ts';

/** A node waits five minutes after an EC2 call whose outcome is unknown. */
const CONVERGENCE_MS = 7 * MINUTE;
/** A verdict that was reached just before a fault ended may still be acted on. */
const STEADY_MS = 2 * SECOND;

/** Rounds of faults on a ledger. A round throws when a promise is broken. */
export class Soak {
  readonly faults = new Map();
  longestRecoveryMs = 0;
  readonly #rig;
  readonly #ledger;
  readonly #dice;

  constructor(rig, ledger, dice) {
    this.#rig = rig;
    this.#ledger = ledger;
    this.#dice = dice;
  }

  /** Starts from a converged group, and returns the next. */
  async round(before, say) {
    const dice = this.#dice;
    const isHarmful = dice.chance(0.65);
    const names = [
      ...(isHarmful ? [dice.pick(Object.keys(HARMFUL))] : []),
      ...(!isHarmful || dice.chance(0.4) ? [dice.pick(Object.keys(HARMLESS))] : []),
    ];
    const { active } = before;
    const standby = active === 'a' ? 'b' : 'a';
    const scene = { ...this.#ledger, rig: this.#rig, active, standby, watcher: dice.pick(['a', 'b']) };
    const plans = names.map((name) => ({
      name,
      afterMs: dice.between(0, SECOND),
      forMs: dice.between(0.2 * SECOND, 12 * SECOND),
    }));
    const told = plans.map(({ name, forMs }) => `${name} for ${(forMs / SECOND).toFixed(1)} s`);
    say(`${active} is active in epoch ${before.epoch}; ${told.join(', and ')}`);
    await Promise.all(plans.map((plan) => this.#inflict(plan, scene)));

    const healedAt = performance.now();
    if (names.includes('freeze')) await this.#restartIfKilled(active);
    const after = await this.converge();
    this.longestRecoveryMs = Math.max(this.longestRecoveryMs, performance.now() - healedAt - STEADY_MS);
    const { overlaps, lost } = this.#ledger.judge();
    if (overlaps.length > 0) throw new Error(`Two actives: ${JSON.stringify(overlaps.slice(0, 5))}`);
    if (lost.length > 0) throw new Error(`${lost.length} acknowledged writes are lost, from ${lost[0]}.`);
    if (!isHarmful && after.epoch !== before.epoch) throw new Error('A healthy active was disturbed.');
    return after;
  }

  /** Both watchers at work, a ready standby, and clients' writes acknowledged by the active alone. */
  async converge() {
    const deadline = performance.now() + CONVERGENCE_MS;
    for (;;) {
      const first = await this.#status();
      const seen = this.#ledger.acknowledged().length;
      await delay(first.isSettled ? STEADY_MS : 250);
      const writers = new Set(
        this.#ledger
          .acknowledged()
          .slice(seen)
          .map(({ node }) => node),
      );
      if (first.isSettled && [...writers].join() === first.active) {
        const second = await this.#status();
        if (second.isSettled && second.epoch === first.epoch) return second;
      }
      if (performance.now() > deadline) throw new Error(`No convergence: ${JSON.stringify(first)}`);
    }
  }

  summary() {
    const { actives } = this.#ledger.judge();
    const failovers = actives.slice(1).filter((node, index) => node !== actives[index]).length;
    return [
      `${failovers} changes of active, and ${actives.length - 1 - failovers} promotions in place`,
      `${this.#ledger.acknowledged().length} acknowledged writes`,
    ];
  }

  /** A thaw may come just too late to spare a service its kill, and the ledger has no `restart` command. */
  async #restartIfKilled(node) {
    const deadline = performance.now() + CONVERGENCE_MS;
    while ((await this.#status()).takeover && performance.now() < deadline) await delay(250);
    await this.#ledger.cloud.fault('ledger', node, 'heal');
  }

  async #inflict({ name, afterMs, forMs }, scene) {
    await delay(afterMs);
    const heal = await { ...HARMFUL, ...HARMLESS }[name](scene);
    this.faults.set(name, (this.faults.get(name) ?? 0) + 1);
    await delay(forMs);
    await heal();
  }

  async #status() {
    const { at, watchers, groups } = await this.#ledger.cloud.stack.admin({ call: 'status' });
    const { active, takeover, nodes } = groups.ledger;
    const watching = Object.values(watchers).filter(({ seenAt }) => at - seenAt < 1.5 * SECOND);
    const hasStandby = Object.values(nodes).some(({ ready }) => ready);
    return { ...groups.ledger, isSettled: active && !takeover && hasStandby && watching.length === 2 };
  }
}
