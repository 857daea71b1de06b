# shellcheck shell=sh disable=SC2154
#
# Stands in, on the local cloud, for a package and for whoever set replication up by hand. It does nothing for Understudy:
# a boot starts the server as its settings say.

for flavour in redis valkey ''; do ! command -v "$flavour-server" >/dev/null || break; done

boot() {
  [ ! -e "$LOCAL_DIRECTORY/redis.conf" ] || "$flavour-server" "$LOCAL_DIRECTORY/redis.conf" --daemonize yes
}

install() {
  [ -n "$flavour" ] || { echo 'Neither redis-server nor valkey-server is in your PATH.' >&2 && exit 1; }
  first=$(echo "$LOCAL_FIRST_NODE" | tr - _)
  eval "source=\"\$HOST_$first \$PORT_$first\""
  {
    printf '%s\n' "bind $HOST" "port $PORT" 'protected-mode no' "dir \"$LOCAL_DIRECTORY\"" 'pidfile pid' 'logfile log' \
      'repl-diskless-sync-delay 0'
    [ "$UNDERSTUDY_NODE" = "$LOCAL_FIRST_NODE" ] || echo "replicaof $source"
  } >"$LOCAL_DIRECTORY/redis.conf"
  boot || exit
  until "$flavour-cli" -h "$HOST" -p "$PORT" INFO replication 2>&1 | grep -qE '^(role:master|master_link_status:up)'; do sleep 0.02; done
}
