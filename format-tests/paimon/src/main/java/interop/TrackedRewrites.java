package interop;

import java.util.ArrayList;
import java.util.List;
import java.util.function.LongPredicate;
import org.apache.paimon.append.AppendCompactTask;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.io.CompactIncrement;
import org.apache.paimon.io.DataIncrement;
import org.apache.paimon.operation.BaseAppendFileStoreWrite;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.SpecialFields;
import org.apache.paimon.table.sink.CommitMessage;
import org.apache.paimon.table.sink.CommitMessageImpl;
import org.apache.paimon.table.source.DataSplit;
import org.apache.paimon.table.source.Split;
import org.apache.paimon.types.RowType;
import org.apache.paimon.utils.InternalRowUtils;

/** Rewrites the files of a table with row tracking as Spark does, so that the new ones store the tracking columns. */
public final class TrackedRewrites {
    /**
     * An UPDATE that copies on write. The chosen rows are stored with a null sequence number, which stands for that of
     * their new file. The table must have no deletion vectors.
     */
    public static void update(Fixture fixture, LongPredicate rowIds, String column) throws Exception {
        FileStoreTable table = fixture.open();
        RowType type = SpecialFields.rowTypeWithRowTracking(table.rowType(), false, true);
        int updated = type.getFieldIndex(column);
        var builder = table.copy(Ddl.options("source.split.target-size=1 b")).newReadBuilder().withReadType(type);
        var messages = new ArrayList<CommitMessage>();
        for (Split split : builder.newScan().plan().splits()) {
            var rows = new ArrayList<GenericRow>();
            builder.newRead().createReader(split)
                    .forEachRemaining(row -> rows.add((GenericRow) InternalRowUtils.copyInternalRow(row, type)));
            boolean isChanged = false;
            for (GenericRow row : rows) {
                long rowId = row.getLong(type.getFieldIndex(SpecialFields.ROW_ID.name()));
                if (rowIds.test(rowId)) {
                    row.setField(updated, Source.WILD.value(type.getTypeAt(updated), (int) rowId, fixture.random));
                    row.setField(type.getFieldIndex(SpecialFields.SEQUENCE_NUMBER.name()), null);
                    isChanged = true;
                }
            }
            if (isChanged) {
                messages.add(replace(fixture, (DataSplit) split, type, rows));
            }
        }
        fixture.commit(messages);
    }

    /** Merges the files of each partition, without their deleted rows. */
    public static void compact(Fixture fixture) throws Exception {
        FileStoreTable table = fixture.open();
        var messages = new ArrayList<CommitMessage>();
        var write = (BaseAppendFileStoreWrite) table.store().newWrite("compactor");
        try {
            write.withWriteType(SpecialFields.rowTypeWithRowTracking(table.rowType()));
            for (DataSplit split : table.newSnapshotReader().read().dataSplits()) {
                messages.add(new AppendCompactTask(split.partition(), split.dataFiles()).doCompact(table, write));
            }
        } finally {
            write.close();
        }
        fixture.commit(messages);
    }

    private static CommitMessage replace(Fixture fixture, DataSplit split, RowType type, List<GenericRow> rows)
            throws Exception {
        try (var write = fixture.writer().newWrite().withWriteType(type)) {
            for (GenericRow row : rows) {
                write.write(row);
            }
            var added = ((CommitMessageImpl) write.prepareCommit().get(0)).newFilesIncrement().newFiles();
            var files = new DataIncrement(added, split.dataFiles(), List.of());
            return new CommitMessageImpl(split.partition(), 0, -1, files, CompactIncrement.emptyIncrement());
        }
    }
}
