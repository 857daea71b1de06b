-- The nodes stream and rewind as this role.
CREATE ROLE replicator LOGIN REPLICATION PASSWORD :'password' IN ROLE pg_checkpoint;
GRANT EXECUTE ON FUNCTION
  pg_ls_dir(text, boolean, boolean),
  pg_stat_file(text, boolean),
  pg_read_binary_file(text),
  pg_read_binary_file(text, bigint, bigint, boolean)
TO replicator;

-- The watchers log in as this one without a password, so it gets an empty database and two functions.
CREATE ROLE understudy LOGIN CONNECTION LIMIT 20;
ALTER ROLE understudy SET statement_timeout = '5s';
CREATE DATABASE understudy;
REVOKE ALL ON DATABASE understudy FROM PUBLIC;
GRANT CONNECT ON DATABASE understudy TO understudy;

\connect understudy
-- Null unless this is a replica that is streaming.
CREATE FUNCTION replica_lag_bytes() RETURNS numeric SECURITY DEFINER SET search_path = pg_catalog
RETURN (SELECT latest_end_lsn - pg_last_wal_replay_lsn() FROM pg_stat_wal_receiver WHERE status = 'streaming');

-- How much WAL this node has on disk. A replica replays all that it has received before it is promoted.
CREATE FUNCTION wal_position() RETURNS pg_lsn
RETURN CASE
  WHEN pg_is_in_recovery() THEN greatest(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn())
  ELSE pg_current_wal_flush_lsn()
END;
