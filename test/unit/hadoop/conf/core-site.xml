<?xml version="1.0" encoding="UTF-8"?>
<?xml-stylesheet type="text/xsl" href="configuration.xsl"?>
<configuration>
  <property>
    <name>cluster.domain</name>
    <value>${env.CLUSTER_DOMAIN:-corp.example}</value>
    <final>true</final>
  </property>
</configuration>
