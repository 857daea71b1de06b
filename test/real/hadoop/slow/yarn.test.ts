import { existsSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { eventually } from '../../../support/local-cloud.ts';
import { startDaemon } from '../rig/site.ts';
import { yarnRig } from '../rig/yarn.ts';
import { deployDaemons, PATIENCE, prepare, report, SLOW } from '../support.ts';

/** Two ResourceManagers, and a worker that runs an application. */
async function startYarn(stateStore) {
  const { rig, directory, nodes, ips, installation } = await prepare(['rm1', 'rm2']);
  const worker = await rig.addHost();
  const yarn = await yarnRig(directory, {
    resourceManagers: ips.map((host) => ({ host, port: 8033 })),
    nodeManager: { host: worker.ip, port: 8041 },
    zooKeeper: stateStore === 'zookeeper' ? { host: worker.ip, port: 2181 } : undefined,
  });
  if (yarn.zooKeeper) await startDaemon(worker, yarn.zooKeeper);
  const group = await deployDaemons(rig, 'yarn', yarn.resourceManagers, {
    nodes,
    service: { yarn: { ...installation, stateStore } },
  });
  await group.untilSteady();
  await startDaemon(worker, yarn.nodeManager);
  const application = (await worker.run(yarn.submit)).trim();
  const heartbeats = () =>
    (existsSync(yarn.heartbeats) ? readFileSync(yarn.heartbeats, 'utf8') : '')
      .split('\n')
      .slice(0, -1)
      .map((line) => line.split(' ').map(Number));
  const beating = (since) =>
    eventually(() => expect(heartbeats().at(-1)?.[1]).toBeGreaterThan(since), PATIENCE);

  return {
    rig,
    group,
    cloud: group.cloud,
    stateOf: async (node) => (await worker.run(yarn.stateOf(node))).trim(),
    /** Resolves with the node that was active. */
    failOver: async (what, act) => {
      const from = await group.untilSteady();
      await beating(Date.now());
      const since = Date.now();
      await act(from);
      await group.until(({ active }) => expect(active).toBe(from === 'rm1' ? 'rm2' : 'rm1'));
      await beating(Date.now());
      await report(`${stateStore} store, ${what}`, since, group);
      return from;
    },
    expectFirstAttemptToRun: async () => {
      await beating(Date.now());
      expect(await worker.run(yarn.report)).toMatch(new RegExp(`^${application} RUNNING \\S*1\\n$`));
      expect(new Set(heartbeats().map(([pid]) => pid)).size).toBe(1);
    },
  };
}

test('on the file store, an application survives a switchover, a crash and a lost host', SLOW, async () => {
  const { group, cloud, failOver, expectFirstAttemptToRun } = await startYarn('filesystem');
  await failOver('switchover', () => group.ask({ verb: 'switchover' }));
  await failOver('crash', (node) => cloud.fault('yarn', node, 'crash'));
  expect(group.hardFences()).toEqual([]);
  // The file store would let a deposed ResourceManager write, so its host is stopped first.
  const lost = await failOver('host loss', (node) => cloud.fault('yarn', node, 'host-loss'));
  expect(group.hardFences()).toContain('StopInstances');
  await cloud.fault('yarn', lost, 'heal');
  await group.untilSteady();
  await expectFirstAttemptToRun();
});

test(
  'on ZooKeeper, an application survives a switchover, a crash and an active out of reach',
  SLOW,
  async () => {
    const { rig, group, cloud, stateOf, failOver, expectFirstAttemptToRun } = await startYarn('zookeeper');
    await failOver('switchover', () => group.ask({ verb: 'switchover' }));
    await failOver('crash', (node) => cloud.fault('yarn', node, 'crash'));

    // It still reaches ZooKeeper and the worker, and no command reaches it. Only the store can depose it.
    let heal;
    const deposed = await failOver('out of reach', async (node) => {
      heal = await rig.cut(rig.node('yarn', node), ['aws', rig.watcher('a'), rig.watcher('b')]);
    });
    await expect.poll(() => stateOf(deposed), { timeout: PATIENCE, interval: 2000 }).toBe('standby');
    await expectFirstAttemptToRun();

    await heal();
    expect(await group.untilSteady()).not.toBe(deposed);
    expect(group.hardFences()).toEqual([]);
  },
);
