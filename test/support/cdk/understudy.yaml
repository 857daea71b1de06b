name: prod
vpcId: vpc-0123456789abcdef0
subnetIds: [subnet-0aaaaaaaaaaaaaaaa, subnet-0bbbbbbbbbbbbbbbb]
createEndpoints: [dynamodb, ec2, ssm, ssmmessages, route53]
alarmEmail: ops@example.com

groups:
  ledger:
    nodes:
      a: { instanceId: i-0aaaaaaaaaaaaaaaa }
      b: { instanceId: i-0bbbbbbbbbbbbbbbb }
    health: { http: { port: 8080, path: /health } }
    role: { http: { port: 8080, path: /active } }
    service:
      commands:
        promote: ledgerctl promote --token "${UNDERSTUDY_EPOCH}"
        demote: ledgerctl demote
    addresses:
      - elasticIp: eipalloc-0123456789abcdef0

  # The id of another construct in the stack.
  Controller:
    nodes:
      a: { instanceId: i-0cccccccccccccccc, priority: 2 }
      b: { instanceId: i-0dddddddddddddddd }
    health: { tcp: { port: 27000 } }
    service:
      systemd: [licence-db, licence-server]
    failAfter: { silent: 5s, hung: 20s }

  gateway:
    nodes:
      a: { instanceId: i-0eeeeeeeeeeeeeeee }
      b: { instanceId: i-0ffffffffffffffff }
    health: { tcp: { port: 443 } }
    addresses:
      - elasticIp: eipalloc-00112233445566778
