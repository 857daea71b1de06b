# The ids are made up: the local cloud creates whatever the file names.
name: demo
vpcId: vpc-0123456789abcdef0
subnetIds:
  - subnet-0aaaaaaaaaaaaaaaa
  - subnet-0bbbbbbbbbbbbbbbb

groups:
  ledger:
    nodes:
      a: { instanceId: i-0aaaaaaaaaaaaaaaa }
      b: { instanceId: i-0bbbbbbbbbbbbbbbb }
    health: { http: { port: 8080, path: /health } }
    role: { http: { port: 8080, path: /active } }
    ready: { http: { port: 8080, path: /caught-up } }
    service:
      commands:
        promote: sh ledgerctl.sh promote "$UNDERSTUDY_EPOCH"
        demote: sh ledgerctl.sh demote
        kill: sh ledgerctl.sh kill
    addresses:
      - elasticIp: eipalloc-0123456789abcdef0
    local:
      boot: exec node ledgerd.js
