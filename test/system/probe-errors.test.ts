import { createServer } from 'node:tls';
import { expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../lib/base/time.ts';
import { networkProber } from '../../lib/kinds/probes/runners.ts';
import { sessionsOf } from '../../lib/store/table.ts';
import * as faults from '../sim/faults.ts';
import { prepare, start } from '../sim/scenarios/support.ts';
import { MEMBERS } from '../sim/world/set.ts';
import { GROUP, PORT, probeOf } from '../sim/world/setup.ts';
import { certificate, listen } from '../support/servers.ts';
import { recorded } from '../unit/hadoop/fake-ha-service.ts';
import { answering, IP, PATIENT } from '../unit/hadoop/support.ts';

const CONFIG = { probeEvery: '500ms', ready: probeOf('/ready'), position: probeOf('/position') };
const PASSWORD = { kind: 'error', cause: 'password', detail: 'it asks for a password' };

/** Returns a function that mends the probes. */
function fail(world, paths, reading = PASSWORD, watchers = world.watchers) {
  for (const { readings } of watchers) for (const path of paths) readings.set(path, reading);
  return () => watchers.forEach(({ readings }) => readings.clear());
}

const doctor = (world) => world.finish(world.operator.doctor());
const gist = ({ findings }) =>
  findings.map(({ severity, check, node }) => [severity, check, node].filter(Boolean).join(' '));
const errorsOn = async (world, node) => (await world.status()).nodes[node].probeErrors;
const conditions = ({ watchers: [{ pulse }] }) =>
  ['abstaining', 'notReady'].filter((condition) => pulse[condition].includes(GROUP));
const session = (world) => world.table.peek({ partition: sessionsOf(0), sort: 'east' });

test.each([
  ['health', 'a', '/health', ['blocker probes a']],
  ['role', 'a', '/active', ['blocker probes a']],
  ['position', 'a', '/position', ['warning data']],
  ['health', 'b', '/health', ['blocker probes b', 'blocker standby']],
  ['role', 'b', '/active', ['blocker probes b']],
  ['ready', 'b', '/ready', ['blocker probes b', 'blocker standby']],
  ['position', 'b', '/position', ['warning data']],
])('an error of the %s probe on %s is named until it is mended', async (probe, node, path, expected) => {
  const { world, deeds } = await start({ config: CONFIG });
  const mend = fail(world, [node + path]);
  await world.run(15 * SECOND);
  const remedy = expect.stringContaining(`pg_hba.conf on ${node}`);
  expect(await errorsOn(world, node)).toEqual([
    { probes: [probe], error: PASSWORD.detail, remedy, everyWatcher: true },
  ]);
  const diagnosis = await doctor(world);
  expect(gist(diagnosis)).toEqual(expected);
  expect(diagnosis.verdict).not.toBe('ready');
  const [own, ...consequences] = diagnosis.findings;
  expect(own).toMatchObject({
    problem: expect.stringMatching(`^The ${probe} probe .* ${node}\\b.*: ${PASSWORD.detail}`),
    remedy,
  });
  for (const finding of consequences) expect(finding.remedy).toContain(`Mend the ${probe} probe on ${node}`);
  expect(conditions(world)).toEqual(probe === 'position' ? ['abstaining'] : ['abstaining', 'notReady']);

  mend();
  await world.run(12 * SECOND);
  expect([await errorsOn(world, node), conditions(world), deeds]).toEqual([undefined, [], []]);
  expect(JSON.parse(session(world)).payload[GROUP]).toEqual([expect.any(String), expect.any(String)]);
});

test('at the first deploy, neither status nor doctor asks for the active to be named', async () => {
  const { world, deeds } = prepare({ alreadyActive: ['a'], config: CONFIG });
  const mend = fail(world, ['a/health', 'a/active', 'b/health', 'b/active']);
  await world.begin();
  await world.run(10 * SECOND);
  const status = await world.status();
  expect(status.nodes.a.probeErrors).toMatchObject([{ probes: ['health', 'role'] }]);
  expect([status.needs, deeds]).toEqual([[{ code: 'check-probes' }], []]);
  expect(JSON.stringify([status, await doctor(world)])).not.toContain('--to NODE');
  mend();
  await world.run(5 * SECOND);
  expect([(await world.status()).active, deeds]).toEqual(['a', []]);
});

test('probes that a deploy has broken are not blamed on security groups', async () => {
  const { world } = await start();
  fail(world, ['a/healthz', 'b/healthz']);
  await world.deploy({ health: probeOf('/healthz') });
  await world.run(5 * SECOND);
  const diagnosis = await doctor(world);
  expect(gist(diagnosis)).toEqual(['blocker probes a', 'blocker probes b', 'blocker standby']);
  expect(JSON.stringify(diagnosis)).not.toContain('security groups');
});

test('it is only a warning while another standby can take over, or another watcher can probe', async () => {
  const { world } = await start({ nodes: { a: {}, b: {}, c: {} }, config: CONFIG });
  fail(world, ['b/active']);
  fail(world, ['c/ready'], PASSWORD, [world.watcher('west')]);
  await world.run(12 * SECOND);
  expect(await errorsOn(world, 'c')).toMatchObject([{ probes: ['ready'], everyWatcher: false }]);
  expect(await doctor(world)).toMatchObject({
    verdict: 'ready',
    findings: [
      { node: 'b' },
      { problem: expect.stringMatching(/^Watcher west .* ready probe on c.*password/) },
    ],
  });
  expect(conditions(world)).toEqual(['abstaining']);
});

test("a set's members are named, each with its own error", async () => {
  const { world } = await start({ service: { kind: 'set' } });
  const [first, second] = MEMBERS;
  fail(world, [`a/health/${first}`]);
  fail(world, [`a/health/${second}`], { kind: 'error', cause: 'certificate', detail: 'CERT_HAS_EXPIRED' });
  await world.run(2 * SECOND);
  expect(await errorsOn(world, 'a')).toMatchObject([
    { members: [first], error: PASSWORD.detail },
    { members: [second], error: 'CERT_HAS_EXPIRED' },
  ]);
});

test('a ready probe on a closed port, and a position on a wrong path, are not taken for lag', async () => {
  const { world } = await start({ config: CONFIG });
  await world.deploy({ ready: { http: { port: PORT + 1 } }, position: probeOf('/mistyped') });
  await world.run(5 * SECOND);
  expect((await world.status()).nodes.b).toMatchObject({
    obstacle: 'its ready probe cannot run',
    probeErrors: [
      { probes: ['ready'], error: expect.stringContaining('refused') },
      { probes: ['position'], error: expect.stringContaining('no position') },
    ],
  });
  expect(JSON.stringify(await doctor(world))).not.toContain('catch up');
});

test.each([
  ['lag', faults.lag('b')],
  ['a crash', faults.crash('b')],
  ['a lost host', faults.loseHost('b')],
])('%s is no error of a probe, nor is the recovery from it', async (_, fault) => {
  const { world } = await start({ config: CONFIG });
  world.inject(fault, 6 * SECOND);
  expect(await world.runAtMost(15 * SECOND, () => session(world).includes('errors'))).toBe(false);
});

test("a node's text is one short line, stored once, and outlasts the watchers' handovers", async () => {
  const { world } = await start({ config: CONFIG });
  const detail = `one\n\u001B[2J\u202Etwo ${'😀'.repeat(20_000)}`;
  fail(world, ['b/active', 'b/ready', 'b/position'], { ...PASSWORD, detail });
  await world.run(3 * SECOND);
  expect(await errorsOn(world, 'b')).toMatchObject([
    { probes: ['role', 'ready', 'position'], error: expect.stringMatching(/^one \[2J two 😀+…$/u) },
  ]);
  expect(Buffer.byteLength(session(world))).toBeLessThan(700);
  expect(await world.runAtMost(2 * MINUTE, () => !session(world).includes('two'))).toBe(false);
});

test("what real servers' refusals are told as", async () => {
  const { world } = await start({ config: { probeEvery: '500ms' } });
  const replying = (reply) => answering((socket) => socket.end(reply));
  const hadoop = async (reply) => ({
    hadoop: { port: await replying(reply), user: 'nobody', check: 'health' },
  });
  const { port } = await listen(createServer(certificate()));
  const jmx = { port: await replying('HTTP/1.1 401 No\r\n\r\n'), daemon: 'namenode', check: 'health' };
  for (const [probe, error, remedy] of [
    [await hadoop(recorded.nameNodeDenied), 'Access denied for user nobody', "service's `user`"],
    [await hadoop(recorded.kerberosRequired), 'SIMPLE authentication', '`kerberos`'],
    [await hadoop(recorded.noSuchProtocol), 'Unknown protocol', "probe's port"],
    [{ jmx }, 'status 401', 'whitelist'],
    [{ https: { port, path: '/' } }, 'SELF_SIGNED', '`ca`'],
    [{ https: { port: jmx.port, path: '/' } }, 'ERR_SSL', 'with or without TLS'],
    [{ http: { port: await replying('SSH-2.0\r\n'), path: '/' } }, 'not HTTP', "probe's port"],
  ]) {
    fail(world, ['a/health'], await networkProber().probe(IP, probe, PATIENT));
    await world.run(2 * SECOND);
    expect(await errorsOn(world, 'a')).toMatchObject([
      { error: expect.stringContaining(error), remedy: expect.stringContaining(remedy) },
    ]);
  }
});
