<?xml version="1.0" encoding="UTF-8"?>
<!-- The jars of the Livy server. Nothing is built. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>understudy.test</groupId>
  <artifactId>livy</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <properties>
    <livy.version>0.7.1-incubating</livy.version>
  </properties>
  <dependencies>
    <dependency>
      <groupId>org.apache.livy</groupId>
      <artifactId>livy-server</artifactId>
      <version>${livy.version}</version>
    </dependency>
  </dependencies>
</project>
