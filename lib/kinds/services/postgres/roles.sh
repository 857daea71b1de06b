# shellcheck shell=sh disable=SC2015,SC2034,SC2086,SC2154
#
# Gives PostgreSQL its role, and tells a primary whom to wait for. This comes after server.sh. It keeps these files:
#
#   GROUP.promoting    a promotion has been asked for, and may yet happen
#   GROUP.promoted     the server has been a primary since it last followed one
#   GROUP.history      the system identifier and the timeline in which Understudy last knew it

PG_HAS_TARGET="EXISTS (SELECT FROM pg_settings WHERE name ~ '^recovery_target(_time|_xid|_lsn|_name)?\$' AND setting <> '')"

# It leaves synchronous_standby_names alone, so an old primary that is promoted again still waits for its standby.
pg_promote() {
  pg_find
  [ ! -e "$_stored.rewriting" ] || give_up 'its data is half replaced'
  pg_start || exit 2
  true >"$_stored.promoted" && true >"$_stored.promoting" || give_up "$_stored.promoting cannot be written"
  explain 'PostgreSQL is still replaying what it has received'
  # PostgreSQL's own wait looks only ten times a second. A conflict with the replay may end the session.
  until answer=$(sql "DO \$\$ BEGIN
    IF pg_is_in_recovery() AND $PG_HAS_TARGET THEN RAISE 'has a target'; END IF;
    IF pg_is_in_recovery() THEN PERFORM pg_promote(false); END IF;
    WHILE pg_is_in_recovery() LOOP PERFORM pg_sleep(0.002); END LOOP;
  END \$\$" 2>&1); do
    case $answer in *'has a target'*) give_up 'it has a recovery target, and would drop what comes after that' ;; esac
    pg_has_postmaster || give_up 'PostgreSQL ended during its promotion'
    sleep 0.05
  done
  pg_start_as_standby_next
  rm -f "$_stored.promoting" "$_stored.upstream"
  # When it is next a standby, its position must show what it wrote itself, so it may stream from nobody.
  pg_learn_login
  pg_set "primary_conninfo = ''"
}

pg_demote() {
  pg_find
  (pg_start_as_standby_next)
  pg_has_postmaster || { pg_end_processes && exit; }
  is_standby=$(sql 'SELECT pg_is_in_recovery()')
  [ "$is_standby" != t ] || [ -e "$_stored.promoting" ] || exit 0
  if [ "$_action" = fence ]; then
    # One that is recovering from a crash has nothing more to send.
    if [ -n "$is_standby" ] || [ "$status" = stopping ]; then pg_stop; else pg_end_processes; fi
  else
    # Clients are served during this checkpoint, and it leaves little for the last one to write.
    [ "$is_standby" != f ] || sql CHECKPOINT
    pg_stop
    # A promotion that was under way has removed the file, and this puts it back.
    pg_start || :
  fi
  pg_start_as_standby_next
}

pg_kill() {
  pg_find
  pg_is_running || exit 1
  pg_end_processes
  (pg_start_as_standby_next) || :
}

pg_revive() {
  pg_find
  [ ! -e "$_stored.rewriting" ] || { note too-far-behind && give_up 'its data is half replaced'; }
  ! pg_has_data || pg_is_running || pg_raise_limits
  pg_launch
}

pg_restart() {
  pg_find
  ! pg_has_postmaster || holds 'pg_is_in_recovery()' || pg_stop
  pg_revive
  pg_start || exit 2
}

pg_replicate() {
  pg_find
  facts=$(sql "SELECT system_identifier, ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int, timeline_id
    FROM pg_control_system(), pg_control_checkpoint()") || give_up 'PostgreSQL does not answer as a primary'
  read -r system timeline checkpointed <<END
$facts
END
  if [ "$UNDERSTUDY_ORDER" = released ]; then
    [ -s "$_stored.history" ] || exit 0
    pg_wait_for ''
    as_owner rm -f "$data/standby.signal" && rm -f "$_stored.history"
    exit
  fi
  if [ -s "$_stored.history" ] || [ -n "$UNDERSTUDY_KEPT" ]; then
    [ "$UNDERSTUDY_ORDER" = paired ] || pg_wait_for ''
  else
    pg_check_fit
    # A primary that was synchronous stays so while its standbys are renamed.
    if holds "$_synchronous AND bool_or(sync_state IN ('sync', 'quorum')) FROM pg_stat_replication"; then pg_wait_for '*'; else pg_wait_for ''; fi
  fi
  pg_forget_targets
  pg_start_as_standby_next
  remember history "$system $timeline"
  pg_learn_login
  pg_set "primary_conninfo = ''"
  pg_keep_wal
  pg_reload
  pg_keep_config
  [ "$UNDERSTUDY_ORDER" != paired ] || pg_pair
  pg_allow_rewinds
  # Until a checkpoint, pg_rewind would take the primary to be in its old timeline.
  [ "$checkpointed" = "$timeline" ] || { sql CHECKPOINT >/dev/null 2>&1 & }
}

# A primary ignores what is left of a restore to a point in time, but would obey it when it next starts as a standby.
pg_forget_targets() {
  pg_set "recovery_target = ''" "recovery_target_time = ''" "recovery_target_xid = ''" "recovery_target_lsn = ''" "recovery_target_name = ''"
}

# pg_wait_for NAME: returns once every process of the server has been told.
pg_wait_for() {
  pg_set "synchronous_standby_names = '$1'"
  [ -z "$1" ] || holds "current_setting('synchronous_commit') IN ('on', 'remote_apply')" || pg_set 'synchronous_commit = on'
  pg_reload
  pg_await 100 "current_setting('synchronous_standby_names') = '$1'" ||
    give_up 'PostgreSQL does not take its new settings; see its log for a mistake in its files'
}

# pg_await TRIES CONDITION
pg_await() {
  tries=$1
  until holds "$2"; do
    [ $((tries -= 1)) -gt 0 ] || return 1
    sleep 0.05
  done
}

pg_pair() {
  new=$UNDERSTUDY_STANDBY kept=$UNDERSTUDY_KEPT
  # An earlier order may have listed a third standby, which may be gone, or may yet confirm commits in this one's place.
  [ -z "$kept" ] || pg_list "$kept" 0 "\"understudy-$kept\""
  its="FROM pg_stat_replication WHERE application_name = 'understudy-$new'"
  if ! holds "bool_or(state = 'streaming') $its"; then
    # Commits may be waiting for a standby that is gone, and must not wait for one that is catching up.
    [ -n "$kept" ] || pg_wait_for ''
    explain "$new is still catching up"
    until holds "bool_or(state = 'streaming') $its"; do
      pg_await 40 "count(*) > 0 $its" || give_up "$new does not stream from it"
      sleep 0.1
    done
  fi
  # A machine that was made from the standby's disk has its name, and would confirm commits in its place.
  pg_await 20 "count(*) = 1 $its" || give_up "another server streams under the name of $new"
  if [ -z "$kept" ]; then
    pg_list "$new" 0 "\"understudy-$new\""
    # Commits begin to wait only once the checkpointer has read the setting, and nothing else shows that it has.
    explain 'its checkpoint is taking long'
    sql CHECKPOINT || give_up 'its checkpoint failed'
  elif [ "$kept" != "$new" ]; then
    pg_list "$new" 2 "2 (\"understudy-$new\",\"understudy-$kept\")"
  fi
  written=$(sql 'SELECT pg_current_wal_flush_lsn()') &&
    pg_await 200 "bool_or(sync_state = 'sync' AND flush_lsn >= '$written') $its" ||
    give_up "$new does not confirm what it is sent"
}

# pg_list FIRST PRIORITY NAMES: returns once the other standbys' senders have read the list, which their priority shows.
pg_list() {
  pg_wait_for "$3"
  pg_await 100 "count(*) = 0 FROM pg_stat_replication WHERE sync_priority NOT IN (0, $2) AND application_name <> 'understudy-$1'" ||
    give_up 'its new standby list has no effect'
}

# A login for replication can read every file already, so this gives it nothing more.
pg_allow_rewinds() {
  sql "SET synchronous_commit = local; DO \$\$ DECLARE pair record; BEGIN
    FOR pair IN SELECT DISTINCT usename, reader::regprocedure FROM pg_stat_replication, unnest(ARRAY[
        'pg_ls_dir(text,boolean,boolean)', 'pg_stat_file(text,boolean)', 'pg_read_binary_file(text)',
        'pg_read_binary_file(text,bigint,bigint,boolean)']) reader
      WHERE application_name LIKE 'understudy-%' AND NOT has_function_privilege(usename, reader, 'EXECUTE')
    LOOP EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %I', pair.reader, pair.usename); END LOOP;
  END \$\$"
}

# Debian keeps the settings outside the data directory. A copy inside it reaches a blank node along with the data.
pg_keep_config() {
  config=$(sql 'SHOW config_file') && config=${config%/*} || return 0
  [ "$config" -ef "$data" ] || as_owner sh -c 'umask 077; tar -C / -cf "$2.new" "${1#/}" && mv -f "$2.new" "$2"' \
    sh "$config" "$data/understudy-config.tar"
}
