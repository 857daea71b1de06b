import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect, Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { reservePort } from '../../lib/local/os/loopback.ts';
import { eventually } from '../support/local-cloud.ts';
import { newProber, password } from '../support/probe-secrets.ts';
import { certificate, IP } from '../support/servers.ts';
import { requirePrograms } from './needs.ts';

// One real MariaDB on loopback. MySQL's caching_sha2_password is in test/unit/probes/mysql.test.ts.

requirePrograms({ mariadbd: 'mariadb-server', mariadb: 'mariadb-client', unshare: 'util-linux' });

/** The server counts no errors against 127.0.0.1, or against an address whose name it cannot look up. */
const WATCHER = '127.0.0.2';
const { key, cert } = certificate();
const TLS = { ca: cert, serverName: 'service.test' };
const GUARDED = { user: 'guarded', password: password('right') };

let home, port, server, prober;
let skippedMs = 0;

const sql = (text) =>
  execFileSync('mariadb', ['--no-defaults', '-NB', '-S', join(home, 'socket'), '-e', text], {
    encoding: 'utf8',
    stdio: 'pipe',
  }).trim();
const probe = (settings, limits) => prober.outcome({ mysql: { port, ...settings } }, limits);
const position = (query) => prober.position({ mysql: { port, query } });
const logLines = () => readFileSync(join(home, 'log.err'), 'utf8').split('\n').length;
const connectErrors = () =>
  sql(`SELECT sum_connect_errors FROM performance_schema.host_cache WHERE ip = '${WATCHER}'`);
const connections = () => Number(sql("SHOW GLOBAL STATUS LIKE 'Connections'").split('\t')[1]);
const untilAlone = () =>
  eventually(() => expect(sql('SELECT count(*) FROM information_schema.processlist')).toBe('1'));

function set(name, value) {
  sql(`SET GLOBAL ${name} = ${value}`);
  onTestFinished(() => void sql(`SET GLOBAL ${name} = DEFAULT`));
}

beforeAll(async () => {
  home = mkdtempSync(join(tmpdir(), 'mariadb-'));
  const reserved = await reservePort();
  ({ port } = reserved);
  reserved.close();
  writeFileSync(join(home, 'pem'), key + cert);
  writeFileSync(join(home, 'hosts'), `127.0.0.1 localhost\n${WATCHER} watcher.test\n`);
  const common = ['--no-defaults', '--user=root', `--datadir=${home}/data`, '--innodb-log-file-size=4M'];
  execFileSync('mariadb-install-db', [...common, '--skip-test-db', '--skip-name-resolve'], { stdio: 'pipe' });
  const options = [
    `--bind-address=${IP} --port=${port} --socket=${home}/socket --log-error=${home}/log.err`,
    `--ssl-cert=${home}/pem --ssl-key=${home}/pem --plugin-load-add=auth_ed25519`,
    '--performance-schema --log-bin=binlog --back-log=500',
  ].flatMap((line) => line.split(' '));
  const withOwnHosts = [
    '--mount',
    'sh',
    '-c',
    'mount --bind "$0" /etc/hosts && exec "$@"',
    join(home, 'hosts'),
  ];
  server = spawn('unshare', [...withOwnHosts, 'mariadbd', ...common, ...options], { stdio: 'ignore' });
  await eventually(() => sql('SELECT 1'));
  sql(`CREATE USER understudy; CREATE USER guarded IDENTIFIED BY 'right'; CREATE USER locked ACCOUNT LOCK;
    CREATE USER curved IDENTIFIED VIA ed25519 USING PASSWORD('right');
    CREATE USER secure IDENTIFIED BY 'right' REQUIRE SSL;
    CREATE DATABASE app; GRANT SELECT ON app.* TO guarded; CREATE TABLE app.flags AS SELECT 1 AS up`);
});

beforeEach(async () => {
  const dial = Reflect.get(Socket.prototype, 'connect');
  const now = performance.now.bind(performance);
  const spies = [
    vi.spyOn(Socket.prototype, 'connect').mockImplementation(function (options) {
      return dial.call(this, { ...[options].flat()[0], localAddress: WATCHER });
    }),
    vi.spyOn(performance, 'now').mockImplementation(() => now() + skippedMs),
  ];
  prober = newProber();
  skippedMs += 1e9;
  await untilAlone();
  sql('FLUSH HOSTS');
  expect(await probe()).toBe('yes');
  return () => spies.forEach((spy) => spy.mockRestore());
});

afterAll(async () => {
  if (server?.kill('SIGKILL')) await once(server, 'exit');
  rmSync(home, { recursive: true });
});

test('a query tells the role and the position', async () => {
  const role = { query: 'SELECT @@read_only = 0' };
  expect(await probe(role)).toBe('yes');
  set('read_only', 1);
  expect(await probe(role)).toBe('no');

  const sequence = "SELECT SUBSTRING_INDEX(@@gtid_binlog_pos, '-', -1)";
  const before = (await position(sequence)).position;
  sql('UPDATE app.flags SET up = 2; UPDATE app.flags SET up = 1');
  expect(await position(sequence)).toEqual({ kind: 'yes', position: before + 2n });
  expect(await position('SELECT 18446744073709551615.0')).toMatchObject({ position: 2n ** 64n - 1n });
  expect(await position('SELECT @@gtid_binlog_pos')).toMatchObject({ cause: 'position' });
});

test.each([
  ['SELECT up, 0 FROM flags', 'yes'],
  ['SELECT NULL', 'no'],
  ['SELECT up FROM flags WHERE false', 'no'],
  ['SELECT 2', 'query'],
  ["SELECT REPEAT('1', 300)", 'query'],
  ['SELECT missing()', 'query'],
  ['DO 1', 'query'],
])('%s is %s', async (query, expected) => {
  expect(await probe({ ...GUARDED, database: 'app', query })).toBe(expected);
});

test('probes that work leave nothing in the log', async () => {
  const before = logLines();
  for (const settings of [{}, GUARDED, { ...GUARDED, user: 'secure', tls: TLS }])
    for (const query of [undefined, 'SELECT 1']) expect(await probe({ ...settings, query })).toBe('yes');
  expect(await probe({ query: 'SELECT missing()' })).toBe('query');
  await untilAlone();
  expect(logLines()).toBe(before);
});

test.each([
  ['a wrong password', { ...GUARDED, password: password('wrong') }, /secret/],
  ['a password that cannot be read', { ...GUARDED, password: password('missing') }, /parameter/],
  ['no password', { user: 'guarded' }, /mysql-login/],
  ['no account', { user: 'stranger' }, /mysql-login|mysql-plugin/],
  ['a locked account', { user: 'locked' }, /mysql-login/],
  ['no right to its database', { database: 'app' }, /mysql-login/],
  ['a plugin that it lacks', { ...GUARDED, user: 'curved' }, /mysql-plugin/],
  ['a certificate that it does not trust', { ...GUARDED, tls: {} }, /certificate/],
  ['a certificate for another name', { ...GUARDED, tls: { ca: cert } }, /certificate/],
])('a probe with %s is an error that is seldom logged, and never counted', async (_, settings, cause) => {
  const before = logLines();
  for (let round = 0; round < 50; round++) expect(await probe(settings)).toMatch(cause);
  await untilAlone();
  expect(logLines() - before).toBeLessThan(10);
  for (let round = 0; round < 5; round++) {
    skippedMs += 6000;
    expect(await probe(settings)).toMatch(cause);
  }
  await untilAlone();
  expect(connectErrors()).toBe('0');
});

test('a day without the TLS that the server requires does not get the watcher blocked', async () => {
  set('require_secure_transport', 1);
  for (let minute = 0; minute < 24 * 60; minute += 5) {
    skippedMs += 5 * 60_000;
    expect(await probe()).toMatch(/mysql-login|mysql-plugin/);
  }
  expect(Number(connectErrors())).toBeLessThan(100);
});

test('nor does a server that was frozen for an hour', async () => {
  const before = connections();
  server.kill('SIGSTOP');
  onTestFinished(() => void server.kill('SIGCONT'));
  const readings = new Set();
  for (let second = 0; second < 3600; second++) {
    readings.add(await probe({}, { connectMs: 20, answerMs: 20 }));
    skippedMs += 1000;
  }
  server.kill('SIGCONT');
  expect(readings).toContain('hung');
  await eventually(() => expect(Number(connectErrors())).toBeGreaterThan(10));
  await untilAlone();
  expect(connections() - before).toBeLessThan(100);
  skippedMs += 3_600_000;
  expect(await probe()).toBe('yes');
});

test('tcp probes do, and the error says so', async () => {
  set('max_connect_errors', 3);
  for (let round = 0; round < 3; round++) await prober.outcome({ tcp: { port } });
  await eventually(() => expect(connectErrors()).toBe('3'));
  expect(await probe()).toBe('mysql-blocked');
});

test('a full server is never taken for dead', async () => {
  set('max_connections', 10);
  const clients = Array.from({ length: 12 }, () => connect(port, IP).on('error', () => {}));
  try {
    await Promise.all(clients.map((socket) => once(socket, 'data')));
    for (let round = 0; round < 30; round++) expect(await probe()).toBe('overload');
  } finally {
    for (const socket of clients) socket.destroy();
    await untilAlone();
  }
});

test('a dead server is found without the password', async () => {
  const broken = ['wrong', 'missing'].map((one) => ({ ...GUARDED, password: password(one) }));
  expect(await Promise.all(broken.map((one) => probe(one)))).toEqual(['secret', 'parameter']);
  server.kill('SIGKILL');
  await once(server, 'exit');
  skippedMs += 5000;
  expect(await Promise.all(broken.map((one) => probe(one)))).toEqual(['refused', 'refused']);
});
