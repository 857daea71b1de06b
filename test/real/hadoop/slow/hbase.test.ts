import { expect, test } from 'vitest';
import { allocationId } from '../../../support/local-cloud.ts';
import { hbaseRig } from '../rig/hbase.ts';
import { startDaemon } from '../rig/site.ts';
import { deployDaemons, prepare, report, SLOW } from '../support.ts';

const MASTERS = ['master1', 'master2', 'master3'];
/** Longer than the test waits, so only a cleared znode lets a backup win. */
const SESSION_MS = 900_000;

test(
  'HBase has a new master, with the address, after a switchover, a crash, a freeze and a lost host',
  SLOW,
  async () => {
    const { rig, directory, nodes, ips, installation } = await prepare(MASTERS);
    const other = await rig.addHost();
    const hbase = await hbaseRig(directory, {
      zooKeeper: { host: other.ip, port: 2181 },
      masters: ips.map((host) => ({ host, port: 16010 })),
      regionServer: { host: other.ip, port: 16020 },
      settings: { 'zookeeper.session.timeout': SESSION_MS },
    });
    await startDaemon(other, hbase.zooKeeper);
    other.start(hbase.regionServer.start);
    const settings = { nodes, service: { hbase: installation }, addresses: [{ elasticIp: allocationId(1) }] };
    const group = await deployDaemons(rig, 'hbase', hbase.masters, settings);
    const { cloud } = group;

    /** What the master behind the address says of itself, once it serves. */
    async function expectServing(node) {
      const url = `http://${rig.address('hbase')}:16010/jmx?qry=Hadoop:service=HBase,name=Master,sub=Server`;
      const read = async () => JSON.parse(await other.run(`curl -sS --noproxy '*' -m 20 '${url}'`)).beans[0];
      await expect.poll(read, { timeout: 300_000, interval: 2000 }).toMatchObject({
        'tag.isActiveMaster': 'true',
        'tag.serverName': expect.stringContaining(`${ips[MASTERS.indexOf(node)]},`),
        masterFinishedInitializationTime: expect.toSatisfy((time) => time > 0),
      });
    }

    async function failOver(what, act) {
      const from = await group.untilSteady();
      await expectServing(from);
      const since = Date.now();
      await act(from);
      const { active } = await group.until(({ active }) => expect([from, null]).not.toContain(active));
      await report(what, since, group);
      await expectServing(active);
      return from;
    }

    await failOver('switchover', async (from) => {
      const to = MASTERS.findLast((node) => node !== from);
      expect(await group.ask({ verb: 'switchover', to })).toMatchObject({ outcome: 'done', active: to });
    });
    await failOver('crash', (node) => cloud.fault('hbase', node, 'crash'));
    await failOver('freeze', (node) => cloud.fault('hbase', node, 'freeze'));
    const lost = await failOver('host loss', (node) => cloud.fault('hbase', node, 'host-loss'));
    await cloud.fault('hbase', lost, 'heal');
    await group.untilSteady();
  },
);
