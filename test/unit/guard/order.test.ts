import { once } from 'node:events';
import { mkdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { startNode } from '../../support/guard-node.ts';

const noting = (name) => `echo ${name} $UNDERSTUDY_EPOCH >>ran`;
const commands = Object.fromEntries(
  ['promote', 'demote', 'kill', 'rejoin', 'restart'].map((name) => [name, noting(name)]),
);

describe('late and repeated commands', () => {
  test('inspect reports epoch, boot and time, whatever its own epoch and deadline', async () => {
    const node = await startNode({ commands });
    await node.send('promote', 7);
    const reply = await node.send('inspect', 0, { deadline: 0 });
    expect(reply).toEqual({ outcome: 'done', epoch: 7, boot: node.boot, time: expect.any(Number) });
    expect(Math.abs(reply.time - Date.now())).toBeLessThan(60_000);
    expect(node.ran()).toEqual(['promote 7']);
  });

  test('an older epoch is stale, and within an epoch a demotion is final', async () => {
    const node = await startNode({ commands });
    expect(await node.outcome('promote', 10)).toBe('done');
    expect(await node.send('demote', 9)).toMatchObject({ outcome: 'stale', epoch: 10 });
    expect(await node.outcome('restart', 10)).toBe('stale');
    expect(await node.outcome('demote', 10)).toBe('done');
    await node.reboot();
    expect(await node.outcome('promote', 10)).toBe('stale');
    expect(await node.outcome('promote', Number.MAX_SAFE_INTEGER)).toBe('done');
    expect(node.ran()).toEqual(['promote 10', 'demote 10', `promote ${Number.MAX_SAFE_INTEGER}`]);
  });

  test('a command past its deadline changes nothing', async () => {
    const node = await startNode({ commands });
    const reply = await node.send('fence', 3, { deadline: Date.now() - 1000 });
    expect(reply).toMatchObject({ outcome: 'expired', epoch: 0 });
    expect(node.ran()).toEqual([]);
  });

  test('a promotion is void after a reboot, and without a boot', async () => {
    const node = await startNode({ commands });
    const boot = node.boot;
    await node.send('promote', 1);
    await node.reboot();
    expect(await node.outcome('promote', 1, { boot })).toBe('rebooted');
    expect(await node.outcome('restart', 2, { boot })).toBe('rebooted');
    expect(await node.outcome('promote', 2, { boot: undefined })).toBe('rebooted');
    expect(node.ran()).toEqual(['promote 1']);
  });

  test('nothing is killed in another boot than the one that is named', async () => {
    const node = await startNode({ commands });
    const boot = node.boot;
    await node.reboot();
    expect(await node.outcome('fence', 1, { boot })).toBe('rebooted');
    expect(await node.outcome('kill', 1, { boot })).toBe('rebooted');
    expect(await node.outcome('demote', 1, { boot })).toBe('done');
    expect(await node.outcome('kill', 1, { boot: undefined })).toBe('killed');
    expect(node.ran()).toEqual(['demote 1', 'kill 1']);
  });

  test('a repeat gets the recorded failure', async () => {
    const node = await startNode({
      commands: { ...commands, promote: 'echo x >>ran; echo no disk; exit 3' },
    });
    const failure = {
      outcome: 'failed',
      detail: expect.stringContaining('promote exited with 3; its output'),
    };
    expect(await node.send('promote', 1)).toMatchObject(failure);
    expect(await node.send('promote', 1)).toMatchObject(failure);
    expect(node.ran()).toEqual(['x']);
  });

  test('groups on one node keep their own epochs', async () => {
    const node = await startNode({ commands });
    await node.send('demote', 9);
    expect(await node.outcome('promote', 1, { group: 'boot' })).toBe('done');
  });

  test('rejoin needs the latest demotion to have succeeded', async () => {
    const node = await startNode({ commands: { promote: 'true', demote: '[ ! -e broken ]' } });
    await node.send('demote', 1);
    expect(await node.outcome('rejoin', 1)).toBe('done');
    node.write('broken');
    await node.send('demote', 1);
    expect(await node.outcome('rejoin', 1)).toBe('stale');
  });

  test.runIf(process.platform === 'linux')(
    'a rejoin that was sent to a dead service is refused while its port is open',
    async () => {
      const node = await startNode({
        commands: { ...commands, rejoin: 'echo "rejoin${UNDERSTUDY_MEMBERS:-}" >>ran' },
      });
      const server = createServer().listen(0, '127.0.0.1');
      await once(server, 'listening');
      const members = [String(server.address().port)];
      await node.send('kill', 1);
      const refused = await node.send('rejoin', 1, { members });
      await once(server.close(), 'close');
      expect(refused.outcome).toBe('started-again');
      expect(await node.outcome('rejoin', 1, { members })).toBe('done');
      expect(node.ran()).toEqual(['kill 1', 'rejoin']);
    },
  );

  test('a step-down that fails when it is repeated is told from one that never succeeded', async () => {
    const node = await startNode({ commands: { promote: 'true', demote: 'mkdir stopped' } });
    const outcomes = [];
    for (const epoch of [1, 1, 2]) outcomes.push(await node.outcome('demote', epoch));
    expect(outcomes).toEqual(['done', 'done-before', 'failed']);
  });

  test('any order of commands and reboots follows the rules', async () => {
    const step = fc.record({
      action: fc.constantFrom('restart', 'promote', 'demote', 'fence', 'kill', 'rejoin', 'rejoin'),
      ahead: fc.constantFrom(-1, 0, 0, 0, 1),
      mishap: fc.constantFrom('late', 'old boot', 'reboot', '', '', '', '', '', ''),
    });
    const node = await startNode({ commands });
    let runs = 0;
    const property = fc.asyncProperty(fc.array(step, { minLength: 14, maxLength: 14 }), async (steps) => {
      const group = `g${runs++}`;
      const model = { epoch: 0, rank: 0, finished: new Set(), ran: [] };
      node.write('ran');
      for (const { action, ahead, mishap } of steps) {
        if (mishap === 'reboot') {
          await node.reboot();
          model.finished.clear();
        }
        const epoch = Math.max(1, model.epoch + ahead);
        const outcome = predict(model, action, epoch, mishap);
        const reply = await node.send(action, epoch, {
          group,
          ...(mishap === 'late' && { deadline: 0 }),
          ...(mishap === 'old boot' && { boot: 'earlier' }),
        });
        expect(reply).toMatchObject({ outcome, epoch: model.epoch });
      }
      expect(node.ran()).toEqual(model.ran);
    });
    await fc.assert(property, { seed: 1, numRuns: 10, endOnFailure: true });
  });
});

function predict(model, action, epoch, mishap) {
  const rank = { restart: 1, promote: 2 }[action] ?? 3;
  if (epoch < model.epoch || (epoch === model.epoch && rank < model.rank)) return 'stale';
  if (mishap === 'late') return 'expired';
  if (mishap === 'old boot' && action !== 'demote' && action !== 'rejoin') return 'rebooted';
  if (action === 'rejoin' && (epoch !== model.epoch || model.rank !== 3)) return 'stale';
  const line = `${action === 'fence' ? 'demote' : action} ${epoch}`;
  if (model.finished.has(line)) return 'done';
  if (rank === 3 && action !== 'rejoin') model.finished.clear();
  else model.finished.add(line);
  Object.assign(model, { epoch, rank, ran: [...model.ran, line] });
  return action === 'kill' ? 'killed' : 'done';
}

describe('stepping down', () => {
  test.each([
    ['exit 0', 'exit 0', 'done'],
    ['exit 1', 'exit 0', 'killed'],
    ['exit 1', 'exit 1', 'nothing-to-kill'],
    ['exit 1', 'no-such-program', 'failed'],
    ['exit 1', undefined, 'failed'],
  ])('fence with demote "%s" and kill "%s" is %s', async (demote, kill, outcome) => {
    const node = await startNode({ commands: { promote: 'true', demote, kill } });
    expect(await node.outcome('fence', 1)).toBe(outcome);
    expect(await node.outcome('rejoin', 1)).toBe(outcome === 'failed' ? 'stale' : 'done');
  });

  test('restart clears away a cold service, and is not final', async () => {
    const node = await startNode(
      { commands: { ...commands, restart: undefined, demote: `${noting('demote')}; false` } },
      { cold: true },
    );
    expect(await node.outcome('restart', 1)).toBe('done');
    expect(await node.outcome('rejoin', 1)).toBe('stale');
    expect(await node.outcome('promote', 1)).toBe('done');
    expect(node.ran()).toEqual(['demote 1', 'kill 1', 'promote 1']);
  });
});

describe('a state file that cannot be used', () => {
  test.each([
    ['', 'corrupt'],
    ['1 5', 'corrupt'],
    ['1 $(reboot) promote\n', 'corrupt'],
    ['2 5 promote more\n', 'newer'],
  ])('%j stops promotions, but not demotions', async (text, cause) => {
    const node = await startNode({ commands });
    mkdirSync(node.path('state'));
    node.write('state/ledger.state', text);
    const refusal = { outcome: 'failed', detail: expect.stringContaining(cause) };
    expect(await node.send('inspect', 0)).toMatchObject(refusal);
    expect(await node.outcome('demote', 2)).toBe('done');
    expect(await node.send('promote', 9)).toMatchObject(refusal);
    expect(node.read('state/ledger.state')).toBe(text);
    expect(node.ran()).toEqual(['demote 2']);
  });

  test('a demotion that could not be written down is still final', async () => {
    const node = await startNode({ commands });
    node.write('state', 'not a directory');
    expect(await node.outcome('promote', 1)).toBe('failed');
    expect(await node.outcome('demote', 2)).toBe('done');
    rmSync(node.path('state'));
    expect(await node.outcome('promote', 2)).toBe('stale');
    expect(await node.outcome('promote', 3)).toBe('done');
    expect(node.ran()).toEqual(['demote 2', 'promote 3']);
  });
});
