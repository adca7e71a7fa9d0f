package interop;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.paimon.Snapshot;
import org.apache.paimon.io.DataFileMeta;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.sink.CommitMessage;
import org.apache.paimon.table.sink.CommitMessageImpl;

/** Has Java compact a table, and notes the compactions that were a plain merge of some files. */
final class Compactions {
    private final Fixture fixture;
    private final List<Map<String, Object>> entries = new ArrayList<>();

    Compactions(Fixture fixture) {
        this.fixture = fixture;
    }

    /** Leaves out those whose inputs can no longer be listed, because their snapshot has expired. */
    List<Map<String, Object>> entries() {
        var snapshots = fixture.open().snapshotManager();
        return entries.stream().filter(entry -> snapshots.snapshotExists((long) entry.get("before"))).toList();
    }

    void full() throws Exception {
        compact(fixture.open(), true);
    }

    void partial(int sparedRuns) throws Exception {
        // With both rules on size out of reach, the count of runs alone decides what is merged.
        var byRunCount = Ddl.options(
                "compaction.max-size-amplification-percent=1000000",
                "compaction.size-ratio=-100",
                "num-sorted-run.compaction-trigger=" + (sparedRuns + 1),
                "num-levels=6");
        compact(fixture.open().copy(byRunCount), false);
    }

    private void compact(FileStoreTable table, boolean full) throws Exception {
        Snapshot before = table.latestSnapshot().orElseThrow();
        List<CommitMessage> messages = fixture.commit(table.newBatchWriteBuilder(), write -> {
            for (var bucket : table.newSnapshotReader().bucketEntries()) {
                write.compact(bucket.partition(), bucket.bucket(), full);
            }
        });
        boolean plainMerge = !table.primaryKeys().isEmpty() && !table.coreOptions().needLookup();
        if (plainMerge && before.schemaId() == table.schema().id()) {
            messages.forEach(message -> note(table, before, (CommitMessageImpl) message));
        }
    }

    private void note(FileStoreTable table, Snapshot before, CommitMessageImpl message) {
        var increment = message.compactIncrement();
        // A file on both sides only changed its level.
        var inputs = without(increment.compactBefore(), increment.compactAfter());
        var outputs = without(increment.compactAfter(), increment.compactBefore());
        if (inputs.isEmpty()) {
            return;
        }
        var bucket = table.store().newScan().withSnapshot(before)
                .withPartitionBucket(message.partition(), message.bucket());
        int highestLevel = bucket.plan().files().stream().mapToInt(file -> file.level()).max().orElseThrow();
        var paths = table.store().pathFactory().createDataFilePathFactory(message.partition(), message.bucket());
        Path root = Path.of(table.location().toUri().getPath());

        var entry = new LinkedHashMap<String, Object>();
        entry.put("before", before.id());
        entry.put("inputs", inputs.stream().map(DataFileMeta::fileName).toList());
        entry.put("outputs", outputs.stream()
                .map(file -> root.relativize(Path.of(paths.toPath(file).toUri().getPath())).toString())
                .toList());
        entry.put("drop_retractions", outputs.stream().allMatch(file -> file.level() >= Math.max(1, highestLevel)));
        entries.add(entry);
    }

    private static List<DataFileMeta> without(List<DataFileMeta> files, List<DataFileMeta> unwanted) {
        List<String> names = unwanted.stream().map(DataFileMeta::fileName).toList();
        return files.stream().filter(file -> !names.contains(file.fileName())).toList();
    }
}
