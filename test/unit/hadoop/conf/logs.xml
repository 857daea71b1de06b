<configuration>
  <property name="dfs.ha.namenodes.logs" value="left,right" />
  <property name="dfs.namenode.rpc-address.logs.left" value="10.0.1.5:9000" />
  <property name="dfs.namenode.rpc-address.logs.right" value="10.0.2.5" />
  <property name="dfs.namenode.shared.edits.dir.logs" value="file:///mnt/filer/edits" />
  <property name="dfs.ha.automatic-failover.enabled.logs" value="false" />
  <property name="dfs.ha.fencing.methods.logs" value="sshfence" />
  <property name="dfs.ha.fencing.methods.logs.right" value="com.example.FilerFencer(vol7)" />
</configuration>
