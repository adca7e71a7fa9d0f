package bench;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.util.Locale;
import java.util.Map;
import org.apache.paimon.data.BinaryRow;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.fs.Path;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.io.DataFileMeta;
import org.apache.paimon.table.FileStoreTableFactory;
import org.apache.paimon.table.sink.CommitMessageImpl;
import org.apache.paimon.utils.JsonSerdeUtil;

/** Times Java's compaction of a table with one bucket. Each line of the input is a JSON object of table options. */
final class Compactions {
    static void serve(Path location) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            time(location, JsonSerdeUtil.parseJsonMap(line, String.class));
        }
    }

    /** The time runs from opening the table until all files are written. They are not committed. */
    private static void time(Path location, Map<String, String> options) throws Exception {
        var scratch = Files.createTempDirectory("compactions");
        long started = System.nanoTime();
        var builder = FileStoreTableFactory.create(LocalFileIO.create(), location).copy(options).newBatchWriteBuilder();
        try (var disk = IOManager.create(scratch.toString());
                var write = builder.newWrite().withIOManager(disk)) {
            write.compact(BinaryRow.EMPTY_ROW, 0, false);
            var messages = write.prepareCommit();
            double seconds = (System.nanoTime() - started) / 1e9;

            var done = ((CommitMessageImpl) messages.get(0)).compactIncrement();
            long records = done.compactAfter().stream().mapToLong(DataFileMeta::rowCount).sum();
            long deleted = done.newIndexFiles().stream()
                    .flatMap(index -> index.dvRanges().values().stream())
                    .mapToLong(vector -> vector.cardinality())
                    .sum();
            System.out.printf(Locale.ROOT, "{\"seconds\": %.6f, \"records\": %d, \"deleted\": %d}%n", seconds, records, deleted);
        }
        Files.delete(scratch);
    }
}
