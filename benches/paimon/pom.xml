<!-- Java Paimon, as the writer of the benchmark tables and as a contender. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>pagehop</groupId>
    <artifactId>paimon-parent</artifactId>
    <version>0</version>
    <relativePath>../../format-tests/paimon/parent.xml</relativePath>
  </parent>
  <artifactId>paimon-bench</artifactId>
</project>
