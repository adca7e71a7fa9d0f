package interop;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.UnaryOperator;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.options.Options;
import org.apache.paimon.table.FallbackReadFileStoreTable;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.FileStoreTableFactory;
import org.apache.paimon.table.Table;
import org.apache.paimon.table.system.SystemTableLoader;

/** Java's reading of a finished table: of every snapshot, tag and branch, and at chosen times. */
public final class Answers {
    private record Read(String label, Map<String, Object> selector, UnaryOperator<FileStoreTable> view) {}

    private static final List<String> SYSTEM_TABLES = List.of(
            "snapshots", "schemas", "options", "tags", "branches", "partitions", "buckets", "files", "manifests", "ro");

    private final Path folder;
    private final IOManager scratch;
    private final List<Read> reads = new ArrayList<>();
    private final Set<String> failingLabels = new HashSet<>();

    Answers(Path folder, IOManager scratch) {
        this.folder = folder;
        this.scratch = scratch;
    }

    public void asOf(long millis) {
        travel("as-of-" + reads.size(), "as_of_millis", "scan.timestamp-millis", millis);
    }

    /** Names reads, such as {@code tag-first}, that Java must fail to plan. */
    public void expectFailure(String... labels) {
        failingLabels.addAll(List.of(labels));
    }

    /** Returns what {@code index.json} says of the reads. */
    Map<String, Object> write(FileStoreTable table) throws Exception {
        for (long id : table.snapshotManager().snapshotIdStream().sorted().toList()) {
            travel("snapshot-" + id, "snapshot", "scan.snapshot-id", id);
        }
        for (String tag : table.tagManager().allTagNames()) {
            travel("tag-" + tag, "tag", "scan.tag-name", tag);
        }
        for (String branch : table.branchManager().branches()) {
            reads.add(new Read("branch-" + branch, Map.of("branch", branch), main -> openBranch(main, branch)));
        }
        reads.add(new Read("latest", Map.of(), main -> main));

        // The splits of a table with a second branch are no plain `DataSplit`s.
        boolean hasSplits = !(table instanceof FallbackReadFileStoreTable);
        var answered = new ArrayList<Object>();
        var failed = new ArrayList<Object>();
        for (Read read : reads) {
            var entry = new TreeMap<>(read.selector);
            if (failingLabels.contains(read.label)) {
                entry.put("error", failure(read, table));
                failed.add(entry);
                continue;
            }
            FileStoreTable view = read.view.apply(table);
            entry.putAll(writeRows(view, read.label));
            if (hasSplits) {
                Splits.writeInBothSizes(view, folder.resolveSibling("splits").resolve(read.label));
            }
            answered.add(entry);
        }

        var keys = new LinkedHashMap<String, Object>();
        keys.put("reads", answered);
        if (!failed.isEmpty()) {
            keys.put("failed_reads", failed);
        }
        if (!hasSplits) {
            keys.put("has_splits", false);
        }
        return keys;
    }

    /** Returns the file of each system table by its name. */
    Map<String, String> writeSystemTables(FileStoreTable table) throws Exception {
        var files = new LinkedHashMap<String, String>();
        for (String name : SYSTEM_TABLES) {
            files.put(name, dump(SystemTableLoader.load(name, table), Set.of(), "system-" + name));
        }
        return files;
    }

    private Map<String, String> writeRows(FileStoreTable view, String label) throws Exception {
        Set<String> descriptors = descriptorColumns(view);
        var files = new HashMap<String, String>();
        files.put("expected", dump(view, descriptors, label));
        if (!descriptors.isEmpty()) {
            files.put("contents", dump(view, Set.of(), "contents-" + label));
        }
        if (view.coreOptions().rowTrackingEnabled()) {
            files.put("tracked", dump(SystemTableLoader.load("row_tracking", view), descriptors, "tracked-" + label));
        }
        return files;
    }

    private static Set<String> descriptorColumns(FileStoreTable table) {
        var options = table.coreOptions();
        return options.blobAsDescriptor() ? Set.copyOf(table.rowType().getFieldNames()) : options.blobDescriptorField();
    }

    private String dump(Table table, Set<String> descriptorColumns, String label) throws Exception {
        String file = label + ".parquet";
        var builder = table.newReadBuilder();
        new Dump(builder, scratch, descriptorColumns).rows(builder.newScan().plan(), folder.resolve(file));
        return file;
    }

    private static String failure(Read read, FileStoreTable table) {
        try {
            read.view.apply(table).newReadBuilder().newScan().plan();
        } catch (RuntimeException failure) {
            return failure.toString().lines().findFirst().orElseThrow();
        }
        throw new IllegalStateException("Java was expected to fail " + read.label);
    }

    /** As a catalog opens it. {@code switchToBranch} would keep main's fallback branch, and ignore the branch's own. */
    private static FileStoreTable openBranch(FileStoreTable main, String branch) {
        var options = new Options(Map.of("path", main.location().toString(), "branch", branch));
        return FileStoreTableFactory.create(main.fileIO(), options);
    }

    private void travel(String label, String selector, String option, Object value) {
        reads.add(new Read(label, Map.of(selector, value), main -> main.copy(Map.of(option, value.toString()))));
    }
}
