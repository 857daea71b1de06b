# shellcheck shell=sh disable=SC2015,SC2034,SC2086,SC2154
#
# Finds, asks and starts one Redis or Valkey server. This comes after database.sh.
# $_config and $_unit hold what the user has set, if anything.

cd / || exit 2
export LC_ALL=C
CR=$(printf '\r')

# Sets $config, $unit, $flavour (such as redis or valkey), $host, $password, and $account, which it was last seen to run as.
redis_find() {
  redis_recall && [ "${_config:-$config}" = "$config" ] || redis_learn
}

redis_recall() {
  [ -s "$_stored.redis" ] && { read -r config && read -r unit && read -r flavour && read -r host && read -r account && IFS= read -r password; } <"$_stored.redis"
}

redis_learn() {
  redis_recall
  known=$config
  [ -z "${UNDERSTUDY_PEERS:-}" ] || [ "$UNDERSTUDY_PEERS" = none ] || { reach "$UNDERSTUDY_NODE" && host=${HOST:-$peer_host}; }
  for flavour in ${flavour:-} redis valkey redis6 ''; do ! command -v "$flavour-cli" >/dev/null || break; done
  [ -n "$flavour" ] || give_up 'neither redis-cli nor valkey-cli is installed'
  password='' running_config=''
  [ -n "$_config" ] || redis_info 2>/dev/null
  config=${_config:-${running_config:-$known}}
  [ -n "$config" ] || for file in /etc/redis/*.conf /etc/valkey/*.conf /etc/redis6/*.conf /etc/redis.conf; do
    case $file in *sentinel*) continue ;; esac
    [ -e "$file" ] && config=$file && port=$(redis_setting port) && [ "${port:-6379}" = "$_port" ] && break
    config=''
  done
  case $config in /*.conf) [ -f "$config" ] ;; *) false ;; esac ||
    give_up "no settings are found for port $_port; start the server from a .conf file, and set service.redis.configFile"
  case $config in /etc/valkey/*) flavour=valkey ;; /etc/redis6/*) flavour=redis6 ;; esac
  password=$(redis_setting requirepass)
  [ "$config" = "$known" ] || unit=''
  holders=''
  [ ! -e /proc/self ] || ! find_holders "$_port" || { find_owner "/proc/${holders%%[!0-9]*}" && account=$owner; }
  if has_systemd; then
    installed=$unit
    [ -n "$installed" ] || for unit in "$flavour-server.service" "$flavour.service"; do
      case $(systemctl show -p ExecStart -- "$unit" 2>/dev/null) in *" $config "*) installed=$unit && break ;; esac
    done
    [ -n "$holders" ] && unit_of ${holders%%[!0-9]*} && case $unit in *redis*.service | *valkey*.service) installed=$unit ;; esac
    unit=${_unit:-$installed}
  fi
  remember redis "$config" "$unit" "$flavour" "$host" "$account" "$password"
}

# redis_setting NAME [SKIPPED]: prints its last value in the settings and in what they include, apart from one file.
redis_setting() {
  find_owner "${config%/*}"
  as_owner awk -v name="$1" -v skipped="${2:-}" '
    function scan(file, depth,    line, key, list, one) {
      while ((getline line < file) > 0) {
        gsub(/^[ \t]+|[ \t\r]+$/, "", line)
        key = line
        sub(/[ \t].*/, "", key)
        sub(/^[^ \t]*[ \t]*/, "", line)
        if (line ~ /^["\047]/) line = unquoted(line)
        if (tolower(key) == name) value = line
        if (tolower(key) != "include" || depth > 5 || line == skipped) continue
        if (line !~ /^[A-Za-z0-9_.\/-]*[*?][A-Za-z0-9_.\/*?-]*$/) scan(line, depth + 1)
        else for (list = "ls -d -- " line " 2>/dev/null"; (list | getline one) > 0;) scan(one, depth + 1)
      }
    }
    function unquoted(text,    i, plain) {
      for (i = 2; i < length(text); i++) {
        if (text ~ /^"/ && substr(text, i, 4) ~ /^\\x[0-9a-fA-F][0-9a-fA-F]/) {
          plain = plain sprintf("%c", 16 * digit(substr(text, i + 2, 1)) + digit(substr(text, i + 3, 1)))
          i += 3
          continue
        }
        if (substr(text, i, 1) == "\\" && (text ~ /^"/ || substr(text, i + 1, 1) == "\047")) i++
        plain = plain substr(text, i, 1)
      }
      return plain
    }
    function digit(letter) { return index("0123456789abcdef", tolower(letter)) - 1 }
    BEGIN { scan(ARGV[1]); print value }' "$config"
}

# ask HOST PORT [WORD...]: without words, it takes commands from its input.
ask() (
  [ -z "$password" ] || export REDISCLI_AUTH="$password"
  at=$1 on=$2
  shift 2
  exec "$flavour-cli" -h "$at" -p "$on" "$@"
)

# Asks the node that was reached last, which may be cut off or frozen.
redis_ping() (
  [ -z "$password" ] || export REDISCLI_AUTH="$password"
  exec timeout 2 "$flavour-cli" -h "$peer_host" -p "$peer_port" PING 2>&1
)

cli() {
  eval "own_port=\${PORT_$_port:-$_port}"
  ask "${host:-127.0.0.1}" "$own_port" "$@"
}

# tell WORD...: ends the script unless the server agrees.
tell() {
  case $(cli "$@") in OK*) ;; *) give_up "the server refuses $1" ;; esac
}

# redis_info [HOST PORT]: sets a variable for each fact below. It returns 3 if the port is closed, and 2 if there is no answer.
redis_info() {
  role='' id='' earlier_id='' offset=0 fork=0 link='' quiet='' source='' syncing='' loading='' keys='' saving=''
  if [ $# = 0 ]; then facts=$(cli INFO 2>&1); else facts=$(ask "$1" "$2" INFO 2>&1); fi
  while IFS=":$CR" read -r name value; do
    value=${value%"$CR"}
    case $name in
      role) role=$value ;;
      master_replid) id=$value ;;
      master_replid2) earlier_id=$value ;;
      master_repl_offset) offset=$value ;;
      second_repl_offset) fork=$value ;;
      master_host) source=$value ;;
      master_port) source="$source $value" ;;
      master_link_status) link=$value ;;
      master_last_io_seconds_ago) quiet=$value ;;
      master_sync_in_progress) syncing=${value#0} ;;
      loading) loading=${value#0} ;;
      db[0-9]*) keys=yes ;;
      rdb_bgsave_in_progress) saving=${value#0} ;;
      rdb_last_bgsave_status) last_save=$value ;;
      used_memory) memory=$value ;;
      cluster_enabled) cluster=${value#0} ;;
      redis_version) version=$value ;;
      config_file) [ $# != 0 ] || running_config=$value ;;
    esac
  done <<END
$facts
END
  [ -z "$role" ] || return 0
  case $facts in *'Connection refused'*) return 3 ;; esac
  return 2
}

# The password may have changed since it was last read.
redis_look() {
  redis_info && return
  [ $? != 3 ] || return 3
  # A server that is stuck in a script has hung.
  while [ "${facts#*BUSY }" != "$facts" ]; do sleep 0.1 && redis_info && return; done
  redis_learn
  redis_info && return
  [ $? != 3 ] || return 3
  give_up "the server does not answer INFO${password:+ to the password in $config}"
}

# redis_start_as_replica_of HOST PORT: what the server does at its next start. Nothing listens on NOWHERE.
# The line is in a file of its own, which CONFIG REWRITE leaves alone.
NOWHERE='127.0.0.1 1'
redis_start_as_replica_of() {
  own=${config%.conf}.understudy
  wanted=${1:+replicaof $1 $2}
  find_owner "${config%/*}"
  before=$(as_owner cat "$config") || give_up "$config cannot be read"
  # A server that has never been a replica may not know the password that its peers ask for, which is its own.
  [ -z "$password" ] || [ -n "$(for name in masterauth masteruser primaryauth primaryuser; do redis_setting $name "$own"; done)" ] || wanted="$wanted
masterauth $(redis_quoted "$password")"
  [ -e "$own" ] && [ "$(as_owner cat "$own")" = "$wanted" ] || write_file "$own" "$wanted" "$config"
  after=$(printf '%s\n' "$before" | awk -v line="include \"$own\"" '
    tolower($1) ~ /^(replicaof|slaveof)$/ { next }
    { print; found += $0 == line }
    END { if (!found) print line }') || exit 2
  [ "$after" = "$before" ] || write_file "$config" "$after"
}

redis_quoted() {
  printf '%s\n' "$1" | sed 's/[\\"]/\\&/g; s/.*/"&"/'
}

redis_starts_as_replica() {
  grep -qs '^replicaof' "${config%.conf}.understudy" && grep -qxF "include \"${config%.conf}.understudy\"" "$config"
}

redis_launch() {
  redis_starts_as_replica || redis_start_as_replica_of $NOWHERE
  redis_info
  [ $? = 3 ] || return 0
  if [ -n "$unit" ]; then
    case $(systemctl is-active -- "$unit") in activating | deactivating) systemctl start --no-block -- "$unit" ;; *) start_unit ;; esac
  else
    find_owner "$config"
    owner=${account:-$owner}
    as_owner "$flavour-server" "$config" --daemonize yes
  fi
}

redis_start() {
  redis_launch
  explain 'the server is still starting'
  misses=0
  until redis_look && [ -z "$loading" ]; do
    [ -n "$role" ] || [ $((misses += 1)) -lt 500 ] || give_up "the server does not start; see ${unit:+the log of }${unit:-its log}"
    sleep 0.02
  done
  explain ''
}
