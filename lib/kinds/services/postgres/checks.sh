# shellcheck shell=sh disable=SC2015,SC2034,SC2086,SC2154
#
# Answers the watchers' probes, and tells `doctor` what a failover would lack. This comes after rejoin.sh.

# pg_ask EXPRESSION: sets $answer, or ends the check.
pg_ask() {
  answer=$(sql "SELECT $1" 2>&1) && return
  pg_is_running || exit 3
  give_up "PostgreSQL does not answer on its socket: ${answer#*: error: }"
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

# A standby that has just started does not know how much it has until it has replayed it.
pg_position() {
  pg_find
  [ ! -e "$_stored.rewriting" ] || exit 1
  [ -s "$_stored.history" ] && read -r system _ <"$_stored.history" || system=system_identifier
  pg_ask "CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_flush_lsn()
    WHEN pg_last_wal_receive_lsn() IS NOT NULL OR $PG_IS_REPLAYED THEN $PG_RECEIVED
    END - '0/0' FROM pg_control_system() WHERE system_identifier = $system"
  [ -n "$answer" ] && echo "$answer"
}

pg_check() {
  (pg_learn) || { advise unfit "$(cat "$_notes.why")" 'Then run `understudy doctor --fresh`.' && exit; }
  pg_recall
  advise_of_rivals patroni repmgrd
  advise_of_copies_aside "$data".aside-*
  pg_has_data || [ -e "$_stored.rewriting" ] || note blank
  pg_has_postmaster && [ "$status" = ready ] || exit 0
  sql 'SELECT' >/dev/null || {
    advise unfit "the account that owns $data cannot log in to the database postgres through its socket" \
      'Put the line `local all postgres peer` first in pg_hba.conf, and reload PostgreSQL.'
    exit
  }
  pg_check_settings
  pg_check_start
  [ ! -s "$_stored.history" ] || holds 'pg_is_in_recovery()' || pg_keep_config
  pg_note_login
  # Understudy moves such a password to where the programs find it, when it first points the standby.
  ! holds "current_setting('primary_conninfo') ~ 'password\\s*='" || exit 0
  for peer in $(other_nodes); do pg_check_login "$peer" & done
  wait
}

pg_check_start() {
  [ -e "$data/standby.signal" ] || [ ! -s "$_stored.history" ] ||
    advise blocker "standby.signal is gone, so ${unit:-a start} would bring PostgreSQL up as a primary" "Run \`touch $data/standby.signal\` there."
  [ -z "$unit" ] || ! systemctl show -p ExecStartPre,ExecStart,ExecStartPost,ExecStopPost -- "$unit" | grep -qE 'promote|standby\.signal' ||
    advise blocker "$unit may bring PostgreSQL up as a primary, whichever node is active" 'Remove the command that does so from the unit.'
}

pg_check_settings() {
  for finding in $(sql "SELECT name FROM (VALUES
    ('version', current_setting('server_version_num')::int < 130000),
    ('hints', current_setting('wal_log_hints') = 'off' AND current_setting('data_checksums') = 'off' OR current_setting('full_page_writes') = 'off'),
    ('standby', current_setting('hot_standby') = 'off' OR current_setting('max_wal_senders') = '0'),
    ('listen', current_setting('listen_addresses') IN ('', 'localhost')),
    ('fsync', current_setting('fsync') = 'off'),
    ('delay', current_setting('recovery_min_apply_delay') <> '0'),
    ('slots', current_setting('max_slot_wal_keep_size', true) = '-1' AND EXISTS (SELECT FROM pg_replication_slots WHERE NOT active)),
    ('commits', $_synchronous AND EXISTS (SELECT FROM pg_db_role_setting, unnest(setconfig) one WHERE one ~* '^synchronous_commit=(of|lo|f|n|0)'))
  ) finding (name, applies) WHERE applies"); do
    case $finding in
      version) advise unfit 'PostgreSQL is older than version 13' 'Upgrade it.' ;;
      hints) advise warning 'pg_rewind cannot work, so a former primary would be copied afresh' \
        'Set `wal_log_hints = on` and `full_page_writes = on`, and restart PostgreSQL.' ;;
      standby) advise blocker 'PostgreSQL cannot both be a standby and have one' 'Set `hot_standby = on` and `max_wal_senders = 10`, and restart it.' ;;
      listen) advise blocker 'PostgreSQL does not listen on the network' "Set \`listen_addresses = '*'\`, and restart it." ;;
      fsync) advise warning 'fsync is off, so a crash may damage the data' 'Set `fsync = on`.' ;;
      delay) advise warning 'the replay is delayed, so a promotion there would be slow' 'Give the node priority 0.' ;;
      slots) advise warning 'a replication slot that nobody uses is keeping WAL without limit' 'Drop it, or set `max_slot_wal_keep_size`.' ;;
      commits) advise warning 'some role or database has turned synchronous_commit off, so a failover may lose its commits' \
        'See `\drds` in psql, and reset that setting.' ;;
    esac
  done
}

# A peer that is down has an alarm of its own.
pg_check_login() {
  reach "$1"
  pg_aim
  pg pg_isready -q -t 1 -h "$peer_host" -p "$peer_port" -U understudy || return 0
  if ! upstream IDENTIFY_SYSTEM >/dev/null; then
    advise blocker "PostgreSQL cannot log in to $1 for replication" \
      "Put the line \`*:*:*:USER:PASSWORD\` in ${PGPASSFILE:-$HOME/.pgpass} with mode 0600, and allow this node's replication in pg_hba.conf on $1."
  elif ! upstream SELECT dbname=postgres >/dev/null; then
    advise warning "the replication login cannot open the database postgres on $1, so this node would be copied afresh rather than rewound" \
      "Allow that in pg_hba.conf on $1, and in ${PGPASSFILE:-$HOME/.pgpass} here."
  fi
}
