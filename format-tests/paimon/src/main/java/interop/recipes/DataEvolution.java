package interop.recipes;

import static interop.recipes.Evolution.path;
import static java.util.stream.IntStream.range;
import static org.apache.paimon.schema.SchemaChange.addColumn;
import static org.apache.paimon.schema.SchemaChange.dropColumn;
import static org.apache.paimon.schema.SchemaChange.removeOption;
import static org.apache.paimon.schema.SchemaChange.renameColumn;
import static org.apache.paimon.schema.SchemaChange.setOption;
import static org.apache.paimon.schema.SchemaChange.updateColumnType;

import interop.AppendDeletes;
import interop.Ddl;
import interop.Fixture;
import interop.Recipes;
import interop.RowRanges;
import interop.Source;
import org.apache.paimon.schema.SchemaChange;
import org.apache.paimon.types.RowKind;

/** Tables whose columns, or fields of them, lie in several files for the same rows. */
public final class DataEvolution {
    private static final String COLUMNS = "id INT, a INT, b STRING, c DOUBLE, numbers ARRAY<INT>";
    private static final String SHAPES = """
            id INT, shape ROW<x INT, y STRING, deep ROW<p INT, q STRING>, list ARRAY<ROW<n INT>>>,
            other ROW<u INT, v INT>, a INT""";
    private static final String VECTORS = "deletion-vectors.enabled=true";
    private static final String NESTED = "data-evolution.nested-field.enabled=true";
    static final String NO_WRITE_COLUMNS = "data-evolution.write-cols-optimization.enabled=true";

    public static void addTo(Recipes recipes) {
        recipes.add("evolution_updated", table -> overwrite(table));
        recipes.add("evolution_backfilled", DataEvolution::backfill);
        recipes.add("evolution_altered", DataEvolution::alter);
        recipes.add("evolution_partitioned", DataEvolution::partitioned);
        recipes.add("evolution_vectors", DataEvolution::delete);
        recipes.add("evolution_compacted", table -> overwrite(table).compact().update("a"));
        recipes.add("evolution_indexed", table -> indexed(table.options("file-index.in-manifest-threshold=1 mb")));
        recipes.add("evolution_indexed_beside",
                table -> indexed(table.options("file-index.in-manifest-threshold=1 b")));
        recipes.add("evolution_stats_none", table -> overwrite(table.options("metadata.stats-mode=none")));
        recipes.add("evolution_stats_dense", table -> overwrite(table.options(
                "metadata.stats-mode=none", "fields.c.stats-mode=full", "fields.b.stats-mode=counts")));
        recipes.add("evolution_stats_sparse", table -> overwrite(table.options(
                "metadata.stats-dense-store=false", "fields.a.stats-mode=none", "fields.b.stats-mode=truncate(3)")));
        recipes.add("evolution_formats", DataEvolution::mixFormats);
        recipes.add("evolution_sidecars", table -> twoRanges(table.options(
                "data-evolution.row-sidecar.enabled=true", "manifest.sidecar.enabled=true"), COLUMNS).update("a"));
        recipes.add("evolution_global_index", table -> {
            // The index is stale for the first range, and does not cover the third.
            twoRanges(table, COLUMNS).update("b").index("a");
            table.alter(setOption("global-index.column-update-action", "IGNORE")).insert(range(1200, 1500));
            new RowRanges(table).update(range -> range == 0, "a");
        });
        recipes.add("evolution_write_columns", DataEvolution::omitWriteColumns);
        recipes.add("evolution_structs_whole", table -> twoRanges(table, SHAPES).update("shape").update("a", "other"));
        recipes.add("evolution_fields", DataEvolution::updateFields);
        recipes.add("evolution_fields_altered", DataEvolution::alterFields);
    }

    static Fixture enabled(Fixture table) {
        return table.options("row-tracking.enabled=true", "data-evolution.enabled=true");
    }

    /** Java fails a write that lacks an indexed column, so the options change to fit each update. */
    private static void indexed(Fixture table) throws Exception {
        table.options("file-index.bitmap.columns=a", "file-index.range-bitmap.columns=c");
        table.options("file-index.bloom-filter.columns=b", "file-index.bloom-filter.b.items=1000");
        RowRanges ranges = twoRanges(table, COLUMNS);
        table.alter(removeOption("file-index.range-bitmap.columns")).fill("a", Source.between(-6, 6).orNull(10));
        ranges.update("b", "a");
        table.alter(removeOption("file-index.bloom-filter.columns"), removeOption("file-index.bloom-filter.b.items"));
        table.fill("a", Source.between(0, 20));
        ranges.update(range -> range == 0, "a", "c");
        // Here only the overwritten files have an index.
        table.alter(removeOption("file-index.bitmap.columns")).fill("a", Source.between(30, 40));
        ranges.update(range -> range == 1, "a", "b");
    }

    private static RowRanges twoRanges(Fixture table, String columns) throws Exception {
        return new RowRanges(enabled(table).create(columns).insert(range(0, 800)).insert(range(800, 1200)));
    }

    /** Each version of {@code a} lies outside the bounds of the one before, so stale statistics give wrong rows. */
    private static RowRanges overwrite(Fixture table) throws Exception {
        RowRanges ranges = twoRanges(table, COLUMNS);
        table.fill("a", Source.nth(id -> id + 10_000).orNull(20));
        ranges.update("b", "a").update(range -> range == 0, "c", "numbers");
        table.fill("a", Source.nth(id -> -id - 10_000)).fill("b", Source.CLUSTERED.orNull(100));
        return ranges.update(range -> range == 0, "a").update(range -> range == 1, "b");
    }

    private static void backfill(Fixture table) throws Exception {
        var ranges = new RowRanges(enabled(table).create(COLUMNS));
        ranges.insert(range(0, 700), "id", "a").insert(range(700, 1000), "b").update(range -> range == 0, "c");
        table.alter(addColumn("added", Ddl.type("DECIMAL(9, 2)"))).insert(range(1000, 1300));
        // After this, the first file of the second range supplies no column.
        ranges.update(range -> range < 2, "added", "b").update(range -> range == 1, "id");
    }

    private static void alter(Fixture table) throws Exception {
        RowRanges ranges = twoRanges(table.options("file-index.bitmap.columns=x,y"), COLUMNS + ", x INT, y INT");
        table.alter(removeOption("file-index.bitmap.columns"));
        ranges.update("x", "c");
        table.alter(renameColumn("x", "swapping"), renameColumn("y", "x"), renameColumn("swapping", "y"));
        ranges.update(range -> range == 0, "x", "a");
        // The new `c` must not be taken from the files of the old one.
        table.alter(dropColumn("c"), updateColumnType("a", Ddl.type("BIGINT")));
        table.alter(addColumn("c", Ddl.type("STRING"), null, SchemaChange.Move.first("c")));
        ranges.update(range -> range == 1, "c", "a");
        table.alter(updateColumnType("a", Ddl.type("STRING")), renameColumn("b", "label"), dropColumn("numbers"));
    }

    private static void partitioned(Fixture table) throws Exception {
        enabled(table).partitionedBy("part").create("part STRING, " + COLUMNS);
        table.fill("part", Source.inTurn("north", "south", null)).insert(range(0, 900)).insert(range(900, 1400));
        new RowRanges(table).update("a").update(range -> range % 2 == 0, "b", "c");
        table.fill("part", Source.inTurn("south"));
        table.write(table.writer().withOverwrite(), table.rows(range(1400, 1600), RowKind.INSERT));
    }

    private static void delete(Fixture table) throws Exception {
        RowRanges ranges = twoRanges(table.options(VECTORS), COLUMNS).update("a");
        AppendDeletes.commit(table.open(), position -> position >= 100 && position < 330 || position % 11 == 0);
        // The vectors stay with the first files, which then supply no column.
        ranges.update("id", "b", "c", "numbers");
        table.insert(range(1200, 1250));
        // This empties the third range.
        AppendDeletes.commit(table.open(), position -> position < 50);
        ranges.compact().update("b").materializeDeletions();
    }

    private static void mixFormats(Fixture table) throws Exception {
        RowRanges ranges = twoRanges(Formats.inFormat(table, "orc").options(VECTORS), COLUMNS);
        table.alter(setOption("file.format", "avro"));
        ranges.update("a", "numbers");
        table.alter(setOption("file.format", "parquet"));
        ranges.update("b");
        AppendDeletes.commit(table.open(), position -> position % 400 < 130);
    }

    /** Whether a file without write columns has the blob and the vector is decided by the file's own schema. */
    private static void omitWriteColumns(Fixture table) throws Exception {
        table.options(NO_WRITE_COLUMNS, "vector.file.format=parquet");
        RowRanges ranges = twoRanges(table, "id INT, picture BLOB, a INT, embedding VECTOR<FLOAT, 3>, b STRING");
        ranges.update(range -> range == 0, "id", "a", "b").update("a");
        table.alter(setOption("data-evolution.write-cols-optimization.enabled", "false")).insert(range(1200, 1400));
    }

    /** Each write makes up its own null structs, so files disagree about them in every way. */
    private static void updateFields(Fixture table) throws Exception {
        RowRanges ranges = halfNullShapes(table);
        ranges.update("shape.x").update(range -> range == 0, "shape.deep", "a", "other.v");
        // Now the first files have no field of `shape` left, and no say in whether it is null.
        ranges.update("shape.list", "shape.y").update(range -> range == 1, "shape.deep");
        ranges.insert(range(1200, 1500), "id", "shape.y").update(range -> range == 0, "other").compact();
    }

    private static void alterFields(Fixture table) throws Exception {
        RowRanges ranges = halfNullShapes(table).update("shape.x", "other.u");
        table.alter(
                addColumn(path("shape.z"), Ddl.type("DATE"), null, null),
                addColumn(path("shape.deep.r"), Ddl.type("INT"), null, null),
                renameColumn(path("shape.y"), "label"),
                updateColumnType(path("shape.x"), Ddl.type("BIGINT"), true));
        ranges.update(range -> range == 0, "shape.z");
        // A file that has only a dropped field still has its say in whether the struct is null.
        table.alter(dropColumn(path("other.u")), dropColumn(path("shape.deep.p")), dropColumn(path("shape.deep.q")));
        table.alter(addColumn("dotted.name", Ddl.type("INT")), renameColumn("shape", "form"));
        ranges.update(range -> range == 1, "dotted.name", "form.label");
    }

    private static RowRanges halfNullShapes(Fixture table) throws Exception {
        enabled(table).options(NESTED).create(SHAPES);
        table.fill("shape", Source.CLUSTERED.orNull(50)).fill("other", Source.CLUSTERED.orNull(50));
        return new RowRanges(table.insert(range(0, 800)).insert(range(800, 1200)));
    }
}
