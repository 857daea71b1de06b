# A PostgreSQL primary and a streaming replica, in two zones. Replace the ids with yours.
name: postgres
vpcId: vpc-0123456789abcdef0
subnetIds: [subnet-0aaaaaaaaaaaaaaaa, subnet-0bbbbbbbbbbbbbbbb]

groups:
  db:
    nodes:
      a: { instanceId: i-0aaaaaaaaaaaaaaaa }
      b: { instanceId: i-0bbbbbbbbbbbbbbbb }
      # For each further replica, add a line.
    health: { postgres: { port: 5432 } }
    role: { postgres: { query: SELECT NOT pg_is_in_recovery() } }
    ready: { postgres: { query: SELECT replica_lag_bytes() < 1048576 } }
    position: { postgres: { query: SELECT wal_position() } }
    service:
      commands:
        promote: pgrole promote
        demote: pgrole demote
        kill: pgrole kill
        restart: pgrole start
        follow: pgrole follow "$UNDERSTUDY_ACTIVE_IP"
        rejoin: pgrole rejoin "$UNDERSTUDY_ACTIVE_IP"
    addresses:
      - route:
          destination: 192.168.255.10
          routeTableIds: [rtb-0aaaaaaaaaaaaaaaa, rtb-0bbbbbbbbbbbbbbbb]
    # Each probe starts a server process.
    probeEvery: 500ms
    # Time to recover from the crash of one backend, and to write a last checkpoint.
    failAfter: { unhealthy: 10s }
    timeouts: { demote: 30s }
