import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { understudy } from '../support/end-to-end.ts';
import { holdStops, startPostgres } from './support.ts';

const LONG = 400_000;

test(
  'synchronous PostgreSQL loses no commit to a crash, a restart, a freeze or a switchover',
  async () => {
    const db = await startPostgres();
    const { group, client, sql } = db;
    // The standbys had slots, which nothing would have advanced.
    expect(await sql('a', 'SELECT count(*) FROM pg_replication_slots WHERE NOT temporary')).toBe('0');
    const doctor = await understudy(db.cloud.env, 'doctor', '--fresh');
    expect(doctor.stdout).toMatch(/failover would work/);
    expect(doctor.stdout).not.toMatch(/WARNING|BLOCKER/);

    for (const fault of ['crash', 'quick-restart', 'freeze']) {
      const [active, standby] = [await db.untilWhole(), await db.synchronous()];
      const log = () => readFileSync(join(db.directory(active), 'log'), 'utf8');
      const before = log().length;
      await group.inject(active, fault);
      const next = await db.writer();
      if (fault !== 'quick-restart') expect(next).toBe(standby);
      await group.heal(active);
      await db.untilWhole();
      expect(await client.newlyLost()).toEqual([]);
      if (next !== active) expect(log().slice(before)).not.toMatch(/ready to accept connections/);
    }

    const [active, standby] = [await db.untilWhole(), await db.synchronous()];
    const third = ['a', 'b', 'c'].find((node) => node !== active && node !== standby);
    const refused = await understudy(db.cloud.env, 'failover', 'db', '--to', third, '--yes');
    expect(refused.stdout + refused.stderr).toMatch(/synchronous standby/);
    await db.operate('switchover', 'db', '--to', third);
    expect(await db.untilWhole()).toBe(third);
    expect(await client.newlyLost()).toEqual([]);

    await db.operate('release', 'db');
    expect(await sql(third, 'SHOW synchronous_standby_names')).toBe('');
    expect(readdirSync(join(db.directory(third), 'main'))).not.toContain('standby.signal');
  },
  LONG,
);

test(
  'a primary that is cut off is replaced with no power-off, commits nothing more, and is rewound',
  async () => {
    const db = await startPostgres();
    const { rig, client, sql, machine } = db;
    const standby = await db.synchronous();
    const third = standby === 'b' ? 'c' : 'b';
    const allowStops = holdStops(db.cloud);
    // It keeps the other standby, which goes on receiving what it cannot commit.
    const heal = await rig.cut(machine('a'), [machine(standby), rig.watcher('a'), rig.watcher('b'), 'aws']);
    let isAcknowledged = false;
    await sql('a', 'SET synchronous_commit = local', 'CREATE TABLE never (n int)');
    const waiting = sql('a', 'INSERT INTO never VALUES (1)').then(
      () => (isAcknowledged = true),
      () => {},
    );
    await db.until({ active: standby, nodes: { a: { role: 'fenced' } } });
    expect(await db.writer()).toBe(standby);
    await db.until({ nodes: { [third]: { synchronous: true } } });

    await heal();
    allowStops();
    await db.untilWhole();
    await waiting;
    expect(isAcknowledged).toBe(false);
    expect(await client.newlyLost()).toEqual([]);
    for (const node of ['a', third]) {
      expect(await sql(node, "SELECT to_regclass('never')")).toBe('');
      expect(await db.told()).toContain(`The data of ${node} has been rewound.`);
      expect(readdirSync(db.directory(node)).join(' ')).toMatch(/main\.aside-/);
    }
  },
  LONG,
);

test(
  'the primary turns to another standby, then writes alone, and then nobody replaces it',
  async () => {
    const db = await startPostgres();
    const { rig, group, client, machine } = db;
    const first = await db.synchronous();
    const second = first === 'b' ? 'c' : 'b';
    const reconnect = await rig.cut(machine('a'), machine(first));
    await db.until({ nodes: { [second]: { synchronous: true } } });
    expect(await db.writer()).toBe('a');

    await group.inject(second, 'host-loss');
    await db.until({ nodes: { b: { synchronous: false }, c: { synchronous: false } } });
    expect(await db.writer()).toBe('a');

    await group.inject('a', 'host-loss');
    await reconnect();
    await group.heal(second);
    await db.until({
      needs: expect.arrayContaining([{ code: 'accept-loss' }]),
      nodes: { [second]: { health: 'healthy', ready: false } },
    });
    await group.heal('a');
    expect(await db.untilWhole()).toBe('a');
    expect(await client.newlyLost()).toEqual([]);
  },
  LONG,
);
