# A Redis or Valkey primary and two replicas. It runs as it is under `understudy local`. To deploy it, replace the ids with yours.
name: redis
vpcId: vpc-0123456789abcdef0
subnetIds: [subnet-0aaaaaaaaaaaaaaaa, subnet-0bbbbbbbbbbbbbbbb]

groups:
  cache:
    nodes:
      a: { instanceId: i-0aaaaaaaaaaaaaaaa }
      b: { instanceId: i-0bbbbbbbbbbbbbbbb }
      c: { instanceId: i-0cccccccccccccccc }
    service: { redis: {} }
    # Clients connect to this address, which Understudy routes to the primary.
    addresses:
      - route:
          destination: 192.168.255.11
          routeTableIds: [rtb-0aaaaaaaaaaaaaaaa, rtb-0bbbbbbbbbbbbbbbb]
