# A PostgreSQL primary and two standbys. It runs as it is under `understudy local`. To deploy it, replace the ids with yours.
name: postgres
vpcId: vpc-0123456789abcdef0
subnetIds: [subnet-0aaaaaaaaaaaaaaaa, subnet-0bbbbbbbbbbbbbbbb]

groups:
  db:
    nodes:
      a: { instanceId: i-0aaaaaaaaaaaaaaaa }
      b: { instanceId: i-0bbbbbbbbbbbbbbbb }
      c: { instanceId: i-0cccccccccccccccc }
    service: { postgres: {} }
    # Clients connect to this address, which Understudy routes to the primary.
    addresses:
      - route:
          destination: 192.168.255.10
          routeTableIds: [rtb-0aaaaaaaaaaaaaaaa, rtb-0bbbbbbbbbbbbbbbb]
