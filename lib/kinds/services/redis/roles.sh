# shellcheck shell=sh disable=SC2015,SC2034,SC2086,SC2154
#
# Gives Redis its role. This comes after server.sh. GROUP.history holds the replication id in which Understudy last knew
# the server, and the host and port that it was pointed at, unless it has been a primary since.

# A primary that restarts comes back as a replica of nobody. Such a server has nothing to give, so its replicas keep their data.
redis_promote() {
  redis_find
  redis_look && [ -z "$loading" ] || redis_start
  redis_place
  [ "$offset" -ge "${UNDERSTUDY_POSITION:-0}" ] || give_up 'the server has lost data since it was chosen'
  tell REPLICAOF NO ONE
  redis_start_as_replica_of $NOWHERE
  redis_look || give_up 'the server has ended'
  remember history "$id"
}

# An offset means something only within its replication id. Outside the one that Understudy knows, as after a restart,
# this sets $offset to say only whether the server holds any key.
redis_place() {
  known='' followed=''
  [ ! -s "$_stored.history" ] || read -r known followed <"$_stored.history"
  [ "$role" = master ] || case $known in '' | "$id" | "$earlier_id") ;; *) offset=0 ;; esac
  [ "$offset" != 0 ] || [ -z "$keys" ] || offset=1
}

redis_demote() {
  redis_find
  redis_look || { redis_starts_as_replica || redis_start_as_replica_of $NOWHERE; exit; }
  [ "$role" = master ] || exit 0
  redis_start_as_replica_of $NOWHERE
  remember history "$id"
  # Writes wait while the replicas are sent the last of them, and are never answered.
  tell CLIENT PAUSE 5000 WRITE
  tries=100
  while cli CLIENT LIST TYPE replica | grep -q ' events=r*w' && [ $((tries -= 1)) -gt 0 ]; do sleep 0.02; done
  printf '%s\n' MULTI "REPLICAOF $NOWHERE" 'CLIENT KILL TYPE normal' 'CLIENT KILL TYPE pubsub' EXEC 'CLIENT UNPAUSE' | cli
  redis_look || exit 0
  [ "$role" != master ] || give_up 'the server refuses REPLICAOF'
}

redis_kill() {
  redis_find
  redis_starts_as_replica || (redis_start_as_replica_of $NOWHERE)
  find_holders "$_port" || exit 1
  for holder in $holders; do [ "$holder" = 1 ] || kill -s KILL "$holder"; done
  # Its supervisor may start another at once, which is a replica.
  for holder in $holders; do while [ "$holder" != 1 ] && [ -e "/proc/$holder/fd/0" ]; do sleep 0.01; done; done
}

redis_revive() {
  redis_find
  redis_launch
}

redis_restart() {
  redis_find
  redis_start
  redis_demote
}

redis_replicate() {
  redis_find
  redis_look && [ "$role" = master ] || give_up 'the server does not answer as a primary'
  if [ "$UNDERSTUDY_ORDER" = released ]; then
    redis_starts_as_replica || exit 0
    redis_start_as_replica_of
    rm -f "$_stored.history"
    exit
  fi
  redis_check_fit
  redis_start_as_replica_of $NOWHERE
  remember history "$id"
  # By these pings a replica tells an idle primary from one that it has lost.
  tell CONFIG SET repl-ping-replica-period 1
}

# redis_is_in_line [HOST PORT]: whether all that a replica holds is in the active's history. It leaves the replica's facts
# in their variables.
redis_is_in_line() {
  redis_info "$@" && [ "$role" != master ] || give_up 'the server does not answer as a replica'
  own_id=$id own_offset=$offset
  reach_active
  redis_info "$peer_host" "$peer_port" && [ "$role" = master ] || give_up "$active does not answer as a primary; see understudy doctor"
  case $own_id in "$id") limit=$offset ;; "$earlier_id") limit=$((fork - 1)) ;; *) limit=-1 ;; esac
  redis_info "$@" || give_up 'the server has ended'
  [ -z "$keys$loading" ] || [ "$own_offset" -le "$limit" ]
}

# The replicas of a former primary keep calling it, and copy it afresh as soon as it has something to give.
redis_spare_replicas() {
  [ -s "$_stored.history" ] && read -r _ followed <"$_stored.history" && [ -z "$followed" ] || return 0
  for peer in $(other_nodes); do
    tries=25
    while (redis_would_lose_writes "$peer"); do
      [ $((tries -= 1)) -gt 0 ] || give_up "$peer would copy it, and lose writes that $active never had; rejoin $peer first"
      sleep 0.2
    done
  done
}

redis_would_lose_writes() {
  reach "$1"
  redis_ping >/dev/null && redis_info "$peer_host" "$peer_port" && [ -n "$link" ] && [ "$source" != "$NOWHERE" ] || return 1
  # One that is being sent a copy has found a server that has something to give.
  [ -z "$syncing" ] || return 1
  ! (redis_is_in_line "$peer_host" "$peer_port")
}

redis_point() {
  redis_spare_replicas
  redis_start_as_replica_of "$peer_host" "$peer_port"
  # Through the input, so that no process has the password in its arguments.
  secret=$(redis_setting masterauth)
  [ -z "$secret" ] || printf 'CONFIG SET masterauth %s\n' "$(redis_quoted "$secret")" | cli >/dev/null
  tell REPLICAOF "$peer_host" "$peer_port"
  explain "it is still copying from $active"
  misses=0
  until redis_look && [ "$link" = up ] && [ "$quiet" -le 3 ]; do
    [ -n "$syncing$loading" ] && misses=0 || [ $((misses += 1)) -lt 400 ] || give_up "it does not copy from $active; see its log"
    sleep 0.05
  done
  remember history "$id $peer_host $peer_port"
}

# What was only ever copied from an active is set aside and replaced if the ids no longer show where it came from. It stays
# if they show that it is ahead, or if there is no room.
redis_follow() {
  redis_find
  redis_look && redis_check_fit
  [ -s "$_stored.history" ] && read -r _ followed <"$_stored.history" || followed=''
  if ! redis_is_in_line; then
    [ -n "$followed" ] && [ "$limit" = -1 ] && redis_set_aside || { note parted && give_up "it holds writes that $active never had"; }
  fi
  redis_point
}

redis_rejoin() {
  redis_find
  redis_start
  redis_is_in_line || redis_set_aside
  redis_point
}

redis_set_aside() {
  # Otherwise each try that has to wait for a replica would leave another copy.
  redis_spare_replicas
  directory=$(cli CONFIG GET dir | tail -n 1) dump=$(cli CONFIG GET dbfilename | tail -n 1)
  has_room "$directory" $((memory / 1024)) || { note no-room && return 1; }
  explain 'its old data is still being set aside'
  # A replica that may serve nothing stale refuses to save, too.
  stale=$(cli CONFIG GET replica-serve-stale-data | tail -n 1)
  while redis_look; do
    answer=$(printf '%s\n' 'CONFIG SET replica-serve-stale-data yes' BGSAVE "CONFIG SET replica-serve-stale-data $stale" | cli)
    case $answer in *started*) break ;; *progress* | *'child process'*) sleep 0.2 ;; *) give_up 'the server refuses BGSAVE' ;; esac
  done
  while sleep 0.05 && redis_look && [ -n "$saving" ]; do :; done
  aside=$directory/aside-$(date -u +%Y%m%dT%H%M%SZ).rdb
  find_owner "$directory"
  [ -n "$role" ] && [ "$last_save" = ok ] && as_owner cp -p "$directory/$dump" "$aside" && sync || give_up "its old data cannot be saved as $aside"
  note set-aside "$aside"
}
