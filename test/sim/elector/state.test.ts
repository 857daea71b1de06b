import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { CloudError } from '../../../lib/base/errors.ts';
import { sleep } from '../../../lib/base/time.ts';
import { FencedError, MemoryTable, StateStore } from '../../../lib/elector/index.ts';
import { startTable } from '../../support/dynamo.ts';
import { GROUP, intercepting, World } from './world.ts';

let dynamo;
let groups = 0;
beforeAll(async () => void (dynamo = await startTable()));
afterAll(() => dynamo.close());

const BIG = 'x'.repeat(40_000);

describe.each([
  ['memory', () => new MemoryTable()],
  ['dynalite', () => dynamo.site('any').table.store],
])('the state store in %s', (_, makeTable) => {
  function setUp() {
    const group = `g${groups++}`;
    const table = makeTable();
    const store = (put?) => new StateStore({ group, table: put ? intercepting(table, put) : table });
    const segments = async () => (await table.list(`elector#${group}#segments`)).map(({ sort }) => sort);
    /** Overwrites one key until the segments of the moment have been compacted away. */
    async function compact(state) {
      await state.put('ballast', BIG);
      const old = await segments();
      for (let round = 0; round < 4; round++) await state.put('ballast', BIG);
      await state.delete('ballast');
      await vi.waitFor(
        async () => expect((await segments()).filter((name) => old.includes(name))).toEqual([]),
        30_000,
      );
    }
    return { store, segments, compact, open: (epoch) => store().open({ epoch }) };
  }

  /** Holds back the first write that contains `marker`. */
  function holding(marker) {
    const hold = { release: undefined };
    hold.put = async (item, send) => {
      if (!hold.release && item.body.includes(marker))
        await new Promise((resolve) => (hold.release = resolve));
      return send();
    };
    hold.reached = () =>
      vi.waitFor(() => expect(hold.release).toBeDefined(), { timeout: 30_000, interval: 5 });
    return hold;
  }

  test('puts, gets, deletes and lists, and a successor recovers it all', async () => {
    const { open } = setUp();
    const first = await open(1);
    const odd = { text: 'é "🙂\ud800\n', nothing: null };
    await Promise.all([
      first.put('job/b', odd),
      first.put('job/a', 1),
      first.put('gone', 2),
      first.put('', null),
    ]);
    await Promise.all([first.put('__proto__', [3]), first.delete('gone'), first.delete('never')]);
    first.get('job/b').text = 'changed';
    const expected = [
      ['', null],
      ['__proto__', [3]],
      ['job/a', 1],
      ['job/b', odd],
    ];
    expect(first.list()).toEqual(expected);
    const second = await open(2);
    expect([second.list(), second.list('job/'), second.get('gone')]).toEqual([
      expected,
      expected.slice(2),
      undefined,
    ]);
  });

  test('refuses what it cannot keep, and carries on', async () => {
    const { open } = setUp();
    const state = await open(1);
    await expect(state.put('big', 'é'.repeat(70_000))).rejects.toThrow(
      '"big" is 140002 bytes of JSON, over the limit of 131072',
    );
    await expect(state.put('k'.repeat(1025), 1)).rejects.toThrow('over the limit of 1024');
    await expect(state.put(7, 1)).rejects.toThrow('must be a string');
    await expect(state.put('k', undefined)).rejects.toThrow('use delete');
    await expect(state.put('k', { seen: new Set([1]) })).rejects.toThrow('JSON would lose');
    await expect(open(NaN)).rejects.toThrow('epoch');
    const worst = ['\u0001'.repeat(1024), '"'.repeat(65_535)];
    await Promise.all([state.put(...worst), state.put('too', worst[1])]);
    expect((await open(2)).list()).toEqual([worst, ['too', worst[1]]]);
  });

  test('concurrent writes share a round trip, and the last one wins', async () => {
    let puts = 0;
    const state = await setUp()
      .store((_item, send) => (puts++, send()))
      .open({ epoch: 1 });
    puts = 0;
    await Promise.all(Array.from({ length: 50 }, (_value, index) => state.put(`k${index % 25}`, index)));
    expect([puts, state.get('k0')]).toEqual([1, 25]);
  });

  test('an old leader can neither write nor open again', async () => {
    const { open } = setUp();
    const old = await open(1);
    await open(2);
    await expect(old.put('late', 1)).rejects.toThrow(FencedError);
    expect(() => old.get('late')).toThrow(FencedError);
    await expect(open(1)).rejects.toThrow(FencedError);
    expect((await open(3)).list()).toEqual([]);
  });

  test.each([
    ['small', 1],
    ['large', BIG],
  ])(
    'a %s write that lands after a successor has compacted is refused, and never seen',
    async (_size, value) => {
      const { store, open, compact } = setUp();
      const hold = holding('late');
      const old = await store(hold.put).open({ epoch: 1 });
      await old.put('kept', BIG);
      const late = old.put('late', value);
      await hold.reached();
      const successor = await open(2);
      await compact(successor);
      hold.release();
      await expect(late).rejects.toThrow(FencedError);
      await successor.put('after', 2);
      expect((await open(3)).list().map(([key]) => key)).toEqual(['after', 'kept']);
    },
  );

  test('an open that lands late does not disturb a later leader', async () => {
    const { store, open, compact } = setUp();
    await open(1);
    const hold = holding('"epoch":2');
    const late = store(hold.put).open({ epoch: 2 });
    await hold.reached();
    const successor = await open(3);
    await compact(successor);
    hold.release();
    await expect(late).rejects.toThrow(FencedError);
    await successor.put('after', 1);
  });

  test('a write whose reply is lost is acknowledged', async () => {
    const { store, open } = setUp();
    const lose = (_item, send) => send().then(() => Promise.reject(new CloudError('unknown', 'no answer')));
    const state = await store(lose).open({ epoch: 1 });
    await state.put('small', 1);
    await state.put('large', BIG);
    expect((await open(2)).list()).toEqual([
      ['large', BIG],
      ['small', 1],
    ]);
  });

  test('nothing is acknowledged once the leadership is over', async () => {
    const hold = holding('late');
    let isHeld = true;
    const state = await setUp()
      .store(hold.put)
      .open({ epoch: 1, isHeld: () => isHeld });
    const late = state.put('late', 1);
    await hold.reached();
    isHeld = false;
    hold.release();
    await expect(late).rejects.toThrow(FencedError);
  });

  test('a standby follows through compactions and changes of leader', async () => {
    const { store, open, compact } = setUp();
    const standby = store();
    for (const epoch of [1, 2]) {
      const state = await open(epoch);
      for (const change of [
        () => state.put(`small${epoch}`, 1),
        () => state.put('large', BIG),
        () => state.delete('large').then(() => compact(state)),
      ]) {
        await change();
        await vi.waitFor(() => standby.refresh(), 30_000);
        expect(standby.list()).toEqual(state.list());
      }
    }
  });
});

describe('the state store in virtual time', () => {
  const open = (world, epoch, name = `n${epoch}`) =>
    world.settle(new StateStore(world.process(name)).open({ epoch }));
  const reads = (world, caller) => world.calls.filter((call) => call.caller === caller).length;

  test('a leader that never rests cannot keep its successor out', async () => {
    const world = new World();
    const old = await open(world, 1);
    let acknowledged = 0;
    const hammering = (async () => {
      for (;;) await old.put('count', acknowledged + 1).then(() => acknowledged++);
    })().catch((error) => error);
    const process = world.process('far');
    const slow = intercepting(process.table, (_, send) =>
      new Promise((resolve) => world.time.after(50, resolve)).then(send),
    );
    const state = await world.settle(new StateStore({ ...process, table: slow }).open({ epoch: 2 }));
    expect(await world.settle(hammering)).toBeInstanceOf(FencedError);
    expect(state.get('count')).toBeGreaterThanOrEqual(acknowledged);
  });

  test('what is stored follows the live state, not its history or its number of leaders', async () => {
    const world = new World();
    for (let epoch = 1; epoch <= 30; epoch++) {
      const state = await open(world, epoch);
      for (let write = 0; write < 20; write++)
        await world.settle(state.put(`k${write % 5}`, 'x'.repeat(4000)));
      await world.pass(500);
    }
    expect(world.items(`elector#${GROUP}#segments`).length).toBeLessThan(30);
    expect(world.model.peek({ partition: `elector#${GROUP}#state`, sort: 'head' }).length).toBeLessThan(1000);
  });

  test.each(['its own writer', 'a successor'])(
    'a sweep spares a segment that %s has yet to commit',
    async (who) => {
      const world = new World();
      /** Its sweeps wait 5 s for their listing, and the head waits 10 s after the segment of `late`. */
      function slowed(epoch) {
        const process = world.process(`n${epoch}`);
        let delayMs = 0;
        const table = intercepting(process.table, async (item, send) => {
          await sleep(world.time, delayMs);
          delayMs = item.body.includes('late') ? 10_000 : 0;
          return send();
        });
        table.list = (partition) => sleep(world.time, 5000).then(() => process.table.list(partition));
        return world.settle(new StateStore({ ...process, table }).open({ epoch }));
      }
      const first = await slowed(1);
      for (let round = 0; round < 4; round++) await world.settle(first.put('ballast', BIG));
      await world.pass(1000);
      const writer = who === 'a successor' ? await slowed(2) : first;
      await world.settle(writer.put('late', BIG));
      expect((await open(world, 3)).get('late')).toBe(BIG);
    },
  );

  test('a standby that has followed opens with one read and one write', async () => {
    const world = new World();
    const standby = new StateStore(world.process('standby'));
    void standby.follow();
    const state = await open(world, 1);
    for (let key = 0; key < 50; key++) await world.settle(state.put(`k${key}`, BIG));
    await world.pass(2500);
    const before = reads(world, 'standby');
    expect((await world.settle(standby.open({ epoch: 2 }))).list()).toHaveLength(50);
    expect(reads(world, 'standby') - before).toBe(2);
  });

  test('a standby does not keep what a restored table has lost', async () => {
    const world = new World();
    const standby = new StateStore(world.process('standby'));
    const state = await open(world, 1);
    await world.settle(state.put('kept', 1));
    const backup = world.model.backup();
    await world.settle(state.put('lost', 2));
    await world.settle(standby.refresh());
    world.model.restore(backup);
    expect((await world.settle(standby.open({ epoch: 2 }))).list()).toEqual([['kept', 1]]);
  });
});
