/** Real servers on loopback, each with a port or an account for every way of logging in. */
import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { LOOPBACK, reservePort } from '../../lib/local/os/loopback.ts';

export const PASSWORD = 'measured';

const NAMES = ['http', 'https', 'redis', 'redisTls', 'postgres', 'mysql'] as const;

export interface Servers {
  ports: Record<(typeof NAMES)[number], number>;
  tls: { ca: string; serverName: string };
}

const WEB = `
  const [plain, secure] = process.argv.slice(1), pem = fs.readFileSync('pem'), answer = (_, out) => out.end('up');
  http.createServer(answer).listen(plain, '${LOOPBACK}');
  https.createServer({ key: pem, cert: pem }, answer).listen(secure, '${LOOPBACK}');`;

/** They may still be starting when `use` is called. All run as postgres, which will not run as root. */
export async function withServers(use: (servers: Servers) => Promise<void>): Promise<void> {
  const cwd = mkdtempSync(join(tmpdir(), 'probe-bench-'));
  const children: ChildProcess[] = [];
  try {
    const [uid, gid] = ['-u', '-g'].map((id) => Number(execFileSync('id', [id, 'postgres'])));
    const words = (line: string) => line.trim().split(/\s+/);
    const run = (program: string, line: string, input = '') =>
      execFileSync(program, words(line), { uid, gid, cwd, input, stdio: 'pipe' });
    const start = (program: string, args: string[]) =>
      children.push(spawn(program, args, { uid, gid, cwd, stdio: 'ignore' }));
    execFileSync('chown', ['postgres', cwd]);
    run('openssl', 'req -x509 -newkey rsa:2048 -nodes -subj /CN=service.test -keyout pem -out pem');
    const pem = join(cwd, 'pem');
    const ports = await freePorts();

    start(process.execPath, ['-e', WEB, `${ports.http}`, `${ports.https}`]);
    start(
      'redis-server',
      words(`--bind ${LOOPBACK} --port ${ports.redis} --tls-port ${ports.redisTls} --tls-auth-clients no
        --tls-cert-file pem --tls-key-file pem --user guarded on >${PASSWORD} +ping +info`),
    );

    const [version] = readdirSync('/usr/lib/postgresql').toSorted((one, other) => +other - +one);
    const bin = `/usr/lib/postgresql/${version}/bin`;
    run(`${bin}/initdb`, '--no-sync -A trust -D pg');
    const roles = `CREATE ROLE understudy LOGIN\nCREATE ROLE guarded LOGIN PASSWORD '${PASSWORD}'\nCREATE DATABASE understudy\n`;
    run(`${bin}/postgres`, '--single -D pg postgres', roles);
    writeFileSync(
      join(cwd, 'pg/pg_hba.conf'),
      'host all guarded all scram-sha-256\nhost all all all trust\n',
    );
    start(
      `${bin}/postgres`,
      words(
        `-D pg -k ${cwd} -h ${LOOPBACK} -p ${ports.postgres} -l --ssl_cert_file=${pem} --ssl_key_file=${pem}`,
      ),
    );

    const data = `--no-defaults --datadir=${cwd}/my --innodb-log-file-size=4M --skip-name-resolve`;
    run('mariadb-install-db', `${data} --skip-test-db`);
    writeFileSync(
      join(cwd, 'users'),
      `CREATE USER understudy;\nCREATE USER guarded IDENTIFIED BY '${PASSWORD}';\n`,
    );
    start(
      'mariadbd',
      words(`${data} --bind-address=${LOOPBACK} --port=${ports.mysql} --socket=${cwd}/socket
        --init-file=${cwd}/users --ssl-cert=${pem} --ssl-key=${pem}`),
    );

    const ca = run('openssl', 'x509', readFileSync(pem, 'utf8')).toString();
    await use({ ports, tls: { ca, serverName: 'service.test' } });
  } finally {
    await Promise.all(children.filter((child) => child.kill()).map((child) => once(child, 'exit')));
    rmSync(cwd, { recursive: true });
  }
}

async function freePorts(): Promise<Servers['ports']> {
  const reserved = await Promise.all(NAMES.map(async (name) => [name, await reservePort()] as const));
  for (const [, listener] of reserved) listener.close();
  return Object.fromEntries(reserved.map(([name, { port }]) => [name, port])) as Servers['ports'];
}
