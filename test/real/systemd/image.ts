import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

const run = promisify(execFile);
const PACKAGES =
  'systemd,systemd-sysv,dbus,procps,iproute2,socat,mawk,postgresql,mariadb-server,redis-server';
const SERVERS = ['postgresql', 'mariadb', 'redis-server'];

/** A cached root of Debian, with its database servers installed and not enabled. */
export async function debianImage(): Promise<string> {
  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'understudy');
  const image = join(cache, `debian-${createHash('sha256').update(PACKAGES).digest('hex').slice(0, 12)}`);
  if (existsSync(image)) return image;

  mkdirSync(cache, { recursive: true });
  const partial = mkdtempSync(`${image}.partial-`);
  const [root, settings] = [join(partial, 'root'), join(partial, 'apt.conf')];
  try {
    // It reaches Debian in whatever way this machine does.
    const { stdout } = await run('apt-config', ['dump']);
    writeFileSync(settings, stdout.match(/^Acquire::(Check-|https?::).*\n/gm)?.join('') ?? '');
    const options = ['--quiet', '--variant=essential', `--aptopt=${settings}`, `--include=${PACKAGES}`];
    await run('mmdebstrap', [...options, 'bookworm', root], { maxBuffer: Infinity });
    await run('systemctl', [`--root=${root}`, 'disable', ...SERVERS]);
    if (!existsSync(image)) renameSync(root, image);
  } finally {
    rmSync(partial, { recursive: true, force: true });
  }
  return image;
}
