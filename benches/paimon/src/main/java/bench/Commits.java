package bench;

import java.util.Map;
import org.apache.paimon.data.BinaryRow;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.sink.BatchTableWrite;

/** Commits to a table with one bucket and no partitions. */
final class Commits {
    interface Work {
        void doWith(BatchTableWrite write) throws Exception;
    }

    /** The buffer holds a whole commit, which therefore makes one run. */
    static void run(FileStoreTable table, Work work) throws Exception {
        commit(table, Map.of("write-only", "true", "write-buffer-size", "2 gb"), work);
    }

    static void compact(FileStoreTable table, boolean full) throws Exception {
        commit(table, Map.of("write-only", "false"), write -> write.compact(BinaryRow.EMPTY_ROW, 0, full));
    }

    private static void commit(FileStoreTable table, Map<String, String> options, Work work) throws Exception {
        var builder = table.copy(options).newBatchWriteBuilder();
        try (var scratch = IOManager.create(System.getProperty("java.io.tmpdir"));
                var write = builder.newWrite().withIOManager(scratch);
                var commit = builder.newCommit()) {
            work.doWith(write);
            commit.commit(write.prepareCommit());
        }
    }
}
