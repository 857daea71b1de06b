<?xml version="1.0" encoding="UTF-8"?>
<!-- Two nameservices of this cluster, one without HA, and one of another cluster. -->
<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
  <property>
    <name>cluster.domain</name>
    <value>overruled.example</value>
  </property>
  <property>
    <name>dfs.nameservices</name>
    <value>sales, logs, scratch, remote</value>
  </property>
  <property>
    <name>dfs.internal.nameservices</name>
    <value>sales,logs,scratch</value>
  </property>
  <property>
    <name>dfs.ha.namenodes.sales</name>
    <value>nn1,nn2</value>
    <description>Tenus à jour par l'équipe d'exploitation.</description>
  </property>
  <property>
    <name>dfs.namenode.rpc-address.sales.nn1</name>
    <value>head1.${cluster.domain}:8020</value>
  </property>
  <property>
    <name>dfs.namenode.rpc-address.sales.nn2</name>
    <value>head2.${cluster.domain}:8020</value>
  </property>
  <property>
    <name>dfs.namenode.servicerpc-address.sales</name>
    <value>0.0.0.0:8022</value>
  </property>
  <property>
    <name>dfs.namenode.lifeline.rpc-address.sales.nn1</name>
    <value>head1.${cluster.domain}:8050</value>
  </property>
  <property>
    <name>dfs.namenode.shared.edits.dir.sales</name>
    <value>qjournal://head1.${cluster.domain}:8485;head2.${cluster.domain}:8485;10.0.3.9/sales</value>
  </property>
  <property>
    <name>dfs.ha.automatic-failover.enabled</name>
    <value>true</value>
  </property>
  <property>
    <name>dfs.ha.fencing.methods</name>
    <value><![CDATA[
      sshfence(hdfs:22)
      # The power switch.
      shell(/opt/pdu off $target_host "$dfs_namenode_rpc_address" && sleep 2)
      shell(/bin/true)
    ]]></value>
  </property>
  <xi:include href="logs.xml" />
</configuration>
