import { execFileSync } from 'node:child_process';
import { readdirSync, rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { held, isRunning, signal, startNode, until } from '../../support/guard-node.ts';

const quick = { promote: 'echo promote >>ran', demote: 'echo demote >>ran', kill: 'echo kill >>ran' };

/** A child without the environment, and a grandchild whose parent has exited. */
const SPRAWL = `env -i sleep 60 & echo $! >child.pid; (sleep 60 & echo $! >orphan.pid); ${held('promote')}`;
const NOTE_SURVIVORS = `ps -o stat= -p "$(cat child.pid),$(cat orphan.pid),$(cat promote.pid)" | grep -v Z >>ran`;

/** Starts a command, and waits until the service's part of it runs. */
async function begin(node, action, epoch, name = action) {
  const guard = node.start(action, epoch);
  return { ...guard, command: await node.pidOf(name) };
}

/** Starts a promotion that stays in its disk sync, and so holds the lock. */
async function holdLock(node) {
  node.install('dd', `#!/bin/sh\n${held('dd')}`);
  const guard = await begin(node, 'promote', 1, 'dd');
  rmSync(node.path('dd'));
  return guard;
}

describe.each([
  ['as the system offers', false],
  ['through ps alone', true],
])('with processes listed %s', (_, withoutProc) => {
  test('a demotion ends the whole tree of a promotion before it steps down', async () => {
    const commands = { promote: SPRAWL, demote: `${NOTE_SURVIVORS}; echo demote >>ran` };
    const node = await startNode({ commands }, { withoutProc });
    const promotion = await begin(node, 'promote', 1);
    expect(await node.outcome('demote', 2)).toBe('done');
    expect(await promotion.reply()).toMatchObject({ outcome: 'stale', epoch: 2 });
    expect(node.ran()).toEqual(['promote', 'demote']);
  });

  test('a command outlives its guard, keeps others out, and its outcome is recorded', async () => {
    const node = await startNode({ commands: { ...quick, promote: held('promote') } }, { withoutProc });
    const promotion = await begin(node, 'promote', 1);
    signal(promotion.pid, 'SIGKILL');
    await promotion.exited;
    expect(await node.outcome('promote', 2)).toBe('busy');
    node.release('promote');
    await promotion.closed;
    expect(await node.outcome('promote', 1)).toBe('done');
    expect(node.ran()).toEqual(['promote', 'promote-ended']);
  });
});

describe('commands that overlap', () => {
  test('of many duplicates at once, one runs and the rest are busy', async () => {
    const node = await startNode({ commands: { ...quick, promote: held('promote') } });
    const outcomes = [];
    const sent = Array.from({ length: 6 }, async () => outcomes.push(await node.outcome('promote', 1)));
    await until(() => outcomes.length === 5);
    expect(await node.outcome('inspect', 0)).toBe('done');
    node.release('promote');
    await Promise.all(sent);
    expect(outcomes).toEqual(['busy', 'busy', 'busy', 'busy', 'busy', 'done']);
    expect(node.ran()).toEqual(['promote', 'promote-ended']);
  });

  test('guards that start together after a boot agree on its token', async () => {
    const node = await startNode({ commands: quick });
    rmSync(node.path('run'), { recursive: true });
    const replies = await Promise.all(Array.from({ length: 6 }, () => node.send('inspect', 0)));
    expect(new Set([node.boot, ...replies.map(({ boot }) => boot)]).size).toBe(2);
  });

  test('however a race goes, no promotion acts after the demotion that outranks it', async () => {
    const node = await startNode({ commands: quick });
    for (let epoch = 2; epoch <= 16; epoch += 2) {
      const racers = [
        ['promote', epoch - 1],
        ['promote', epoch],
      ].toSpliced(epoch % 3, 0, ['demote', epoch]);
      await Promise.all(racers.map(([action, at]) => node.send(action, at)));
      expect(node.ran().at(-1)).toBe('demote');
    }
  });

  test('a running step-down gives way to a kill only, and does not go on to its own', async () => {
    const node = await startNode({ commands: { ...quick, demote: held('demote') } });
    const fence = await begin(node, 'fence', 1, 'demote');
    expect(await node.outcome('demote', 1)).toBe('busy');
    expect(await node.outcome('rejoin', 1)).toBe('busy');
    expect(await node.send('promote', 2)).toMatchObject({ outcome: 'busy', epoch: 1 });
    expect(await node.outcome('kill', 1)).toBe('killed');
    expect((await fence.reply()).outcome).toBe('stale');
    expect(node.ran()).toEqual(['demote', 'kill']);
  });

  test.each(['demote', 'rejoin'])('a running %s gives way to a newer demotion only', async (action) => {
    const slowly = `[ ! -e slow ] || { rm slow; ${held(action)}; }`;
    const node = await startNode({ commands: { promote: 'true', demote: 'true', [action]: slowly } });
    await node.send('demote', 1);
    node.write('slow');
    const running = await begin(node, action, 1);
    expect(await node.outcome('kill', 1)).toBe('busy');
    expect(await node.outcome('fence', 2)).toBe('done');
    expect(isRunning(running.command)).toBe(false);
  });
});

describe('guards that are killed or kept waiting', () => {
  test('a promotion killed with its process group can be sent again', async () => {
    const node = await startNode({ commands: { ...quick, promote: held('promote') } });
    const promotion = await begin(node, 'promote', 1);
    signal(-promotion.pid, 'SIGKILL');
    await until(() => !isRunning(promotion.command) && !isRunning(promotion.pid));
    node.release('promote');
    expect(await node.outcome('promote', 1)).toBe('done');
    expect(node.ran()).toEqual(['promote', 'promote', 'promote-ended']);
  });

  test('a demotion ends what a killed promotion left behind', async () => {
    const node = await startNode({ commands: { promote: SPRAWL, demote: NOTE_SURVIVORS + '; true' } });
    const promotion = await begin(node, 'promote', 1);
    signal(promotion.pid, 'SIGKILL');
    await promotion.exited;
    expect(await node.outcome('demote', 1)).toBe('done');
    expect(node.ran()).toEqual(['promote']);
  });

  test('a deadline passes while waiting for the lock, and the lock dies with its holder', async () => {
    const node = await startNode({ commands: quick });
    const holder = await holdLock(node);
    expect(await node.outcome('inspect', 0)).toBe('done');
    expect(await node.outcome('demote', 2, { deadline: Date.now() })).toBe('expired');
    const waiting = node.start('demote', 3);
    signal(-holder.pid, 'SIGKILL');
    expect((await waiting.reply()).outcome).toBe('done');
    expect(node.ran()).toEqual(['dd', 'demote']);
  });

  test('a process that has the pid of an earlier guard or command is left alone', async () => {
    const node = await startNode({ commands: { ...quick, promote: held('promote') } });
    const bystander = await begin(node, 'promote', 1);
    const earlier = `${bystander.command}-1`;
    await node.send('inspect', 0, { group: 'other' });
    node.write(`run/other.run/claim.${earlier}`);
    node.write('run/other.run/job', `${earlier} 1 demote\n`);
    node.write(`run/other.run/job.${earlier}.demote.pids`, `${earlier}\n`);
    expect(await node.outcome('demote', 1, { group: 'other' })).toBe('done');
    expect(isRunning(bystander.command)).toBe(true);
    expect(readdirSync(node.path('run/other.run')).join()).not.toContain(earlier);
  });
});

describe("the service's processes", () => {
  test('a step-down that runs out of time is ended with its tree, and the kill follows', async () => {
    const node = await startNode({ commands: { ...quick, demote: SPRAWL, kill: `${NOTE_SURVIVORS}; true` } });
    expect(await node.send('fence', 1, { timeoutMs: 1000 })).toMatchObject({
      outcome: 'killed',
      detail: 'demote ran out of time after 1 s',
    });
    expect(node.ran().filter((line) => line !== 'promote')).toEqual([]);
  });

  test('a daemon survives the guard and later commands, and does not hold the reply back', async () => {
    const promote = '(while [ -e ran ]; do echo chatter; sleep 0.05; done) & echo $! >daemon.pid';
    const node = await startNode({ commands: { ...quick, promote } });
    node.write('ran');
    expect(await node.outcome('promote', 1)).toBe('done');
    expect(await node.outcome('demote', 2)).toBe('done');
    expect(isRunning(await node.pidOf('daemon'))).toBe(true);
  });

  test('nothing is left of a guard that has replied', async () => {
    const node = await startNode({ commands: quick });
    const guard = node.start('promote', 1);
    await guard.reply();
    await expect.poll(() => livingInGroup(guard.pid), { timeout: 30_000 }).toEqual([]);
  });

  test('a search of command lines, as by pkill -f, finds neither the guard nor its shell', async () => {
    const kill = `pgrep -f ledgerd-${process.pid}; exit $?`;
    const node = await startNode({ commands: { ...quick, kill } });
    expect(await node.outcome('kill', 1)).toBe('nothing-to-kill');
  });

  test('a command can be interrupted, reads no input, and sees who it is', async () => {
    const rejoin = `cat; sh -c 'kill -INT $$; echo SIGINT is ignored' >>ran
      echo $UNDERSTUDY_GROUP $UNDERSTUDY_NODE $UNDERSTUDY_EPOCH \${UNDERSTUDY_ACTIVE_IP-unset} $PORT >>ran`;
    const node = await startNode({ commands: { ...quick, demote: rejoin, rejoin } }, { env: { PORT: '81' } });
    await node.send('demote', 4);
    await node.send('rejoin', 4, { activeIp: '10.0.0.9' });
    expect(node.ran()).toEqual(['ledger a 4 unset 81', 'ledger a 4 10.0.0.9 81']);
  });
});

function livingInGroup(group) {
  return execFileSync('ps', ['-A', '-o', 'pgid=', '-o', 'stat='], { encoding: 'utf8' })
    .split('\n')
    .map((line) => line.trim().split(/\s+/))
    .filter(([pgid, state]) => Number(pgid) === group && !state.startsWith('Z'));
}
