import { describe, expect, test } from 'vitest';
import { judge, judgeLoss, outageAfter, summarise } from '../../bench/figures.ts';
import { callsInSeries } from '../../bench/series.ts';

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
    expect(judge({ ratio: 0.5 }, took(500), peers)).toEqual({ ratio: 0.5, met: true });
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

  test('that is tuned is judged by its time beyond the threshold', () => {
    const target = { thresholdMs: 1000, beyondMs: 100 };
    expect(judge(target, took(1099), [])).toMatchObject({ beyondMs: 99, met: true });
    expect(judge(target, took(1100), []).met).toBe(false);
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
