import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { eventually, GREETER, greeting, pair, startCloud } from '../support/local-cloud.ts';

const own = (name) => `"$UNDERSTUDY_SHARED_DIR/$UNDERSTUDY_GROUP.$UNDERSTUDY_NODE.${name}"`;

async function start(groups) {
  const cloud = await startCloud(groups);
  const status = async (group) => (await cloud.stack.admin({ call: 'status', group })).groups[group];
  const settles = (group, active) =>
    eventually(async () => expect(await status(group)).toMatchObject({ active, alarms: [] }));
  return { cloud, status, settles, file: (name) => join(cloud.sharedDirectory, name) };
}

test('a warm service is judged by commands alone, through a crash and a boot', async () => {
  const { cloud, status, settles, file } = await start({
    db: pair(1, {
      health: { command: `kill -0 "$(cat ${own('pid')})"` },
      role: { command: `test -e ${own('active')}` },
      ready: { command: 'true' },
      position: { command: 'echo " 42"' },
      service: { commands: { promote: `touch ${own('active')}`, demote: `rm -f ${own('active')}` } },
      local: { boot: `rm -f ${own('active')}; echo $$ >${own('pid')}; exec ${GREETER}` },
    }),
  });
  await settles('db', 'a');
  expect((await greeting(cloud.addresses.db)).node).toBe('a');
  await eventually(async () => expect((await status('db')).nodes.b.lag).toBe(0));

  await cloud.fault('db', 'a', 'crash');
  await eventually(async () => expect((await greeting(cloud.addresses.db)).node).toBe('b'));
  expect(existsSync(file('db.a.active'))).toBe(false);

  await cloud.fault('db', 'a', 'host-loss');
  await eventually(async () => expect((await status('db')).nodes.a.health).toBe('not-responding'));
  await cloud.fault('db', 'a', 'heal');
  await eventually(async () =>
    expect((await status('db')).nodes.a).toMatchObject({ health: 'healthy', role: 'standby' }),
  );
});

test('groups without a service share a responder, and each has its own checks', async () => {
  const health = { command: `! test -e ${own('sick')}` };
  const { cloud, status, settles, file } = await start({
    one: pair(1, { health }),
    two: pair(1, {
      health,
      addresses: [{ route: { destination: '192.168.255.10', routeTableIds: ['rtb-00000001'] } }],
      local: { boot: 'true' },
    }),
  });
  await Promise.all([settles('one', 'a'), settles('two', 'a')]);

  writeFileSync(file('one.a.sick'), '');
  await eventually(async () => expect((await greeting(cloud.addresses.one)).node).toBe('b'));
  expect((await status('two')).active).toBe('a');
  rmSync(file('one.a.sick'));

  await cloud.fault('two', 'a', 'partition');
  await eventually(async () =>
    expect(await status('two')).toMatchObject({ active: 'b', nodes: { a: { health: 'not-responding' } } }),
  );
});
