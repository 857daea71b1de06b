import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { understudy } from '../../support/end-to-end.ts';
import { eventually } from '../../support/local-cloud.ts';
import { hdfsRig, writeTimes } from './rig/hdfs.ts';
import { startDaemon } from './rig/site.ts';
import { deployDaemons, PATIENCE, prepare, report, SLOW } from './support.ts';

test('HDFS loses no acknowledged write to a switchover, a crash, a freeze or a lost host', SLOW, async () => {
  const { rig, directory, nodes, ips, installation } = await prepare(['nn1', 'nn2']);
  const [journalHost, client] = await Promise.all([rig.addHost(), rig.addHost()]);
  const hdfs = await hdfsRig(directory, {
    journalNode: { host: journalHost.ip, port: 8485 },
    nameNodes: ips.map((host) => ({ host, port: 8020 })),
  });
  await startDaemon(journalHost, hdfs.journalNode);
  await client.run(hdfs.format);
  const service = { hdfs: { ...installation, sharedEdits: 'journal' } };
  const addresses = [{ route: { destination: '192.168.255.10', routeTableIds: ['rtb-00000000000000001'] } }];
  const group = await deployDaemons(rig, 'ns', hdfs.nameNodes, { nodes, service, addresses });
  const { cloud } = group;
  const writer = client.start(hdfs.write);
  const acknowledged = () => writeTimes(writer.stdout());

  /** Returns the commands that went through SSM before the new active was promoted. */
  async function failOver(what, act) {
    const from = await group.untilSteady();
    const to = from === 'nn1' ? 'nn2' : 'nn1';
    const writing = async (since) =>
      eventually(() => expect(acknowledged().at(-1)).toBeGreaterThan(since), PATIENCE);
    await writing(Date.now());
    const since = Date.now();
    await act(from, to);
    await group.until(({ active }) => expect(active).toBe(to));
    await writing(Date.now());
    // No `promote` command has run, so it takes an inspection to configure the address.
    await eventually(async () =>
      expect(await rig.node('ns', to).run('ip -o address')).toContain('192.168.255.10'),
    );
    const gaps = acknowledged().flatMap((at, index, all) => (at > since ? at - all[index - 1] : []));
    await report(what, since, group, `, longest gap between writes ${Math.max(...gaps)} ms`);
    return { from, commands: group.commandsSince(since).filter((action) => action !== 'revive') };
  }

  const switchover = await failOver('switchover', async (from, to) => {
    const moved = await understudy(cloud.env, 'haadmin', '-ns', 'ns', '-failover', from, to);
    expect(moved).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^Failover to NameNode .* successful/),
    });
  });
  const crash = await failOver('crash', (node) => cloud.fault('ns', node, 'crash'));
  expect([switchover.commands, crash.commands]).toEqual([[], []]);
  const freeze = await failOver('freeze', (node) => cloud.fault('ns', node, 'freeze'));
  expect(freeze.commands).toContain('kill');
  const loss = await failOver('host loss', (node) => cloud.fault('ns', node, 'host-loss'));
  await cloud.fault('ns', loss.from, 'heal');
  await group.untilSteady(freeze.from);
  expect(group.hardFences()).toEqual([]);

  // Before there is an observer, which would answer the reader from its own, older copy.
  writer.signal('SIGKILL');
  await writer.exited;
  const receipts = join(directory, 'receipts');
  writeFileSync(receipts, writer.stdout());
  console.log(await client.run(`${hdfs.verify} <${receipts}`));

  await client.run(`${hdfs.bin}/hdfs haadmin -transitionToObserver ${loss.from}`);
  await group.until(({ hadoop }) => expect(hadoop.nodes[loss.from].state).toBe('observer'));
  const [theirs, ours] = await Promise.all([
    client.run(`${hdfs.bin}/hdfs haadmin -getAllServiceState`),
    understudy(cloud.env, 'haadmin', '-getAllServiceState'),
  ]);
  expect(ours.stdout).toBe(theirs);
});
