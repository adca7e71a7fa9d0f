package interop.recipes;

import static java.util.stream.IntStream.range;
import static org.apache.paimon.schema.SchemaChange.addColumn;
import static org.apache.paimon.schema.SchemaChange.dropColumn;
import static org.apache.paimon.schema.SchemaChange.renameColumn;
import static org.apache.paimon.schema.SchemaChange.setOption;
import static org.apache.paimon.schema.SchemaChange.updateColumnComment;
import static org.apache.paimon.schema.SchemaChange.updateColumnType;
import static org.apache.paimon.schema.SchemaChange.updateComment;

import interop.AppendDeletes;
import interop.Ddl;
import interop.Fixture;
import interop.History;
import interop.Recipes;
import interop.RowRanges;
import interop.Source;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Tables of several kinds, with Java's reading of their system tables. */
public final class SystemTables {
    public static void addTo(Recipes recipes) {
        recipes.add("system_keyed", table -> keyed(table.withSystemTables()));
        recipes.add("system_types", table -> types(table.withSystemTables()));
        recipes.add("system_append", table -> append(table.withSystemTables()));
        recipes.add("system_levels", table -> History.play(table
                .withSystemTables()
                .primaryKey("id")
                .options("bucket=2", "changelog-producer=input", "metadata.stats-mode=counts")
                .create("id BIGINT, " + History.COLUMNS), History.ALL_KINDS));
        recipes.add("system_evolution", table -> {
            DataEvolution.enabled(table).withSystemTables().create("id INT, a INT, b STRING, picture BLOB");
            table.insert(range(0, 300)).insert(range(300, 400)).alter(addColumn("c", Ddl.type("DOUBLE")));
            new RowRanges(table).update("c", "a");
        });
        recipes.add("system_empty", table -> table
                .withSystemTables()
                .primaryKey("id", "part")
                .partitionedBy("part")
                .create("id INT, part INT"));
    }

    private static void keyed(Fixture table) throws Exception {
        table.primaryKey("region", "day", "id", "name").partitionedBy("region", "day");
        table.comment("Orders, \"née\" sales");
        table.options("bucket=2", "deletion-vectors.enabled=true");
        table.create("id INT, name STRING, region STRING, day DATE, amount DECIMAL(12, 2), small INT, text STRING");
        table.fill("region", Source.inTurn("north", "a:b é")).fill("day", Source.nth(id -> 19_000 + id / 300));
        table.insert(range(0, 600)).compactFully().open().createTag("kept");
        table.open().createBranch("from_tag", "kept");
        table.alter(updateColumnComment("amount", "In euros"), addColumn("added", Ddl.type("ARRAY<INT>"), "New", null));
        table.write(table.rows(table.scattered(600, 20), History.ALL_KINDS)).compactAllBut(1);
        table.open().createTag("for_a_while", Duration.ofDays(36_500).plusMinutes(90));
        table.open().createBranch("empty");
        table.alter(renameColumn("text", "label"), updateColumnType("small", Ddl.type("BIGINT")));
        table.alter(updateComment("Orders"));
        table.insert(table.scattered(700, 10));
    }

    /** Java prints partitions, keys and bounds as text. */
    private static void types(Fixture table) throws Exception {
        String[] partition = {"flag", "i64", "dec9", "ts3", "fixed_text"};
        String[] key = {"id", "f64", "dec38", "text", "bytes", "day", "time3", "ts6", "ltz3"};
        table.primaryKey(Stream.of(partition, key).flatMap(Stream::of).toArray(String[]::new)).partitionedBy(partition);
        table.create(Types.SCALARS);
        for (String column : partition) {
            table.fill(column, Source.nth(id -> id / 200 - 1));
        }
        table.insert(range(0, 600)).compactFully().insert(range(500, 700));
    }

    /** With a null partition, a dropped one, deleted rows, dense statistics and expired snapshots. */
    private static void append(Fixture table) throws Exception {
        table.partitionedBy("part").options("deletion-vectors.enabled=true", "file-index.bitmap.columns=text");
        table.options("metadata.stats-mode=none", "fields.id.stats-mode=full", "fields.text.stats-mode=truncate(4)");
        table.create("id INT, part STRING, text STRING, shape ROW<x INT, tags MAP<STRING, INT>>");
        table.fill("part", Source.inTurn("a", "b", null)).insert(range(0, 600)).open().createTag("expired");
        table.insert(range(600, 900)).expireAllButLatest();
        AppendDeletes.commit(table.open(), position -> position % 4 == 0);
        try (var commit = table.writer().newCommit()) {
            commit.truncatePartitions(List.of(Map.of("part", "b")));
        }
        table.alter(setOption("file.format", "avro"), dropColumn("shape")).insert(range(900, 1000));
    }
}
