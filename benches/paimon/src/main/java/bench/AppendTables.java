package bench;

import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import org.apache.paimon.data.BinaryRow;
import org.apache.paimon.fs.Path;
import org.apache.paimon.io.DataFileMeta;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.sink.CommitMessage;
import org.apache.paimon.table.sink.CommitMessageImpl;
import org.apache.paimon.types.RowType;
import org.apache.paimon.utils.ProjectedRow;

/** Tables of lineitem without a primary key, with Paimon's default file options. */
final class AppendTables {
    private static final int ROW_RANGES = 4;
    private static final List<String> KEYS = List.of("l_orderkey", "l_partkey", "l_suppkey", "l_linenumber");
    private static final List<String> AMOUNTS = List.of("l_quantity", "l_extendedprice", "l_discount", "l_tax");
    private static final int PART_KEY = Lineitem.TYPE.getFieldIndex("l_partkey");

    static void inFormat(Lineitem source, Path out, String format) throws Exception {
        var schema = Schema.newBuilder().option("file.format", format);
        if (format.equals("parquet")) {
            // pypaimon uses several cores only for several files.
            schema.option("target-file-size", "32 mb");
        }
        FileStoreTable table = Lineitem.createTable(out, schema);
        Commits.run(table, write -> {
            for (BinaryRow row : source.rows()) {
                write.write(row);
            }
        });
    }

    /** Each range of rows has four files: the keys, the amounts, the other columns, and a newer {@code l_partkey}. */
    static void evolved(Lineitem source, Path out) throws Exception {
        var schema = Schema.newBuilder()
                .option("row-tracking.enabled", "true")
                .option("data-evolution.enabled", "true");
        FileStoreTable table = Lineitem.createTable(out, schema);
        var others = new ArrayList<>(Lineitem.TYPE.getFieldNames());
        others.removeAll(KEYS);
        others.removeAll(AMOUNTS);

        List<BinaryRow> all = source.rows();
        for (int range = 0; range < ROW_RANGES; range++) {
            int first = all.size() * range / ROW_RANGES;
            List<BinaryRow> rows = all.subList(first, all.size() * (range + 1) / ROW_RANGES);
            commitColumns(table, rows, KEYS, file -> file);
            commitColumns(table, rows, AMOUNTS, file -> file.assignFirstRowId(first));
            commitColumns(table, rows, others, file -> file.assignFirstRowId(first));
            // A checksum then notices a wrong winner.
            rows.forEach(row -> row.setLong(PART_KEY, row.getLong(PART_KEY) + 1));
            commitColumns(table, rows, List.of("l_partkey"), file -> file.assignFirstRowId(first));
        }
    }

    /** Writes one file. Unless {@code placement} gives it row ids, the commit appends its rows. */
    private static void commitColumns(
            FileStoreTable table, List<BinaryRow> rows, List<String> columns, UnaryOperator<DataFileMeta> placement)
            throws Exception {
        var builder = table.newBatchWriteBuilder();
        RowType written = Lineitem.TYPE.project(columns);
        ProjectedRow projected = ProjectedRow.from(written, Lineitem.TYPE);
        try (var write = builder.newWrite().withWriteType(written); var commit = builder.newCommit()) {
            for (BinaryRow row : rows) {
                write.write(projected.replaceRow(row));
            }
            List<CommitMessage> messages = write.prepareCommit();
            List<DataFileMeta> files = ((CommitMessageImpl) messages.get(0)).newFilesIncrement().newFiles();
            if (files.size() != 1) {
                throw new IllegalStateException("a range of rows must fit in one file");
            }
            files.replaceAll(placement);
            commit.commit(messages);
        }
    }
}
