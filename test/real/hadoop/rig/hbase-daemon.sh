# shellcheck shell=sh disable=SC2154
#
# Stands in for HBase's script of this name: hbase-daemon.sh [--config DIR] start|stop master [ARGUMENT...]
# Unlike that, it leaves no wrapper behind to clear the znode, as when a unit runs `hbase master start`.

conf=$rig/${UNDERSTUDY_NODE:-client}/conf
if [ "$1" = --config ]; then
  conf=$2
  shift 2
fi
verb=$1 command=$2
shift 2
files=$conf/../$command
export HBASE_ZNODE_FILE="$files.znode"

is_running() {
  pid=$(cat "$files.pid" 2>/dev/null) && grep -qs "proc_$command" "/proc/$pid/cmdline"
}

case $verb in
  start)
    if is_running; then
      echo "$command running as process $pid. Stop it first."
      exit 1
    fi
    nohup "$rig/bin/hbase" --config "$conf" "$command" "$@" start </dev/null >>"$files.log" 2>&1 &
    echo $! >"$files.pid"
    ;;
  stop)
    if ! is_running; then
      echo "no $command to stop"
      exit 0
    fi
    kill "$pid"
    while is_running; do sleep 0.1; done
    ;;
  *) exit 1 ;;
esac
