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
  pg_list_outside
  if pg_has_data && [ ! -e "$_stored.rewriting" ] && pg_start; then
    pg_learn_login
    pg_meet_active
    if holds "$PG_HAS_TARGET"; then pg_forget_targets && pg_stop && pg_start || exit 2; fi
    pg_check_fit
    pg_stop_streaming
    # What a former primary kept for its clients, nobody will now ask it for.
    sql 'SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE NOT active' >/dev/null
    pg_relate
    [ $relation != in-line ] || ! pg_point || exit 0
  fi
  pg_meet_active
  pg_keep_stopped
  [ -e "$_stored.rewriting" ] || [ $relation = in-line ] || pg_set_aside
  { [ $relation = parted ] && pg_rewind && pg_resume; } || { pg_copy && pg_resume; } || exit 2
}

pg_begin_rewrite() {
  [ -e "$_stored.rewriting" ] || { pg_save_config && (owner='' && write_file "$_stored.rewriting" ''); } || exit 2
}

# A link that leads nowhere is a volume that is not mounted, and the data may well be there.
pg_list_outside() {
  [ -e "$_stored.rewriting" ] || true >"$_stored.outside"
  for link in "$data/pg_wal" "$data"/pg_tblspc/*; do
    [ -L "$link" ] || continue
    place=$(cd "$link" 2>/dev/null && pwd -P) || give_up "$link leads nowhere; mount its volume"
    printf '%s %s\n' "${link##*/}" "$place" >>"$_stored.outside"
  done
}

# PostgreSQL refuses to start in a directory with this mode, whoever asks it to, and the mode alone lets nobody in.
pg_keep_stopped() {
  as_owner chmod o+w "$data" || give_up "$data cannot be changed"
  pg_stop
}

pg_set_aside() {
  pg_has_data || return 0
  aside=$data.aside-$(date -u +%Y%m%dT%H%M%SZ) parent=$(dirname "$data")
  if as_owner test -w "$parent"; then beside=as_owner; else beside=''; fi
  $beside rm -rf "$data.copying"
  has_room "$parent" "$(as_owner du -skL "$data" | cut -f 1)" || { note no-room && return; }
  explain 'its old data is still being set aside'
  $beside mkdir -m 700 "$data.copying" && { [ -n "$beside" ] || chown "$owner" "$data.copying"; } &&
    as_owner cp -RLp "$data/." "$data.copying" && as_owner chmod o-w "$data.copying" && $beside mv "$data.copying" "$aside" && sync ||
    give_up "its old data cannot be copied to $aside"
  note set-aside "$aside"
}

# A rewind and a copy bring the active's settings and certificates, and a node whose data has been the group's keeps its own.
pg_save_config() {
  if pg_has_data && { [ $relation != unrelated ] || grep -qs "^$their_system " "$_stored.history"; } &&
    pg pg_controldata -D "$data" | grep -q " $their_system\$"; then
    as_owner sh -c 'cd "$1" && set -- && for name in *; do
      case $name in
        *.conf) ;;
        base | global | log* | pg_* | PG_VERSION | postmaster.* | backup_* | tablespace_map* | *.signal | current_logfiles | understudy-* | *.log | core*) continue ;;
      esac
      set -- "$@" "./$name"
    done && tar -cf - "$@"' sh "$data" >"$_stored.config" ||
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
  pg_begin_rewrite
  explain 'it is still being rewound'
  pg pg_rewind --no-ensure-shutdown -D "$data" --source-server "$login $PG_KEEPALIVE dbname=postgres" && way=rewound
}

pg_copy() {
  pg_meet_active
  case $login in *"$data/"*) give_up "its replication login uses a file in $data, which a copy would delete; move that file" ;; esac
  pg_keep_stopped
  pg_begin_rewrite
  # An interrupted copy leaves files in the active's tablespaces too, which this node may not have had.
  upstream 'SELECT pg_catalog.pg_tablespace_location(oid) FROM pg_catalog.pg_tablespace' dbname=postgres 2>/dev/null | while read -r place; do
    [ ! -d "$place" ] || [ -n "$(ls -A "$place")" ] || printf 'new %s\n' "$place"
  done >>"$_stored.outside"
  version=$(pg pg_ctl --version | sed 's/[^0-9]*\([0-9]*\).*/\1/')
  set --
  while read -r name place; do
    if [ "$name" = pg_wal ]; then
      set -- --waldir "$place"
      as_owner find "${place:?}/" -mindepth 1 -delete
    else
      as_owner find "${place:?}/" -mindepth 1 -maxdepth 1 -name "PG_${version}_*" -exec rm -rf {} +
    fi
  done <"$_stored.outside"
  as_owner find "${data:?}/" -mindepth 1 -delete
  explain "it is still being copied from $active"
  pg pg_basebackup -w -c fast -D "$data" -d "$login $PG_KEEPALIVE" "$@" || give_up "copying from $active failed"
  way='copied afresh'
}

pg_resume() {
  if [ -s "$_stored.config" ]; then
    as_owner tar -C "$data" -xpf - <"$_stored.config"
  elif [ -e "$data/understudy-config.tar" ]; then
    as_owner tar -C / -xpf "$data/understudy-config.tar" --no-overwrite-dir --backup=numbered
  fi || give_up 'its settings cannot be put in place'
  pg_forget_targets
  pg_set_upstream
  pg_start || return
  rm -f "$_stored.rewriting" "$_stored.config" "$_stored.promoted"
  note rebuilt "$way"
  pg_catch_up
}
