# shellcheck shell=sh disable=SC2086,SC2154
#
# A warm service may remember that it was active, so once it is dead, systemd must not start it again unasked.
# This comes after helpers.sh. GROUP.unit.PORT names the unit that serves a probed port, its main process and the
# listener, and GROUP.held.PORT lists what a fence has stopped there.

supervisor_learn() {
  for port in $_ports; do
    # While systemd alone listens, the service is waiting to be started by its socket.
    if find_holders "$port" && [ "$holders" != 1 ]; then
      rm -f "$_stored.held.$port"
      if find_supervisor; then
        supervisor_of "$port" && [ "$unit $known $listener" = "$found" ] || printf '%s\n' "$found" >"$_stored.unit.$port"
      else
        rm -f "$_stored.unit.$port"
      fi
    fi
    supervisor_of "$port" || continue
    if [ -e "$_stored.held.$port" ]; then note held "$unit"; else note supervised "$unit"; fi
  done
}

# Sets $found. Only a unit that exists to run the service will do: not Docker's, nor the SSM agent's.
find_supervisor() {
  for holder in $holders; do
    unit_of "$holder" && look_at "$unit" && found="$unit $process $holder" || continue
    case $unit in *docker* | containerd.service) continue ;; esac
    [ "$main" != "$holder" ] || return 0
    [ "$restart" = no ] || case $(cat "/proc/$main/comm") in sh | dash | bash | *.sh) return 0 ;; esac
  done
  return 1
}

# supervisor_of PORT: sets $unit, and $known and $listener to its processes when it was last seen to serve.
supervisor_of() {
  [ -s "$_stored.unit.$1" ] && read -r unit known listener <"$_stored.unit.$1"
}

# look_at UNIT: sets $state, $main, $process, $restart and $triggers, and fails if the unit is at rest.
look_at() {
  facts=$(timeout 2 systemctl show -p MainPID,Restart,ActiveState,Job,TriggeredBy -- "$1") || give_up 'systemd does not answer'
  state='' main=0 restart=no triggers='' job=''
  IFS='
'
  for fact in $facts; do
    case $fact in
      ActiveState=*) state=${fact#*=} ;;
      MainPID=*) main=${fact#*=} ;;
      Restart=*) restart=${fact#*=} ;;
      TriggeredBy=*) triggers=${fact#*=} ;;
      Job=[1-9]*) job=yes ;;
    esac
  done
  unset IFS
  read -r process </proc/sys/kernel/random/boot_id
  process=$process/$main
  case $state$job in inactive | failed) return 1 ;; esac
}

# Whether $unit is about to start the service, or is starting it. A unit may open some of its ports in one role only.
is_about_to_serve() {
  if ! look_at "$unit"; then
    for trigger in $triggers; do ! look_at "$trigger" || return 0; done
    return 1
  fi
  case $state$job in active | reloading*) ;; *) return 0 ;; esac
  [ "$process" != "$known" ] && ! has_open_port
}

has_open_port() {
  for other in $_ports; do
    ! { grep -qsF "$unit " "$_stored.unit.$other" && find_sockets "$other"; } || return 0
  done
  return 1
}

# supervisor_hold PORT UNIT: the stop is queued before the signal, or Restart= would bring the unit back.
supervisor_hold() {
  look_at "$2"
  held=''
  for one in $triggers "$2"; do ! look_at "$one" || held="$held $one"; done
  [ -n "$held" ] || return 0
  printf '%s\n' "$held" >>"$_stored.held.$1"
  note held "$2"
  explain "$2 does not stop"
  systemctl stop --no-block -- $held || exit 2
  for one in $held; do
    while look_at "$one"; do systemctl kill --signal=KILL -- "$2" 2>/dev/null; done
  done
  explain ''
}

# Comes before the `demote` command, which may well succeed on a service that is not there yet.
# A fence cancels such a start. A gentle demotion waits for it, and then has the service step down.
supervisor_settle() {
  for port in $_ports; do
    while supervisor_of "$port" && is_about_to_serve; do
      explain "$unit is still starting"
      if [ "$_action" = demote ]; then sleep 0.1; else supervisor_hold "$port" "$unit"; fi
    done
    # A shell that has outlived the service may be about to start it again.
    ! supervisor_of "$port" || [ -e "/proc/$listener" ] || has_open_port || supervisor_hold "$port" "$unit"
  done
  [ ! -s "$_notes.why" ] || explain ''
}

# supervisor_lost PID: stores PID in place of a listener that has ended. After a `demote` that has worked it is empty, since
# that is no crash. Before a `promote` it is 0, which no process has, so that a closed port is a crash again.
supervisor_lost() {
  for port in $_ports; do
    ! supervisor_of "$port" || [ -e "/proc/${listener:-0}" ] || echo "$unit $known $1" >"$_stored.unit.$port" || :
  done
}

# Comes before the `kill` command. It prints the main process of each unit, as PORT:PID.
supervisor_mains() {
  for port in $_ports; do
    ! supervisor_of "$port" || { look_at "$unit"; echo "$port:$main"; }
  done
}

# supervisor_after_kill STATUS PORT:PID...: a unit that still has a port open, such as one that only answers probes,
# runs on. It may just be slow to die, so the controller is told, and asks again once the service has gone.
supervisor_after_kill() {
  naps=$(($1 == 0 ? 10 : 0))
  shift
  for pair; do
    port=${pair%:*}
    supervisor_of "$port" || continue
    while [ -e "/proc/${pair#*:}" ] && [ $((naps -= 1)) -ge 0 ]; do sleep 0.02; done
    if [ ! -e "/proc/${pair#*:}" ] || ! has_open_port || is_about_to_serve; then
      supervisor_hold "$port" "$unit"
    else
      note spared "$unit"
    fi
  done
}

# Once the service has been made a standby, what a fence stopped may run again.
supervisor_release() {
  for port in $_ports; do
    [ -e "$_stored.held.$port" ] || continue
    find_sockets "$port" || systemctl start -- $(cat "$_stored.held.$port") || exit
    rm -f "$_stored.held.$port"
  done
}
