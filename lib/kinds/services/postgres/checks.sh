# shellcheck shell=sh disable=SC2015,SC2034,SC2086,SC2154
#
# Answers the watchers' probes, and tells `doctor` what a failover would lack. This comes after rejoin.sh.

# pg_ask EXPRESSION: sets $answer, or ends the check.
pg_ask() {
  # A login may bring a warning, which is no part of the answer.
  answer=$(sql "SELECT $1" 2>"$_notes.why") && return
  pg_is_running || exit 3
  give_up "PostgreSQL does not answer on its socket: $(grep -m 1 -E 'rror|ERROR|FATAL' "$_notes.why")"
}

pg_role() {
  pg_find
  pg_ask 'NOT pg_is_in_recovery()'
  [ "$answer" = t ]
}

pg_ready() {
  pg_find
  [ ! -e "$_stored.rewriting" ] && pg_readiness || exit 1
  pg_ask "$is_ready FROM pg_stat_wal_receiver"
  [ "$answer" = t ]
}

pg_position() {
  pg_find
  [ ! -e "$_stored.rewriting" ] || exit 1
  [ -s "$_stored.history" ] && read -r system _ <"$_stored.history" || system=system_identifier
  pg_ask "CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_flush_lsn()
    WHEN $PG_KNOWS_ITS_END THEN $PG_RECEIVED
    END - '0/0' FROM pg_control_system() WHERE system_identifier = $system"
  [ -n "$answer" ] && echo "$answer"
}

pg_check() {
  (pg_learn) || { note not-found postgres "$(cat "$_notes.why")" && exit; }
  pg_recall
  note_copies_aside "$data".aside-*
  pg_has_data || [ -e "$_stored.rewriting" ] || note blank
  pg_has_postmaster && [ "$status" = ready ] || exit 0
  sql 'SELECT' >/dev/null || { note pg-socket && exit; }
  pg_check_fit
  pg_check_settings
  [ -z "$(find "$data/base" -name '*_init' | head -n 1)" ] || note pg-unlogged
  for twin in $(sql "SELECT substr(application_name, 12) FROM pg_stat_replication WHERE application_name ~ '^understudy-[\\w-]+\$'
    GROUP BY 1 HAVING count(DISTINCT client_addr) > 1"); do note twin "$twin"; done
  pg_check_start
  [ ! -s "$_stored.history" ] || holds 'pg_is_in_recovery()' || pg_keep_config
  pg_note_login
  # Understudy moves such a password to where the programs find it, when it first points the standby.
  ! holds "current_setting('primary_conninfo') ~ 'password\\s*='" || exit 0
  for peer in $(other_nodes); do pg_check_login "$peer" & done
  wait
}

pg_check_fit() {
  object_to_rivals patroni repmgrd
  unfit=$(sql "SELECT CASE WHEN current_setting('server_version_num')::int < 130000 THEN 'version'
    WHEN pg_is_in_recovery() AND $PG_HAS_TARGET THEN 'target'
    WHEN current_setting('sync_replication_slots', true) = 'on' OR current_setting('synchronized_standby_slots', true) <> '' THEN 'failover-slots' END")
  [ -z "$unfit" ] || object "pg-$unfit"
}

pg_check_start() {
  [ -e "$data/standby.signal" ] || [ ! -s "$_stored.history" ] || note pg-signal
  [ -z "$unit" ] || ! systemctl show -p ExecStartPre,ExecStart,ExecStartPost,ExecStopPost -- "$unit" | grep -qE 'promote|standby\.signal' ||
    note pg-unit "$unit"
}

pg_check_settings() {
  for finding in $(sql "SELECT name FROM (VALUES
    ('hints', current_setting('wal_log_hints') = 'off' AND current_setting('data_checksums') = 'off' OR current_setting('full_page_writes') = 'off'),
    ('standby', current_setting('hot_standby') = 'off' OR current_setting('max_wal_senders') = '0'),
    ('listen', current_setting('listen_addresses') IN ('', 'localhost')),
    ('fsync', current_setting('fsync') = 'off'),
    ('delay', current_setting('recovery_min_apply_delay') <> '0'),
    ('slots', current_setting('max_slot_wal_keep_size', true) = '-1' AND EXISTS (SELECT FROM pg_replication_slots WHERE NOT active)),
    ('commits', $_synchronous AND EXISTS (SELECT FROM pg_db_role_setting, unnest(setconfig) one WHERE one ~* '^synchronous_commit=(of|lo|f|n|0)'))
  ) finding (name, applies) WHERE applies"); do note "pg-$finding"; done
}

# A peer that is down has an alarm of its own.
pg_check_login() {
  reach "$1"
  pg_aim
  pg pg_isready -q -t 1 -h "$peer_host" -p "$peer_port" -U understudy || return 0
  upstream IDENTIFY_SYSTEM >/dev/null || { note pg-login "$1" && return; }
  upstream SELECT dbname=postgres >/dev/null || note pg-rewind-login "$1"
}
