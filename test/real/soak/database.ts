import { setTimeout as delay } from 'node:timers/promises';
import { until } from '../../../bench/until.ts';
import { MINUTE, SECOND } from '../../../lib/base/time.ts';
import type { Dice } from '../../sim/engine/dice.ts';
import { rivalWrites } from '../../support/databases/audit.ts';
import { type DatabaseGroup, GROUP, NODE_FAULTS, NODES } from '../../support/databases/group.ts';
import type { Rig } from '../../support/network/rig.ts';

/** A node waits five minutes after an EC2 call whose outcome is unknown. */
const CONVERGENCE_MS = 7 * MINUTE;
/** Some faults are blips, and some outlast the wait before a stop. */
const FAULT_MS = [0.2 * SECOND, 20 * SECOND] as const;
const KINDS = [...NODE_FAULTS, 'switchover', 'cut'] as const;

interface Plan {
  /** For the tally. */
  name: string;
  words: string;
  run(): Promise<void>;
}

/** Rounds of one fault each on three database nodes. A round throws when a promise is broken. */
export class DatabaseSoak {
  readonly faults = new Map<string, number>();
  longestRecoveryMs = 0;
  readonly #rig: Rig;
  readonly #group: DatabaseGroup;
  readonly #dice: Dice;
  readonly #isSynchronous: boolean;
  #lost = 0;
  #changes = 0;

  constructor(rig: Rig, group: DatabaseGroup, dice: Dice, isSynchronous: boolean) {
    this.#rig = rig;
    this.#group = group;
    this.#dice = dice;
    this.#isSynchronous = isSynchronous;
    // The address leads to one node only, so a second primary shows only to a writer of its own.
    group.client.startWriting(...[group.address, ...group.hosts].map((host) => ({ hosts: [host] })));
  }

  /** Resolves with the active. */
  converge(): Promise<string> {
    return this.#group.settle(CONVERGENCE_MS);
  }

  async round(active: string, say: (text: string) => void): Promise<string> {
    const { client } = this.#group;
    const judged = client.receipts().length;
    const plan = this.#plan(active);
    say(`${active} is active; ${plan.words}`);
    this.faults.set(plan.name, (this.faults.get(plan.name) ?? 0) + 1);
    await plan.run();
    const healedAt = performance.now();
    const next = await this.converge();
    this.longestRecoveryMs = Math.max(this.longestRecoveryMs, performance.now() - healedAt);
    if (next !== active) this.#changes++;

    const rivals = rivalWrites(client.receipts().slice(judged));
    if (rivals.length > 0)
      throw new Error(`Two nodes acknowledged writes: ${JSON.stringify(rivals.slice(0, 5))}`);
    const lost = await client.newlyLost();
    this.#lost += lost.length;
    if (lost.length === 0) return next;
    const loss = `${lost.length} acknowledged writes are lost, from ${JSON.stringify(lost[0])}.`;
    if (this.#isSynchronous || plan.name === 'switchover') throw new Error(loss);
    say(loss);
    return next;
  }

  /** Stops the writers, and throws unless every node comes to hold the same data. */
  async finish(): Promise<void> {
    const { client, hosts } = this.#group;
    await client.stopWriting();
    let held: number[][] = [];
    const isSame = async () => {
      held = await client.read(hosts);
      return new Set(held.map((numbers) => numbers.join())).size === 1;
    };
    await until('the nodes to agree', isSame, { everyMs: SECOND, limitMs: MINUTE }).catch(
      (cause: unknown) => {
        const counts = held.map(({ length }, index) => `${NODES[index]} has ${length} writes`);
        throw new Error(`The nodes do not all show the same data: ${counts.join(', ')}.`, { cause });
      },
    );
  }

  summary(): string[] {
    return [
      `${this.#changes} changes of active, and ${this.#group.rejoins} rejoins that needed the operator`,
      `${this.#group.client.receipts().length} acknowledged writes, of which ${this.#lost} were lost`,
    ];
  }

  /** Every round throws the same dice, so that a seed's faults do not depend on who is active. */
  #plan(active: string): Plan {
    const [dice, group] = [this.#dice, this.#group];
    const kind = dice.pick(KINDS);
    const standby = dice.pick(NODES.filter((node) => node !== active));
    const node = dice.chance(0.6) ? active : standby;
    const forMs = dice.between(...FAULT_MS);
    const whose = node === active ? 'the primary' : 'a standby';
    const lasting = `for ${(forMs / SECOND).toFixed(1)} s`;
    if (kind === 'switchover') return { name: kind, words: kind, run: () => group.request({ verb: kind }) };
    if (kind === 'quick-restart') {
      return {
        name: `${kind} of ${whose}`,
        words: `${kind} of ${node}`,
        run: () => group.inject(node, kind),
      };
    }
    if (kind === 'cut') {
      const ends = node === active ? [active, standby] : NODES.filter((one) => one !== active);
      const machines = ends.map((end) => this.#rig.node(GROUP, end));
      return {
        name: `cut between ${whose} and a standby`,
        words: `cut between ${ends.join(' and ')} ${lasting}`,
        run: async () => {
          const heal = await this.#rig.cut(machines.slice(0, 1), machines.slice(1));
          await delay(forMs);
          await heal();
        },
      };
    }
    return {
      name: `${kind} of ${whose}`,
      words: `${kind} of ${node} ${lasting}`,
      run: async () => {
        await group.inject(node, kind);
        await delay(forMs);
        await group.heal(node);
      },
    };
  }
}
