package interop;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.UnaryOperator;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.table.FileStoreTable;

/** Java's reading of a finished table: of every snapshot, tag and branch, and at chosen times. */
public final class Answers {
    private record Read(String label, Map<String, Object> selector, UnaryOperator<FileStoreTable> view) {}

    private final Path folder;
    private final IOManager scratch;
    private final List<Read> reads = new ArrayList<>();

    Answers(Path folder, IOManager scratch) {
        this.folder = folder;
        this.scratch = scratch;
    }

    public void asOf(long millis) {
        travel("as-of-" + reads.size(), "as_of_millis", "scan.timestamp-millis", millis);
    }

    /** Returns the reads as {@code index.json} lists them. */
    List<Map<String, Object>> write(FileStoreTable table) throws Exception {
        for (long id : table.snapshotManager().snapshotIdStream().sorted().toList()) {
            travel("snapshot-" + id, "snapshot", "scan.snapshot-id", id);
        }
        for (String tag : table.tagManager().allTagNames()) {
            travel("tag-" + tag, "tag", "scan.tag-name", tag);
        }
        for (String branch : table.branchManager().branches()) {
            reads.add(new Read("branch-" + branch, Map.of("branch", branch), main -> main.switchToBranch(branch)));
        }
        reads.add(new Read("latest", Map.of(), main -> main));

        var entries = new ArrayList<Map<String, Object>>();
        for (Read read : reads) {
            String file = read.label + ".parquet";
            FileStoreTable view = read.view.apply(table);
            var builder = view.newReadBuilder();
            new Dump(builder, scratch).rows(builder.newScan().plan(), folder.resolve(file));
            Splits.writeInBothSizes(view, folder.resolveSibling("splits").resolve(read.label));
            var entry = new TreeMap<>(read.selector);
            entry.put("expected", file);
            entries.add(entry);
        }
        return entries;
    }

    private void travel(String label, String selector, String option, Object value) {
        reads.add(new Read(label, Map.of(selector, value), main -> main.copy(Map.of(option, value.toString()))));
    }
}
