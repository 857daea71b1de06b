import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { quote } from '../../lib/guard/shell.ts';
import { NODE_GROUP, QUARANTINE_GROUP } from '../../lib/local/vpc.ts';
import {
  allocationId,
  eventually,
  GREETER,
  greeting,
  instanceId,
  ledger,
  pair,
  startCloud,
} from '../support/local-cloud.ts';

const CHATTER = `node ${quote(fileURLToPath(new URL('../support/chatter.js', import.meta.url)))}`;
const NODES = { a: 1, b: 2, 'c-1': 3 };
/** Long enough for anything that was going to cross a link to have done so. */
const QUIET_MS = 200;

/** Three chatters, and no watchers, so that only the test acts on them. */
async function chatters() {
  const nodes = Object.entries(NODES).map(([name, serial]) => [name, { instanceId: instanceId(serial) }]);
  const boot = `echo $PORT >"$UNDERSTUDY_SHARED_DIR/$UNDERSTUDY_NODE"; exec ${CHATTER}`;
  const cloud = await startCloud({
    chat: pair(1, { nodes: Object.fromEntries(nodes), local: { boot, port: 7000 } }),
  });
  for (const watcher of Object.values(cloud.stack.watchers)) watcher.close();
  async function ask(node, path = '') {
    const port = Number(readFileSync(join(cloud.sharedDirectory, node), 'utf8'));
    return (await fetch(`http://127.0.0.1:${port}/${path}`, { headers: { connection: 'close' } })).json();
  }
  const untilUp = (node) => eventually(() => ask(node));
  await Promise.all(Object.keys(NODES).map(untilUp));
  const until = (node, expected) => eventually(async () => expect(await ask(node)).toMatchObject(expected));
  return {
    cloud,
    ask,
    until,
    untilUp,
    fault: (node, fault) => cloud.fault('chat', node, fault),
    async open(node, name, variable) {
      await ask(node, `open/${name}/${variable}`);
      await ask(node, `say/${name}/1`);
    },
    stays: async (node, expected) => {
      await delay(QUIET_MS);
      expect(await ask(node)).toMatchObject(expected);
    },
  };
}

const open = (heard) => ({ heard, isOpen: true });
const CLOSED = { isOpen: false };

test("nodes reach each other's ports, and clients the service's own", async () => {
  const { cloud, ask, until, fault, ...chat } = await chatters();
  await chat.open('a', 'own', 'PORT_c_1');
  await chat.open('a', 'numbered', 'PORT_c_1_7000');
  await chat.open('a', 'health', 'PORT_b_80');
  await ask('a', 'say/health/nonsense');
  await until('a', { made: { own: open('1'), health: { heard: expect.stringContaining('HTTP/1.1 400') } } });
  await until('c-1', { accepted: [open('1'), open('1')] });

  cloud.model.call('ec2', 'AssociateAddress', {
    AllocationId: allocationId(1),
    InstanceId: instanceId(2),
    AllowReassociation: true,
  });
  const client = connect(Number(cloud.addresses.chat.split(':')[1]), '127.0.0.1');
  client.write('hello');
  expect(String(await once(client, 'data'))).toBe('hello');
  client.end();
  await until('b', { accepted: [{ heard: 'hello', isOpen: false }] });

  await fault('c-1', 'crash');
  await chat.open('a', 'refused', 'PORT_c_1');
  await until('a', { made: { own: CLOSED, refused: { heard: '', isOpen: false } } });
});

test('a partition holds up what a node sends and is sent until it heals, and spares the others', async () => {
  const { ask, until, stays, fault, ...chat } = await chatters();
  await chat.open('a', 'old', 'PORT_b');
  await chat.open('b', 'old', 'PORT_a');
  for (const node of ['a', 'b']) await until(node, { made: { old: open('1') } });

  await fault('a', 'partition');
  await chat.open('a', 'new', 'PORT_b');
  await chat.open('b', 'new', 'PORT_a');
  await chat.open('a', 'itself', 'PORT_a');
  await chat.open('b', 'spared', 'PORT_c_1');
  for (const node of ['a', 'b']) await ask(node, 'say/old/2');
  await until('a', { made: { itself: open('1') } });
  await until('b', { made: { spared: open('1') } });
  await stays('a', { made: { old: open('1'), new: open('') } });
  await stays('b', { made: { old: open('1'), new: open('') }, accepted: [open('1')] });

  await fault('a', 'heal');
  for (const node of ['a', 'b']) await until(node, { made: { old: open('12'), new: open('1') } });
});

test.each([
  ['a lost host', ['host-loss']],
  ['a crash behind a partition', ['partition', 'crash']],
])('%s ends connections in both directions only once it heals', async (_name, faults) => {
  const { until, stays, fault, ...chat } = await chatters();
  await chat.open('a', 'old', 'PORT_b');
  await chat.open('b', 'old', 'PORT_a');
  for (const node of ['a', 'b']) await until(node, { made: { old: open('1') } });
  for (const one of faults) await fault('a', one);
  await stays('b', { made: { old: open('1') }, accepted: [open('1')] });
  await fault('a', 'heal');
  await until('b', { made: { old: CLOSED }, accepted: [CLOSED] });
});

test('isolation stops new connections in both directions, and leaves open ones', async () => {
  const { cloud, ask, until, stays, ...chat } = await chatters();
  const setGroup = (group) =>
    cloud.model.call('ec2', 'ModifyNetworkInterfaceAttribute', {
      NetworkInterfaceId: `eni-${instanceId(1).slice(2)}`,
      Groups: [group],
    });
  await chat.open('b', 'old', 'PORT_a');
  await until('b', { made: { old: open('1') } });
  setGroup(QUARANTINE_GROUP);
  const [eni] = cloud.model.ec2.fleet.instance(instanceId(1)).interfaces;
  await eventually(() => expect(eni.groupsInForce).toEqual([QUARANTINE_GROUP]));
  await chat.open('a', 'new', 'PORT_b');
  await chat.open('b', 'new', 'PORT_a');
  await ask('b', 'say/old/2');
  await until('b', { made: { old: open('12') } });
  for (const node of ['a', 'b']) await stays(node, { made: { new: open('') } });
  setGroup(NODE_GROUP);
  for (const node of ['a', 'b']) await until(node, { made: { new: open('1') } });
});

test('a command that is told of the active can reach it', async () => {
  const group = ledger(1);
  const fetchRole = `fetch(process.argv[1]).then(({ status }) => console.log(status))`;
  const url = `http://$UNDERSTUDY_ACTIVE_HOST:$UNDERSTUDY_ACTIVE_PORT${group.role.http.path}`;
  const report = '"$UNDERSTUDY_SHARED_DIR/followed-$UNDERSTUDY_NODE"';
  group.service.commands.follow = `{ echo $UNDERSTUDY_ACTIVE_PORT $PORT_b; node -e ${quote(fetchRole)} "${url}"; } >${report}`;
  const cloud = await startCloud({ ledger: group });
  await eventually(async () => {
    const { groups } = await cloud.stack.admin({ call: 'status' });
    expect(groups.ledger).toMatchObject({ active: 'a', nodes: { b: { ready: true } } });
  });
  await cloud.stack.admin({
    call: 'request',
    group: 'ledger',
    id: 'move',
    by: 'test',
    wish: { verb: 'switchover' },
  });
  await eventually(() =>
    expect(readFileSync(join(cloud.sharedDirectory, 'followed-a'), 'utf8')).toMatch(/^(\d+) \1\n200\n$/),
  );
});

test('a cold service that its commands start names its port, and needs no boot command', async () => {
  const pid = '"$UNDERSTUDY_RUN_DIR/pid"';
  const commands = {
    promote: `PORT=$PORT_7000 ${GREETER} >/dev/null 2>&1 & echo $! >${pid}`,
    demote: `kill "$(cat ${pid})" || :`,
  };
  const health = { command: `kill -0 "$(cat ${pid} || echo 2147483647)"` };
  const cloud = await startCloud({ app: pair(1, { health, service: { commands }, local: { port: 7000 } }) });
  await eventually(async () => expect((await greeting(cloud.addresses.app)).node).toBe('a'));
});
