# shellcheck shell=sh disable=SC2015,SC2034,SC2086,SC2154
#
# Finds, asks, starts and stops one PostgreSQL server. This comes after database.sh.
# $_data, $_unit and $_user hold what the user has set, if anything.

cd / || exit 2
export PGCONNECT_TIMEOUT=0 PGAPPNAME=understudy LC_ALL=C

# Sets $data, $bin, $options (those that it was last started with), $owner, $unit and $HOME.
pg_find() {
  pg_recall && [ "${_data:-$data}" = "$data" ] || pg_learn
}

pg_recall() {
  [ -s "$_stored.postgres" ] &&
    { read -r data && read -r bin && read -r options && read -r owner && read -r unit && read -r HOME; } <"$_stored.postgres"
  export HOME
  [ -x "$bin/psql" ]
}

# A server that is down, or whose data is being replaced, shows little. So what was found before counts too.
pg_learn() {
  pg_recall
  known=$data data=${_data:-${PGDATA:-}}
  [ -n "$data" ] || pg_find_running || data=$known
  [ "$data" = "$known" ] || bin='' options='' unit=''
  [ -n "$data" ] && [ -n "$bin" ] || pg_find_installed
  [ -d "$data" ] || give_up "no PostgreSQL is set up for port $_port; install it, or set service.postgres.dataDirectory"
  # The file that names the programs is believed only if it belongs to the account that will run them.
  opts_owner=none
  [ ! -e "$data/postmaster.opts" ] || { find_owner "$data/postmaster.opts" && opts_owner=$owner; }
  find_owner "$data"
  [ -n "$owner" ] || [ "$(id -u)" != 0 ] || give_up "$data belongs to root; give it to the server's account"
  [ "$opts_owner" = "$owner" ] && started=$(as_owner cat "$data/postmaster.opts") &&
    bin=${started%% \"*} && options=${started#"$bin"} && bin=${bin%/*}
  eval "port=\${PORT_$_port:-$_port}"
  ! pg_has_postmaster || [ "$own_port" = "$port" ] || give_up "the server in $data is on port $own_port, and not on $_port"
  [ -x "$bin/psql" ] || give_up "the programs for $data cannot be found; start PostgreSQL once"
  installed=$unit
  pg_look && has_systemd && unit_of "$postmaster" 2>/dev/null && case $unit in *postgres*.service) installed=$unit ;; esac
  unit=${_unit:-$installed}
  account=${owner%:*}
  HOME=$(eval "echo ~$(id -un ${account:+"$account"})")
  remember postgres "$data" "$bin" "$options" "$owner" "$unit" "$HOME"
}

pg_find_running() {
  find_holders "$_port" && for holder in $holders; do
    data=$(readlink "/proc/$holder/cwd") && [ -e "$data/PG_VERSION" ] && return
  done
  return 1
}

# Debian lists its clusters. RHEL and Amazon Linux name the data directory in the unit.
pg_find_installed() {
  found=$(pg_lsclusters -h 2>/dev/null | awk -v port="$_port" -v data="$data" '
    data == "" ? $3 == port : $6 == data { print "/usr/lib/postgresql/" $1 "/bin", "postgresql@" $1 "-" $2 ".service", $6; exit }')
  [ -n "$found" ] || ! has_systemd ||
    for name in ${_unit:-$(systemctl list-unit-files --no-legend 'postgresql*.service' | awk '!/@/ { print $1 }')}; do
      facts=$(systemctl show -p Environment,ExecStart -- "$name")
      case $facts in *PGDATA=*) ;; *) continue ;; esac
      program=${facts#*path=} directory=${facts#*PGDATA=}
      program=${program%% *} directory=${directory%%[[:space:]]*}
      [ "${data:-${directory%/}}" = "${directory%/}" ] || continue
      port=$({ printf '%s\n' "$facts" | sed -n 's/.*PGPORT=/port = /p' && cat "$directory/postgresql.conf" "$directory/postgresql.auto.conf"; } \
        2>/dev/null | sed -n "s/^ *port[ =']*\([0-9][0-9]*\).*/\1/p" | tail -n 1)
      [ -n "$data$_unit" ] || [ "${port:-5432}" = "$_port" ] || continue
      [ -z "$found" ] || give_up 'several PostgreSQL servers are installed; set service.postgres.unit'
      found="${program%/*} $name ${directory%/}"
    done
  [ -z "$found" ] || read -r bin unit data <<END
$found
END
  has_systemd || unit=''
}

pg_has_data() {
  [ -e "$data/global/pg_control" ]
}

# Sets $postmaster, $own_port, $socket and $status from the server's own file, which outlives a crash.
pg_look() {
  postmaster='' status=''
  [ ! -L "$data/postmaster.pid" ] || return 1
  { read -r postmaster && read -r _ && read -r _ && read -r own_port && read -r socket && read -r _ && read -r _ &&
    read -r status; } 2>/dev/null <"$data/postmaster.pid"
  [ -n "$postmaster" ]
}

pg() {
  program=$1
  shift
  as_owner "$bin/$program" "$@"
}

# The path is fixed, so that no user's function runs with these rights.
sql() {
  pg_look && PGOPTIONS='-c search_path=pg_catalog -c statement_timeout=0 -c default_transaction_read_only=off' \
    pg psql -XAtqw -F ' ' -v ON_ERROR_STOP=1 -h "$socket" -p "$own_port" -d postgres -c "$1"
}

holds() {
  [ "$(sql "SELECT $1")" = t ]
}

# Sets $processes, and fails if there are none. Backends can outlive a postmaster that was killed, and go on committing.
# The local cloud also runs on macOS, which has no /proc.
pg_is_running() {
  processes=''
  if [ -e /proc/self ]; then
    for process in /proc/[0-9]*; do
      [ "$process/cwd" -ef "$data" ] && read -r name 2>/dev/null <"$process/comm" &&
        case $name in postgres | postmaster) processes="$processes ${process#/proc/}" ;; esac
    done
  elif pg_look && kill -0 "$postmaster" 2>/dev/null; then
    processes=" $postmaster $(pgrep -P "$postmaster")"
  fi
  [ -n "$processes" ]
}

pg_has_postmaster() {
  pg_is_running && pg_look && case "$processes " in *" $postmaster "*) ;; *) return 1 ;; esac
}

# pg_set LINE...: the lines replace any others for the same settings, in the file that overrides all others.
pg_set() {
  file=$data/postgresql.auto.conf
  before=$(as_owner cat "$file") || [ ! -e "$file" ] || give_up "$file cannot be read"
  after=$({ printf '%s\n' "$@" && echo && printf '%s\n' "$before"; } | awk '
    function key(text) { sub(/^[ \t]*/, "", text); sub(/[ \t=].*/, "", text); return tolower(text) }
    !old { if ($0 == "") old = 1; else wanted[key($0)] = $0; next }
    !(key($0) in wanted) { print; next }
    !written[key($0)]++ { print wanted[key($0)] }
    END { for (name in wanted) if (!(name in written)) print wanted[name] }') || exit 2
  [ "$after" = "$before" ] || write_file "$file" "$after"
}

pg_reload() {
  pg pg_ctl reload -s -D "$data" || give_up 'PostgreSQL is not running'
}

# PostgreSQL reads this file only as it starts. So with it there, even a primary comes back as a standby.
pg_start_as_standby_next() {
  pg_has_data && [ ! -e "$data/standby.signal" ] || return 0
  true >"$_stored.promoted"
  # It is empty, so that a full disk has room for it.
  as_owner sh -c 'true >"$1/standby.signal" && { dd if=/dev/null conv=notrunc,fsync 1<"$1" 2>/dev/null || sync; }' sh "$data" ||
    give_up "$data/standby.signal cannot be written"
}

pg_end_processes() {
  while pg_is_running; do kill -s KILL $processes 2>/dev/null; sleep 0.01; done
}

# Starts it as a standby, unless it runs. The second look is for a server that has only just begun.
pg_launch() {
  pg_has_data || give_up "there is no data in $data"
  pg_start_as_standby_next
  ! pg_has_postmaster && { [ -z "$processes" ] || { sleep 0.5 && ! pg_has_postmaster; }; } || return 0
  pg_end_processes
  as_owner chmod o-w "$data"
  # A dead postmaster's number may be in use again.
  ! pg_look || as_owner rm -f "$data/postmaster.pid" "$socket/.s.PGSQL.$own_port.lock"
  rm -f "$_stored.promoting"
  if [ -n "$unit" ]; then start_unit; else pg pg_ctl start -sW -D "$data" -o "$options" >>"$_stored.server.log" 2>&1; fi
}

# A standby will not start with lower limits than its WAL was written under.
pg_raise_limits() {
  for limit in $(pg pg_controldata -D "$data" | sed -n 's/^\(max_[a-z_]*\) setting: */\1=/p' | sed 's/xacts/transactions/; s/_xact/_transaction/'); do
    wanted=$(PGDATA=$data as_owner sh -c "\"\$0\" -C ${limit%=*} $options" "$bin/postgres" 2>/dev/null)
    [ "${wanted:-${limit#*=}}" -ge "${limit#*=}" ] || pg_set "${limit%=*} = ${limit#*=}"
  done
}

# Fails if the server ends, or waits for WAL that does not come, before it takes clients.
pg_start() {
  pg_launch
  explain 'PostgreSQL is still starting'
  turns=0 idle=0 seen=''
  until pg_look && [ "$status" = ready ] && pg_has_postmaster; do
    sleep 0.01
    [ $((turns += 1)) -ge 100 ] || continue
    doing=gone turns=0
    ! pg_is_running || doing=$(ps -o args= -p "$(echo $processes | tr ' ' ,)" | grep 'startup.* waiting for')
    [ "$doing" != gone ] || [ "$seen" = gone ] || { pg_raise_limits && pg_launch; }
    if [ -n "$doing" ] && [ "$doing" = "$seen" ]; then idle=$((idle + 1)); else idle=0 seen=$doing; fi
    [ $idle -lt 10 ] || { explain "PostgreSQL does not start; see ${unit:+the log of }${unit:-$_stored.server.log}" && return 1; }
  done
  explain ''
}

# A fast shutdown ends the sessions, and then waits until the standbys have everything.
pg_stop() {
  explain 'PostgreSQL is still shutting down'
  [ -z "$unit" ] || systemctl stop -- "$unit"
  ! pg_has_postmaster || pg pg_ctl stop -sW -m fast -D "$data"
  while pg_has_postmaster; do sleep 0.005; done
  pg_end_processes
  rm -f "$_stored.promoting"
  explain ''
}
