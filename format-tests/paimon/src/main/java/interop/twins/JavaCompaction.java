package interop.twins;

import interop.Fixture;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.paimon.append.AppendCompactTask;
import org.apache.paimon.compact.CompactUnit;
import org.apache.paimon.mergetree.MergeTreeWriter;
import org.apache.paimon.mergetree.compact.CompactStrategy;
import org.apache.paimon.mergetree.compact.MergeTreeCompactManager;
import org.apache.paimon.operation.AbstractFileStoreWrite;
import org.apache.paimon.operation.BaseAppendFileStoreWrite;
import org.apache.paimon.table.BucketMode;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.sink.BatchTableWrite;
import org.apache.paimon.table.sink.CommitMessage;
import org.apache.paimon.table.sink.TableWriteImpl;

/** Java's own compaction, of a pick that is made for it. */
final class JavaCompaction {
    /** In each bucket, all files up to its level go to that level. */
    static void commit(Fixture fixture, Map<Bucket, Integer> levels) throws Exception {
        FileStoreTable table = fixture.open();
        if (table.bucketMode() == BucketMode.BUCKET_UNAWARE) {
            commitTasks(table, levels.keySet());
            return;
        }
        fixture.commit(table.newBatchWriteBuilder(), write -> {
            for (var entry : levels.entrySet()) {
                Bucket bucket = entry.getKey();
                boolean isFull = table.primaryKeys().isEmpty() || entry.getValue() == Twins.TOP_LEVEL;
                if (!isFull) {
                    dictatePick(write, bucket, entry.getValue());
                }
                write.compact(bucket.partition(), bucket.number(), isFull);
            }
        });
    }

    /** No option names a pick, and file sizes, which differ between twins, would steer Java's own strategy. */
    private static void dictatePick(BatchTableWrite write, Bucket bucket, int level) throws Exception {
        var levelsToPick = new ArrayDeque<>(List.of(level));
        CompactStrategy once = (levelCount, runs) -> Optional.ofNullable(levelsToPick.poll())
                .map(to -> CompactUnit.fromLevelRuns(to, runs.stream().filter(run -> run.level() <= to).toList()));

        // This opens the bucket's writer, and compacts nothing.
        var store = (AbstractFileStoreWrite<?>) ((TableWriteImpl<?>) write).getWrite();
        store.notifyNewFiles(0, bucket.partition(), bucket.number(), List.of());
        var writer = (MergeTreeWriter) store.writers().get(bucket.partition()).get(bucket.number()).writer;
        var strategy = MergeTreeCompactManager.class.getDeclaredField("strategy");
        strategy.setAccessible(true);
        strategy.set(writer.compactManager(), once);
    }

    private static void commitTasks(FileStoreTable table, Iterable<Bucket> buckets) throws Exception {
        var messages = new ArrayList<CommitMessage>();
        var write = (BaseAppendFileStoreWrite) table.store().newWrite("twins");
        for (Bucket bucket : buckets) {
            messages.add(new AppendCompactTask(bucket.partition(), bucket.files(table)).doCompact(table, write));
        }
        write.close();
        try (var commit = table.newBatchWriteBuilder().newCommit()) {
            commit.commit(messages);
        }
    }
}
