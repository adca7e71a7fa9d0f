package interop.recipes;

import static java.util.stream.IntStream.range;
import static org.apache.paimon.schema.SchemaChange.addColumn;
import static org.apache.paimon.schema.SchemaChange.renameColumn;

import interop.AppendDeletes;
import interop.Ddl;
import interop.Fixture;
import interop.Recipes;
import interop.Source;
import interop.TrackedRewrites;
import java.util.List;
import org.apache.paimon.types.RowKind;

/** Row ids and sequence numbers that follow from a file's metadata, and those that a rewrite has stored. */
public final class RowTracking {
    private static final String COLUMNS = "id INT, part INT, amount BIGINT, text STRING";

    public static void addTo(Recipes recipes) {
        recipes.add("tracking_plain", table -> {
            append(table).alter(addColumn("day", Ddl.type("DATE"))).insert(range(1500, 1800));
            table.write(table.writer().withOverwrite(), table.rows(range(0, 200), RowKind.INSERT));
        });
        recipes.add("tracking_vectors", table -> {
            append(table.options("deletion-vectors.enabled=true"));
            AppendDeletes.commit(table.open(), position -> position < 120 || table.random.nextInt(10) == 0);
            TrackedRewrites.compact(table);
            AppendDeletes.commit(table.open(), position -> position % 7 == 0);
        });
        for (String format : List.of("parquet", "orc", "avro")) {
            recipes.add("tracking_rewritten_" + format, table -> rewrite(append(Formats.inFormat(table, format))));
        }
    }

    private static Fixture append(Fixture table) throws Exception {
        table.options("row-tracking.enabled=true").partitionedBy("part").create(COLUMNS);
        return table.fill("part", Source.nth(id -> id / 200 % 2)).insert(range(0, 900)).insert(range(900, 1500));
    }

    private static void rewrite(Fixture table) throws Exception {
        TrackedRewrites.update(table, rowId -> rowId < 700 && rowId % 5 == 0, "amount");
        table.insert(range(1500, 1900));
        TrackedRewrites.compact(table);
        TrackedRewrites.update(table, rowId -> rowId >= 100 && rowId < 350, "text");
        table.alter(renameColumn("amount", "total")).insert(range(1900, 2100));
    }
}
