# shellcheck shell=sh disable=SC2154
#
# Stands in for the start scripts of Hadoop, HBase and Livy, which Maven Central does not serve. Every program
# runs in the foreground, unless after `--daemon start`. The rig has already set $rig, $jars and $program.
# On a node of the local cloud, the configuration is that of the daemon of the node's name.

conf=$rig/${UNDERSTUDY_NODE:-client}/conf
if [ "$1" = --config ]; then
  conf=$2
  shift 2
fi
if [ "$1" = --daemon ]; then
  nohup "$0" --config "$conf" "$3" </dev/null >>"$conf/../$3.log" 2>&1 &
  exit
fi
command=$1
shift

hadoop=org.apache.hadoop
case $program:$command in
  hdfs:namenode) class=$hadoop.hdfs.server.namenode.NameNode ;;
  hdfs:journalnode) class=$hadoop.hdfs.qjournal.server.JournalNode ;;
  hdfs:zkfc) class=$hadoop.hdfs.tools.DFSZKFailoverController ;;
  hdfs:haadmin) class=$hadoop.hdfs.tools.DFSHAAdmin ;;
  hdfs:dfsadmin) class=$hadoop.hdfs.tools.DFSAdmin ;;
  hdfs:getconf) class=$hadoop.hdfs.tools.GetConf ;;
  hdfs:dfs) class=$hadoop.fs.FsShell ;;
  yarn:resourcemanager) class=$hadoop.yarn.server.resourcemanager.ResourceManager ;;
  yarn:nodemanager) class=$hadoop.yarn.server.nodemanager.NodeManager ;;
  yarn:timelineserver) class=$hadoop.yarn.server.applicationhistoryservice.ApplicationHistoryServer ;;
  yarn:rmadmin) class=$hadoop.yarn.client.cli.RMAdminCLI ;;
  yarn:application) class=$hadoop.yarn.client.cli.ApplicationCLI && set -- application "$@" ;;
  mapred:historyserver) class=$hadoop.mapreduce.v2.hs.JobHistoryServer ;;
  hbase:master) class=$hadoop.hbase.master.HMaster ;;
  hbase:regionserver) class=$hadoop.hbase.regionserver.HRegionServer ;;
  livy:server) class=org.apache.livy.server.LivyServer ;;
  *:zookeeper) class=org.apache.zookeeper.server.ZooKeeperServerMain ;;
  *) class=$command ;;
esac

case $command in
  haadmin | dfsadmin | getconf | dfs | rmadmin | application | [A-Z]*) level=WARN ;;
  *) level=INFO ;;
esac

opens=''
for package in java.io java.lang java.lang.reflect java.math java.net java.nio java.text java.util \
  java.util.concurrent java.util.zip jdk.internal.misc jdk.internal.ref sun.net.dns sun.net.util sun.nio.ch \
  sun.security.util sun.security.x509; do
  opens="$opens --add-opens=java.base/$package=ALL-UNNAMED"
done

# The hosts file keeps every look-up away from DNS.
# shellcheck disable=SC2086
exec java "-Dproc_$command" -Xmx256m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData \
  -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote $opens \
  -Djava.net.preferIPv4Stack=true "-Djdk.net.hosts.file=$rig/hosts" "-Djava.io.tmpdir=$rig/tmp" \
  "-Dlog4j.configuration=file:$rig/log4j.properties" "-Drig.level=$level" \
  "-Dhadoop.log.dir=$rig/tmp" "-Dyarn.log.dir=$rig/tmp" -Dzookeeper.jmx.log4j.disable=true \
  ${HADOOP_OPTS:-} -cp "$conf:$jars/*" "$class" "$@"
