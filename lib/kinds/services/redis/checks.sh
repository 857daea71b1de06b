# shellcheck shell=sh disable=SC2015,SC2034,SC2086,SC2154
#
# Answers the watchers' probes, and tells `doctor` what a failover would lack. This comes after roles.sh.

redis_ask() {
  redis_find
  redis_look || exit 3
  redis_place
}

redis_role() {
  redis_ask
  [ "$role" = master ]
}

redis_ready() {
  redis_ask
  [ "$link $id $source" = "up $known $followed" ] && [ "$quiet" -le 3 ]
}

redis_position() {
  redis_ask
  [ -z "$loading" ] && echo "$offset"
}

redis_check() {
  (redis_learn && { redis_look || :; }) || { note not-found redis "$(cat "$_notes.why")" && exit; }
  redis_recall
  redis_info || exit 0
  redis_check_fit
  [ ! -s "$_stored.history" ] || redis_starts_as_replica || note redis-include "${unit:-none}" "$config"
  [ -z "$unit" ] || ! systemctl show -p ExecStart,ExecStartPost -- "$unit" | grep -qiE '(replica|slave)of' || note redis-unit "$unit"
  directory=$(cli CONFIG GET dir | tail -n 1)
  case $directory in
    /*) note_copies_aside "$directory"/aside-*.rdb ;;
    *) note redis-config ;;
  esac
  [ "$(cli CONFIG GET replica-read-only | tail -n 1)" != no ] || note redis-writable
  for peer in $(other_nodes); do redis_check_login "$peer" & done
  wait
}

redis_check_fit() {
  object_to_rivals redis-sentinel valkey-sentinel redis6-sentinel
  case $version in [1-5].* | 6.[01].*) object redis-version ;; esac
  [ -z "$cluster" ] || object redis-cluster
}

# A peer that is down has an alarm of its own.
redis_check_login() {
  reach "$1"
  case $(redis_ping) in
    *NOAUTH* | *WRONGPASS* | *DENIED*) note redis-login "$1" ;;
  esac
}
