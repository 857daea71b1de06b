# Two Hadoop head nodes with three groups that fail over independently. Replace the ids with yours.
name: head-nodes
vpcId: vpc-0123456789abcdef0
subnetIds: [subnet-0aaaaaaaaaaaaaaaa, subnet-0bbbbbbbbbbbbbbbb]

x-nodes: &heads
  hn0: { instanceId: i-0aaaaaaaaaaaaaaaa, priority: 2 }
  hn1: { instanceId: i-0bbbbbbbbbbbbbbbb }

groups:
  namenode:
    nodes: *heads
    service: { hdfs: { sharedEdits: journal } }

  resourcemanager:
    nodes: *heads
    service: { yarn: {} }

  head:
    nodes: *heads
    service:
      set:
        - name: ambari
          # The login page, since everything under /api wants credentials.
          health: { http: { port: 8080, path: / } }
          start: ambari-server start
          stop: ambari-server stop
          running: pgrep -f org.apache.ambari.server.controller.AmbariServer
          kill: pkill -KILL -f org.apache.ambari.server.controller.AmbariServer
        - name: timeline
          health: { http: { port: 8188, path: /ws/v1/timeline } }
          start: su - yarn -c 'yarn --daemon start timelineserver'
          stop: su - yarn -c 'yarn --daemon stop timelineserver'
          running: pgrep -u yarn -f proc_timelineserver
          kill: pkill -KILL -u yarn -f proc_timelineserver
        - name: jobhistory
          health: { http: { port: 19888, path: /ws/v1/history/info } }
          start: su - mapred -c 'mapred --daemon start historyserver'
          stop: su - mapred -c 'mapred --daemon stop historyserver'
          running: pgrep -u mapred -f proc_historyserver
          kill: pkill -KILL -u mapred -f proc_historyserver
        - name: livy
          health: { http: { port: 8998, path: /sessions?size=1 } }
          systemd: livy
    probeEvery: 1s
    # These are JVMs, which pause to collect garbage and are slow to start.
    failAfter: { unhealthy: 10s, hung: 15s }
    timeouts: { promote: 10m, start: 3m }
    followers:
      tag: { key: cluster, value: analytics-workers }
      hostname: headnodehost
      command: ambari-agent restart
