import { expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../../lib/base/time.ts';
import { retireGroup } from '../../../lib/setup/deploy.ts';
import { DynamoStore } from '../../../lib/store/dynamodb.ts';
import { Table } from '../../../lib/store/table.ts';
import * as faults from '../faults.ts';
import { GROUP } from '../world/setup.ts';
import { World } from '../world/world.ts';

// Whatever a test expects, the simulator's checker also fails it on two actives or harm to a healthy one.

const fencing = { methods: ['demote', 'lease', 'isolate', 'stop'] };
const cutOffZone = faults.loseZone('east', faults.partition);
const tableOutage = faults.weather({ service: 'table', dropped: 1 });

async function start(options = {}, config = {}) {
  const world = await World.start({ ...options, config: { fencing, ...config } });
  const a = world.node('a');
  return { world, a, agent: a.leaseAgent };
}

const reasons = async (world) => (await world.history()).map(({ reason }) => reason).join('\n');

async function expectOperatorNeeded(world, why) {
  await world.run(20 * SECOND);
  expect(world.node('b').acts).toBe(false);
  const { alarms, reason } = await world.status();
  expect(alarms).toContain('stuck');
  expect(reason).toContain(why);
  expect(reason).toContain('confirm-fenced group a');
}

test.each([1, 2, 3, 4, 5, 6])(
  'the standby serves within 8 s of the loss of a zone (seed %i)',
  async (seed) => {
    const { world, a } = await start({ seed, drift: 0.01 });
    await world.run(world.dice.between(0, SECOND));
    world.inject(seed % 2 ? cutOffZone : faults.loseZone('east'));
    expect(await world.until(() => world.node('b').serves)).toBeLessThan(8 * SECOND);
    expect(a.acts).toBe(false);
    expect(await reasons(world)).toContain('The lease of a has run out');

    for (const heal of world.faults.values()) heal();
    await world.until(() => world.shown.roles.a === 'standby');
    expect(world.active).toBe('b');
  },
);

test.each([
  ['is frozen', faults.freezeLeaseAgent('a', MINUTE)],
  ['is killed', faults.endLeaseAgent('a', 'kill')],
  ['finds the service hung', faults.hang('a')],
])('the watchdog resets a node that is cut off when its agent %s', async (_, fault) => {
  const { world, agent } = await start({ service: { scripts: [] } });
  world.inject(cutOffZone);
  world.inject(fault);
  await world.until(() => world.node('b').serves, 8 * SECOND);
  expect(agent.resets).toBe(1);
});

test('a lease proves nothing while the role probe says active, though the health probe gets no answer', async () => {
  const { world, a } = await start();
  world.inject(faults.loseAgent('a'));
  world.inject(faults.sicken('a'));
  for (const { readings } of world.watchers)
    readings.set('a/health', { kind: 'silent' }).set('a/active', { kind: 'yes' });
  await world.until(() => world.node('b').acts, 2 * MINUTE);
  expect(a.powered).toBe(false);
});

test('the wait covers an agent that is killed just before its watchdog would have fired', async () => {
  const { world, a } = await start({ watchdogMs: 5 * SECOND });
  world.inject(faults.badDemotion('a', 'hangs'));
  world.inject(cutOffZone);
  await world.run(1500);
  world.inject(faults.freezeLeaseAgent('a', MINUTE));
  await world.run(4800);
  world.inject(faults.endLeaseAgent('a', 'kill'));
  expect(await world.until(() => !a.acts)).toBeGreaterThan(4900);
  await world.until(() => world.node('b').serves, 5 * SECOND);
});

test('the wait for a slow watchdog outlasts the invocations of the watchers', async () => {
  const { world, a, agent } = await start({ watchdogMs: MINUTE });
  await world.run(30 * SECOND);
  world.inject(cutOffZone);
  world.inject(faults.freezeLeaseAgent('a', 10 * MINUTE));
  const boundMs = (2 * SECOND + 2 * MINUTE) * 1.025;
  const tookMs = await world.until(() => world.node('b').serves, 5 * MINUTE);
  expect(tookMs).toBeGreaterThan(boundMs);
  expect(tookMs).toBeLessThan(boundMs + 10 * SECOND);
  expect([a.acts, agent.resets]).toEqual([false, 1]);
});

test("a jump of the watchers' shared clock does not shorten that wait", async () => {
  const { world, a } = await start({ watchdogMs: 15 * SECOND });
  const healEast = world.inject(faults.weather({ service: 'table', caller: 'east', dropped: 1 }));
  world.inject(faults.killWatcher('west'), 30 * SECOND);
  await world.run(36 * SECOND);
  for (const fault of [
    faults.failEc2InZone('east'),
    faults.partition('a'),
    faults.freezeLeaseAgent('a', 10 * MINUTE),
  ])
    world.inject(fault);
  await world.until(() => world.shown.reason.includes('lease is revoked'));
  // The wait begins once the holder has read the lease, which takes two calls on the table.
  await world.run(20);
  healEast();
  await world.until(() => world.node('b').serves, 2 * MINUTE);
  expect(a.acts).toBe(false);
});

test('without a watchdog the node stands down, but that proves nothing', async () => {
  const { world, a } = await start({ watchdogMs: null });
  world.inject(cutOffZone);
  await expectOperatorNeeded(world, 'it has no watchdog');
  expect(a.acts).toBe(false);
});

test('an agent that is stopped leaves the active serving, and its lease then proves nothing', async () => {
  const { world, a, agent } = await start();
  world.inject(faults.endLeaseAgent('a', 'stop'));
  await world.run(10 * SECOND);
  expect([world.active, agent.isArmed]).toEqual(['a', false]);
  world.inject(cutOffZone);
  await expectOperatorNeeded(world, 'its agent has been stopped');
  expect(a.acts).toBe(true);
});

test('an agent that is stopped just after it replaced a killed one stops the watchdog that it inherited', async () => {
  const { world, agent } = await start();
  agent.kill();
  agent.start();
  world.inject(faults.endLeaseAgent('a', 'stop'));
  await world.run(10 * SECOND);
  expect([world.active, agent.resets]).toEqual(['a', 0]);
});

test('an agent that is stopped while it is cut off stands down first', async () => {
  const { world, agent } = await start();
  world.inject(cutOffZone);
  world.inject(faults.endLeaseAgent('a', 'stop'));
  await world.until(() => world.node('b').serves, 8 * SECOND);
  expect(agent.resets).toBe(0);
});

test('a lease for an earlier epoch does not answer for a later promotion', async () => {
  const { world, a } = await start(
    { service: { scripts: ['kill', 'restart'] } },
    { restart: { first: true } },
  );
  world.inject(faults.crash('a'));
  world.inject(faults.cutFromTable('a'));
  await world.until(() => world.shown.takeover?.step === 'promoting');
  world.inject(cutOffZone);
  await world.until(() => world.shown.takeover?.to === 'b');
  await expectOperatorNeeded(world, 'its agent was not holding it');
  expect(a.acts).toBe(false);
});

test('an agent that still reaches the table stands down when told, and says so', async () => {
  const { world, agent } = await start();
  for (const fault of [faults.hide('a'), faults.loseAgent('a'), faults.failEc2InZone('east')])
    world.inject(fault);
  await world.until(() => world.node('b').serves, 6 * SECOND);
  expect(await reasons(world)).toContain('The agent on a has demoted it.');
  expect(agent.resets).toBe(0);
});

test('a short stall or a restart of the agent, and the loss of every watcher, disturb nothing', async () => {
  const { world, agent } = await start();
  const { epoch } = world.shown;
  for (const watcher of world.setup.watchers) world.inject(faults.killWatcher(watcher));
  for (const fault of [
    faults.freezeLeaseAgent('a', 1800),
    faults.endLeaseAgent('a', 'kill'),
    faults.endLeaseAgent('a', 'stop'),
    tableOutage,
  ]) {
    world.inject(fault, 700);
    await world.run(10 * SECOND);
    expect([world.active, agent.isArmed, agent.resets]).toEqual(['a', true, 0]);
  }
  expect(world.shown.epoch).toBe(epoch);
});

test('an outage of the table stands the active down, and the group recovers after it', async () => {
  const { world, a, agent } = await start();
  const heal = world.inject(tableOutage);
  await world.until(() => !a.acts, 2500);
  await world.run(10 * SECOND);
  heal();
  await world.until(() => world.active !== undefined, 10 * SECOND);
  expect(agent.resets).toBe(0);
});

test('a planned step-down may take much longer than a lease', async () => {
  const { world, a, agent } = await start();
  world.setup.service.stepDownMs = 15 * SECOND;
  const answer = world.operator.ask({ verb: 'switchover' });
  await world.run(9 * SECOND);
  expect([a.acts, agent.isArmed]).toEqual([true, true]);
  expect(await world.finish(answer)).toMatchObject({ outcome: 'done' });
  await world.run(5 * SECOND);
  expect([agent.isArmed, agent.resets, world.node('b').leaseAgent.isArmed]).toEqual([false, 0, true]);
});

test('a rollback, and a move by hand in a pause, leave the lease with the active', async () => {
  const { world, a, agent } = await start();
  world.inject(faults.badPromotion('b', 'fails'));
  expect(await world.ask({ verb: 'switchover' })).toMatchObject({ outcome: 'failed', active: 'a' });
  await world.until(() => agent.isArmed && world.shown.roles.b === 'standby');

  await world.ask({ verb: 'pause' });
  world.inject(faults.stepDown('a'));
  world.inject(faults.activateByHand('b'));
  await world.run(20 * SECOND);
  expect([world.node('b').acts, world.node('b').leaseAgent.isArmed, a.leaseAgent.isArmed]).toEqual([
    true,
    true,
    false,
  ]);
  expect(world.timeline.text()).not.toContain('Stepping down');
});

test.each([
  ['dropping lease', (world) => world.deploy({ fencing: {} })],
  ['observe mode', (world) => world.deploy({ mode: 'observe' })],
  ['removing the group', (world) => world.finish(retireGroup(tableOf(world), GROUP))],
  ['a release', (world) => world.ask({ verb: 'release' }).then(() => world.run(SECOND))],
])('after %s the active does not need the table', async (_, change) => {
  const { world, a, agent } = await start();
  await change(world);
  world.inject(tableOutage);
  await world.run(10 * SECOND);
  expect([a.serves, agent.isArmed]).toEqual([true, false]);
});

test('a dead agent does not hold up the removal of its group', async () => {
  const { world } = await start();
  world.inject(faults.loseHost('b'));
  expect(await world.finish(retireGroup(tableOf(world), GROUP), 10 * SECOND)).toEqual([
    'a is left active, with its addresses.',
  ]);
});

test('doctor says whether a zone loss is handled, and what stands in the way', async () => {
  const { world } = await start();
  const doctor = () => world.finish(world.operator.doctor());
  expect(await doctor()).toMatchObject({ verdict: 'ready', zoneLoss: { automatic: true } });

  for (const node of ['a', 'b']) world.inject(faults.endLeaseAgent(node, 'stop'));
  await world.run(2 * SECOND);
  expect(await doctor()).toMatchObject({
    verdict: 'not-ready',
    zoneLoss: { automatic: false, reason: expect.stringContaining('its agent has been stopped') },
    findings: [
      { check: 'lease', node: 'a', severity: 'blocker' },
      { check: 'lease', node: 'b', severity: 'warning' },
    ],
  });
  await world.until(() => world.watcher('east').pulse.notReady.includes(GROUP), MINUTE);

  await world.deploy({ fencing: {} });
  expect((await doctor()).zoneLoss).toEqual({
    automatic: false,
    reason: expect.stringContaining('add lease'),
  });
});

function tableOf({ link, time, dice }) {
  return new Table(new DynamoStore(link.client('table', 'operator', time), 'table', time), time, dice);
}
