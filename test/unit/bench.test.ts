import { describe, expect, test } from 'vitest';
import { judge, judgeBeyond, judgeLoss, outageAfter, summarise } from '../../bench/figures.ts';
import { jobsFor, runSideBySide } from '../../bench/jobs.ts';
import { charged, crashLimitMs } from '../../bench/model.ts';
import { hasMissed, resultOf } from '../../bench/results.ts';
import { findTolerance, PHASES } from '../../bench/search.ts';
import { callsInSeries } from '../../bench/series.ts';
import { tables } from '../../bench/table.ts';

/** An answer every 10 ms, both ends included. */
const served = (node, from, to) =>
  Array.from({ length: (to - from) / 10 + 1 }, (_, index) => ({ at: from + index * 10, node }));
const took = (...outages) =>
  summarise(
    'one',
    outages.map((outageMs) => ({ outageMs })),
  );

describe('an outage', () => {
  const crash = { fault: 'crash', from: 1000, to: 1050 };

  test('is the longest gap since the fault, even if the same node comes back', () => {
    const answers = [
      ...served('a', 0, 10),
      ...served('a', 900, 1020),
      ...served('a', 1100, 1200),
      ...served('a', 1600, 2200),
    ];
    expect(outageAfter(answers, crash)).toEqual({ from: 1200, to: 1600 });
  });

  test('is not ended by an answer that was under way, nor by a brief return', () => {
    expect(outageAfter(served('a', 0, 1100), crash)).toBeUndefined();
    expect(outageAfter([...served('a', 0, 1000), ...served('b', 3000, 3100)], crash)).toBeUndefined();
  });

  test('of a switchover ends only once another node serves', () => {
    const switchover = { ...crash, fault: 'switchover' };
    const before = served('a', 0, 3000);
    expect(outageAfter(before, switchover)).toBeUndefined();
    expect(outageAfter([...before, ...served('b', 3070, 4000)], switchover)).toEqual({
      from: 3000,
      to: 3070,
    });
  });
});

describe('a row', () => {
  test('has a median and a worst', () => {
    expect(took(900, 1000, 80)).toMatchObject({ medianMs: 900, worstMs: 1000 });
    expect(took(40, 10, 20, 100)).toMatchObject({ medianMs: 30, worstMs: 100 });
  });

  test('is judged against the best peer, and not at all without one', () => {
    const peers = [took(7000), took(1000)];
    expect(judge({ ratio: 0.5 }, took(500), peers)).toEqual({ peer: 'one', ratio: 0.5, met: true });
    expect(judge({ ratio: 0.5 }, took(501), peers).met).toBe(false);
    expect(judge({ ratio: 0.5 }, took(1), []).met).toBeUndefined();
  });

  test("may lose nothing, or no more than the best peer's worst run", () => {
    const losing = (...counts) =>
      summarise(
        'one',
        counts.map((lostWrites) => ({ outageMs: 1, lostWrites })),
      );
    const peers = [losing(0, 2, 3), losing(900)];
    expect(losing(0, 2, 3).lostWrites).toEqual({ median: 2, worst: 3 });
    expect(judgeLoss('as-peer', losing(3, 3), peers)).toBe(true);
    expect(judgeLoss('as-peer', losing(0, 0, 4), peers)).toBe(false);
    expect(judgeLoss('as-peer', losing(0), [])).toBeUndefined();
    expect(judgeLoss('nothing', losing(0, 0, 1), peers)).toBe(false);
    expect(judgeLoss('nothing', losing(0), [])).toBe(true);
  });

  test('may be judged against a slower peer that it names', () => {
    const peers = [took(1000), { ...took(4000), name: 'slow' }];
    expect(judge({ ratio: 0.5, peer: 'slow' }, took(2000), peers)).toEqual({
      peer: 'slow',
      ratio: 0.5,
      met: true,
    });
  });

  describe('beyond what is ridden out', () => {
    const riding = (outageMs, riddenMs) => ({ ...took(outageMs), tolerance: { riddenMs, stepMs: 100 } });

    test("is less the promotion, and gives a peer the benefit of the search's step", () => {
      expect(judgeBeyond(riding(1150, 1000), [riding(9000, 5000), riding(3400, 3000)], 20)).toEqual({
        promotionMs: 20,
        oursMs: 130,
        best: { name: 'one', ms: 280 },
        met: true,
      });
    });

    test('must be under 150 ms, and half of the best peer', () => {
      expect(judgeBeyond(riding(1150, 1000), [riding(9000, 5000)], 0)?.met).toBe(false);
      expect(judgeBeyond(riding(1100, 1000), [riding(3290, 3000)], 0)?.met).toBe(false);
      expect(judgeBeyond(riding(1100, 1000), [riding(9000, 5000), took(1)], 0)?.met).toBeUndefined();
    });

    test("prefers a run's own promotion", () => {
      const ours = { ...riding(2000, 1000), runs: [{ outageMs: 2000, promotionMs: 900 }] };
      expect(judgeBeyond(ours, [], 0)).toMatchObject({ promotionMs: 900, oursMs: 100 });
    });
  });
});

describe('the search for what is ridden out', () => {
  test.each([100, 2600, 2700, 3400, 9000])('finds the worst phase from a guess of %i ms', async (fromMs) => {
    const limitAt = (phase) => (fromMs === 100 ? 250 : 2650) + ((phase + 0.75) % 1) * 100;
    const { riddenMs, trials } = await findTolerance({ fromMs, stepMs: 50 }, async (ms, phase) =>
      ms > limitAt(phase) ? 'moved' : 'none',
    );
    expect(riddenMs).toBe(limitAt(0.25));
    const passed = trials.filter(({ ms, harm }) => harm === 'none' && ms >= riddenMs);
    expect(new Set(passed.map(({ phase }) => phase))).toEqual(new Set(PHASES));
  });

  test('tells a move from a power-off, in few trials if the guesses are right', async () => {
    const found = await findTolerance({ fromMs: 3000, powerOffFromMs: 10_000, stepMs: 50 }, async (ms) =>
      ms > 10_000 ? 'powered-off' : ms > 3000 ? 'moved' : 'none',
    );
    expect(found).toMatchObject({ riddenMs: 3000, stillOnMs: 10_000 });
    expect(found.trials.length).toBeLessThanOrEqual(12);
  });

  test('ends if everything does harm, or nothing does', async () => {
    const search = { fromMs: 1000, stepMs: 50 };
    expect((await findTolerance(search, async () => 'moved')).riddenMs).toBe(0);
    await expect(findTolerance(search, async () => 'none')).rejects.toThrow('Nothing came of');
  });
});

describe('the model of AWS', () => {
  test('charges a peer only for the move and the stop that its run needed', () => {
    const outage = (run, hasAddress) => charged({ outageMs: 1000, ...run }, 'high', hasAddress).outageMs;
    expect(outage({}, true)).toBe(1000);
    expect(outage({ moved: true }, false)).toBe(1000);
    expect(outage({ moved: true }, true)).toBe(7200);
    expect(outage({ moved: true, stopped: true }, true)).toBe(127_400);
  });

  test('allows a crash the longer of its trips and its move, and a second', () => {
    expect(crashLimitMs('low', { ssmTrips: 2, hasAddress: true })).toBe(6000);
    expect(crashLimitMs('high', { ssmTrips: 2, hasAddress: true })).toBe(17_000);
    expect(crashLimitMs('high', { ssmTrips: 0, hasAddress: false })).toBe(1000);
  });
});

describe('a whole run', () => {
  const contender = (name) => ({ name, cores: 0.5, aloneFor: ['crash'], search: {} });
  const both = { ours: contender('Understudy'), peers: [contender('Peer')], target: { ratio: 0.5 } };
  const crash = { ...both, id: 'crash', title: 'Crash', fault: 'crash' };
  const lost = { ...both, id: 'lost', title: 'Lost', fault: 'host-loss' };

  test('measures each thing once', () => {
    const jobs = jobsFor([crash, { ...crash, id: 'again' }, lost], { blips: true });
    expect(jobs.map(({ contender, subject, cores }) => `${contender.name} ${subject} ${cores}`)).toEqual([
      'Understudy crash Infinity',
      'Peer crash Infinity',
      'Understudy host-loss 1',
      'Understudy blip 1',
      'Peer host-loss 0.5',
      'Peer blip 0.5',
    ]);
  });

  test('runs jobs side by side while there are cores, and a greedy one alone', async () => {
    const running = new Set();
    const seen = [];
    const tasks = [Infinity, 1, 1, 0.5, Infinity].map((cores, id) => ({ cores, id }));
    await runSideBySide(tasks, 2, async ({ id }) => {
      seen.push([...running.add(id)].join());
      await new Promise((next) => setImmediate(next));
      running.delete(id);
    });
    expect(seen).toEqual(['0', '1', '1,2', '2,3', '4']);
  });

  test('shows a miss in bold, and keeps the other figures when a job fails', () => {
    const jobs = jobsFor([crash, lost], { blips: true });
    const runs = (outageMs) => ({ runs: [{ outageMs }] });
    const tolerance = { riddenMs: 1000, stepMs: 50, trials: [] };
    const found = [runs(200), runs(1000), runs(1200), { tolerance }, runs(2000), { error: 'It broke.' }];
    for (const [index, job] of jobs.entries()) job.found = found[index];
    const rows = [crash, lost].map((row) => resultOf(row, jobs));
    const text = tables({ machine: {}, minutes: 1, rows }).replaceAll(/ +/g, ' ');
    expect(text).toContain('| Crash | 0.20 (0.20) | | Peer 1.00 (1.00) | | 0.20 ¼ |');
    expect(text).toContain('| Lost | 1.20 (1.20) | 1.00 | Peer 2.00 (2.00) | | **0.60** |');
    expect(text).toContain('| Lost | 0 | **200** | |');
    expect(text).toContain('Failed in lost: Peer, blip: It broke.');
    expect(rows.map(hasMissed)).toEqual([false, true]);
  });

  test('that was interrupted judges nothing that it has not measured, and says what is missing', () => {
    const row = { ...crash, peers: [...crash.peers, contender('Other')] };
    const jobs = jobsFor([row], { blips: false });
    for (const job of jobs.slice(0, 2)) job.found = { runs: [{ outageMs: 200 }] };
    const text = tables({ machine: {}, minutes: 1, rows: [resultOf(row, jobs)] });
    expect(text).toContain('1.00 (not judged)');
    expect(text).toContain('Failed in crash: Other, crash: It has not finished.');
  });
});

describe('calls in series', () => {
  const call = (service, action, at, tookMs, more = {}) => ({
    caller: 'a',
    service,
    action,
    at,
    endedAt: at + tookMs,
    input: {},
    ...more,
  });
  const put = (at, pk, sk, { caller = 'a', body = '{"takeover":{}}' } = {}) =>
    call('dynamodb', 'PutItem', at, 10, {
      caller,
      input: { Item: { pk: { S: pk }, sk: { S: sk }, body: { S: body } } },
    });
  const state = (at, more) => put(at, 'group#g', 'state', more);
  const report = (at) => put(at, 'sessions', 'b', { caller: 'b' });
  const read = (at) =>
    call('dynamodb', 'Query', at, 10, { input: { ExpressionAttributeValues: { ':p': { S: 'sessions' } } } });
  const send = (at, action) =>
    call('ssm', 'SendCommand', at, 50, {
      input: { Parameters: { action: [action] } },
      output: { Command: { CommandId: action } },
    });
  const poll = (at, CommandId, Status) =>
    call('ssm', 'GetCommandInvocation', at, 20, { output: { CommandId, Status } });
  const ec2 = (at, action, tookMs = 50) => call('ec2', action, at, tookMs);
  const names = (record, from = 0) =>
    callsInSeries(record, { from, to: 1000 })
      .map(({ call }) => call)
      .join(', ');

  const crash = [
    state(0, { body: '{}' }),
    report(10),
    read(30),
    report(100),
    read(120),
    state(130),
    send(140, 'fence'),
    put(190, 'events#g', '1'),
    send(190, 'inspect'),
    poll(200, 'fence', 'InProgress'),
    ec2(200, 'DescribeRouteTables'),
    poll(250, 'inspect', 'Success'),
    poll(300, 'fence', 'Success'),
    state(320),
    ec2(330, 'AssociateAddress', 40),
    send(331, 'promote'),
    ec2(400, 'DescribeAddresses'),
    ec2(1100, 'StartInstances'),
  ];

  test('leave out heartbeats, history, checks, early polls, calls made alongside, and reading back', () => {
    expect(names(crash)).toBe(
      'write session, read sessions, write state, SendCommand fence, GetCommandInvocation, write state, SendCommand promote',
    );
  });

  test('leave out what is done while the client is still served', () => {
    expect(names(crash, 250)).toBe('GetCommandInvocation, write state, SendCommand promote');
  });

  test('count the polls for a stop once, and no command that was never answered', () => {
    const polls = [200, 300, 400].map((at) => ec2(at, 'DescribeInstances'));
    const lost = [state(0), send(10, 'fence'), ec2(100, 'StopInstances'), ...polls, send(500, 'promote')];
    expect(names(lost)).toBe('write state, StopInstances, DescribeInstances, SendCommand promote');
  });

  test('end where the watcher promoted the service without AWS', () => {
    const steps = callsInSeries([state(0), state(20), state(300)], { from: 0, to: 1000 }, 100);
    expect(steps.map(({ atMs }) => atMs)).toEqual([0, 20]);
  });

  test('are none if no takeover was recorded', () => {
    expect(names([report(10), read(30)])).toBe('');
  });
});
