# shellcheck shell=sh disable=SC2015,SC2034,SC2086,SC2154
#
# Has a standby stream from the active. This comes after roles.sh. It keeps these files:
#
#   GROUP.login        how the node logs in to another, without the password
#   GROUP.upstream     the host and port that it was last pointed at
#   GROUP.slot         the slot that it used before Understudy pointed it, until that has been dropped

PG_IS_REPLAYED="EXISTS (SELECT FROM pg_stat_activity
  WHERE backend_type = 'startup' AND wait_event IN ('RecoveryRetrieveRetryInterval', 'RecoveryWalStream'))"
# A standby that has just started does not know how much it has until it has replayed it.
PG_KNOWS_ITS_END="(pg_last_wal_receive_lsn() IS NOT NULL OR $PG_IS_REPLAYED)"
PG_RECEIVED='greatest(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn())'
PG_LOGIN="(SELECT pair[1] AS key, pair[2] AS value FROM
  regexp_matches(current_setting('primary_conninfo'), \$\$(\\w+)\\s*=\\s*('(?:[^'\\\\]|\\\\.)*'|[^\\s']+)\$\$, 'g') pair
  WHERE current_setting('primary_conninfo') !~ '^postgres(ql)?://') login"
PG_UNQUOTED="regexp_replace(regexp_replace(value, \$\$^'|'\$\$ || '\$', '', 'g'), \$\$\\\\(.)\$\$, \$\$\\1\$\$, 'g')"

# A standby's login is in its settings. A primary sees whose login its standbys use.
pg_note_login() {
  found=$(sql "SELECT string_agg(key || '=' || value, ' ') FROM $PG_LOGIN WHERE key ~ '^(user\$|ssl(?!password)|gss|krb|channel|require)'
    OR key = 'passfile' AND current_setting('primary_conninfo') !~ 'password\\s*='")
  [ -n "$found" ] || [ -s "$_stored.login" ] || found=$(sql "SELECT 'user=' || quote_literal(usename) FROM pg_stat_replication
    WHERE client_addr IS NOT NULL ORDER BY application_name = 'walreceiver' DESC, backend_start LIMIT 1")
  [ -z "$found" ] || remember login "$found"
}

# A password moves to the account's password file, where the programs find it without its being in any process's arguments.
pg_learn_login() {
  pg_note_login
  secret=$(sql "SELECT '*:*:*:' || string_agg(regexp_replace($PG_UNQUOTED, \$\$[\\\\:]\$\$, \$\$\\\\\\&\$\$, 'g'), ':' ORDER BY key DESC)
    FROM $PG_LOGIN WHERE key IN ('user', 'password') HAVING count(DISTINCT key) = 2")
  [ -n "$secret" ] || return 0
  file=${PGPASSFILE:-$HOME/.pgpass} user=${secret#'*:*:*:'}
  user=${user%%:*}
  others=$(as_owner cat "$file" 2>/dev/null | while IFS= read -r line || [ -n "$line" ]; do
    case $line in "*:*:*:$user:"*) ;; *) printf '%s\n' "$line" ;; esac
  done)
  write_file "$file" "${others:+$others
}$secret"
}

# Sets $login for the node that was reached last.
pg_aim() {
  login=''
  [ ! -s "$_stored.login" ] || read -r login <"$_stored.login"
  [ -n "$login" ] || login=$(as_owner awk -F: '!/^#/ && $3 ~ /^(replication|\*)$/ && $4 ~ /^[A-Za-z0-9_-]+$/ { print "user=" $4; exit }' \
    "${PGPASSFILE:-$HOME/.pgpass}" 2>/dev/null)
  login="${login:+$login }${_user:+user=$_user }host=$peer_host port=$peer_port connect_timeout=3"
}

# A peer that is cut off in mid-answer must not keep this waiting.
upstream() {
  pg psql -XAtqw -F ' ' -d "$login $PG_KEEPALIVE ${2:-replication=true}" -c "$1"
}
PG_KEEPALIVE='keepalives_idle=5 keepalives_interval=5 keepalives_count=3'

# Sets $their_system, $their_timeline and $their_end.
pg_meet_active() {
  reach_active
  pg_aim
  facts=$(upstream IDENTIFY_SYSTEM) || give_up "it cannot log in to $active for replication; see understudy doctor"
  read -r their_system their_timeline their_end _ <<END
$facts
END
}

# Prints a timeline's history as "1:0/3000060 2:0/5000000 ", which says where each earlier timeline ended.
forks() {
  awk '{ sub(/^[0-9A-F]+\.history /, "") } $1 ~ /^[0-9]+$/ { printf "%s:%s ", $1, $2 }'
}

is_within() {
  [ $((0x${1%/*} << 32 | 0x${1#*/})) -le $((0x${2%/*} << 32 | 0x${2#*/})) ]
}

# Sets $relation: `in-line` if all that this node has is in the active's history, `parted` if a rewind can take back the
# rest, and otherwise `unrelated`.
pg_relate() {
  explain 'PostgreSQL is still replaying what it has'
  until holds "NOT pg_is_in_recovery() OR $PG_KNOWS_ITS_END"; do pg_has_postmaster && sleep 0.05 || give_up 'PostgreSQL has ended'; done
  facts=$(sql "SELECT system_identifier, $PG_RECEIVED, (SELECT ('x' || max(left(name, 8)))::bit(32)::int FROM pg_ls_waldir()
    WHERE name ~ '^[0-9A-F]{24}\$') FROM pg_control_system() WHERE pg_is_in_recovery()") && [ -n "$facts" ] ||
    give_up 'PostgreSQL does not answer as a standby'
  read -r system end timeline <<END
$facts
END
  pg_meet_active
  relation=unrelated
  [ "$system" = "$their_system" ] || return 0
  # A promotion that came to nothing, or a server from the same machine image, may have a timeline that looks like the active's.
  [ ! -e "$_stored.promoted" ] || [ "$(cat "$_stored.history" 2>/dev/null)" = "$system $timeline" ] || return 0
  own=$(as_owner cat "$data/pg_wal/$(printf %08X "$timeline").history" 2>/dev/null | forks)$timeline:
  theirs=''
  [ "$their_timeline" = 1 ] || theirs=$(upstream "TIMELINE_HISTORY $their_timeline") || give_up "$active does not answer"
  theirs=$(printf '%s\n' "$theirs" | forks)$their_timeline:$their_end
  [ "$timeline" = "$their_timeline" ] || relation=parted
  case $theirs in "$own"*) fork=${theirs#"$own"} ;; *) return 0 ;; esac
  if ! is_within "$end" "${fork%% *}"; then
    # Half a record does not count, and only the replay shows where the last whole one ends.
    pg_stop_streaming
    explain 'PostgreSQL is still replaying what it has received'
    until holds "$PG_IS_REPLAYED"; do pg_has_postmaster && sleep 0.05 || give_up 'PostgreSQL has ended'; done
    end=$(sql 'SELECT pg_last_wal_replay_lsn()') && is_within "$end" "${fork%% *}" || return 0
  fi
  relation=in-line
}

pg_stop_streaming() {
  pg_set "primary_conninfo = ''"
  pg_reload
  explain 'it does not stop streaming'
  until holds "current_setting('primary_conninfo') = '' AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'walreceiver')"; do
    pg_has_postmaster || give_up 'PostgreSQL has ended'
    pg_end_receiver
    sleep 0.02
  done
}

# pg_end_receiver [CONDITION]: one that has reached the end of a timeline keeps its connection, whatever the settings now say.
pg_end_receiver() {
  receiver=$(sql "SELECT pid FROM pg_stat_wal_receiver WHERE ${1:-true}")
  [ -z "$receiver" ] || as_owner sh -c 'kill "$1"' sh "$receiver"
}

# No slot waits for a standby that is away, so each node keeps some WAL for one: a tenth of its free space, up to 4 GB.
pg_keep_wal() {
  ! holds "current_setting('wal_keep_size') = '0'" ||
    pg_set "wal_keep_size = $(df -Pk "$data/pg_wal/" | awk 'NR == 2 { size = int($4 / 10240); print (size > 4096 ? 4096 : size) }')MB"
}

# A temporary slot holds what a connected standby still needs, and ends with its connection.
# A standby that is cut off must know it before a primary that is shutting down stops waiting for it.
pg_set_upstream() {
  if upstream "CREATE_REPLICATION_SLOT understudy_trial_$$ TEMPORARY PHYSICAL" >/dev/null; then slots=on; else slots=off; fi
  conninfo=$(printf '%s\n' "$login application_name=understudy-$UNDERSTUDY_NODE options=-cwal_sender_timeout=6s" | sed "s/[\\\\']/&&/g")
  pg_set "primary_conninfo = '$conninfo'" "primary_slot_name = ''" "wal_receiver_create_temp_slot = $slots" \
    'wal_receiver_timeout = 5s' 'wal_retrieve_retry_interval = 1s' "recovery_target_timeline = 'latest'" "synchronous_standby_names = ''"
  remember history "$their_system $their_timeline"
  remember upstream "$peer_host $peer_port"
}

# Sets $is_ready to a condition. A receiver says that it streams a moment before the primary can refuse it.
pg_readiness() {
  { read -r host port <"$_stored.upstream" && read -r _ known <"$_stored.history"; } 2>/dev/null || return
  is_streaming="status = 'streaming' AND sender_host = '$host' AND sender_port = $port AND last_msg_receipt_time > now() - interval '4s'
    AND (last_msg_send_time <> last_msg_receipt_time OR last_msg_receipt_time < now() - interval '0.2s')"
  is_ready="$is_streaming AND received_tli = $known AND ($_synchronous OR coalesce(latest_end_lsn - flushed_lsn, 0) <= 1048576)"
}

# Returns once the standby is ready. Fails if the active no longer has the WAL that it needs.
pg_catch_up() {
  pg_readiness
  explain "it is still catching up with $active"
  misses=0
  until pg_await 20 "$is_ready FROM pg_stat_wal_receiver"; do
    if holds "$is_streaming FROM pg_stat_wal_receiver" || ! holds "$PG_IS_REPLAYED"; then misses=0; else misses=$((misses + 1)); fi
    pg_has_postmaster || give_up 'PostgreSQL has ended'
    pg_end_receiver "(sender_host, sender_port) <> ('$host', $port)"
    [ $misses != 2 ] || ! pg_is_wal_gone || return 1
    [ $misses -lt 8 ] || give_up "it does not stream from $active; see PostgreSQL's log"
  done
  rm -f "$_stored.promoted"
  explain ''
}

# pg_receivewal begins with the file that it finds unfinished, and the primary's refusal names that file.
pg_is_wal_gone() {
  segment=$(sql "SELECT upper(lpad(to_hex(div(at, 4294967296)::int), 8, '0') || lpad(to_hex(div(mod(at, 4294967296), bytes_per_wal_segment)::int), 8, '0'))
    FROM pg_control_init(), (SELECT pg_last_wal_replay_lsn() - '0/0' AS at) replay") &&
    end=$(sql 'SELECT pg_last_wal_replay_lsn()') && timeline=$(as_owner ls "$data/pg_wal" | grep -E '^[0-9A-F]{24}$' | tail -n 1 | cut -c 1-8) &&
    trial=$(as_owner mktemp -d) || return
  as_owner touch "$trial/$timeline$segment.partial"
  answer=$(pg pg_receivewal -wn -D "$trial" -E "$end" -d "$login $PG_KEEPALIVE" 2>&1) && answer=''
  as_owner rm -rf "$trial"
  case $answer in *"$segment"*) ;; *) return 1 ;; esac
}

pg_point() {
  slot=$(sql 'SHOW primary_slot_name')
  [ -z "$slot" ] || remember slot "$slot"
  pg_keep_wal
  pg_set_upstream
  pg_reload
  pg_catch_up || return
  # Nothing would advance that slot any more, and the primary's disk would fill.
  [ ! -s "$_stored.slot" ] || for _ in 1 2 3 4 5; do upstream "DROP_REPLICATION_SLOT \"$(cat "$_stored.slot")\"" && break; sleep 0.2; done
  rm -f "$_stored.slot"
}

pg_follow() {
  pg_find
  [ ! -e "$_stored.rewriting" ] || { note too-far-behind && give_up 'its data is half replaced'; }
  pg_check_fit
  pg_learn_login
  pg_relate
  [ $relation = in-line ] || { note parted && give_up "it holds writes that $active never had"; }
  pg_point || { note too-far-behind && give_up "$active no longer has the WAL that it needs"; }
}
