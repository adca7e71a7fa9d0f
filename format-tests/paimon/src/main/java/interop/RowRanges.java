package interop;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.apache.paimon.Snapshot;
import org.apache.paimon.append.dataevolution.DataEvolutionCompactCoordinator;
import org.apache.paimon.append.dataevolution.DataEvolutionCompactTask;
import org.apache.paimon.append.dataevolution.DataEvolutionCompactionCommitPreparation;
import org.apache.paimon.append.dataevolution.DataEvolutionDeletionVectorMaterializeCoordinator;
import org.apache.paimon.data.BinaryRow;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.globalindex.sorted.SortedGlobalIndexWriter;
import org.apache.paimon.io.DataFileMeta;
import org.apache.paimon.manifest.ManifestEntry;
import org.apache.paimon.operation.BaseAppendFileStoreWrite;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.SpecialFields;
import org.apache.paimon.table.sink.CommitMessage;
import org.apache.paimon.table.sink.CommitMessageImpl;
import org.apache.paimon.types.DataField;
import org.apache.paimon.types.RowKind;
import org.apache.paimon.types.RowType;
import org.apache.paimon.utils.DataEvolutionUtils;
import org.apache.paimon.utils.Range;
import org.apache.paimon.utils.RangeHelper;

/** What a query engine does to a table with data evolution, whose files share ranges of row ids. */
public final class RowRanges {
    private final Fixture fixture;

    public RowRanges(Fixture fixture) {
        this.fixture = fixture;
    }

    /** The oldest ordinary file of each range, in the order of the row ids. */
    static List<ManifestEntry> anchors(List<ManifestEntry> files) {
        var ranges = new RangeHelper<ManifestEntry>(entry -> entry.file().nonNullRowIdRange());
        return ranges.mergeOverlappingRanges(files).stream()
                .map(group -> DataEvolutionUtils.retrieveAnchorFile(group, ManifestEntry::file))
                .sorted(Comparator.comparing(entry -> entry.file().firstRowId()))
                .toList();
    }

    /** Appends rows that have only these columns. The table must not be partitioned. */
    public RowRanges insert(IntStream ids, String... paths) throws Exception {
        fixture.commit(List.of(write(BinaryRow.EMPTY_ROW, ids, paths)));
        return this;
    }

    /** Writes new values of these columns, or of fields such as {@code shape.x}, for all rows. */
    public RowRanges update(String... paths) throws Exception {
        return update(range -> true, paths);
    }

    /** The same for the chosen ranges, which are numbered from 0. */
    public RowRanges update(IntPredicate ranges, String... paths) throws Exception {
        List<ManifestEntry> anchors = anchors(fixture.open().store().newScan().plan().files());
        var messages = new ArrayList<CommitMessage>();
        for (int number : IntStream.range(0, anchors.size()).filter(ranges).toArray()) {
            ManifestEntry anchor = anchors.get(number);
            Range rowIds = anchor.file().nonNullRowIdRange();
            var message = write(anchor.partition(), IntStream.rangeClosed((int) rowIds.from, (int) rowIds.to), paths);
            assignRowIds(message.newFilesIncrement().newFiles(), rowIds.from);
            messages.add(message);
        }
        fixture.commit(messages);
        return this;
    }

    /** Merges the files of neighbouring ranges. Row ids and deletion vectors stay. */
    public RowRanges compact() throws Exception {
        FileStoreTable table = fixture.open().copy(Ddl.options("compaction.min.file-num=2"));
        Snapshot latest = table.latestSnapshot().orElseThrow();
        return run(table, new DataEvolutionCompactCoordinator(table, true, true, latest).plan());
    }

    /** Rewrites the ranges that have deletion vectors without their deleted rows. The others get new row ids. */
    public RowRanges materializeDeletions() throws Exception {
        FileStoreTable table = fixture.open();
        Snapshot latest = table.latestSnapshot().orElseThrow();
        return run(table, new DataEvolutionDeletionVectorMaterializeCoordinator(table, null, latest).plan());
    }

    /** Builds a B-tree global index of an INT column. The table must have no partitions and no deleted rows. */
    public RowRanges index(String column) throws Exception {
        FileStoreTable table = fixture.open();
        Snapshot latest = table.latestSnapshot().orElseThrow();
        var builder = table.newReadBuilder()
                .withReadType(SpecialFields.rowTypeWithRowId(table.rowType().project(column)));
        var entries = new ArrayList<InternalRow>();
        builder.newRead().createReader(builder.newScan().plan()).forEachRemaining(
                row -> entries.add(GenericRow.of(row.isNullAt(0) ? null : row.getInt(0), row.getLong(1))));
        entries.sort(Comparator.comparingLong(row -> row.isNullAt(0) ? Long.MIN_VALUE : row.getInt(0)));

        var writer = new SortedGlobalIndexWriter(table, "btree").withIndexFields(List.of(column));
        var rowIds = new Range(0, latest.nextRowId() - 1);
        fixture.commit(writer.buildForSinglePartition(rowIds, BinaryRow.EMPTY_ROW, entries.iterator(), latest.id()));
        return this;
    }

    private RowRanges run(FileStoreTable table, List<DataEvolutionCompactTask> tasks) throws Exception {
        if (tasks.isEmpty()) {
            throw new IllegalStateException("Java finds nothing to compact");
        }
        var messages = new ArrayList<CommitMessage>();
        for (var task : tasks) {
            messages.add(task.doCompact(table, "compactor"));
        }
        var indexChanges = new DataEvolutionCompactionCommitPreparation(table, table.latestSnapshot().orElseThrow());
        messages.addAll(indexChanges.prepare(messages));
        fixture.commit(messages);
        return this;
    }

    private CommitMessageImpl write(BinaryRow partition, IntStream ids, String... paths) throws Exception {
        FileStoreTable table = fixture.open();
        RowType written = table.rowType().projectByPaths(List.of(paths));
        var write = (BaseAppendFileStoreWrite) table.store().newWrite("writer");
        try {
            write.withWriteType(written);
            for (InternalRow row : fixture.rows(ids, RowKind.INSERT)) {
                write.write(partition, 0, project((GenericRow) row, table.rowType(), written));
            }
            return (CommitMessageImpl) write.prepareCommit(true, 0).get(0);
        } finally {
            write.close();
        }
    }

    private static GenericRow project(GenericRow row, RowType from, RowType to) {
        var values = new ArrayList<Object>();
        for (DataField field : to.getFields()) {
            int at = from.getFieldIndex(field.name());
            Object value = row.getField(at);
            if (value instanceof GenericRow inner) {
                value = project(inner, (RowType) from.getTypeAt(at), (RowType) field.type());
            }
            values.add(value);
        }
        return GenericRow.of(values.toArray());
    }

    /** The files of a blob or vector column may have rolled, and then each continues where the last one ended. */
    private static void assignRowIds(List<DataFileMeta> files, long first) {
        var nextByColumns = new HashMap<List<String>, Long>();
        files.replaceAll(file -> {
            long next = nextByColumns.getOrDefault(file.writeCols(), first);
            nextByColumns.put(file.writeCols(), next + file.rowCount());
            return file.assignFirstRowId(next);
        });
    }
}
