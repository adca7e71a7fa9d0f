<!-- Paimon's own REST test server, and its signers for DLF. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>pagehop</groupId>
    <artifactId>paimon-parent</artifactId>
    <version>0</version>
    <relativePath>../paimon/parent.xml</relativePath>
  </parent>
  <artifactId>paimon-catalog</artifactId>
  <dependencies>
    <!-- The last release whose tests are published. Its server runs on the parent's newer classes. -->
    <dependency>
      <groupId>org.apache.paimon</groupId>
      <artifactId>paimon-core</artifactId>
      <version>2.0.0</version>
      <classifier>tests</classifier>
      <exclusions>
        <exclusion>
          <groupId>*</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>com.squareup.okhttp3</groupId>
      <artifactId>mockwebserver</artifactId>
      <version>4.12.0</version>
    </dependency>
  </dependencies>
</project>
