<!-- An engine's planner. The parent brings Java Paimon. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>pagehop</groupId>
    <artifactId>paimon-parent</artifactId>
    <version>0</version>
    <relativePath>../../format-tests/paimon/parent.xml</relativePath>
  </parent>
  <artifactId>example-planner</artifactId>
</project>
