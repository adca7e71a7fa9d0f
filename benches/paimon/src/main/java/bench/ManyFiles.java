package bench;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.TreeMap;
import java.util.UUID;
import java.util.stream.Collectors;
import org.apache.paimon.data.BinaryRow;
import org.apache.paimon.format.SimpleStatsCollector;
import org.apache.paimon.fs.Path;
import org.apache.paimon.io.CompactIncrement;
import org.apache.paimon.io.DataFileMeta;
import org.apache.paimon.io.DataIncrement;
import org.apache.paimon.manifest.FileSource;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.statistics.SimpleColStatsCollector;
import org.apache.paimon.stats.SimpleStatsConverter;
import org.apache.paimon.table.sink.CommitMessage;
import org.apache.paimon.table.sink.CommitMessageImpl;

/**
 * An append table for timing the plan alone: its data files are listed but never written.
 *
 * <p>Each file stands for a few neighbouring rows of one ship mode, and has their true statistics.
 */
final class ManyFiles {
    private static final int FILES = 100_000;
    private static final int FILES_PER_COMMIT = 1000;
    private static final int SHIP_MODE = Lineitem.TYPE.getFieldIndex("l_shipmode");
    private static final int BYTES_PER_ROW = 30;
    private static final int FOOTER_BYTES = 4000;

    static void write(Lineitem source, Path out) throws Exception {
        // One manifest for each commit, rather than a few merged ones.
        var schema = Schema.newBuilder().partitionKeys("l_shipmode").option("manifest.merge-min-count", "1000");
        var table = Lineitem.createTable(out, schema);
        List<BinaryRow> rows = source.rows();
        var random = new Random(1);
        int commits = FILES / FILES_PER_COMMIT;
        for (int number = 0; number < commits; number++) {
            try (var commit = table.newBatchWriteBuilder().newCommit()) {
                commit.commit(messages(part(rows, number, commits), random));
            }
        }
    }

    private static List<CommitMessage> messages(List<BinaryRow> rows, Random random) {
        var byMode = rows.stream()
                .collect(Collectors.groupingBy(row -> row.getString(SHIP_MODE), TreeMap::new, Collectors.toList()));
        var messages = new ArrayList<CommitMessage>();
        byMode.forEach((mode, modeRows) -> {
            // These shares add up to the whole, whatever the remainder.
            int fileCount = (FILES_PER_COMMIT + messages.size()) / byMode.size();
            var writer = new UUID(random.nextLong(), random.nextLong());
            var files = new ArrayList<DataFileMeta>();
            for (int number = 0; number < fileCount; number++) {
                files.add(describe("data-%s-%d.parquet".formatted(writer, number), part(modeRows, number, fileCount)));
            }
            var added = new DataIncrement(files, List.of(), List.of());
            var partition = BinaryRow.singleColumn(mode);
            messages.add(new CommitMessageImpl(partition, 0, -1, added, CompactIncrement.emptyIncrement()));
        });
        return messages;
    }

    private static DataFileMeta describe(String name, List<BinaryRow> rows) {
        var modes = new SimpleColStatsCollector.Factory[Lineitem.TYPE.getFieldCount()];
        Arrays.fill(modes, SimpleColStatsCollector.from("truncate(16)"));
        var collector = new SimpleStatsCollector(Lineitem.TYPE, modes);
        rows.forEach(collector::collect);
        var stats = new SimpleStatsConverter(Lineitem.TYPE).toBinaryAllMode(collector.extract());
        long bytes = FOOTER_BYTES + (long) BYTES_PER_ROW * rows.size();
        return DataFileMeta.forAppend(
                name, bytes, rows.size(), stats, 0, rows.size() - 1, 0, List.of(), null,
                FileSource.APPEND, null, null, null, null);
    }

    private static <T> List<T> part(List<T> all, int number, int parts) {
        long size = all.size();
        return all.subList((int) (size * number / parts), (int) (size * (number + 1) / parts));
    }
}
