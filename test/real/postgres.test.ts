import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { chmodSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { loadConfig } from '../../lib/config/load.ts';
import { understudy, watch } from '../support/end-to-end.ts';
import { eventually, instanceId, temporaryDirectory } from '../support/local-cloud.ts';
import { deploy, testRig } from './support.ts';

const EXAMPLE = resolve('examples/postgres');
const VIRTUAL_IP = '192.168.255.10';
const PASSWORD = 'onlyForThisTest';

/** The example's own files, with settings that give each node a directory of its own on this machine. */
function installExample() {
  const [version] = readdirSync('/usr/lib/postgresql').toSorted((one, other) => +other - +one);
  const home = temporaryDirectory();
  chmodSync(home, 0o755);
  writeFileSync(join(home, 'pgpass'), `*:*:*:replicator:${PASSWORD}\n`, { mode: 0o600 });
  execFileSync('chown', ['-R', 'postgres', home]);
  writeFileSync(
    join(home, 'settings'),
    `. '${EXAMPLE}/pgrole.default'
    CLIENTS=10.0.0.0/8 WATCHERS='10.0.255.0/24 10.1.255.0/24' PGBIN=/usr/lib/postgresql/${version}/bin
    PGDATA=${home}/$UNDERSTUDY_NODE PGHOST=${home}/$UNDERSTUDY_NODE.run PGPASSFILE=${home}/pgpass`,
  );
  vi.stubEnv('PGROLE_SETTINGS', join(home, 'settings'));
  vi.stubEnv('PATH', [EXAMPLE, `/usr/lib/postgresql/${version}/bin`, process.env.PATH].join(delimiter));
  onTestFinished(() => void vi.unstubAllEnvs());
  const boot = `cd ${home}
    if [ -e $UNDERSTUDY_NODE.made ]; then exec pgrole start
    elif [ $UNDERSTUDY_NODE = a ]; then pgrole create
    else until [ -e a.made ]; do sleep 0.1; done; pgrole copy $HOST_a
    fi && touch $UNDERSTUDY_NODE.made`;
  return {
    home,
    group: {
      ...loadConfig(join(EXAMPLE, 'understudy.yaml')).groups.db.config,
      timeouts: { demote: '12s' },
      local: { boot },
    },
  };
}

/** The example with a as its primary, every replica ready, and a client writing. */
async function startExample(settings = {}) {
  const { home, group } = installExample();
  const rig = await testRig();
  const client = await rig.addHost();
  const cloud = await deploy(rig, { db: { ...group, ...settings } }, { warn: console.error });
  const on = (node, query) =>
    client.run(`setpriv --reuid postgres psql -XAtq -h ${home}/${node}.run -U postgres -c "${query}"`, {
      cwd: '/',
    });
  const nodes = Object.keys(settings.nodes ?? group.nodes);
  const unmade = () => nodes.filter((node) => !existsSync(join(home, `${node}.made`)));
  await eventually(() => expect(unmade()).toEqual([]), 60_000);
  await on(
    'a',
    `CREATE ROLE app LOGIN PASSWORD '${PASSWORD}'; CREATE TABLE entries (n int); GRANT ALL ON entries TO app`,
  );

  // It notes each commit that was acknowledged, and where.
  const insert = (n) =>
    `INSERT INTO entries VALUES (${n}) RETURNING n, current_setting('data_directory', true)`;
  const writer = client.start(
    `n=0; while n=$((n + 1)); do
      timeout 2 psql -XAtq -h ${VIRTUAL_IP} -U app postgres -c "${insert('$n')}"; sleep 0.05
    done`,
    { env: { PGPASSWORD: PASSWORD } },
  );
  await on('a', 'GRANT pg_read_all_settings TO app');
  const acknowledged = () =>
    [...writer.stdout().matchAll(/^(\d+)\|.*(\w)$/gm)].map(([, n, node]) => ({ n, node }));
  const db = watch(cloud, 'db');
  async function untilWriting(node) {
    const before = acknowledged().length;
    await eventually(
      () =>
        expect(
          acknowledged()
            .slice(before + 3)
            .at(-1)?.node,
        ).toBe(node),
      60_000,
    );
  }
  const entries = async (node) => (await on(node, 'SELECT n FROM entries')).match(/\S+/g) ?? [];
  async function lost(node) {
    const promised = acknowledged();
    const kept = new Set(await entries(node));
    return promised.filter(({ n }) => !kept.has(n));
  }
  function untilSteady(active) {
    const replicas = nodes.filter((node) => node !== active).map((node) => [node, { ready: true }]);
    return db.until({ active, takeover: null, needs: [], nodes: Object.fromEntries(replicas) });
  }
  async function operate(...args) {
    const { code, stdout, stderr } = await understudy(cloud.env, ...args, '--yes');
    expect(code, stdout + stderr).toBe(0);
  }
  const upstreamOf = async (node) =>
    (await on(node, "SELECT sender_host FROM pg_stat_wal_receiver WHERE status = 'streaming'")).trim();
  await untilSteady('a');
  await untilWriting('a');
  const log = (node) => readFileSync(join(home, `${node}.log`), 'utf8');
  return { ...db, rig, cloud, on, log, entries, lost, upstreamOf, operate, untilSteady, untilWriting };
}

test('the PostgreSQL example keeps its data through switchovers, lag and crashes', async () => {
  const { rig, cloud, on, upstreamOf, until, untilSteady, untilWriting, lost, history } =
    await startExample();
  const [a, b] = [rig.node('db', 'a'), rig.node('db', 'b')];
  async function switchOver() {
    const request = { group: 'db', id: randomUUID() };
    await cloud.stack.admin({ call: 'request', ...request, by: 'test', wish: { verb: 'switchover' } });
    return eventually(async () => {
      const progress = await cloud.stack.admin({ call: 'progress', ...request });
      expect(progress.outcome).not.toBe('pending');
      return progress;
    }, 60_000);
  }

  for (const node of ['b', 'a']) {
    expect(await switchOver()).toMatchObject({ outcome: 'done' });
    await untilWriting(node);
    await untilSteady(node);
    expect(await lost(node)).toEqual([]);
  }

  // A replica that lags is refused.
  await on('b', 'SELECT pg_wal_replay_pause()');
  await on('a', 'CREATE TABLE bulk AS SELECT generate_series(1, 50000)');
  await until({ nodes: { b: { ready: false } } });
  expect(await switchOver()).toMatchObject({ reason: expect.stringMatching(/caught up/) });
  await on('b', 'SELECT pg_wal_replay_resume()');
  await untilSteady('a');

  // So is one that has only just been cut off, and a primary that then crashes is brought back in place.
  const reconnect = await rig.cut(a, b);
  await untilWriting('a');
  expect(await switchOver()).toMatchObject({ reason: expect.stringMatching(/caught up|did not catch up/) });
  await untilWriting('a');
  await until({ active: 'a', takeover: null, nodes: { b: { ready: false } } });
  await cloud.fault('db', 'a', 'crash');
  await eventually(async () => expect(JSON.stringify(await history())).toMatch(/being restarted/));
  await untilWriting('a');
  expect(await lost('a')).toEqual([]);
  await reconnect();
  await untilSteady('a');

  // A replica that crashes is started again, and remembers whom it follows.
  await cloud.fault('db', 'b', 'crash');
  await eventually(async () => expect(await upstreamOf('b')).toBe(a.ip));
  await untilSteady('a');
}, 240_000);

test('a primary that wrote on while cut off boots as a standby, and keeps those writes until it is rejoined', async () => {
  const { rig, cloud, on, log, upstreamOf, until, untilSteady, untilWriting, operate } = await startExample();
  const promotions = () => log('a').match(/ready to accept connections/g).length;
  const before = promotions();
  let allowStop;
  const stopAllowed = new Promise((resolve) => (allowStop = resolve));
  cloud.calls.intercept(async (call, proceed) => {
    if (call.action === 'StopInstances') await stopAllowed;
    return proceed();
  });

  // By the time of this commit, b has stopped saying that it is ready.
  const heal = await rig.cut(rig.node('db', 'a'), 'everyone');
  await eventually(async () => expect(await upstreamOf('b')).toBe(''));
  await on('a', 'INSERT INTO entries VALUES (-1)');
  allowStop();
  await untilWriting('b');
  await heal();
  await until({
    needs: [{ code: 'rejoin', node: 'a' }],
    reason: expect.stringContaining('a may hold writes'),
  });
  expect(await on('a', 'SELECT n FROM entries WHERE n < 0')).toBe('-1\n');

  await operate('rejoin', 'db', 'a');
  await untilSteady('b');
  await on('b', 'INSERT INTO entries VALUES (-2)');
  await eventually(async () => expect(await on('a', 'SELECT n FROM entries WHERE n < 0')).toBe('-2\n'));
  expect(promotions()).toBe(before);
}, 240_000);

test('of three nodes, the furthest replica takes over from a lost host, and the others follow it', async () => {
  const nodes = {
    a: { instanceId: instanceId(1), priority: 3 },
    b: { instanceId: instanceId(2), priority: 2 },
    c: { instanceId: instanceId(3) },
  };
  const db = await startExample({ nodes });
  const { rig, cloud, on, entries, lost, upstreamOf, until, untilSteady, untilWriting, operate } = db;
  const [a, b, c] = Object.keys(nodes).map((node) => rig.node('db', node));

  // However slowly this runs, b does not notice that it is cut off, so only its position speaks against it.
  await on('b', "ALTER SYSTEM SET wal_receiver_timeout = '10min'");
  await on('b', 'SELECT pg_reload_conf()');
  const reconnect = await rig.cut(a, b);
  await eventually(async () =>
    expect((await entries('c')).length - (await entries('b')).length).toBeGreaterThan(10),
  );
  await until({ nodes: { b: { ready: true, lag: expect.toSatisfy((lag) => lag > 0) }, c: { ready: true } } });
  await cloud.fault('db', 'a', 'host-loss');
  const held = [...(await entries('b')), ...(await entries('c'))];

  await untilWriting('c');
  expect(await entries('c')).toEqual(expect.arrayContaining(held));
  await until({ active: 'c', takeover: null, nodes: { b: { ready: true } } });
  expect(await upstreamOf('b')).toBe(c.ip);
  const promotion = (await db.history()).findLast(({ kind }) => kind === 'promotion');
  expect(promotion).toMatchObject({
    node: 'c',
    behind: expect.any(Number),
    reason: expect.stringContaining(`${promotion.behind} behind the last position seen of a`),
  });

  // Whether a wrote anything that c missed is up to chance. PostgreSQL's own record of the fork tells.
  await reconnect();
  await cloud.fault('db', 'a', 'heal');
  const { needs, reason } = await eventually(async () => {
    const now = await db.status();
    expect(now.nodes.a.ready || now.needs.length > 0, now.reason).toBe(true);
    return now;
  }, 60_000);
  if (needs.length > 0) {
    expect(needs).toEqual([{ code: 'rejoin', node: 'a' }]);
    expect(reason).toContain('a may hold writes');
    const timelines = await on('c', "SELECT pg_read_file('pg_wal/00000003.history')");
    const fork = timelines.match(/\w+\/\w+/g).at(-1);
    const surplus = Number(await on('a', `SELECT pg_last_wal_replay_lsn() - '${fork}'`));
    expect(surplus).toBeGreaterThan(0);
    await operate('rejoin', 'db', 'a');
  } else {
    expect(await lost('c')).toEqual([]);
  }
  await untilSteady('c');
  expect(await upstreamOf('a')).toBe(c.ip);

  // A planned move loses nothing, and turns both the others.
  const all = await entries('c');
  const lostBefore = await lost('c');
  await operate('switchover', 'db', '--to', 'b');
  await untilWriting('b');
  await untilSteady('b');
  expect(await lost('b')).toEqual(lostBefore);
  for (const node of ['a', 'c']) {
    expect(await upstreamOf(node)).toBe(b.ip);
    await eventually(async () => expect(await entries(node)).toEqual(expect.arrayContaining(all)));
  }
}, 240_000);
