#!/bin/sh
# A systemctl whose units are files in the working directory: UNIT.state and UNIT.enabled, and the
# faults UNIT.broken (cannot start), UNIT.hung (stops only when killed) and UNIT.immortal.
# Every unit has Restart=always and RestartSec=0.
for unit; do :; done
[ ! -e no-bus ] || { echo 'Failed to connect to bus' >&2 && exit 1; }
state=$(cat "$unit.state" 2>/dev/null || echo inactive)
become() { [ -e "$unit.immortal" ] || echo "$1" >"$unit.state"; }

case $1 in
  start)
    [ "$state" != failed ] || { echo 'Start request repeated too quickly' >&2 && exit 1; }
    [ ! -e "$unit.broken" ] || { become failed && echo "Job for $unit failed" >&2 && exit 1; }
    printf 'start %s\n' "$unit" >>ran && become active
    ;;
  stop)
    printf 'stop %s\n' "$unit" >>ran
    case $state in inactive | failed) exit 0 ;; esac
    if [ -e "$unit.hung" ]; then become deactivating; else become inactive; fi
    ;;
  kill)
    case $state in
      inactive | failed) exit 1 ;;
      deactivating) become failed ;;
      *) become active ;;
    esac
    ;;
  reset-failed) [ "$state" = failed ] && become inactive ;;
  is-active) echo "$state" && [ "$state" = active ] || exit 3 ;;
  is-enabled) cat "$unit.enabled" 2>/dev/null || { echo disabled && exit 1; } ;;
  *) exit 64 ;;
esac
