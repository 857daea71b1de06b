import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readlinkSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { eventually, GREETER } from '../support/local-cloud.ts';
import { program } from './ledger.ts';
import { dial, expectSilence, testRig } from './support.ts';

async function greet(host, name, from) {
  const greeter = host.start(GREETER, { env: { HOST: '0.0.0.0', PORT: '80', UNDERSTUDY_NODE: name } });
  await eventually(async () => expect(await dial(from, host.ip)).toMatch(`${name} `));
  return greeter;
}

/** How many of some datagrams arrive. */
async function delivered(from, to, count) {
  const receiver = to.start(`${program('datagrams')} receive`);
  await eventually(() => expect(receiver.stdout()).toBe('listening\n'));
  await from.run(`${program('datagrams')} send ${to.ip} ${count}`);
  await to.run(`${program('datagrams')} finish`);
  await receiver.exited;
  return Number(receiver.stdout().split('\n')[1]);
}

test('a crash is refused, a lost host is silent, and it comes back with nothing of its past', async () => {
  const rig = await testRig();
  const [server, client] = await Promise.all([rig.addHost(), rig.addHost()]);
  (await greet(server, 'first', client)).signal('SIGKILL');
  await eventually(async () => expect(await dial(client, server.ip)).toBe('ECONNREFUSED'));

  await greet(server, 'second', client);
  await server.run('ip address add 10.200.255.1/16 dev eth0');
  expect(await dial(client, '10.200.255.1')).toMatch('second ');
  await server.powerOff();
  await expectSilence(client, server.ip);
  await server.powerOn();
  expect(await dial(client, server.ip)).toBe('ECONNREFUSED');
  expect(await server.run('ip address')).not.toContain('10.200.255.1');
});

test('a cut drops one direction, both, or a share of the packets', async () => {
  const rig = await testRig();
  const [one, other] = await Promise.all([rig.addHost(), rig.addHost()]);
  const bothWays = async () => [await delivered(one, other, 20), await delivered(other, one, 20)];
  expect(await bothWays()).toEqual([20, 20]);

  const healOneWay = await rig.cut(one, other, { oneWay: true });
  expect(await bothWays()).toEqual([0, 20]);
  const healAll = await rig.cut(one, 'everyone');
  await healOneWay();
  expect(await bothWays()).toEqual([0, 0]);
  await healAll();

  await rig.cut(one, other, { oneWay: true, loss: 0.5 });
  const half = await delivered(one, other, 200);
  expect(half).toBeGreaterThan(50);
  expect(half).toBeLessThan(150);
});

test('rigs with the same addresses do not meet', async () => {
  const rigs = await Promise.all([testRig(), testRig()]);
  const [first, second] = await Promise.all(
    rigs.map(async (rig) => ({ server: await rig.addHost(), client: await rig.addHost() })),
  );
  expect(second.server.ip).toBe(first.server.ip);
  await greet(first.server, 'first', first.client);
  expect(await dial(second.client, first.server.ip)).toBe('ECONNREFUSED');
});

function processesIn(namespace) {
  return readdirSync('/proc').filter((pid) => {
    try {
      return readlinkSync(`/proc/${pid}/ns/net`) === namespace;
    } catch {
      return false;
    }
  });
}

test("a rig adds nothing to the machine's network, and leaves nothing when it is killed", async () => {
  const ownNetwork = () => execFileSync('sh', ['-c', 'ip -br link; ip route; nft list tables']).toString();
  const before = ownNetwork();
  const script = `
    const rig = await (await import(process.argv[1])).startRig();
    const host = await rig.addHost();
    host.start('setsid sleep 600');
    console.log(JSON.stringify([rig.directory, await host.run('readlink /proc/self/ns/net')]));`;
  const args = ['--import=tsx', '--input-type=module', '-e', script, resolve('test/support/network/rig.ts')];
  const owner = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  onTestFinished(() => void owner.kill('SIGKILL'));
  const [directory, namespace] = JSON.parse((await once(owner.stdout, 'data'))[0]);
  // The kernel reuses a namespace's number, so it is the processes that are followed.
  const inside = processesIn(namespace.trim());
  expect(inside.length).toBeGreaterThan(1);
  expect(ownNetwork()).toBe(before);

  owner.kill('SIGKILL');
  await eventually(() => {
    expect(processesIn(namespace.trim()).filter((pid) => inside.includes(pid))).toEqual([]);
    expect(existsSync(directory)).toBe(false);
  });
});
