/** Shell text that Hadoop's and HBase's scripts are made of. It needs Linux. */
import { quote } from '../../../guard/shell.ts';

/** Kills the daemon that listens on a port, as `sshfence` does. Exits 0 if it did, and 1 if there was none. */
export function killPortScript(port: number): string {
  return `find_holders ${port} || exit 1
[ -z "$holders" ] || kill -s KILL $holders
naps=0
while find_sockets ${port}; do
  [ $((naps += 1)) -le 200 ] || give_up 'port ${port} is still held'
  sleep 0.02
done`;
}

/** Sends SIGTERM, as `hbase-daemon.sh stop` does. Exits 0 once the daemon has gone, also if there was none. */
export function stopPortScript(port: number): string {
  return `find_holders ${port} || exit 0
[ -n "$holders" ] && kill -s TERM $holders || exit 2
for pid in $holders; do
  while grep -qs '^State:.[^Z]' "/proc/$pid/status"; do sleep 0.1; done
done`;
}

/** Runs a command unless something listens on the port. */
export function startScript(port: number, start: string): string {
  return `! find_sockets ${port} || exit 0\n${start}`;
}

/** Runs a script as a user. Commands arrive as root, whom Hadoop gives no rights. */
export function asUser(user: string, script: string): string {
  return `(
cd / && script=${quote(script)}
if [ "$(id -un)" = ${quote(user)} ]; then exec sh -c "$script"; fi
exec runuser -u ${quote(user)} -- sh -c "$script"
) </dev/null`;
}

/** The start of a command line for one of Hadoop's or HBase's launchers. */
export function launcher(program: string, installation: Installation): string {
  const { confDir } = installation;
  return [pathOf(program, installation), ...(confDir ? ['--config', confDir] : [])].map(quote).join(' ');
}

export function pathOf(program: string, { binDir }: Installation): string {
  return binDir ? `${binDir}/${program}` : program;
}

export interface Installation {
  /** The account that the daemon runs as. */
  user: string;
  /** Where the launchers are, if not on the PATH. */
  binDir?: string;
  /** The daemon's configuration, if not where the launchers look. */
  confDir?: string;
}
