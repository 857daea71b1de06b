# shellcheck shell=sh disable=SC2086,SC2154
#
# Stands in, on the local cloud, for a package and for whoever set replication up by hand. It does nothing for Understudy:
# the standbys have slots, and a boot starts the server as it is.

bin=$(ls -d /usr/lib/postgresql/*/bin /usr/pgsql-*/bin 2>/dev/null | sort -V | tail -n 1)
PATH=${bin:+$bin:}$PATH
cd / || exit

# PostgreSQL will not run as root.
run() {
  if [ "$(id -u)" != 0 ]; then "$@"; else setpriv --reuid "$account" --regid "$(id -g "$account")" --init-groups -- "$@"; fi
}
account=$(id -un postgres 2>/dev/null || echo nobody)

boot() {
  [ -e "$PGDATA/global/pg_control" ] || return 0
  # A real boot leaves no zombie under the old number.
  case $(ps -o stat= -p "$(head -n 1 "$PGDATA/postmaster.pid" 2>/dev/null)" 2>/dev/null) in
    Z*) rm -f "$PGDATA/postmaster.pid" "$LOCAL_DIRECTORY"/.s.PGSQL.* ;;
  esac
  run pg_ctl start -s ${1:--W} -l "$LOCAL_DIRECTORY/log" -o "-h $HOST -p $PORT -k $LOCAL_DIRECTORY" || {
    tail -n 5 "$LOCAL_DIRECTORY/log" >&2
    return 1
  }
}

install() {
  command -v initdb >/dev/null || { echo 'PostgreSQL is not installed, or its initdb is not in your PATH.' >&2 && exit 1; }
  set -e
  export LC_ALL=C
  [ "$(id -u)" != 0 ] || chown "$account" "$LOCAL_DIRECTORY"
  echo "*:*:*:replicator:$LOCAL_SECRET" | run sh -c 'umask 077; cat >"$PGPASSFILE"'
  if [ "$UNDERSTUDY_NODE" = "$LOCAL_FIRST_NODE" ]; then create; else copy; fi
}

create() {
  run initdb --no-sync --data-checksums --wal-segsize 1 -E UTF8 --auth-local peer --auth-host scram-sha-256 >/dev/null
  printf '%s\n' 'shared_buffers = 16MB' 'wal_keep_size = 64MB' 'max_wal_size = 64MB' "password_encryption = 'scram-sha-256'" >>"$PGDATA/postgresql.conf"
  echo 'host all,replication all all scram-sha-256' >>"$PGDATA/pg_hba.conf"
  boot -w
  printf '%s\n' "CREATE ROLE replicator LOGIN REPLICATION PASSWORD '$LOCAL_SECRET';" "CREATE ROLE app LOGIN PASSWORD 'app';" \
    'CREATE DATABASE app OWNER app;' | run psql -Xq -v ON_ERROR_STOP=1 -h "$LOCAL_DIRECTORY" -p "$PORT" -d postgres
}

copy() {
  first=$(echo "$LOCAL_FIRST_NODE" | tr - _)
  eval "host=\$HOST_$first port=\$PORT_$first"
  slot=$(echo "node_$UNDERSTUDY_NODE" | tr 'A-Z-' 'a-z_')
  run pg_basebackup --no-sync -c fast -R -C -S "$slot" -D "$PGDATA" -h "$host" -p "$port" -U replicator
  boot -w
}
