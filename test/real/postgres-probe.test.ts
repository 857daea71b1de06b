import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  chmodSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { serialize } from 'pg-protocol';
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from 'vitest';
import { reservePort } from '../../lib/local/os/loopback.ts';
import { eventually } from '../support/local-cloud.ts';
import { newProber, password } from '../support/probe-secrets.ts';
import { certificate } from '../support/servers.ts';
import { IP } from '../unit/hadoop/support.ts';

// One real server on loopback, and each way in which it turns a client away.

const [version] = readdirSync('/usr/lib/postgresql').toSorted((one, other) => +other - +one);
const BIN = `/usr/lib/postgresql/${version}/bin`;
const [uid, gid] = ['-u', '-g'].map((id) => Number(execFileSync('id', [id, 'postgres'])));
const AS_POSTGRES = { uid, gid, cwd: '/', encoding: 'utf8' };
const SLOTS = 5;
const { key, cert } = certificate();
const TLS = { ca: cert, serverName: 'service.test' };
/** SASLprep changes the first, and gives up on the second. */
const PASSWORDS = { '/accented': 'pa\u00A0ss\u00ADwo\u0308rd\u2168', '/emoji': 'a\u00A0\u{1F511}' };

let home, port, server;

const sql = (...statements) =>
  execFileSync(
    `${BIN}/psql`,
    ['-XAtq', '-h', home, '-p', port, '-U', 'postgres', ...statements.flatMap((one) => ['-c', one])],
    { ...AS_POSTGRES, stdio: 'pipe' },
  ).trim();

function probe(settings = {}) {
  return newProber(PASSWORDS).outcome({ postgres: { port, user: 'app', database: 'app', ...settings } });
}

const withAndWithoutQuery = async (settings) => [
  await probe({ ...settings, query: 'SELECT true' }),
  await probe(settings),
];

/** A client that stays logged in until the test ends. */
async function occupy(user) {
  const socket = connect(port, IP).on('error', () => {});
  onTestFinished(() => void socket.destroy());
  socket.write(serialize.startup({ user, database: 'app' }));
  const [welcome] = await once(socket, 'data');
  expect(welcome.toString('latin1')).not.toContain('FATAL');
}

function hide(path) {
  renameSync(join(home, path), join(home, 'hidden'));
  onTestFinished(() => renameSync(join(home, 'hidden'), join(home, path)));
}

function forbid(path) {
  chmodSync(join(home, path), 0);
  onTestFinished(() => chmodSync(join(home, path), 0o700));
}

const directoryOf = (name) => `base/${sql(`SELECT oid FROM pg_database WHERE datname = '${name}'`)}`;

beforeAll(async () => {
  home = mkdtempSync(join(tmpdir(), 'postgres-'));
  execFileSync('chown', ['postgres', home]);
  execFileSync(`${BIN}/initdb`, ['--no-sync', '-A', 'trust', '-D', home], AS_POSTGRES);
  writeFileSync(
    join(home, 'pg_hba.conf'),
    `local all all trust
    host all rejected all reject
    host all guarded,accented,emoji,unknown all scram-sha-256
    host all hashed all md5
    host all plain all password
    hostnossl all secure all reject
    host all ticketed all gss
    host all all all trust`,
  );
  writeFileSync(join(home, 'pem'), key + cert, { mode: 0o600 });
  execFileSync('chown', ['postgres', join(home, 'pem')]);
  const reserved = await reservePort();
  ({ port } = reserved);
  reserved.close();
  const settings = [
    `max_connections=${SLOTS}`,
    'superuser_reserved_connections=1',
    'autovacuum=off',
    'fsync=off',
    'shared_preload_libraries=auth_delay',
    'ssl=on',
    'ssl_cert_file=pem',
    'ssl_key_file=pem',
  ];
  server = spawn(
    `${BIN}/postgres`,
    ['-D', home, '-k', home, '-h', IP, '-p', port, ...settings.flatMap((one) => ['-c', one])],
    { ...AS_POSTGRES, stdio: 'ignore' },
  );
  await eventually(() => sql('SELECT 1'));
  sql(
    'CREATE ROLE app LOGIN; CREATE ROLE barred; CREATE ROLE limited LOGIN CONNECTION LIMIT 0',
    "CREATE ROLE guarded LOGIN PASSWORD 'right'; CREATE ROLE plain LOGIN PASSWORD 'right'; CREATE ROLE secure LOGIN",
    ...Object.entries(PASSWORDS).map(
      ([name, value]) => `CREATE ROLE ${name.slice(1)} LOGIN PASSWORD '${value}'`,
    ),
    "SET password_encryption = md5; CREATE ROLE hashed LOGIN PASSWORD 'right'",
    'CREATE DATABASE app',
    'CREATE DATABASE private',
    'REVOKE ALL ON DATABASE private FROM PUBLIC',
    'CREATE DATABASE crowded CONNECTION LIMIT 0',
  );
});

/** A client's process outlives its connection for a moment, and keeps its slot. One that never logged in is in no view. */
const untilAlone = () =>
  eventually(() => {
    const children = execFileSync('ps', ['-o', 'args=', '--ppid', server.pid], { encoding: 'utf8' });
    const clients = children
      .split('\n')
      .filter((title) => title && !/checkpointer|writer|launcher/.test(title));
    expect(clients).toEqual([]);
  });
beforeEach(untilAlone);

afterAll(async () => {
  if (server?.kill('SIGQUIT')) await once(server, 'exit');
  rmSync(home, { recursive: true });
});

test.each([
  ['is let in', {}, 'yes'],
  ['is asked for a password', { user: 'guarded' }, 'password'],
  ['is asked for a Kerberos ticket', { user: 'ticketed' }, 'password'],
  ['is rejected by pg_hba.conf', { user: 'rejected' }, 'login'],
  ['has no role', { user: 'stranger' }, 'login'],
  ['has a role that may not log in', { user: 'barred' }, 'login'],
  ["is over its role's limit", { user: 'limited' }, 'login'],
  ['has no database', { database: 'missing' }, 'login'],
  ['may not use the database', { database: 'private' }, 'login'],
])('a probe that %s passes without a query', async (_, settings, withQuery) => {
  expect(await withAndWithoutQuery(settings)).toEqual([withQuery, 'yes']);
});

test.each([
  ['SCRAM', 'guarded', 'right', undefined, 'yes'],
  ['SCRAM over TLS', 'guarded', 'right', TLS, 'yes'],
  ['a password that is normalised', 'accented', 'accented', undefined, 'yes'],
  ['a password that cannot be', 'emoji', 'emoji', undefined, 'yes'],
  ['md5', 'hashed', 'right', undefined, 'yes'],
  ['a clear password over TLS', 'plain', 'right', TLS, 'yes'],
  ['a password that is not asked for', 'app', 'wrong', undefined, 'yes'],
  ['the TLS that it needs', 'secure', 'right', TLS, 'yes'],
  ['no TLS where it is needed', 'secure', 'right', undefined, 'login'],
  ['a clear password and no TLS', 'plain', 'right', undefined, 'password'],
  ['a password for Kerberos', 'ticketed', 'right', undefined, 'password'],
  ['a wrong password', 'guarded', 'wrong', undefined, 'secret'],
  ['a wrong md5 password', 'hashed', 'wrong', undefined, 'secret'],
  ['a wrong clear password', 'plain', 'wrong', TLS, 'secret'],
  ['a password and no role', 'unknown', 'right', undefined, 'secret'],
  ['a password that cannot be read', 'guarded', 'missing', undefined, 'parameter'],
  ['a certificate that is not trusted', 'plain', 'right', {}, 'certificate'],
  ['a certificate for another name', 'plain', 'right', { ca: cert }, 'certificate'],
])('a login with %s', async (_, user, value, tls, expected) => {
  const settings = { user, password: password(value), tls };
  expect(await probe(settings)).toBe(expected);
  await untilAlone();
  expect(await probe({ ...settings, query: 'SELECT true' })).toBe(expected);
});

test('a server that delays its refusal of a password is not taken for hung', async () => {
  const delay = (ms) => sql(`ALTER SYSTEM SET auth_delay.milliseconds = ${ms}`, 'SELECT pg_reload_conf()');
  delay(4000);
  onTestFinished(() => void delay(0));
  await eventually(() => expect(sql('SHOW auth_delay.milliseconds')).toBe('4s'));
  const postgres = { port, user: 'guarded', database: 'app', password: password('wrong') };
  const limits = { connectMs: 1500, answerMs: 1500 };
  expect(await newProber().outcome({ postgres }, limits)).toBe('secret');
  const slow = { ...postgres, password: password('right'), query: 'SELECT pg_sleep(4) IS NULL' };
  expect(await newProber().outcome({ postgres: slow }, limits)).toBe('hung');
});

test('a position is read with a password, and the same password works once it has a new salt', async () => {
  const { position } = newProber();
  const postgres = { port, user: 'guarded', database: 'app', password: password('right'), tls: TLS };
  for (let round = 0; round < 2; round++) {
    expect(await position({ postgres: { ...postgres, query: 'SELECT 7' } })).toEqual({
      kind: 'yes',
      position: 7n,
    });
    sql("ALTER ROLE guarded PASSWORD 'right'");
  }
});

test.each([
  ['is full', 'crowded', 'overload'],
  ['is closed to everyone', 'template0', 'service'],
])('a database that %s neither passes nor fails', async (_, database, cause) => {
  expect(await withAndWithoutQuery({ database })).toEqual([cause, cause]);
});

test('nor does a full server, whether or not a slot is left for a superuser', async () => {
  for (let slot = 1; slot < SLOTS; slot++) await eventually(() => occupy('app'));
  expect(await withAndWithoutQuery()).toEqual(['overload', 'overload']);
  await eventually(() => occupy('postgres'));
  expect(await withAndWithoutQuery({ user: 'guarded' })).toEqual(['overload', 'overload']);
});

test('a server that cannot fork is full, and is not taken for dead', async () => {
  const limit = (soft) => execFileSync('prlimit', ['--pid', server.pid, `--nproc=${soft}:`], AS_POSTGRES);
  const [, usual] = /Max processes +(\w+)/.exec(readFileSync(`/proc/${server.pid}/limits`, 'utf8'));
  limit(1);
  onTestFinished(() => void limit(usual));
  for (let round = 0; round < 50; round++)
    expect(await withAndWithoutQuery()).toEqual(['overload', 'overload']);
});

test.each([
  ['missing', hide],
  ['forbidden', forbid],
])('a file that every login needs is %s, and the server is unhealthy', async (_, spoil) => {
  spoil('global/pg_filenode.map');
  expect(await withAndWithoutQuery({ user: 'guarded' })).toEqual(['service', 'no']);
});

test.each([
  ['missing', hide],
  ['forbidden', forbid],
])("the files of the probe's database alone are %s, which is no reason to fail over", async (_, spoil) => {
  spoil(directoryOf('app'));
  expect(await withAndWithoutQuery()).toEqual(['service', 'service']);
});

test('a query that cannot be run is told from a login that is refused', async () => {
  for (const query of ['SELECT missing()', 'SELECT true FROM pg_authid', 'SELECT 1'])
    expect(await probe({ query })).toBe('query');
});

test('a server that is shutting down is unhealthy, and says nothing of its role', async () => {
  await occupy('app');
  server.kill('SIGTERM');
  await eventually(async () => expect(await withAndWithoutQuery()).toEqual(['service', 'no']));
});
