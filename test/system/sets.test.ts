import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { loadConfig } from '../../lib/config/load.ts';
import { quote } from '../../lib/guard/shell.ts';
import { eventually, startCloud } from '../support/local-cloud.ts';

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));

test("the example's probes of Ambari and Livy run a set on the local cloud, and its workers follow", async () => {
  const { nodes, service, followers } = loadConfig(path('../../examples/head-nodes/understudy.yaml')).groups
    .head.config;
  const set = service.set
    .filter(({ name }) => name === 'ambari' || name === 'livy')
    .map(({ name, health }) => ({ name, health, systemd: name }));
  const cloud = await startCloud({
    head: {
      nodes,
      service: { set },
      restart: { attempts: 1 },
      followers: {
        ...followers,
        command: 'grep headnodehost "$UNDERSTUDY_HOSTS_FILE" >>"$UNDERSTUDY_SHARED_DIR/told"',
      },
      local: { boot: `exec node ${quote(path('head-node.js'))}` },
    },
  });
  const lines = (file) => readFileSync(join(cloud.sharedDirectory, file), 'utf8').trim().split('\n');
  async function shows(active, starts) {
    await eventually(async () => {
      expect(lines('starts').map((line) => line.replace(/ \d+$/, ''))).toEqual(starts);
      expect((await cloud.stack.admin({ call: 'status' })).groups.head).toMatchObject({
        active,
        takeover: null,
        alarms: [],
      });
    }, 60_000);
  }
  const killLatest = () => process.kill(Number(lines('starts').at(-1)?.split(' ')[2]), 'SIGKILL');

  await shows('hn0', ['hn0 ambari', 'hn0 livy']);
  await eventually(() => expect(lines('told')).toHaveLength(2));
  killLatest();
  await shows('hn0', ['hn0 ambari', 'hn0 livy', 'hn0 livy']);
  killLatest();
  await shows('hn1', ['hn0 ambari', 'hn0 livy', 'hn0 livy', 'hn1 ambari', 'hn1 livy']);

  const entry = ({ instanceId }) =>
    `${cloud.model.ec2.fleet.instance(instanceId).interfaces[0].privateIp} headnodehost # understudy head`;
  await eventually(() =>
    expect(lines('told')).toEqual([nodes.hn0, nodes.hn0, nodes.hn1, nodes.hn1].map(entry)),
  );
}, 180_000);
