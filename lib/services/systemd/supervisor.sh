# shellcheck shell=sh disable=SC2086,SC2154
#
# A warm service may remember that it was active, so once it is dead, systemd must not start it again unasked.
# This comes after helpers.sh. GROUP.unit.PORT names the unit that serves a probed port, and GROUP.held.PORT
# lists what a fence has stopped there.

supervisor_learn() {
  for port in $_ports; do
    if find_holders "$port"; then
      rm -f "$_stored.held.$port"
      if find_supervisor; then
        supervisor_of "$port" && [ "$unit" = "$found" ] || printf '%s\n' "$found" >"$_stored.unit.$port"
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
    unit_of "$holder" && look_at "$unit" && found=$unit || continue
    [ "$main" != "$holder" ] || return 0
    [ "$restart" = no ] || case $(cat "/proc/$main/comm") in sh | dash | bash | *.sh) return 0 ;; esac
  done
  return 1
}

# supervisor_of PORT: sets $unit.
supervisor_of() {
  [ -s "$_stored.unit.$1" ] && read -r unit <"$_stored.unit.$1"
}

# look_at UNIT: sets $main, $restart and $triggers, and fails if the unit is at rest.
look_at() {
  facts=$(systemctl show -p MainPID,Restart,ActiveState,Job,TriggeredBy -- "$1") || give_up 'systemd does not answer'
  main=0 restart=no triggers='' at_rest=1
  IFS='
'
  for fact in $facts; do
    case $fact in
      MainPID=*) main=${fact#*=} ;;
      Restart=*) restart=${fact#*=} ;;
      TriggeredBy=*) triggers=${fact#*=} ;;
      ActiveState=inactive | ActiveState=failed) ;;
      ActiveState=* | Job=[1-9]*) at_rest=0 ;;
    esac
  done
  unset IFS
  return $at_rest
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
  while look_at "$2"; do systemctl kill --signal=KILL -- "$2" 2>/dev/null; done
  explain ''
}

# Before a step-down, which may well succeed on a service that is not there. Outside a fence there is time to let it start.
supervisor_settle() {
  for port in $_ports; do
    while supervisor_of "$port" && ! find_sockets "$port" && look_at "$unit"; do
      explain "$unit is still starting"
      if [ "$_action" = demote ]; then sleep 0.1; else supervisor_hold "$port" "$unit"; fi
    done
  done
  [ ! -s "$_notes.why" ] || explain ''
}

# Before a kill. It prints the main process of each unit, as PORT:PID.
supervisor_mains() {
  for port in $_ports; do
    ! supervisor_of "$port" || { look_at "$unit"; echo "$port:$main"; }
  done
}

# supervisor_after_kill STATUS PORT:PID...: a unit that the kill has spared, such as one that only answers probes, runs on.
supervisor_after_kill() {
  naps=$(($1 == 0 ? 10 : 0))
  shift
  for pair; do
    port=${pair%:*}
    while [ -e "/proc/${pair#*:}" ] && find_sockets "$port"; do
      [ $((naps -= 1)) -ge 0 ] || continue 2
      sleep 0.02
    done
    ! supervisor_of "$port" || supervisor_hold "$port" "$unit"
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
