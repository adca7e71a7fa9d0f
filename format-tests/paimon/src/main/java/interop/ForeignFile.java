package interop;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.Collections;
import java.util.List;
import java.util.function.ObjIntConsumer;
import java.util.stream.IntStream;
import org.apache.paimon.data.BinaryRow;
import org.apache.paimon.format.SimpleColStats;
import org.apache.paimon.format.SimpleStatsExtractor;
import org.apache.paimon.fs.FileIO;
import org.apache.paimon.migrate.FileMetaUtils;
import org.apache.paimon.shade.org.apache.parquet.example.data.Group;
import org.apache.paimon.shade.org.apache.parquet.example.data.simple.NanoTime;
import org.apache.paimon.shade.org.apache.parquet.example.data.simple.SimpleGroup;
import org.apache.paimon.shade.org.apache.parquet.hadoop.example.ExampleParquetWriter;
import org.apache.paimon.shade.org.apache.parquet.io.LocalOutputFile;
import org.apache.paimon.shade.org.apache.parquet.schema.MessageTypeParser;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.utils.Pair;

/** A Parquet file that another engine wrote, which joins a table as it does in a migration. */
public final class ForeignFile {
    private static final int PAGE_ROWS = 20;
    private static final long SECONDS_PER_DAY = 86_400;
    private static final long JULIAN_DAY_OF_1970 = 2_440_588;

    /** {@code columns} are in Parquet's own spelling. The first is set to each id, and {@code fill} sets the rest. */
    public static void add(Fixture fixture, String columns, IntStream ids, ObjIntConsumer<Group> fill)
            throws Exception {
        int[] rows = ids.toArray();
        Path bucket = Files.createDirectories(fixture.folder.resolve("table/bucket-0"));
        Path file = bucket.resolve("part-" + rows[0] + ".parquet");
        var schema = MessageTypeParser.parseMessageType("message foreign { " + columns + " }");
        var builder = ExampleParquetWriter.builder(new LocalOutputFile(file))
                .withType(schema)
                .withPageRowCountLimit(PAGE_ROWS)
                .withMinRowCountForPageSizeCheck(PAGE_ROWS)
                .withBloomFilterEnabled(true)
                .withMaxBloomFilterBytes(256);
        try (var writer = builder.build()) {
            for (int id : rows) {
                var row = new SimpleGroup(schema);
                row.add(0, id);
                fill.accept(row, id);
                writer.write(row);
            }
        }
        commit(fixture.open(), file, rows.length);
    }

    private static void commit(FileStoreTable table, Path file, int rows) throws Exception {
        // Java's extractor fails on a column of another physical type, even if its statistics are not wanted.
        SimpleStatsExtractor extractor = table.coreOptions().statsMode().equals("none")
                ? new NoStatistics(table.rowType().getFieldCount(), rows)
                : FileMetaUtils.createSimpleStatsExtractor(table, "parquet");
        var meta = FileMetaUtils.constructFileMeta(
                file.getFileName().toString(),
                Files.size(file),
                new org.apache.paimon.fs.Path(file.toString()),
                extractor,
                table.fileIO(),
                table);
        try (var commit = table.newBatchWriteBuilder().newCommit()) {
            commit.commit(List.of(FileMetaUtils.createCommitMessage(BinaryRow.EMPTY_ROW, -1, List.of(meta))));
        }
    }

    private record NoStatistics(int columns, int rows) implements SimpleStatsExtractor {
        @Override
        public SimpleColStats[] extract(FileIO io, org.apache.paimon.fs.Path file, long size) {
            return Collections.nCopies(columns, SimpleColStats.NONE).toArray(SimpleColStats[]::new);
        }

        @Override
        public Pair<SimpleColStats[], FileInfo> extractWithFileInfo(
                FileIO io, org.apache.paimon.fs.Path file, long size) {
            return Pair.of(extract(io, file, size), new FileInfo(rows));
        }
    }

    public static NanoTime int96(Instant instant) {
        long day = Math.floorDiv(instant.getEpochSecond(), SECONDS_PER_DAY);
        long nanos = Math.floorMod(instant.getEpochSecond(), SECONDS_PER_DAY) * 1_000_000_000 + instant.getNano();
        return new NanoTime((int) (day + JULIAN_DAY_OF_1970), nanos);
    }
}
