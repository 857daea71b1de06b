import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { chmodSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { loadConfig } from '../../lib/config/load.ts';
import { watch } from '../e2e/support.ts';
import { eventually, temporaryDirectory } from '../local/support.ts';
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
    [ "$UNDERSTUDY_NODE" = a ] && PEER=$HOST_b || PEER=$HOST_a
    CLIENTS=10.0.0.0/8 WATCHERS='10.0.255.0/24 10.1.255.0/24' PGBIN=/usr/lib/postgresql/${version}/bin
    PGDATA=${home}/$UNDERSTUDY_NODE PGHOST=${home}/$UNDERSTUDY_NODE.run PGPASSFILE=${home}/pgpass`,
  );
  vi.stubEnv('PGROLE_SETTINGS', join(home, 'settings'));
  vi.stubEnv('PATH', [EXAMPLE, `/usr/lib/postgresql/${version}/bin`, process.env.PATH].join(delimiter));
  onTestFinished(() => void vi.unstubAllEnvs());
  const boot = `cd ${home}
    if [ -e $UNDERSTUDY_NODE.made ]; then exec pgrole start
    elif [ $UNDERSTUDY_NODE = a ]; then pgrole create
    else until [ -e a.made ]; do sleep 0.1; done; pgrole copy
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

async function startPair() {
  const { home, group } = installExample();
  const rig = await testRig();
  const client = await rig.addHost();
  const cloud = await deploy(rig, { db: group }, { warn: console.error });
  const on = (node, query) =>
    client.run(`setpriv --reuid postgres psql -XAtq -h ${home}/${node}.run -U postgres -c "${query}"`, {
      cwd: '/',
    });
  await eventually(() => expect(existsSync(join(home, 'b.made'))).toBe(true), 60_000);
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
  async function lost(node) {
    const promised = acknowledged();
    const kept = new Set((await on(node, 'SELECT n FROM entries')).split('\n'));
    return promised.filter(({ n }) => !kept.has(n));
  }
  await db.untilSteady('a');
  await untilWriting('a');
  const log = (node) => readFileSync(join(home, `${node}.log`), 'utf8');
  return { ...db, rig, cloud, on, log, untilWriting, lost };
}

test('the PostgreSQL example keeps its data through switchovers, lag, a crash and a partition', async () => {
  const { rig, cloud, on, log, until, untilSteady, untilWriting, lost, history } = await startPair();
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

  // A primary that is cut off from everyone is stopped, boots as a standby, and loses what only it had.
  const promotions = () => log('a').match(/ready to accept connections/g).length;
  const before = promotions();
  const heal = await rig.cut(a, 'everyone');
  await on('a', 'INSERT INTO entries VALUES (-1)');
  await untilWriting('b');
  await heal();
  await untilSteady('b');
  await on('b', 'INSERT INTO entries VALUES (-2)');
  await eventually(async () => expect(await on('a', 'SELECT n FROM entries WHERE n < 0')).toBe('-2\n'));
  expect(promotions()).toBe(before);
}, 240_000);
