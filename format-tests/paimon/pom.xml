<!-- Java Paimon, as the writer and the reference reader of the interop tables. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>pagehop</groupId>
    <artifactId>paimon-parent</artifactId>
    <version>0</version>
    <relativePath>parent.xml</relativePath>
  </parent>
  <artifactId>paimon-interop</artifactId>
</project>
