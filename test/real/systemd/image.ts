import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { cached } from '../cache.ts';

const run = promisify(execFile);
const PACKAGES =
  'systemd,systemd-sysv,dbus,procps,iproute2,socat,mawk,postgresql,mariadb-server,redis-server';
const SERVERS = ['postgresql', 'mariadb', 'redis-server'];

/** A cached root of Debian, with its database servers installed and not enabled. */
export async function debianImage(): Promise<string> {
  const digest = createHash('sha256').update(PACKAGES).digest('hex').slice(0, 12);
  return join(await cached(`bookworm-${digest}`, build), 'root');
}

async function build(directory: string): Promise<void> {
  const [root, settings] = [join(directory, 'root'), join(directory, 'apt.conf')];
  // It reaches Debian in whatever way this machine does.
  const { stdout } = await run('apt-config', ['dump']);
  writeFileSync(settings, stdout.match(/^Acquire::(Check-|https?::).*\n/gm)?.join('') ?? '');
  const options = ['--quiet', '--variant=essential', `--aptopt=${settings}`, `--include=${PACKAGES}`];
  await run('mmdebstrap', [...options, 'bookworm', root], { maxBuffer: Infinity });
  await run('systemctl', [`--root=${root}`, 'disable', ...SERVERS]);
}
