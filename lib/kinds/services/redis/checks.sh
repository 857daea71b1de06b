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
  (redis_learn && { redis_look || :; }) || { advise unfit "$(cat "$_notes.why")" 'Then run `understudy doctor --fresh`.' && exit; }
  redis_recall
  redis_info || exit 0
  redis_check_fit
  [ ! -s "$_stored.history" ] || redis_starts_as_replica || advise blocker \
    "${unit:-a start} would bring the server up as a primary, and if it came back empty its replicas would copy that" \
    "Put the line \`include \"${config%.conf}.understudy\"\` back in $config."
  [ -z "$unit" ] || ! systemctl show -p ExecStart,ExecStartPost -- "$unit" | grep -qiE '(replica|slave)of' ||
    advise blocker "$unit gives the server a role, whichever node is active" 'Remove replicaof from the unit.'
  directory=$(cli CONFIG GET dir | tail -n 1)
  case $directory in
    /*) advise_of_copies_aside "$directory"/aside-*.rdb ;;
    *) advise unfit 'the server refuses CONFIG' 'Allow its default user CONFIG, CLIENT and REPLICAOF.' ;;
  esac
  [ "$(cli CONFIG GET replica-read-only | tail -n 1)" != no ] || advise blocker 'a replica takes writes' 'Set `replica-read-only yes`.'
  for peer in $(other_nodes); do redis_check_login "$peer" & done
  wait
}

redis_check_fit() {
  object_to_rivals redis-sentinel valkey-sentinel redis6-sentinel
  case $version in [1-5].* | 6.[01].*) object 'Redis is older than version 6.2' 'Upgrade it.' ;; esac
  [ -z "$cluster" ] || object 'the server is in cluster mode, which fails over by itself' 'Remove the group.'
}

# A peer that is down has an alarm of its own.
redis_check_login() {
  reach "$1"
  [ -z "$password" ] || export REDISCLI_AUTH="$password"
  case $(timeout 2 "$flavour-cli" -h "$peer_host" -p "$peer_port" PING 2>&1) in
    *NOAUTH* | *WRONGPASS* | *DENIED*) advise blocker "the server could not log in to $1" 'Give every node the same `requirepass`.' ;;
  esac
}
