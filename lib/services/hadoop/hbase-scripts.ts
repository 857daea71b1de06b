/** HBase elects its own master, so all that can be done to one is to stop it, kill it and start it. */
import { quote } from '../shell.ts';
import { asUser, FIND_HOLDERS, type Installation, KILL_HOLDERS, launcher } from './host-scripts.ts';

export interface HbaseMaster extends Installation {
  /** The RPC port, `hbase.master.port`. */
  rpcPort: number;
  /** Where to find a dead master's `HBASE_ZNODE_FILE`, if not in /var/run/hbase or /tmp. */
  znodeFile?: string;
}

export interface HbaseScripts {
  /** Ends the master cleanly and clears its znode. Exits 0 once it has gone, also if none was running. */
  stop: string;
  /** Kills the master and clears its znode. Exits 0 if it killed one, and 1 if none was running. */
  kill: string;
  /** Starts a master unless one is running, and does not wait for it. */
  start: string;
}

export function hbaseScripts(master: HbaseMaster): HbaseScripts {
  return { stop: stop(master), kill: kill(master), start: start(master) };
}

/** SIGTERM is what `hbase-daemon.sh stop master` sends. `hbase master stop` would stop the whole cluster. */
function stop(master: HbaseMaster): string {
  return `${FIND_HOLDERS}
${noteZnode(master)}
if find_holders ${master.rpcPort}; then
  [ -n "$holders" ] && kill -s TERM $holders || exit 2
  for pid in $holders; do
    while grep -qs '^State:.[^Z]' "/proc/$pid/status"; do sleep 0.1; done
  done
fi
${clearZnode(master)}`;
}

function kill(master: HbaseMaster): string {
  return `${KILL_HOLDERS}
${noteZnode(master)}
kill_holders ${master.rpcPort}
verdict=$?
${clearZnode(master)}
exit $verdict`;
}

/** With --backup it would wait for some other master to be active, for ever if it is the last one. */
function start(master: HbaseMaster): string {
  return `${FIND_HOLDERS}
! find_holders ${master.rpcPort} || exit 0
${asUser(master.user, `${launcher('hbase-daemon.sh', master)} start master`)}`;
}

/**
 * Sets $znode to the master's name, HOST,PORT,START. It is read before the master is ended, so that it cannot be
 * that of a successor. A file of another owner or for another port is not believed.
 */
function noteZnode({ user, rpcPort, znodeFile }: HbaseMaster): string {
  const usual = ['/var/run/hbase', '/tmp'].map((directory) => `${directory}/hbase-${user}-master.znode`);
  return `znode=''
find_holders ${rpcPort}
told=$(for pid in $holders; do tr '\\0' '\\n' <"/proc/$pid/environ"; done | sed -n 's/^HBASE_ZNODE_FILE=//p')
for file in "$told" ${(znodeFile ? [znodeFile] : usual).map(quote).join(' ')}; do
  [ -z "$znode" ] && [ "$(stat -c %U "$file" 2>/dev/null)" = ${quote(user)} ] &&
    znode=$(grep -x '[^,]*,${rpcPort},[0-9]*' "$file")
done`;
}

/**
 * `clear` deletes the znode only if it bears that name. Its status is the same for one that is already gone as
 * for a failure, and a znode that stays only delays the successor, so the status is ignored.
 */
function clearZnode(master: HbaseMaster): string {
  const clear = `export HBASE_ZNODE_FILE="$(mktemp)" && echo "$znode" >"$HBASE_ZNODE_FILE" || exit
trap 'rm -f "$HBASE_ZNODE_FILE"' EXIT
${launcher('hbase', master)} master clear`;
  return `export znode
[ -z "$znode" ] || ${asUser(master.user, clear)} || true`;
}
