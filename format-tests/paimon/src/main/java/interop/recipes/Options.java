package interop.recipes;

import static java.util.stream.IntStream.range;
import static org.apache.paimon.schema.SchemaChange.setOption;

import interop.AppendDeletes;
import interop.Fixture;
import interop.History;
import interop.Recipes;
import interop.Source;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.paimon.table.PostponeUtils;

/** Options that alter a read, most of them set after the rows were written. */
public final class Options {
    private static final String COLUMNS = "id INT, amount BIGINT, text STRING";
    private static final String VECTORS = "deletion-vectors.enabled";

    private interface Damage {
        void doTo(Path file) throws Exception;
    }

    public static void addTo(Recipes recipes) {
        recipes.add("options_vectors_off", Options::vectorsOff);
        recipes.add("options_vectors_off_append", Options::vectorsOffAppend);
        recipes.add("options_vectors_on", Options::vectorsOn);
        recipes.add("options_postponed_avro", table -> postponedThenFixed(table, """
                flag BOOLEAN, tiny TINYINT, f32 FLOAT, f64 DOUBLE, wide DECIMAL(30, 4), text STRING, bytes BYTES,
                day DATE, time3 TIME(3), ts3 TIMESTAMP(3), ltz6 TIMESTAMP_LTZ(6), numbers ARRAY<INT>,
                by_text MAP<STRING, INT>, by_number MAP<INT, STRING>, bag MULTISET<STRING>,
                nest ROW<x INT, inner ROW<y STRING>>"""));
        // Avro has no nanoseconds, so Java postpones these rows in Parquet.
        recipes.add("options_postponed_parquet", table -> postponedThenFixed(table, "ts9 TIMESTAMP(9)"));
        recipes.add("options_indexes_off", Options::indexesOff);
        recipes.add("options_default_value", table -> table
                .create(COLUMNS).insert(range(0, 1000)).alter(setOption("fields.text.default-value", "none")));
        recipes.add("options_external_directory", table -> inDirectory(table, table.folder + "/external"));
        recipes.add("options_external_directory_url", table -> inDirectory(table, "file:" + table.folder + "/external"));
        recipes.add("options_directory_above", table -> inDirectory(table, "./../above//files/"));

        ignoring(recipes, "lost", "scan.ignore-lost-files", Files::delete);
        ignoring(recipes, "cut", "scan.ignore-corrupt-files",
                file -> Files.write(file, Arrays.copyOf(Files.readAllBytes(file), 100)));
        ignoring(recipes, "zeroed", "scan.ignore-corrupt-files",
                file -> Files.write(file, new byte[(int) Files.size(file)]));
    }

    private static Fixture withVectors(Fixture table, boolean enabled) {
        return table.options(VECTORS + "=" + enabled, "deletion-vectors.modifiable=true");
    }

    private static Fixture change(Fixture table) throws Exception {
        return table.write(table.rows(table.scattered(1200, 20), History.ALL_KINDS));
    }

    private static void vectorsOff(Fixture table) throws Exception {
        withVectors(table, true).primaryKey("id").create(COLUMNS).insert(range(0, 1000)).compactFully();
        change(change(table).compactAllBut(1));
        change(table.alter(setOption(VECTORS, "false")));
    }

    private static void vectorsOffAppend(Fixture table) throws Exception {
        withVectors(table, true).create(COLUMNS).insert(range(0, 1000));
        AppendDeletes.commit(table.open(), position -> position % 3 == 0);
        table.alter(setOption(VECTORS, "false"));
    }

    private static void vectorsOn(Fixture table) throws Exception {
        withVectors(table, false).primaryKey("id").create(COLUMNS).insert(range(0, 1000));
        change(table).alter(setOption(VECTORS, "true")).compactFully();
        change(table);
    }

    /** Keys repeat, within a postponed file and across buckets, and some records are retractions. */
    private static void postponedThenFixed(Fixture table, String values) throws Exception {
        table.primaryKey("id").options("bucket=-2").create("id INT, " + values);
        table.insert(IntStream.concat(range(300, 900), range(0, 400)));
        change(table);
        long latest = table.open().latestSnapshot().orElseThrow().id();
        var bucketed = PostponeUtils.tableForPostponeRewrite(table.open(), 2, latest);
        table.write(bucketed.newBatchWriteBuilder(), table.rows(range(800, 1000), History.ADDS));
        table.alter(setOption("bucket", "2"));
    }

    /** The indexes are then removed, so a reader that wants them fails. */
    private static void indexesOff(Fixture table) throws Exception {
        table.options("file-index.bitmap.columns=id,amount,text", "file-index.in-manifest-threshold=1 b");
        table.create(COLUMNS).insert(range(0, 1000)).alter(setOption("file-index.read.enabled", "false"));
        for (Path index : filesEndingIn(table, ".index")) {
            Files.delete(index);
        }
    }

    private static void inDirectory(Fixture table, String directory) throws Exception {
        table.options("data-file.path-directory=" + directory).partitionedBy("part").create(COLUMNS + ", part INT");
        table.fill("part", Source.nth(id -> id % 2)).insert(range(0, 1000));
    }

    private static void ignoring(Recipes recipes, String name, String option, Damage damage) {
        recipes.add("options_" + name + "_append", table -> damageSecondFile(table, option, damage));
        recipes.add("options_" + name + "_merged", table -> damageSecondFile(table.primaryKey("id"), option, damage));
        recipes.add("options_" + name + "_folded", table -> damageSecondFile(
                table.primaryKey("id").options("merge-engine=aggregation", "fields.amount.aggregate-function=max"),
                option,
                damage));
    }

    private static void damageSecondFile(Fixture table, String option, Damage damage) throws Exception {
        table.create(COLUMNS).insert(range(0, 600));
        var first = new HashSet<>(filesEndingIn(table, ".parquet"));
        table.insert(range(300, 900));
        Path second = filesEndingIn(table, ".parquet").stream().filter(file -> !first.contains(file)).findAny().orElseThrow();
        table.insert(range(500, 700)).alter(setOption(option, "true"));
        damage.doTo(second);
    }

    private static List<Path> filesEndingIn(Fixture table, String ending) throws Exception {
        try (var files = Files.walk(table.folder.resolve("table"))) {
            return files.filter(file -> file.toString().endsWith(ending)).toList();
        }
    }
}
