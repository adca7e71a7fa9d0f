package interop.recipes;

import static java.util.stream.IntStream.range;
import static org.apache.paimon.schema.SchemaChange.addColumn;
import static org.apache.paimon.schema.SchemaChange.renameColumn;
import static org.apache.paimon.schema.SchemaChange.setOption;

import interop.AppendDeletes;
import interop.Ddl;
import interop.Fixture;
import interop.Recipes;
import interop.RowRanges;
import interop.Source;
import java.util.List;
import org.apache.paimon.utils.JsonSerdeUtil;

/** VARIANT columns: plain, shredded by a schema, and shredded as each file's values suggest. */
public final class Variants {
    private static final String COLUMNS = "id INT, doc VARIANT, text STRING";
    private static final String NESTED = """
            id INT, outer_row ROW<x INT, doc VARIANT>, list ARRAY<VARIANT>, lookup MAP<STRING, VARIANT>,
            required VARIANT NOT NULL""";
    private static final String INFERRED = "variant.inferShreddingSchema=true";
    private static final String DOCUMENT = """
            doc ROW<id INT, big BIGINT, name STRING, 名前 STRING, price DECIMAL(9, 2), ok BOOLEAN, day DATE,
            instant TIMESTAMP_LTZ(6), wall TIMESTAMP(6), ratio FLOAT, bytes BYTES, user ROW<age TINYINT, größe DOUBLE>,
            tags ARRAY<STRING>, items ARRAY<ROW<n SMALLINT, note VARIANT>>, never BIGINT>""";

    public static void addTo(Recipes recipes) {
        recipes.add("variant_plain", table -> append(table));
        recipes.add("variant_shredded", table -> append(table.options("variant.shreddingSchema=" + json(DOCUMENT))));
        recipes.add("variant_inferred", table -> append(table.options(INFERRED)));
        recipes.add("variant_reshredded", table -> reshred(table));
        recipes.add("variant_reshredded_merged", table -> reshred(table.primaryKey("id")).compactFully());
        recipes.add("variant_nested", table -> nested(table));
        recipes.add("variant_nested_inferred", table -> nested(table.options(INFERRED)));
        recipes.add("variant_merged", table -> Types.upsert(table.primaryKey("id").options(INFERRED).create(COLUMNS)));
        recipes.add("variant_partial_update", table -> table
                .primaryKey("id")
                .options("merge-engine=partial-update", "variant.shreddingSchema=" + json("doc ROW<id BIGINT>"))
                .create(COLUMNS)
                .insert(range(0, 700))
                .insert(table.scattered(800, 50)));
        recipes.add("variant_evolution", table -> {
            DataEvolution.enabled(table).options(INFERRED, "deletion-vectors.enabled=true").create(COLUMNS);
            new RowRanges(table.insert(range(0, 500)).insert(range(500, 700))).update(range -> range == 0, "doc");
            AppendDeletes.commit(table.open(), position -> position % 5 == 0);
        });
    }

    private static String json(String shreddedColumns) {
        return JsonSerdeUtil.toFlatJson(Ddl.columns(shreddedColumns));
    }

    /** In the first file every field fits its shredded type, and in the second many do not. */
    private static void append(Fixture table) throws Exception {
        table.create(COLUMNS).fill("doc", Source.CLUSTERED.orNull(5)).insert(range(0, 600));
        table.fill("doc", Source.WILD.orNull(10)).insert(range(600, 1100));
        table.fill("doc", Source.WILD.orNull(100)).insert(range(1100, 1120));
    }

    /** One path is plain, missing, or shredded to one type or another, depending on the file. */
    private static Fixture reshred(Fixture table) throws Exception {
        table.create(COLUMNS).insert(range(0, 500));
        for (String shape : List.of(
                "ROW<id BIGINT, user ROW<age INT>>",
                "ROW<id STRING, price DECIMAL(20, 4), user VARIANT>",
                "ROW<id DECIMAL(18, 0), price DOUBLE>",
                "BIGINT",
                "ARRAY<STRING>")) {
            table.alter(setOption("variant.shreddingSchema", json("doc " + shape))).insert(table.scattered(1400, 20));
        }
        return table.alter(renameColumn("doc", "renamed"), addColumn("added", Ddl.type("VARIANT")))
                .insert(table.scattered(1400, 10));
    }

    private static void nested(Fixture table) throws Exception {
        table.create(NESTED).insert(range(0, 480));
        table.fill("outer_row", Source.WILD.orNull(10)).fill("list", Source.WILD.orNull(10)).insert(range(480, 600));
    }
}
