import { describe, expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../../lib/base/time.ts';
import { isAlwaysTrue } from '../../../lib/spec/always-true.ts';
import { groupSchema } from '../../../lib/spec/rules.ts';
import { held, isRunning, startNode } from '../../support/guard-node.ts';
import * as faults from '../faults.ts';
import { World } from '../world/world.ts';
import { callsIn, complaints, hardFences, NODES, settlesOn, story } from './sets-support.ts';

const service = { commands: { promote: 'echo promote >>ran', demote: 'echo demote >>ran' } };
const cold = { health: { tcp: { port: 80 } }, service };

describe('settings', () => {
  test('a command takes its place among the default methods', () => {
    const { fencing } = groupSchema.parse({ nodes: NODES, ...cold, fencing: { command: 'fence-it' } });
    expect(fencing.methods).toEqual(['demote', 'command', 'isolate', 'stop']);
  });

  test.each([
    [{ methods: ['command'] }, 'command has nothing to run'],
    [{ command: ' ' }, 'blank'],
    [{ methods: ['stop'], command: 'fence-it' }, 'it would never run'],
    [{ methods: ['stop', 'command'], command: 'fence-it' }, 'out of order'],
    [{ command: '/bin/true' }, 'would prove nothing'],
    [{ require: 'isolated', command: 'fence-it || true' }, 'would prove nothing'],
  ])('%j is refused', (fencing, words) => {
    expect(complaints({ ...cold, fencing })).toEqual([expect.stringContaining(words)]);
  });

  test.each([
    ['fence-it\nexit 0\n', true],
    ['fence-it ||\n  true # whatever\n', true],
    ["# don't skip\necho fencing\nfence-it \\\n  --now\n", false],
    ['fence-it "a\ntrue"', false],
  ])('a script is judged by its last statement: %j', (script, isIdle) => {
    expect(isAlwaysTrue(script)).toBe(isIdle);
  });
});

describe('on the node', () => {
  const against = (call, more = {}) => ({
    victim: { node: 'b', ip: '10.0.0.2', instanceId: 'i-0000000b', call },
    ...more,
  });
  const withCommand = (command) => startNode(service, { settings: { fencing: { command } } });

  test("it is told who the victim is, in Understudy's words and in Hadoop's", async () => {
    const hdfs = { sharedEdits: 'directory', nameservice: 'ns', ids: { b: 'nn2' }, hosts: { b: 'two.test' } };
    const command =
      "env | grep -E '^(target_|UNDERSTUDY_(TARGET|NODE|EPOCH))' | LC_ALL=C sort >ran; test -s ran";
    const node = await startNode({ hdfs }, { settings: { role: undefined, fencing: { command } } });
    expect(await node.outcome('fence-peer', 7, against('1'))).toBe('done');
    expect(node.ran()).toEqual([
      'UNDERSTUDY_EPOCH=7',
      'UNDERSTUDY_NODE=a',
      'UNDERSTUDY_TARGET_INSTANCE_ID=i-0000000b',
      'UNDERSTUDY_TARGET_IP=10.0.0.2',
      'UNDERSTUDY_TARGET_NODE=b',
      'target_address=two.test/10.0.0.2:8020',
      'target_host=two.test',
      'target_namenodeid=nn2',
      'target_nameserviceid=ns',
      'target_port=8020',
    ]);
  });

  test.each([
    ['echo out; echo err >&2; exit 3', 'exited with 3; its output is in'],
    ['no-such-fencer', 'exited with 127'],
    ['read -r line', 'exited with 1'],
  ])('%s fails, and says why', async (command, words) => {
    const node = await withCommand(command);
    const reply = await node.send('fence-peer', 1, against('1'));
    expect(reply).toMatchObject({ outcome: 'failed', detail: expect.stringContaining(words) });
  });

  test('a call runs once, and not when late, outranked or after a reboot', async () => {
    const node = await withCommand('echo "$target_address" >>ran; test -s ran');
    for (const call of ['1', '2', '1'])
      expect(await node.outcome('fence-peer', 4, against(call))).toBe('done');
    expect(await node.outcome('fence-peer', 4, against('3', { deadline: 1000 }))).toBe('expired');
    expect(await node.outcome('fence-peer', 4, against('3', { boot: 'another' }))).toBe('rebooted');
    await node.send('demote', 5);
    expect(await node.outcome('fence-peer', 4, against('3'))).toBe('stale');
    expect(node.ran()).toEqual(['10.0.0.2/10.0.0.2:80', '10.0.0.2/10.0.0.2:80', 'demote']);
  });

  test('one that hangs holds up no promotion, and is killed at its limit', async () => {
    const node = await withCommand(`${held('fence')}; exit 1`);
    const fence = node.start('fence-peer', 4, against('1'));
    await node.pidOf('fence');
    expect(await node.outcome('promote', 4)).toBe('done');
    node.release('fence');
    await fence.reply();

    const hung = await withCommand(`${held('fence')}; exit 1`);
    const reply = await hung.send('fence-peer', 4, against('1', { timeoutMs: 1000 }));
    expect(reply).toMatchObject({ outcome: 'failed', detail: expect.stringContaining('ran out of time') });
    expect(hung.has('fence.pid') && isRunning(await hung.pidOf('fence'))).toBe(false);
  });
});

describe('in a takeover', () => {
  async function start(fencing, options = {}) {
    const config = { fencing, probeEvery: '500ms', timeouts: { demote: '2s', fence: '5s' } };
    const world = await World.start({ service: { scripts: [] }, config, ...options });
    const calls = callsIn(world);
    const sent = () => calls.filter(({ Parameters }) => Parameters?.action[0] === 'fence-peer');
    return { world, calls, sent };
  }

  test('it runs once, on the candidate, and spares the hard methods', async () => {
    const { world, calls, sent } = await start({ command: 'kill' });
    world.inject(faults.hang('a'));
    await settlesOn(world, 'b');
    expect(sent()).toMatchObject([
      {
        InstanceIds: [world.node('b').host.instanceId],
        Parameters: { victim: [expect.stringMatching(/^a,/)] },
      },
    ]);
    expect(hardFences(calls)).toEqual([]);
    expect(await story(world)).toContain('The fencing command has made a inactive.');
  });

  test('it does not run after a demotion that worked, and completes a failover after one that failed', async () => {
    const { world, sent } = await start({ methods: ['demote', 'command'], command: 'kill' });
    expect(await world.ask({ verb: 'switchover' })).toMatchObject({ outcome: 'done' });
    expect(sent()).toEqual([]);
    world.inject(faults.badDemotion('b', 'fails'));
    expect(await world.ask({ verb: 'failover' })).toMatchObject({ outcome: 'done' });
    expect(sent()).toHaveLength(1);
  });

  test.each(['fails', 'hangs', 'lies'])('the hard methods follow one that %s', async (command) => {
    const { world, calls } = await start({ command });
    world.inject(faults.hang('a'));
    await settlesOn(world, 'b');
    expect(hardFences(calls)).not.toEqual([]);
    expect(await story(world)).toContain('The fencing command against a failed');
  });

  test('exit 0 is no proof while any watcher sees the victim act as active', async () => {
    const { world } = await start({ methods: ['command'], command: 'lies' });
    world.inject(faults.hide('a', world.shown.holder));
    await world.finish(world.operator.request({ verb: 'failover' }));
    await world.until(() => world.shown.reason.includes('confirm-fenced'));
    expect(world.shown.reason).toContain('it exited with 0, but a still acts as active');
    expect(world.node('b').acts).toBe(false);
  });

  test('exit 0 is no proof against a set that refuses connections for only one of its members', async () => {
    const { world } = await start(
      {},
      {
        service: { kind: 'set' },
        config: { fencing: { methods: ['command'], command: 'lies' }, restart: { attempts: 0 } },
      },
    );
    world.inject(faults.hide('a', world.shown.holder));
    await world.run(5 * SECOND);
    world.inject(faults.crashMember('a', 'three'));
    await world.until(() => world.shown.reason.includes('confirm-fenced'));
    expect(world.shown.reason).toContain('it exited with 0, but a still');
    expect(world.node('b').acts).toBe(false);
  });

  test('an always-true command runs where no proof is needed, and gives none', async () => {
    const { world, sent } = await start({ require: 'address', command: 'true' });
    world.inject(faults.partition('a'));
    await settlesOn(world, 'b');
    await world.run(5 * SECOND);
    expect(sent()).toHaveLength(1);
    expect(await story(world)).not.toMatch(/has made a inactive|a is (no longer active|confirmed)/);
    expect(await story(world)).toContain('a may still be active');
    expect(world.shown.roles.a).toBe('rejoining');
  });

  test('a victim is no candidate while a command of unknown outcome could still run', async () => {
    const { world } = await start({ command: 'hangs' });
    world.inject(faults.hang('a'));
    await settlesOn(world, 'b');
    await world.until(() => world.shown.roles.a === 'standby');
    expect((await world.status()).nodes.a.obstacle).toContain('could still reach it');
    const isCandidate = () => world.shown.reason.includes('a can take over');
    expect(await world.until(isCandidate)).toBeGreaterThan(3 * MINUTE);
  });

  test('it is not trusted against a node that a promotion could still reach', async () => {
    const options = { nodes: { a: {}, b: { priority: 2 }, c: {} } };
    const { world, sent } = await start({ command: 'power' }, options);
    world.inject(faults.crash('a'));
    await world.until(() => world.shown.takeover?.step === 'promoting');
    world.inject(faults.partition('b'));
    await settlesOn(world, 'c');
    expect(sent().filter(({ Parameters }) => Parameters.victim[0].startsWith('b,'))).toEqual([]);
    expect(await story(world)).toContain('EC2 confirms that b is stopped.');
  });
});
