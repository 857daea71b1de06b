#!/bin/sh
# The part of systemctl that a node of the local cloud needs. The group's last unit is its `local.boot`, as is
# any unit in a group that lists none. The units before the last only remember whether they were started.

verb='' units='' signal=TERM
for word; do
  case $word in
    --signal=*) signal=${word#*=} ;;
    -*) ;;
    *) if [ -z "$verb" ]; then verb=$word; else units="$units $word"; fi ;;
  esac
done

# act VERB UNIT
act() {
  case " $UNDERSTUDY_LOCAL_UNITS " in
    '  ' | *" $2 ") "$UNDERSTUDY_LOCAL_NODEJS" "$UNDERSTUDY_LOCAL_UNIT_PROGRAM" "$1" "$signal" "$2" ;;
    *" $2 "*)
      started=$UNDERSTUDY_RUN_DIR/unit.$2
      case $1 in
        start) true >"$started" ;;
        is-active) [ -e "$started" ] ;;
        *) rm -f "$started" ;;
      esac
      ;;
    *) [ "$1" != is-active ] && echo "Unit $2 not found." >&2 && exit 5 ;;
  esac
}

status=0
for unit in $units; do
  case $verb in
    start | stop | kill) act "$verb" "$unit" || status=1 ;;
    restart) act stop "$unit" && act start "$unit" || status=1 ;;
    is-active) if act is-active "$unit"; then echo active; else echo inactive && status=3; fi ;;
    is-enabled) echo disabled && status=1 ;;
    reset-failed) ;;
    *) echo "The local cloud's systemctl does not know $verb." >&2 && exit 1 ;;
  esac
done
exit $status
