package interop;

import java.util.ArrayList;
import java.util.List;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.apache.paimon.data.BinaryRow;
import org.apache.paimon.deletionvectors.Bitmap64DeletionVector;
import org.apache.paimon.deletionvectors.BitmapDeletionVector;
import org.apache.paimon.deletionvectors.append.BaseAppendDeleteFileMaintainer;
import org.apache.paimon.io.CompactIncrement;
import org.apache.paimon.io.DataIncrement;
import org.apache.paimon.manifest.FileKind;
import org.apache.paimon.table.BucketMode;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.sink.CommitMessage;
import org.apache.paimon.table.sink.CommitMessageImpl;

/** Deletes from an append table by writing vectors, as a query engine's DELETE does. */
public final class AppendDeletes {
    /** Deletes the chosen positions of every live file or, under data evolution, of every range of row ids. */
    public static void commit(FileStoreTable table, IntPredicate positions) throws Exception {
        var messages = new ArrayList<CommitMessage>();
        for (var bucket : table.newSnapshotReader().bucketEntries()) {
            messages.add(deleteIn(table, bucket.partition(), bucket.bucket(), positions));
        }
        try (var commit = table.newBatchWriteBuilder().newCommit()) {
            commit.commit(messages);
        }
    }

    private static CommitMessage deleteIn(
            FileStoreTable table, BinaryRow partition, int bucket, IntPredicate positions) {
        var indexes = table.store().newIndexFileHandler();
        var snapshot = table.latestSnapshot().orElseThrow();
        BaseAppendDeleteFileMaintainer vectors = table.bucketMode() == BucketMode.BUCKET_UNAWARE
                ? BaseAppendDeleteFileMaintainer.forUnawareAppend(indexes, snapshot, partition)
                : BaseAppendDeleteFileMaintainer.forBucketedAppend(indexes, snapshot, partition, bucket);
        boolean wide = table.coreOptions().deletionVectorBitmap64();
        var live = table.store().newScan().withPartitionBucket(partition, bucket).plan().files();
        for (var entry : table.coreOptions().dataEvolutionEnabled() ? RowRanges.anchors(live) : live) {
            var vector = wide ? new Bitmap64DeletionVector() : new BitmapDeletionVector();
            IntStream.range(0, (int) entry.file().rowCount()).filter(positions).forEach(vector::delete);
            if (!vector.isEmpty()) {
                vectors.notifyNewDeletionVector(entry.fileName(), vector);
            }
        }
        var increment = new DataIncrement(List.of(), List.of(), List.of(), new ArrayList<>(), new ArrayList<>());
        for (var change : vectors.persist()) {
            var files = change.kind() == FileKind.ADD ? increment.newIndexFiles() : increment.deletedIndexFiles();
            files.add(change.indexFile());
        }
        return new CommitMessageImpl(
                partition, bucket, table.coreOptions().bucket(), increment, CompactIncrement.emptyIncrement());
    }
}
