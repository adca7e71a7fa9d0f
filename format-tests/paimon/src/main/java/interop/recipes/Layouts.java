package interop.recipes;

import static java.util.stream.IntStream.range;
import static org.apache.paimon.schema.SchemaChange.setOption;

import interop.Ddl;
import interop.Fixture;
import interop.History;
import interop.Recipes;
import interop.Source;
import java.util.List;
import org.apache.paimon.table.PostponeUtils;
import org.apache.paimon.types.RowKind;

/** Where files lie, and how rows are dealt to buckets. */
public final class Layouts {
    private static final String VALUES = ", amount DOUBLE, text STRING";

    public static void addTo(Recipes recipes) {
        recipes.add("external_append", table -> {
            withExternalPaths(table).partitionedBy("part");
            table.options("file-index.bitmap.columns=text", "file-index.in-manifest-threshold=1 b");
            table.create("id INT, part INT" + VALUES).fill("part", Source.nth(id -> id % 2));
            table.insert(range(0, 1200)).insert(range(1200, 2000));
        });
        recipes.add("external_merged",
                table -> upsert(withExternalPaths(table).primaryKey("id").create("id INT" + VALUES)).compactFully());
        recipes.add("data_directory", table -> upsert(table
                .primaryKey("part", "id")
                .partitionedBy("part")
                .options("data-file.path-directory=data/files", "data-file.prefix=rows-")
                .options("file.suffix.include.compression=true")
                .create("id INT, part INT" + VALUES)
                .fill("part", Source.nth(id -> id % 2))));

        hashed(recipes, "int", "id INT");
        hashed(recipes, "string", "id STRING");
        hashed(recipes, "composite", "id BIGINT, name STRING, price DECIMAL(22, 2), moment TIMESTAMP(6), tiny TINYINT");
        hashed(recipes, "bucket_key", "id INT, name STRING, day DATE", "bucket-key=day,name");
        hashed(recipes, "mod", "id BIGINT", "bucket-function.type=mod");
        recipes.add("buckets_append", table -> table
                .options("bucket=3", "bucket-key=text")
                .create("id INT" + VALUES)
                .insert(range(0, 1200))
                .insert(range(1200, 2000)));
        recipes.add("buckets_rescaled", Layouts::rescaled);
        recipes.add("buckets_dynamic", Layouts::dynamic);
        recipes.add("buckets_postponed", Layouts::postponed);
    }

    static Fixture withExternalPaths(Fixture table) {
        return table.options(
                "data-file.external-paths=file://%1$s/a,file://%1$s/b".formatted(table.folder.resolve("external")),
                "data-file.external-paths.strategy=round-robin");
    }

    private static void hashed(Recipes recipes, String name, String keyColumns, String... options) {
        String[] key = Ddl.columns(keyColumns).getFieldNames().toArray(String[]::new);
        recipes.add("buckets_" + name, table -> upsert(
                table.primaryKey(key).options("bucket=5").options(options).create(keyColumns + VALUES)));
    }

    private static Fixture upsert(Fixture table) throws Exception {
        return table.insert(range(0, 2000)).write(table.rows(table.scattered(2200, 30), History.ALL_KINDS));
    }

    /** The two partitions end up with different bucket counts. */
    private static void rescaled(Fixture table) throws Exception {
        table.primaryKey("part", "id").partitionedBy("part").options("bucket=2").create("id INT, part INT" + VALUES);
        table.fill("part", Source.nth(id -> id / 1000)).insert(range(0, 1000));
        table.alter(setOption("bucket", "5")).insert(range(1000, 2000));
    }

    /** Choosing buckets is the engine's job. Here they fill one after the other. */
    private static void dynamic(Fixture table) throws Exception {
        table.primaryKey("id").options("bucket=-1").create("id INT" + VALUES).fill("id", Source.nth(id -> id));
        var commits = List.of(
                table.rows(range(0, 2000), RowKind.INSERT), table.rows(table.scattered(2500, 30), History.ALL_KINDS));
        for (var rows : commits) {
            table.commit(table.writer(), write -> {
                for (var row : rows) {
                    write.write(row, row.getInt(0) / 700);
                }
            });
        }
    }

    /** Rows in real buckets, between two commits that stay postponed. */
    private static void postponed(Fixture table) throws Exception {
        table.primaryKey("id").options("bucket=-2").create("id INT" + VALUES).insert(range(0, 500));
        for (int percent : List.of(90, 30)) {
            long latest = table.open().latestSnapshot().orElseThrow().id();
            var bucketed = PostponeUtils.tableForPostponeRewrite(table.open(), 3, latest);
            table.write(bucketed.newBatchWriteBuilder(), table.rows(table.scattered(2000, percent), History.ALL_KINDS));
        }
        table.insert(table.scattered(2500, 20));
    }
}
