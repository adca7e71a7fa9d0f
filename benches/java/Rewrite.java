import java.nio.file.Path;
import org.apache.hadoop.conf.Configuration;
import org.apache.parquet.example.data.Group;
import org.apache.parquet.hadoop.ParquetFileWriter;
import org.apache.parquet.hadoop.ParquetReader;
import org.apache.parquet.hadoop.example.ExampleParquetWriter;
import org.apache.parquet.hadoop.example.GroupReadSupport;
import org.apache.parquet.hadoop.metadata.CompressionCodecName;
import org.apache.parquet.io.LocalOutputFile;
import org.apache.parquet.schema.MessageType;

/** Copies the rows of one Parquet file to another, with parquet-java's defaults and zstd level 1. */
public class Rewrite {
    public static void main(String[] paths) throws Exception {
        var settings = new Configuration();
        settings.setInt("parquet.compression.codec.zstd.level", 1);
        var source = new org.apache.hadoop.fs.Path(Path.of(paths[0]).toUri());
        try (var reader = ParquetReader.builder(new GroupReadSupport(), source).build()) {
            Group row = reader.read();
            var builder = ExampleParquetWriter.builder(new LocalOutputFile(Path.of(paths[1])))
                    .withType((MessageType) row.getType())
                    .withConf(settings)
                    .withCompressionCodec(CompressionCodecName.ZSTD)
                    .withWriteMode(ParquetFileWriter.Mode.OVERWRITE);
            try (var writer = builder.build()) {
                for (; row != null; row = reader.read()) {
                    writer.write(row);
                }
            }
        }
    }
}
