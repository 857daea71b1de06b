# A licence server on two instances that exist already. Replace the ids with yours.
name: licences
vpcId: vpc-0123456789abcdef0
subnetIds: [subnet-0aaaaaaaaaaaaaaaa, subnet-0bbbbbbbbbbbbbbbb]
alarmEmail: ops@example.com

groups:
  licence:
    nodes:
      a: { instanceId: i-0aaaaaaaaaaaaaaaa, priority: 2 }
      b: { instanceId: i-0bbbbbbbbbbbbbbbb }
    health: { tcp: { port: 27000 } }
    service:
      systemd: [licence-server]
    addresses:
      # On a secondary address of each node, so that a move leaves its own public address, and SSM, alone.
      - elasticIp: eipalloc-0123456789abcdef0
        via: { a: 10.0.1.20, b: 10.0.2.20 }
