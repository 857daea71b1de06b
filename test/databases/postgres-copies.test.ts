import { execFileSync } from 'node:child_process';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { eventually } from '../support/local-cloud.ts';
import { holdStops, startPostgres } from './support.ts';

const LONG = 400_000;

test(
  'without synchronous commits the furthest standby wins, and what only the old primary has is kept',
  async () => {
    const db = await startPostgres({ synchronous: false });
    const { rig, client, sql, machine } = db;
    const reconnect = await rig.cut(machine('a'), machine('b'));
    await db.writer();
    const allowStops = holdStops(db.cloud);
    const heal = await rig.cut(machine('a'), 'everyone');
    await sql('a', 'INSERT INTO writes VALUES (-1)');
    allowStops();
    expect(await db.writer()).toBe('c');
    // The rewind will fail, since the old primary may not read the new one's files.
    await sql('c', 'REVOKE CONNECT ON DATABASE postgres FROM PUBLIC');

    await Promise.all([heal(), reconnect()]);
    await db.until({
      needs: [{ code: 'rejoin', node: 'a' }],
      nodes: { a: { health: 'healthy' }, b: { ready: true } },
    });
    expect(await sql('a', 'SELECT number, pg_is_in_recovery() FROM writes WHERE number < 0')).toBe('-1|t');
    await db.operate('rejoin', 'db', 'a');
    await db.untilWhole();
    expect(await sql('a', 'SELECT number FROM writes WHERE number < 0')).toBe('');
    expect(await db.told()).toMatch(
      /The data that a had is set aside there, in .*main\.aside-[^]*a has been copied afresh/,
    );

    await client.newlyLost();
    await db.operate('switchover', 'db', '--to', 'a');
    expect(await db.untilWhole()).toBe('a');
    expect(await client.newlyLost()).toEqual([]);
  },
  LONG,
);

test(
  'a standby that fell too far behind is copied, and one that is blank or of another system is built on request',
  async () => {
    const db = await startPostgres();
    const { group, client, sql } = db;
    const data = join(db.directory('c'), 'main');

    await group.inject('c', 'host-loss');
    await sql('a', "ALTER SYSTEM SET wal_keep_size = '1MB'", 'SELECT pg_reload_conf()');
    await eventually(async () =>
      expect(await sql('a', 'SELECT count(*) FROM pg_replication_slots')).toBe('1'),
    );
    await sql('a', 'CREATE TABLE bulk AS SELECT generate_series(1, 100000)', 'CHECKPOINT');
    await sql('a', "ALTER SYSTEM SET wal_keep_size = '64MB'", 'SELECT pg_reload_conf()');
    await group.heal('c');
    await db.untilWhole();
    expect(await db.told()).toMatch(/c cannot follow a, since it lacks more[^]*c has been copied afresh/);

    // As a copy leaves it when it is cut short, and a restore of the table has lost the record of that.
    const { instanceId } = (await db.status()).nodes.c;
    writeFileSync(join(db.cloud.sharedDirectory, '../hosts', instanceId, 'state/db.rewriting'), '');
    await group.inject('c', 'host-loss');
    execFileSync('find', [data, '-mindepth', '1', '-delete']);
    await group.heal('c');
    await db.untilWhole();

    await group.inject('c', 'host-loss');
    execFileSync('find', [data, '-mindepth', '1', '-delete']);
    await group.heal('c');
    await db.until({
      needs: [{ code: 'rejoin', node: 'c' }],
      reason: expect.stringContaining('c has no data'),
    });
    await db.operate('rejoin', 'db', 'c');
    await db.untilWhole();

    await group.inject('c', 'host-loss');
    execFileSync('find', [data, '-mindepth', '1', '-delete']);
    const [version] = readdirSync('/usr/lib/postgresql');
    execFileSync(
      'setpriv',
      ['--reuid', 'postgres', `/usr/lib/postgresql/${version}/bin/initdb`, '-N', data],
      { cwd: '/', stdio: 'ignore' },
    );
    await group.heal('c');
    await db.until({
      needs: [{ code: 'rejoin', node: 'c' }],
      reason: expect.stringContaining('c may hold writes'),
    });
    await db.operate('rejoin', 'db', 'c');
    expect(await db.untilWhole()).toBe('a');
    expect(await client.newlyLost()).toEqual([]);
  },
  LONG,
);
