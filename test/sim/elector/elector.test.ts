import { once } from 'node:events';
import { describe, expect, test } from 'vitest';
import { CloudError } from '../../../lib/base/errors.ts';
import { sleep } from '../../../lib/base/time.ts';
import { Elector, MemoryTable } from '../../../lib/elector/index.ts';
import { GROUP, intercepting, LOCK_KEY, World } from './world.ts';

async function pair(a = {}, b = {}) {
  const world = new World();
  const nodes = { a: world.node('a', a), b: world.node('b', b) };
  await world.start(nodes.a, nodes.b);
  return { world, ...nodes };
}

const of = (world, node) => world.log.filter((line) => line.startsWith(`${node} `));

/** Runs `instead` in place of the node's first claim, which then gets no reply. */
function losingClaim(instead) {
  let isLost = false;
  return (store) =>
    intercepting(store, async (item, send) => {
      if (isLost || !item.body.includes('"owner"')) return send();
      isLost = true;
      await instead(send);
      throw new CloudError('unknown', 'no answer');
    });
}

describe('winning', () => {
  test.each([
    [{ node: '' }, /^node: not a name/],
    [{ node: 'a#b' }, /^node: not a name/],
    [{ group: undefined }, /^group: /],
    [{ group: 'jobs#state' }, /^group: not a name/],
    [{ table: 'a table' }, /^table: not a DynamoDB table/],
    [{ table: undefined }, /UNDERSTUDY_TABLE/],
    [{ info: 'x'.repeat(257) }, /^info: /],
    [{ callbackTimeoutMs: NaN }, /^callbackTimeoutMs: /],
  ])('bad option %# is refused', (options, message) => {
    expect(() => new Elector({ group: GROUP, table: new MemoryTable(), ...options })).toThrow(message);
  });

  test('a lone candidate is promoted once, however often it joins', async () => {
    const world = new World();
    const { elector, terms } = world.node('a');
    elector.join();
    elector.join();
    await world.pass(10_000);
    elector.join();
    await world.pass(60_000);
    expect(world.log).toEqual(['a standby', 'a active']);
    expect([elector.role, terms[0].isHeld()]).toEqual(['active', true]);
  });

  test('a leader that returns does not displace its successor', async () => {
    const { world, a, b } = await pair();
    await world.settle(a.elector.quit());
    await world.until(() => b.terms.length > 0);
    a.elector.join();
    await world.pass(20_000);
    expect([a.elector.role, a.terms.length, b.terms[0].isHeld()]).toEqual(['standby', 1, true]);
  });

  test('a standby that loses contest after contest is demoted once', async () => {
    const { world, a, b } = await pair();
    const late = (store) => intercepting(store, (_, send) => sleep(world.time, 400).then(send));
    const c = world.node('c', { wrap: late });
    c.elector.join();
    for (const leader of [a, b, a]) {
      await world.pass(2000);
      await world.settle(leader.elector.cede(1000));
    }
    expect([a.terms.length, b.terms.length]).toEqual([2, 1]);
    expect(of(world, 'c')).toEqual(['c standby']);
  });

  test('a failed promotion frees the lock, is fenced, and pauses before it contends again', async () => {
    const world = new World();
    const a = world.node('a', { onActive: () => Promise.reject(new Error('no disk')) });
    a.elector.join();
    await world.until(() => a.terms.length === 1);
    expect(await world.until(() => a.terms.length === 2)).toBeGreaterThan(1000);
    expect(await world.until(() => a.terms.length === 3)).toBeGreaterThan(2000);
    world.node('b').elector.join();
    await world.pass(1000);
    expect(a.terms[2].signal.reason.message).toBe('no disk');
    expect(world.log.slice(-2)).toEqual(['b fences a', 'b active']);
  });

  test('a node that has not joined is never promoted, even after an outage', async () => {
    const world = new World();
    const { elector } = world.node('a');
    const clear = world.weather({ refused: 1 });
    await expect(world.settle(elector.leader())).rejects.toThrow('ECONNREFUSED');
    clear();
    expect(await world.settle(elector.leader())).toBeNull();
    await world.pass(20_000);
    expect(world.log).toEqual([]);
    expect(world.calls.filter(({ action }) => action !== 'Query')).toEqual([]);
  });
});

describe('handing over', () => {
  test('after a crash: fence, then record the new leader, then promote, within 4 s', async () => {
    const seen = [];
    const look = () => seen.push(world.seat().breadcrumb.node);
    const { world, a, b } = await pair(
      { info: '10.0.0.1' },
      { onFence: (old) => seen.push(old) && look(), onActive: look },
    );
    a.clock.kill();
    expect(await world.until(() => b.terms.length > 0)).toBeLessThan(4000);
    expect(seen).toEqual([{ node: 'a', epoch: a.terms[0].epoch, info: '10.0.0.1' }, 'a', 'b']);
    expect(b.terms[0].epoch).toBeGreaterThan(a.terms[0].epoch);
  });

  test('after a clean quit: nobody is fenced, within 300 ms', async () => {
    const { world, a, b } = await pair();
    void a.elector.quit();
    expect(a.terms[0].signal.aborted).toBe(true);
    expect(await world.until(() => b.terms.length > 0)).toBeLessThan(300);
    expect(world.log).toEqual(['a standby', 'b active']);
  });

  test('a clean quit keeps the lock until the work has stopped', async () => {
    const onActive = async ({ signal }) => {
      await once(signal, 'abort');
      await sleep(world.time, 10_000);
      throw signal.reason;
    };
    const { world, a, b } = await pair({ onActive });
    void a.elector.quit();
    expect(await world.until(() => b.terms.length > 0)).toBeGreaterThan(10_000);
    expect(of(world, 'b')).toEqual(['b active']);
  });

  test('work that never stops is fatal, and is fenced', async () => {
    const { world, a, b } = await pair({ onActive: () => new Promise(() => {}), callbackTimeoutMs: 5000 });
    void a.elector.cede(0);
    await world.until(() => b.terms.length > 0 && a.errors.length > 0);
    expect([of(world, 'a').at(-1), of(world, 'b')]).toEqual(['a fatal', ['b fences a', 'b active']]);
  });

  test('a leader that asks to be fenced is', async () => {
    const { world, a, b } = await pair({ onActive: () => new Promise(() => {}) });
    void a.elector.quit({ fence: true });
    expect(await world.until(() => b.terms.length > 0)).toBeLessThan(300);
    expect(world.log).toEqual(['b fences a', 'b active']);
  });

  test.each([
    ['fails', () => Promise.reject(new Error('no route'))],
    ['hangs', () => new Promise(() => {})],
  ])('a fence that %s promotes nobody, and is left for the next candidate', async (_, onFence) => {
    const { world, a, b } = await pair({}, { onFence, callbackTimeoutMs: 2000 });
    a.clock.kill();
    await world.pass(20_000);
    const c = world.node('c');
    c.elector.join();
    await world.until(() => c.terms.length > 0);
    expect([b.terms, of(world, 'c').slice(-2)]).toEqual([[], ['c fences a', 'c active']]);
  });

  test('a node that restarts does not fence itself', async () => {
    const world = new World();
    const before = world.node('a');
    await world.start(before);
    before.clock.kill();
    world.node('a').elector.join();
    await world.pass(5000);
    expect(world.log).toEqual(['a standby', 'a active']);
  });

  test('a node that cedes stays out for that long, even with no rival', async () => {
    const world = new World();
    const a = world.node('a');
    await world.start(a);
    await world.settle(a.elector.cede(20_000));
    expect(await world.until(() => a.terms.length === 2)).toBeGreaterThan(19_900);
    await expect(world.node('b').elector.cede(1)).rejects.toThrow('join first');
  });

  test('a node that quits while its claim is under way stays withdrawn', async () => {
    const world = new World();
    const wrap = (store) =>
      intercepting(store, (item, send) => {
        if (item.body.includes('"owner"')) void a.elector.quit();
        return send();
      });
    const a = world.node('a', { wrap });
    a.elector.join();
    await world.pass(20_000);
    expect([world.log, a.elector.role, world.seat().phase]).toEqual([['a standby'], 'withdrawn', 'released']);
  });

  test('a node that quit during an outage hears nothing of its end', async () => {
    const { world, a, b } = await pair();
    const clear = world.weather({ late: 1, lateness: 20_000 });
    await world.pass(1500);
    await world.settle(b.elector.quit());
    a.clock.kill();
    const heard = of(world, 'b');
    clear();
    await world.pass(60_000);
    expect([of(world, 'b'), b.terms]).toEqual([heard, []]);
  });
});

describe('a claim whose reply is lost', () => {
  test('is recognised if it landed', async () => {
    const world = new World();
    let claimed;
    const a = world.node('a', { wrap: losingClaim((send) => send().then(() => (claimed = world.seat()))) });
    await world.start(a);
    expect(a.terms.map(({ epoch }) => epoch)).toEqual([claimed.epoch]);
  });

  test('leaves a standby if a rival won', async () => {
    const world = new World();
    const first = world.node('first');
    await world.start(first);
    await world.settle(first.elector.quit());
    const rival = () => (world.node('b').elector.join(), sleep(world.time, 100));
    world.node('a', { wrap: losingClaim(rival) }).elector.join();
    await world.pass(10_000);
    expect(world.log.slice(1)).toEqual(['b active', 'a standby']);
  });

  test.each([
    ['never landed', () => {}],
    ['landed and was deleted', (world, send) => send().then(() => world.erase(LOCK_KEY))],
    ['lands after its retry', (world, send) => void world.time.after(1500, () => void send())],
  ])('is made again if it %s', async (_, instead) => {
    const world = new World();
    const a = world.node('a', { wrap: losingClaim((send) => instead(world, send)) });
    await world.start(a);
    expect(a.terms.map((term) => [term.epoch, term.isHeld()])).toEqual([[world.seat().epoch, true]]);
  });
});

describe('trouble with the table', () => {
  test('a blip disturbs nobody', async () => {
    const { world, a } = await pair();
    for (const trouble of [{ refused: 1 }, { dropped: 1 }, { replyLost: 1 }]) {
      const clear = world.weather(trouble);
      await world.pass(900);
      clear();
      await world.pass(3300);
    }
    expect([of(world, 'a'), a.terms[0].isHeld()]).toEqual([[], true]);
  });

  test('an outage makes everyone neutral, and then the leader leads again under a new epoch', async () => {
    const { world, a } = await pair();
    const clear = world.weather({ refused: 1 });
    await world.pass(60_000);
    expect([of(world, 'a'), of(world, 'b')]).toEqual([['a neutral'], ['b neutral']]);
    expect(a.terms[0].signal.reason.message).toMatch(/lease ran out.*ECONNREFUSED/);
    clear();
    await world.pass(10_000);
    expect([of(world, 'a').at(-1), of(world, 'b').at(-1)]).toEqual(['a active', 'b standby']);
    expect(a.terms[1].epoch).toBeGreaterThan(a.terms[0].epoch);
  });

  test('a leader that is cut off is told before its successor wins', async () => {
    const { world, b } = await pair();
    const clear = world.weather({ caller: 'a', dropped: 1 });
    await world.until(() => b.terms.length > 0);
    clear();
    await world.pass(5000);
    expect(world.log).toEqual(['a neutral', 'b fences a', 'b active', 'a standby']);
  });

  test('a standby that is cut off returns as a standby, and the leader is untouched', async () => {
    const { world } = await pair();
    const clear = world.weather({ caller: 'b', dropped: 1 });
    await world.pass(30_000);
    clear();
    await world.pass(10_000);
    expect(world.log).toEqual(['b neutral', 'b standby']);
  });

  test('an outage is fatal after giveUpAfterMs', async () => {
    const { world, b } = await pair({}, { giveUpAfterMs: 10_000 });
    world.weather({ throttled: 1 });
    expect(await world.until(() => b.errors.length === 2)).toBeGreaterThan(10_000);
    expect(of(world, 'b')).toEqual(['b neutral', 'b fatal']);
  });

  test('a refusal is fatal at once, for leader and standby', async () => {
    const { world, a, b } = await pair();
    world.weather({ denied: 1 });
    await world.pass(1200);
    expect([of(world, 'a'), of(world, 'b')]).toEqual([['a fatal'], ['b fatal']]);
    expect([a.terms[0].isHeld(), b.errors[0].message]).toEqual([
      false,
      expect.stringContaining('AccessDenied'),
    ]);
  });

  test('when the lock vanishes, nobody wins before the leader has stood down', async () => {
    const { world, a, b } = await pair();
    world.weather({ caller: 'a', dropped: 1 });
    world.erase(LOCK_KEY);
    await world.until(() => b.terms.length > 0);
    expect(world.log).toEqual(['a neutral', 'b fences a', 'b active']);
    expect(b.terms[0].epoch).toBeGreaterThan(a.terms[0].epoch);
  });

  test('a leader whose lock vanishes is neutral, and contends again', async () => {
    const world = new World();
    await world.start(world.node('a'));
    world.erase(LOCK_KEY);
    await world.pass(6000);
    expect(world.log).toEqual(['a neutral', 'a standby', 'a active']);
  });

  test.each(['recreated', 'restored'])(
    'epochs rise in a %s table, though nobody remembers them',
    async (how) => {
      const { world, a, b } = await pair();
      const backup = how === 'restored' ? world.model.backup() : new Map();
      for (const leader of [a, b, a])
        await world.settle(leader.elector.cede(500)).then(() => world.pass(1000));
      for (const { clock } of [a, b]) clock.kill();
      world.model.restore(backup);
      const c = world.node('c');
      await world.start(c);
      expect(c.terms[0].epoch).toBeGreaterThan(b.terms[1].epoch);
    },
  );
});

describe('a leader whose time runs out unseen', () => {
  test('knows it straight after a thaw, before any timer has run', async () => {
    const { world, a, b } = await pair();
    a.clock.freeze(10_000);
    await world.until(() => b.terms.length > 0);
    const [{ signal }] = a.terms;
    expect([signal.aborted, a.terms[0].isHeld(), signal.aborted]).toEqual([false, false, true]);
  });

  test('knows it after the machine has slept, when only the wall clock has moved', async () => {
    const { a } = await pair();
    a.clock.skewMs = 3000;
    expect(a.terms[0].isHeld()).toBe(false);
  });
});

describe('asking who leads', () => {
  test('gives a node, nobody or an error', async () => {
    const world = new World();
    const ask = () => world.settle(world.node('client').elector.leader());
    expect(await ask()).toBeNull();
    const a = world.node('a', { info: '10.0.0.1:80' });
    await world.start(a);
    expect(await ask()).toEqual({ node: 'a', epoch: a.terms[0].epoch, info: '10.0.0.1:80' });
    a.clock.kill();
    expect(await ask()).toBeNull();
    world.weather({ throttled: 1 });
    await expect(ask()).rejects.toThrow('Throttling');
  });

  test('a watch yields each change, and outlasts an outage', async () => {
    const { world, a, b } = await pair();
    const ending = new AbortController();
    const seen = [];
    const watching = (async () => {
      for await (const leader of world.node('client').elector.watch(ending)) seen.push(leader?.node ?? null);
    })();
    await world.pass(2000);
    const clear = world.weather({ caller: 'client', refused: 1 });
    await world.settle(a.elector.quit()).then(() => world.pass(5000));
    clear();
    await world.pass(2000);
    b.clock.kill();
    await world.pass(5000);
    ending.abort();
    await watching;
    expect(seen).toEqual(['a', 'b', null]);
  });
});

describe('the load on the table', () => {
  test('is a write a second for the leader, and five reads and half a write for a standby', async () => {
    const { world } = await pair();
    world.calls.length = 0;
    await world.pass(100_000);
    const rate = (caller, action) =>
      world.calls.filter((call) => call.caller === caller && call.action === action).length / 100;
    expect([
      rate('a', 'PutItem'),
      rate('b', 'Query'),
      rate('b', 'PutItem'),
      world.calls.length / 100,
    ]).toEqual([1, 5, 0.5, 6.5].map((expected) => expect.closeTo(expected, 1)));
  });

  test('does not grow with dead candidates', async () => {
    const world = new World();
    for (let crashes = 0; crashes < 60; crashes++) {
      const { elector, clock } = world.node(`n${crashes}`);
      elector.join();
      await world.pass(2500);
      clock.kill();
    }
    expect(world.items(LOCK_KEY.partition).length).toBeLessThan(9);
  });
});
