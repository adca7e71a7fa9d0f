package bench;

import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.apache.paimon.data.BinaryRow;
import org.apache.paimon.fs.Path;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.types.RowKind;

/** Primary-key tables of lineitem, in one bucket and with Paimon's default file options. */
final class KeyedTables {
    private static final double DELETED_SHARE = 0.1;
    private static final double UPDATED_SHARE = 0.4;
    private static final double LEVEL_ZERO_SHARE = 0.01;
    private static final double SCATTERED_SHARE = 0.1;
    private static final int ADJACENT_KEYS = 1000;
    private static final int DEEP_RUNS = 200;
    private static final int DEEP_RUN_ROWS = 200_000;
    private static final int PART_KEY = Lineitem.TYPE.getFieldIndex("l_partkey");

    private final List<BinaryRow> rows;
    private final FileStoreTable table;
    private final Random random = new Random(1);

    private KeyedTables(Lineitem source, Path out, String enabledOption) throws Exception {
        var schema = Schema.newBuilder().primaryKey("l_orderkey", "l_linenumber");
        table = Lineitem.createTable(out, schema.option("bucket", "1").option(enabledOption, "true"));
        rows = source.rows();
    }

    static void deletes(Lineitem source, Path out) throws Exception {
        var writer = new KeyedTables(source, out, "deletion-vectors.enabled");
        writer.writeBase();
        writer.writeRun(writer.scattered(DELETED_SHARE).map(KeyedTables::deleted));
        // A full compaction would rewrite the base and leave no vectors.
        Commits.compact(writer.table, false);
    }

    static void runs(Lineitem source, Path out, int runs) throws Exception {
        var writer = new KeyedTables(source, out, "write-only");
        writer.writeBase();
        for (int run = 1; run < runs; run++) {
            writer.writeUpdates(writer.scattered(UPDATED_SHARE / (runs - 1)), run);
        }
    }

    /** A deletion-vector table whose level 0 awaits its compaction. It has two files, or it would only be promoted. */
    static void levelZero(Lineitem source, Path out) throws Exception {
        var writer = new KeyedTables(source, out, "deletion-vectors.enabled");
        writer.writeBase();
        writer.writeUpdates(writer.scattered(LEVEL_ZERO_SHARE / 2), 1);
        writer.writeUpdates(writer.scattered(LEVEL_ZERO_SHARE / 2), 2);
    }

    /** Tags the table before and after each of two updates: of some adjacent keys, and of scattered ones. */
    static void updated(Lineitem source, Path out, boolean hasVectors) throws Exception {
        var writer = new KeyedTables(source, out, hasVectors ? "deletion-vectors.enabled" : "write-only");
        writer.writeBase();
        writer.table.createTag("base");

        int middle = writer.rows.size() / 2;
        writer.writeUpdates(writer.rows.subList(middle, middle + ADJACENT_KEYS).stream(), 1);
        writer.tagOnceVisible("adjacent", hasVectors);
        writer.writeUpdates(writer.scattered(SCATTERED_SHARE), 2);
        writer.tagOnceVisible("scattered", hasVectors);
    }

    private void tagOnceVisible(String tag, boolean hasVectors) throws Exception {
        if (hasVectors) {
            Commits.compact(table, false);
        }
        table.createTag(tag);
    }

    static void deep(Lineitem source, Path out) throws Exception {
        var writer = new KeyedTables(source, out, "write-only");
        for (int run = 1; run <= DEEP_RUNS; run++) {
            writer.writeUpdates(writer.scattered((double) DEEP_RUN_ROWS / writer.rows.size()), run);
        }
    }

    private void writeBase() throws Exception {
        writeRun(rows.stream());
        Commits.compact(table, true);
    }

    /** Each run changes a value in its own way, so that a checksum notices a wrong winner. */
    private void writeUpdates(Stream<BinaryRow> updated, int run) throws Exception {
        writeRun(updated.map(BinaryRow::copy).peek(row -> row.setLong(PART_KEY, row.getLong(PART_KEY) + run)));
    }

    private static BinaryRow deleted(BinaryRow row) {
        BinaryRow copy = row.copy();
        copy.setRowKind(RowKind.DELETE);
        return copy;
    }

    /** Exactly that share of the rows, in key order. */
    private Stream<BinaryRow> scattered(double share) {
        long count = Math.min(rows.size(), Math.round(share * rows.size()));
        return random.ints(0, rows.size()).distinct().limit(count).sorted().mapToObj(rows::get);
    }

    private void writeRun(Stream<BinaryRow> run) throws Exception {
        Commits.run(table, write -> {
            for (BinaryRow row : (Iterable<BinaryRow>) run::iterator) {
                write.write(row);
            }
        });
    }
}
