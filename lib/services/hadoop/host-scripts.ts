/** Shell text that Hadoop's and HBase's scripts are made of. It needs Linux. */
import { quote } from '../shell.ts';

/**
 * `find_holders PORT` sets $holders to the processes that listen there. It fails if nothing listens, and ends
 * the script if it cannot tell. Hosts may lack fuser, ss and lsof, so it reads /proc.
 */
const FIND_HOLDERS = `find_sockets() {
  sockets=$(cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | awk -v port="$(printf ':%04X$' "$1")" '
    $4 == "0A" && $2 ~ port { printf "socket:[%s] ", $10 }
    END { exit !NR }') || { echo "cannot list listening ports"; exit 2; }
  [ -n "$sockets" ]
}
find_holders() {
  holders=''
  find_sockets "$1" || return 1
  holders=$(QUOTING_STYLE=literal ls -l /proc/[0-9]*/fd 2>/dev/null | awk -v sockets=" $sockets" '
    /^\\/proc\\// { split($0, path, "/") }
    index(sockets, " " $NF " ") && !seen[path[3]]++ { print path[3] }')
}`;

/** `kill_holders PORT` returns 0 once they are dead, or 1 if there were none. Otherwise it ends the script. */
const KILL_HOLDERS = `${FIND_HOLDERS}
kill_holders() {
  find_holders "$1" || return 1
  [ -z "$holders" ] || kill -s KILL $holders
  naps=0
  while find_sockets "$1"; do
    [ $((naps += 1)) -le 200 ] || { echo "port $1 is still held"; exit 2; }
    sleep 0.02
  done
}`;

/** Where several nodes share one machine, as on the local cloud, PORT_8020 says which port is this node's 8020. */
function own(port: number): string {
  return `"\${PORT_${port}:-${port}}"`;
}

/** Kills the daemon that listens on a port, as `sshfence` does. Exits 0 if it did, and 1 if there was none. */
export function killPortScript(port: number): string {
  return `${KILL_HOLDERS}\nkill_holders ${own(port)}`;
}

/** Sends SIGTERM, as `hbase-daemon.sh stop` does. Exits 0 once the daemon has gone, also if there was none. */
export function stopPortScript(port: number): string {
  return `${FIND_HOLDERS}
find_holders ${own(port)} || exit 0
[ -n "$holders" ] && kill -s TERM $holders || exit 2
for pid in $holders; do
  while grep -qs '^State:.[^Z]' "/proc/$pid/status"; do sleep 0.1; done
done`;
}

/** Runs a command unless something listens on the port. */
export function startScript(port: number, start: string): string {
  return `${FIND_HOLDERS}\n! find_sockets ${own(port)} || exit 0\n${start}`;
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
export function launcher(program: string, { binDir, confDir }: Installation): string {
  const words = [binDir ? `${binDir}/${program}` : program, ...(confDir ? ['--config', confDir] : [])];
  return words.map(quote).join(' ');
}

export interface Installation {
  /** The account that the daemon runs as. */
  user: string;
  /** Where the launchers are, if not on the PATH. */
  binDir?: string;
  /** The daemon's configuration, if not where the launchers look. */
  confDir?: string;
}
