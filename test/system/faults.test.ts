import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { changesIn, isGuard, QUICK_STOP, startLedger, understudy, watch } from '../support/end-to-end.ts';
import {
  eventually,
  GREETER,
  greeting,
  instanceId,
  ledger,
  pair,
  startCloud,
} from '../support/local-cloud.ts';

/** Shorter than the defaults, which the demo and docs/performance.md cover. */
const BRISK = { failAfter: { silent: '1500ms', hung: '1500ms' }, timeouts: { demote: '2s' } };

test('a warm standby takes over after a crash and a freeze, while the watchers hand over', async () => {
  const { cloud, untilSteady, untilWriting, audit } = await startLedger(BRISK, { scheduleMs: 3000 });
  for (const [fault, from, to] of [
    ['crash', 'a', 'b'],
    ['freeze', 'b', 'a'],
  ]) {
    expect(await understudy(cloud.env, 'local', 'fault', 'ledger', from, fault)).toMatchObject({ code: 0 });
    await untilWriting(to);
    expect(await understudy(cloud.env, 'local', 'fault', 'ledger', from, 'heal')).toMatchObject({ code: 0 });
    await untilSteady(to);
  }
  expect(await audit()).toBe('a b a');
  expect(changesIn(cloud.calls.recent.list()).map(({ action }) => action)).not.toContain('StopInstances');
});

test.each(['host-loss', 'partition'])(
  'after %s the active is stopped, and rejoins once healed',
  async (fault) => {
    const { cloud, status, untilSteady, untilWriting, audit } = await startLedger({
      ...BRISK,
      ...QUICK_STOP,
    });
    const host = cloud.model.ec2.fleet.instance(instanceId(1));
    const { groups } = host.interfaces[0];
    await cloud.fault('ledger', 'a', fault);
    await untilWriting('b');
    expect(changesIn(cloud.calls.recent.list()).map(({ action }) => action)).toContain('StopInstances');
    expect(host.interfaces[0].groups).not.toEqual(groups);
    expect((await status()).nodes.a.ready).toBe(false);

    await cloud.fault('ledger', 'a', 'heal');
    await untilSteady('b');
    expect(host.interfaces[0].groups).toEqual(groups);
    expect(await audit()).toBe('a b');
  },
);

test('a fence that arrives after the stop and the start does not kill the service that is starting', async () => {
  const { commands } = ledger(1).service;
  const demote = `[ -e "$UNDERSTUDY_SHARED_DIR/started" ] && ${commands.demote}`;
  const kill = `touch "$UNDERSTUDY_SHARED_DIR/killed"; ${commands.kill}`;
  const service = { commands: { ...commands, demote, kill } };
  const { cloud, untilSteady, untilWriting } = await startLedger({ ...QUICK_STOP, service });
  const sent = (action) =>
    cloud.calls.recent
      .list()
      .filter((call) => isGuard(action)(call) && call.input.InstanceIds[0] === instanceId(1));
  // No fence is sent to a host that is known to be gone, so this one is lost with the fence on its way.
  const remove = cloud.calls.intercept(async (call, proceed) => {
    if (!isGuard('fence')(call)) return proceed();
    remove();
    await cloud.fault('ledger', 'a', 'host-loss');
    return proceed();
  });
  await cloud.fault('ledger', 'a', 'crash');
  await untilWriting('b');
  expect(sent('fence')).not.toEqual([]);

  // Only once the fence has been answered is the node asked to step down for its rejoin.
  await cloud.fault('ledger', 'a', 'heal');
  await eventually(() => expect(sent('demote')).not.toEqual([]));
  writeFileSync(join(cloud.sharedDirectory, 'started'), '');
  await untilSteady('b');
  expect(existsSync(join(cloud.sharedDirectory, 'killed'))).toBe(false);
});

test('cold standbys, and a group without roles, fail over side by side', async () => {
  const pidFile = '"$UNDERSTUDY_RUN_DIR/pid"';
  const commands = { promote: `${GREETER} & echo $! >${pidFile}`, demote: `rm -f ${pidFile}` };
  const cloud = await startCloud({
    units: pair(1, { health: { tcp: { port: 27000 } }, service: { systemd: ['database', 'server'] } }),
    commands: pair(3, { service: { commands }, local: undefined }),
    gateway: pair(5),
  });
  const failOver = async (name, fault) => {
    const group = watch(cloud, name);
    const untilServedBy = (node) =>
      eventually(async () => expect((await greeting(cloud.addresses[name])).node).toBe(node));
    await group.untilSteady('a');
    await untilServedBy('a');
    await cloud.fault(name, 'a', fault);
    await untilServedBy('b');
    await cloud.fault(name, 'a', 'heal');
    await group.untilSteady('b');
  };
  await Promise.all([
    failOver('units', 'crash'),
    failOver('commands', 'crash'),
    failOver('gateway', 'host-loss'),
  ]);
});
