# shellcheck shell=sh disable=SC2015,SC2034,SC2086,SC2154
#
# Rewinds or copies a node that cannot follow the active. This comes after standby.sh. It keeps these files:
#
#   GROUP.rewriting    its data is being replaced, and is not to be trusted
#   GROUP.config       its own settings, meanwhile
#   GROUP.outside      its WAL directory and tablespaces, where those are links

# Does the least that will do: points the node, rewinds it, or copies the active's data afresh.
pg_rejoin() {
  pg_find
  relation=unrelated
  if pg_has_data && [ ! -e "$_stored.rewriting" ] && pg_start; then
    pg_learn_login
    pg_meet_active
    pg_stop_streaming
    # What a former primary kept for its clients, nobody will now ask it for.
    sql 'SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE NOT active' >/dev/null
    pg_relate
    [ $relation != in-line ] || ! pg_point || exit 0
  fi
  pg_meet_active
  pg_keep_stopped
  if [ ! -e "$_stored.rewriting" ]; then
    [ $relation = in-line ] || pg_set_aside
    pg_save_config
    write_file_as_root "$_stored.rewriting"
  fi
  { [ $relation = parted ] && pg_rewind && pg_resume; } || { pg_copy && pg_resume; } || exit 2
}

# PostgreSQL refuses to start in a directory with this mode, whoever asks it to, and the mode alone lets nobody in.
pg_keep_stopped() {
  as_owner chmod o+w "$data" || give_up "$data cannot be changed"
  pg_stop
}

write_file_as_root() (
  owner=''
  write_file "$1" ''
)

pg_set_aside() {
  pg_has_data || return 0
  aside=$data.aside-$(date -u +%Y%m%dT%H%M%SZ)
  rm -rf "$data.copying"
  has_room "${data%/*}" "$(as_owner du -skL "$data" | cut -f 1)" || { note no-room && return; }
  explain 'its old data is still being set aside'
  mkdir -m 700 "$data.copying" && { [ -z "$owner" ] || chown -h "$owner" "$data.copying"; } &&
    as_owner cp -RLp "$data/." "$data.copying" && as_owner chmod o-w "$data.copying" && mv "$data.copying" "$aside" && sync || give_up "its old data cannot be copied to $aside"
  note set-aside "$aside"
}

# A rewind and a copy bring the active's settings, and a node that has been one of the group keeps its own.
pg_save_config() {
  if pg_has_data && { [ $relation != unrelated ] || grep -qs "^$their_system " "$_stored.history"; }; then
    as_owner sh -c 'cd "$1" && tar -cf - $(ls -d ./*.conf conf.d server.crt server.key 2>/dev/null)' sh "$data" >"$_stored.config" ||
      give_up 'its settings cannot be saved'
  else
    rm -f "$_stored.config"
  fi
}

pg_rewind() {
  # Before version 16, pg_rewind takes both servers' timelines from their last checkpoints.
  pg pg_controldata -D "$data" | grep -q "^Latest checkpoint's TimeLineID: *$timeline\$" || return
  explain "it waits for a checkpoint on $active"
  while :; do
    checkpointed=$(upstream 'SELECT timeline_id FROM pg_catalog.pg_control_checkpoint()' dbname=postgres) || return 1
    [ "$checkpointed" -lt "$their_timeline" ] && sleep 0.2 || break
  done
  explain 'it is still being rewound'
  pg pg_rewind --no-ensure-shutdown -D "$data" --source-server "$login $PG_KEEPALIVE dbname=postgres" && way=rewound
}

pg_copy() {
  pg_meet_active
  pg_keep_stopped
  as_owner find "$data/pg_wal" "$data/pg_tblspc" -maxdepth 1 -type l 2>/dev/null | grep -v '/pg_wal/' | while read -r link; do
    printf '%s %s\n' "${link##*/}" "$(readlink -f "$link")"
  done >>"$_stored.outside"
  set --
  while read -r name place; do
    [ "$name" != pg_wal ] || set -- --waldir "$place"
    as_owner find "$place/" -mindepth 1 -delete
  done <"$_stored.outside"
  as_owner find "$data/" -mindepth 1 -delete
  explain "it is still being copied from $active"
  pg pg_basebackup -w -c fast -D "$data" -d "$login $PG_KEEPALIVE" "$@" || give_up "copying from $active failed"
  rm -f "$_stored.outside"
  way='copied afresh'
}

pg_resume() {
  if [ -s "$_stored.config" ]; then
    as_owner tar -C "$data" -xpf - <"$_stored.config"
  elif [ -e "$data/understudy-config.tar" ]; then
    as_owner tar -C / -xpf "$data/understudy-config.tar" --no-overwrite-dir --backup=numbered
  fi || give_up 'its settings cannot be put in place'
  pg_set_upstream
  pg_start || return
  rm -f "$_stored.rewriting" "$_stored.config" "$_stored.promoted"
  note rebuilt "$way"
  pg_catch_up
}
