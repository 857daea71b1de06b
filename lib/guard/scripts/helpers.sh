# shellcheck shell=sh disable=SC2154
#
# For the scripts of built-in kinds. The guard has set $_notes, $_stored, $_action and $_ports.
# They need Linux. Hosts may lack fuser, ss and lsof, so they read /proc.

# note CODE SUBJECT...: tells the controller something; see lib/guard/notes.ts.
note() {
  printf '%s\n' "$*" >>"$_notes"
}

# What operators are told if the script fails or runs out of time. Unlike its output, this leaves the node.
explain() {
  printf '%s\n' "$1" >"$_notes.why"
}

give_up() {
  explain "$1"
  exit 2
}

# find_sockets PORT [everywhere]: fails if nothing listens there, or nothing on every address.
# Where several nodes share one machine, as on the local cloud, PORT_8020 says which port is this node's 8020.
find_sockets() {
  eval "own_port=\${PORT_$1:-$1}"
  sockets=$(for table in /proc/net/tcp /proc/net/tcp6; do
    # Those that listen come first, and a busy host has very many others.
    [ $table = /proc/net/tcp ] || [ -e $table ] || continue
    awk -v port="$own_port" -v address="${2:+^0+}" '
      NR > 1 && $4 != "0A" { exit }
      $2 ~ sprintf("%s:%04X$", address, port) { printf "socket:[%s] ", $10 }' $table || exit
  done) || give_up 'the listening ports cannot be listed'
  [ -n "$sockets" ]
}

# find_holders PORT: sets $holders to the processes that listen there, and fails if nothing does.
find_holders() {
  holders=''
  find_sockets "$1" || return 1
  holders=$(QUOTING_STYLE=literal ls -l /proc/[0-9]*/fd 2>/dev/null | awk -v sockets=" $sockets" '
    /^\/proc\// { split($0, path, "/") }
    index(sockets, " " $NF " ") && !seen[path[3]]++ { print path[3] }')
}

# unit_of PID: sets $unit.
unit_of() {
  unit=$(awk -F/ '/^[0-9]*:(name=systemd)?:/ {
    for (i = 2; i <= NF; i++) if ($i ~ /\.(service|scope)$/) { print $i; exit }
  }' "/proc/$1/cgroup") && [ -n "$unit" ]
}
