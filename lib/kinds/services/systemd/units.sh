# shellcheck shell=sh disable=SC2086,SC2154
#
# Starts and stops systemd units. A unit has stopped once it and all that it stands for are at rest, and
# their cgroups are empty. This comes after helpers.sh, and $units_program holds units.awk.

# units_survey UNIT...: sorts what units.awk prints into variables.
units_survey() {
  survey=$(awk -v ahead="${ahead:-}" "$units_program" "$@") || give_up 'systemd does not answer'
  members='' triggers='' handlers='' cgroups='' busy='' doubt=''
  set -f
  IFS='
'
  set -- $survey
  unset IFS
  for line; do units_sort $line; done
  set +f
  units_list_processes
}

units_sort() {
  case $1 in
    member) members="$members $2" ;;
    trigger) triggers="$triggers $2" ;;
    handler) handlers="$handlers $2" busy="$2 is running" ;;
    cgroup) cgroups="$cgroups $2" ;;
    busy) busy="$2 is $3" ;;
    upheld) doubt="$3 starts $2 whenever it stops" ;;
    absent) doubt="systemd says that $2 is $3" ;;
  esac
}

# A process that this namespace cannot see is listed as 0, which `kill` would take for its own group.
units_list_processes() {
  processes=''
  hierarchy=/sys/fs/cgroup/systemd
  [ -d $hierarchy ] || hierarchy=/sys/fs/cgroup
  for cgroup in $cgroups; do
    [ -e $hierarchy/cgroup.procs ] || give_up 'the cgroups cannot be read'
    for pid in $(find "$hierarchy$cgroup" -name cgroup.procs -exec cat {} + 2>/dev/null); do
      [ "$pid" = 0 ] || processes="$processes $pid"
    done
  done
}

units_are_running() {
  [ -n "$busy$processes" ]
}

units_start() {
  for unit; do
    units_survey "$unit"
    [ -z "$members" ] || systemctl reset-failed -- $members 2>/dev/null
    [ ! -s "$_stored.triggers" ] || units_restore_triggers
    systemctl start -- "$unit" || give_up "$unit did not start; see journalctl -u $unit"
  done
}

# Starts those that a fence stopped, if they trigger a member. A socket will not listen for a service that runs already.
units_restore_triggers() {
  left=''
  for trigger in $(cat "$_stored.triggers"); do
    triggered=$(systemctl show -p Triggers -- "$trigger")
    case "$members " in
      *" ${triggered#*=} "*) systemctl start -- "$trigger" ;;
      *) left="$left$trigger
" ;;
    esac
  done
  printf %s "$left" >"$_stored.triggers"
}

# units_ask_to_stop [--no-block]
units_ask_to_stop() {
  for trigger in $triggers; do
    grep -qsxF "$trigger" "$_stored.triggers" || printf '%s\n' "$trigger" >>"$_stored.triggers"
  done
  [ -z "$triggers$handlers$members" ] || systemctl stop "$@" -- $triggers $handlers $members
}

# Whatever a unit leaves behind is asked to end too. The guard's timer ends the wait.
units_stop() {
  for unit; do
    units_survey "$unit"
    explain "$unit is still stopping"
    ! units_are_running || units_ask_to_stop
  done
  asked=''
  while units_survey "$@" && units_are_running; do
    explain "${busy:-some of its processes live on}"
    [ -z "$busy" ] || units_ask_to_stop
    for pid in $processes; do
      case "$asked " in *" $pid "*) ;; *) asked="$asked $pid" && kill -s TERM "$pid" && kill -s CONT "$pid" ;; esac
    done
    sleep 0.05
  done
  explain ''
}

# Fails if nothing was running. The stop is queued before the signal, or Restart= would bring the unit back.
units_kill() {
  units_survey "$@"
  units_are_running || return 1
  while units_are_running; do
    explain "${busy:-some of its processes survive SIGKILL}"
    units_ask_to_stop --no-block
    units_list_processes
    [ -z "$processes" ] || kill -s KILL $processes
    # It ends a main process that has left its cgroup.
    [ -z "$busy" ] || systemctl kill --signal=KILL -- $handlers $members 2>/dev/null
    units_survey "$@"
  done
}

# Ends the script unless the last survey is proof.
units_prove() {
  [ -z "$doubt" ] || give_up "$doubt"
}

# A service that has left its units, as for a container or a login session, still has its port.
# The local cloud also runs on macOS, where neither can happen and there is no /proc.
units_prove_ports_closed() {
  [ -e /proc/self ] || return 0
  for port in $_ports; do
    ! find_sockets "$port" everywhere || give_up "the units have stopped, but port $port is still open"
  done
}

# Notes what would keep a fence from holding, or a promotion from working.
units_check() {
  ahead=yes
  units_survey "$@"
  printf '%s\n' "$survey" | grep -E '^(absent|upheld|boots|pulled) ' >>"$_notes"
  :
}

# Notes each probed port that a process outside the units serves.
units_check_ports() {
  units_survey "$@"
  for port in $_ports; do
    find_holders "$port" || continue
    for holder in $holders; do
      case "$processes 1 " in *" $holder "*) continue 2 ;; esac
    done
    [ -n "$holders" ] && unit_of "$holder" || continue
    if [ -n "$busy" ]; then note outside "$port" "$unit"; else note other-unit "$port" "$unit"; fi
  done
}
