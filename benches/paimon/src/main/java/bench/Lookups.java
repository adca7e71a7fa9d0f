package bench;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.util.List;
import java.util.Locale;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import org.apache.paimon.data.BinaryRow;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.fs.Path;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.table.FileStoreTableFactory;
import org.apache.paimon.table.query.LocalTableQuery;
import org.apache.paimon.table.source.DataSplit;

/** Times LocalTableQuery on a lineitem table of one bucket. Each line of the input is a JSON list of keys. */
final class Lookups {
    private static final Pattern NUMBER = Pattern.compile("\\d+");
    private static final int PART_KEY = Lineitem.TYPE.getFieldIndex("l_partkey");

    static void serve(Path location) throws Exception {
        var table = FileStoreTableFactory.create(LocalFileIO.create(), location);
        var scratch = Files.createTempDirectory("lookups");
        try (var disk = IOManager.create(scratch.toString());
                var query = table.newLocalTableQuery().withIOManager(disk)) {
            var splits = table.newSnapshotReader().read().dataSplits();
            var files = splits.stream().map(DataSplit::dataFiles).flatMap(List::stream).toList();
            query.refreshFiles(BinaryRow.EMPTY_ROW, 0, List.of(), files);

            var input = new BufferedReader(new InputStreamReader(System.in));
            for (String line = input.readLine(); line != null; line = input.readLine()) {
                time(query, keys(line));
            }
        }
        Files.delete(scratch);
    }

    private static GenericRow[] keys(String line) {
        long[] numbers = NUMBER.matcher(line).results().map(MatchResult::group).mapToLong(Long::parseLong).toArray();
        var keys = new GenericRow[numbers.length / 2];
        for (int key = 0; key < keys.length; key++) {
            keys[key] = GenericRow.of(numbers[2 * key], (int) numbers[2 * key + 1]);
        }
        return keys;
    }

    private static void time(LocalTableQuery query, GenericRow[] keys) throws Exception {
        long checksum = 0;
        long started = System.nanoTime();
        for (GenericRow key : keys) {
            checksum += query.lookup(BinaryRow.EMPTY_ROW, 0, key).getLong(PART_KEY);
        }
        double seconds = (System.nanoTime() - started) / 1e9;
        System.out.printf(Locale.ROOT, "{\"seconds\": %.9f, \"checksum\": %d}%n", seconds, checksum);
    }
}
