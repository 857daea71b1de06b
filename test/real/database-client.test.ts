import { expect, test } from 'vitest';
import { rivalWrites } from '../support/databases/audit.ts';
import { DatabaseClient } from '../support/databases/client.ts';
import { eventually } from '../support/local-cloud.ts';
import { requirePrograms } from './needs.ts';
import { testRig } from './support.ts';

test('the client that judges databases notices a second primary, and writes that a takeover loses', async () => {
  requirePrograms({ 'redis-server': 'redis-server' });
  const rig = await testRig();
  const [a, b] = [await rig.addHost(), await rig.addHost()];
  const server = `exec redis-server --protected-mode no --save '' --repl-diskless-sync-delay 0`;
  a.start(`${server} --dbfilename a.rdb`, { cwd: rig.directory });
  b.start(`${server} --dbfilename b.rdb --replicaof ${a.ip} 6379`, { cwd: rig.directory });
  const client = new DatabaseClient(await rig.addHost(), 'redis');
  client.startWriting({ hosts: [a.ip] }, { hosts: [b.ip] });
  await eventually(async () => expect(await client.isReplicatedTo([a.ip, b.ip])).toBe(true));
  expect(await client.newlyLost()).toEqual([]);
  expect(rivalWrites(client.receipts())).toEqual([]);

  await b.run('redis-cli -e REPLICAOF NO ONE');
  await eventually(() => expect(rivalWrites(client.receipts())).not.toEqual([]));
  await a.powerOff();
  const lost = await client.newlyLost();
  expect(new Set(lost.map(({ node }) => node))).toEqual(new Set([`${a.ip}:6379`]));
  expect(await client.newlyLost()).toEqual([]);
});
