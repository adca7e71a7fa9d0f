package interop.recipes;

import static java.util.stream.IntStream.range;

import interop.AppendDeletes;
import interop.Fixture;
import interop.History;
import interop.Recipes;
import interop.Source;
import java.util.stream.IntStream;

/** Vectors of both widths, in both places, on tables with and without a primary key. */
public final class DeletionVectors {
    private static final String COLUMNS = "id INT, part INT, amount DECIMAL(12, 2), text STRING, numbers ARRAY<INT>";
    private static final String WIDE = "deletion-vectors.bitmap64=true";
    private static final String BESIDE_DATA = "index-file-in-data-file-dir=true";

    public static void addTo(Recipes recipes) {
        recipes.add("vectors_32", table -> keyed(table));
        recipes.add("vectors_64", table -> keyed(table.options(WIDE)));
        recipes.add("vectors_beside_data", table -> keyed(table.options(BESIDE_DATA)));
        recipes.add("vectors_merge_on_read", table -> keyed(table.options("deletion-vectors.merge-on-read=true")));
        recipes.add("vectors_indexed", table -> keyed(table.options("file-index.bitmap.columns=text")));
        recipes.add("vectors_external", table -> keyed(Layouts.withExternalPaths(table).options(BESIDE_DATA)));
        recipes.add("vectors_append_32",
                table -> append(table.options("deletion-vector.index-file.target-size=100 b")));
        recipes.add("vectors_append_64", table -> append(table.options(WIDE, BESIDE_DATA)));
        recipes.add("vectors_append_bucketed", table -> append(table.options("bucket=2", "bucket-key=id")));
    }

    private static void create(Fixture table) throws Exception {
        table.options("deletion-vectors.enabled=true").partitionedBy("part").create(COLUMNS);
        table.fill("part", Source.nth(id -> id / 2000));
    }

    static void keyed(Fixture table) throws Exception {
        create(table.primaryKey("part", "id"));
        table.insert(range(0, 3000)).compactFully();
        int stretch = table.random.nextInt(1000);
        table.delete(IntStream.concat(range(stretch, stretch + 700), IntStream.of(0, 2999))).compactAllBut(1);
        table.write(table.rows(table.scattered(3200, 20), History.ALL_KINDS)).compactAllBut(2);
        // These stay at level 0, where only merge-on-read sees them.
        table.write(table.rows(table.scattered(3200, 10), History.ALL_KINDS));
    }

    static void append(Fixture table) throws Exception {
        create(table);
        table.insert(range(0, 1500)).insert(range(1500, 2050)).insert(range(2050, 3000));
        // This empties the smallest file.
        AppendDeletes.commit(table.open(), position -> position < 60 || position >= 300 && position < 620);
        AppendDeletes.commit(table.open(), position -> table.random.nextInt(10) == 0);
        table.insert(range(3000, 3300));
    }
}
