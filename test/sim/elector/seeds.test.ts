import { expect, test } from 'vitest';
import { sleep } from '../../../lib/base/time.ts';
import { Elector, electorPartitions, StateStore } from '../../../lib/elector/index.ts';
import { GROUP, World } from './world.ts';

const SEEDS = Number(process.env.SEEDS ?? 6);
const KEYS = 6;
const TROUBLES = [
  { refused: 1 },
  { dropped: 1 },
  { dropped: 0.2 },
  { throttled: 0.5 },
  { replyLost: 0.4 },
  { late: 0.3, lateness: 20_000 },
  { late: 0.5, action: 'PutItem', lateness: 8000 },
];

/** Three candidates whose clocks differ by up to 10%, each writing numbered values whenever it leads. */
class Contest {
  violations = [];
  terms = [];
  acknowledged = new Map();
  /** The epoch that wrote each value, and the epochs that have opened the state, with what they found. */
  writerOf = new Map();
  openings = [];
  nodes = [];
  world;
  #heeds;

  /** Unless the store `heeds` the lease, a deposed leader writes on, and only the table stops it. */
  constructor(seed) {
    this.world = new World(seed);
    this.#heeds = seed % 2 === 0;
    for (const index of [0, 1, 2]) this.#boot(index);
  }

  async disturb() {
    const { world } = this;
    const { dice } = world;
    const index = dice.pick([
      0,
      1,
      2,
      this.terms.at(-1)?.node.index ?? 0,
      this.terms.at(-1)?.node.index ?? 0,
    ]);
    const node = this.nodes[index];
    const forMs = dice.between(200, 6000);
    dice.pick([
      () => world.time.after(forMs, world.weather(dice.pick(TROUBLES))),
      () => world.time.after(forMs, world.weather({ ...dice.pick(TROUBLES), caller: `n${index}` })),
      () => {
        node.frozenUntil = Math.max(node.frozenUntil, world.time.now() + forMs + 1);
        node.clock.freeze(forMs);
      },
      () => {
        node.frozenUntil = Infinity;
        node.clock.kill();
        this.#boot(index);
      },
      () => node.clock.after(0, () => void node.elector.cede(forMs)),
      () =>
        node.clock.after(0, () => {
          void node.elector.quit({ fence: dice.chance(0.5) });
          node.elector.join();
        }),
    ])();
    await world.pass(dice.between(500, 5000));
  }

  #boot(index) {
    const process = this.world.process(`n${index}`, this.world.dice.between(0.955, 1.05));
    process.clock.skewMs = this.world.dice.between(-30_000, 30_000);
    const node = { index, clock: process.clock, frozenUntil: 0, store: new StateStore(process) };
    node.elector = new Elector({
      ...process,
      node: `n${index}`,
      onActive: (leadership) => this.#lead(node, leadership),
      onFence: () => sleep(node.clock, 50),
      onFatal: (error) => this.violations.push(error.message),
    });
    node.elector.join();
    void node.store.follow();
    this.nodes[index] = node;
  }

  #check(holds, what) {
    if (!holds) this.violations.push(`at ${Math.round(this.world.time.now())}: ${what}`);
  }

  async #lead(node, leadership) {
    const { epoch } = leadership;
    for (const old of this.terms) {
      const isFrozen = old.node.frozenUntil > this.world.time.now();
      this.#check(old.leadership.epoch < epoch, 'an epoch did not rise');
      this.#check(old.leadership.signal.aborted || isFrozen, 'a signal had not fired');
      if (old.node.frozenUntil !== Infinity) this.#check(!old.leadership.isHeld(), 'two leaders');
    }
    this.terms.push({ node, leadership });
    const state = await node.store.open(this.#heeds ? leadership : { epoch });
    const found = new Map(state.list().map(([key, { number }]) => [key, number]));
    // Without the lease, an open may return so late that a successor has written since.
    if (leadership.isHeld()) {
      for (const [key, number] of this.acknowledged)
        this.#check(found.get(key) >= number, 'a write was lost');
    }
    for (const [key, number] of found) {
      const between = this.openings.filter(
        (one) => one.epoch > this.writerOf.get(number) && one.epoch < epoch,
      );
      this.#check(
        between.every((one) => one.found.get(key) === number),
        'a late write became visible',
      );
    }
    this.openings.push({ epoch, found });
    void this.#write(node, state, epoch).catch(() => undefined);
  }

  async #write(node, state, epoch) {
    const { dice } = this.world;
    for (; ; await sleep(node.clock, dice.between(0, 300))) {
      const key = `k${Math.floor(dice.between(0, KEYS))}`;
      const number = this.writerOf.size;
      this.writerOf.set(number, epoch);
      await state.put(key, { number, padding: 'x'.repeat(dice.pick([0, 0, 500, 12_000])) });
      const successors = this.openings.filter((one) => one.epoch > epoch);
      this.#check(!this.#heeds || successors.length === 0, 'a deposed write was acknowledged');
      const isLost = successors.some(({ found }) => !(found.get(key) >= number));
      this.#check(!isLost, 'a write was acknowledged that a successor lacks');
      this.acknowledged.set(key, Math.max(number, this.acknowledged.get(key) ?? 0));
    }
  }
}

test.each(Array.from({ length: SEEDS }, (_, seed) => seed))(
  'one leader and no lost write through outages, lost replies, freezes and crashes (seed %i)',
  async (seed) => {
    const contest = new Contest(seed);
    const { world, terms } = contest;
    for (let faults = 0; faults < 30; faults++) await contest.disturb();
    await world.pass(40_000);
    expect(contest.violations).toEqual([]);
    expect(
      terms.filter(({ node, leadership }) => node.frozenUntil < Infinity && leadership.isHeld()),
    ).toHaveLength(1);
    expect(terms.length).toBeGreaterThan(2);
    expect(contest.acknowledged.size).toBe(KEYS);
    expect(new Set(world.calls.map(({ partition }) => partition))).toEqual(new Set(electorPartitions(GROUP)));
  },
);
