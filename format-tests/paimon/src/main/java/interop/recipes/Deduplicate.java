package interop.recipes;

import static org.apache.paimon.schema.SchemaChange.setOption;

import interop.Fixture;
import interop.History;
import interop.Recipes;
import interop.Source;

/** Histories under the engines that keep one whole record: deduplicate and first-row. */
public final class Deduplicate {
    public static void addTo(Recipes recipes) {
        add(recipes, "deduplicate", "id INT", "bucket=2");
        add(recipes, "deduplicate_small_files", "id INT", "target-file-size=4 kb", "target-file-row-num=300");
        add(recipes, "deduplicate_thin", "id INT", "data-file.thin-mode=true");
        add(recipes, "deduplicate_string_key", "id STRING");
        add(recipes, "deduplicate_decimal_key", "id DECIMAL(24, 3)");
        add(recipes, "deduplicate_timestamp_key", "id TIMESTAMP(6)");
        add(recipes, "deduplicate_lookup", "id INT", "changelog-producer=lookup");
        add(recipes, "deduplicate_vectors", "id INT",
                "deletion-vectors.enabled=true", "deletion-vectors.merge-on-read=true");
        add(recipes, "deduplicate_ignore_delete", "id INT", "ignore-delete=true");
        add(recipes, "first_row", "id INT", "merge-engine=first-row", "ignore-delete=true");
        sequenced(recipes, "ascending", "sequence.field=version");
        sequenced(recipes, "descending", "sequence.field=version", "sequence.field.sort-order=descending");
        sequenced(recipes, "two_fields", "sequence.field=moment,version");
        recipes.add("deduplicate_composite_key", table -> {
            // The key's order is not the columns' order.
            table.primaryKey("name", "day", "id").create("id SMALLINT, " + History.COLUMNS + ", day DATE, name STRING");
            table.fill("name", Source.nth(id -> id % 7 * 170)).fill("day", Source.nth(id -> id % 5 - 2));
            History.play(table, History.ALL_KINDS);
        });
        recipes.add("deduplicate_partitioned", table -> {
            table.primaryKey("id", "day").partitionedBy("day").create("day DATE, id BIGINT, " + History.COLUMNS);
            History.play(table.fill("day", Source.nth(id -> id % 3)), History.ALL_KINDS);
        });
        recipes.add("deduplicate_ignore_delete_later", table -> retractThenIgnore(table.primaryKey("id")));
    }

    /** Writers drop retractions under {@code ignore-delete}, so only older files can put them before a reader. */
    static void retractThenIgnore(Fixture table) throws Exception {
        table.create("id INT, " + History.COLUMNS).insert(table.scattered(2000, 60));
        table.write(table.rows(table.scattered(2000, 40), History.ALL_KINDS));
        table.write(table.rows(table.scattered(2000, 40), History.ALL_KINDS));
        table.alter(setOption("ignore-delete", "true")).insert(table.scattered(2000, 20)).compactFully();
    }

    private static void add(Recipes recipes, String name, String key, String... options) {
        recipes.add(name, table -> History.play(
                table.primaryKey("id").options(options).create(key + ", " + History.COLUMNS), History.ALL_KINDS));
    }

    private static void sequenced(Recipes recipes, String name, String... options) {
        recipes.add("deduplicate_sequence_" + name, table -> {
            table.primaryKey("id").options(options);
            table.create("id INT, version BIGINT, moment TIMESTAMP(3), " + History.COLUMNS);
            table.fill("version", Source.between(-3, 3).orNull(15)).fill("moment", Source.between(-1, 1).orNull(15));
            History.play(table, History.ALL_KINDS);
        });
    }
}
