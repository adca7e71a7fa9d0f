package interop.recipes;

import static org.apache.paimon.types.RowKind.DELETE;
import static org.apache.paimon.types.RowKind.INSERT;
import static org.apache.paimon.types.RowKind.UPDATE_BEFORE;

import interop.Fixture;
import interop.History;
import interop.Recipes;
import interop.Source;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.paimon.data.GenericArray;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.types.DataType;
import org.apache.paimon.types.RowKind;
import org.apache.paimon.utils.RoaringBitmap32;

/** Histories under the aggregation engine. */
public final class Aggregation {
    private static final Source FEW = Source.between(-4, 4).orNull(20);
    private static final Source WILD = Source.WILD.orNull(20);

    /** Never zero, which a retraction would divide by. */
    private static final Source FACTORS = Source.oneOf("1", "-1", "2", "-2", null);

    private static final String ITEMS = "ARRAY<ROW<k INT NOT NULL, v STRING, version INT NOT NULL>>";

    private record Column(String name, String type, String function, Source source, String... settings) {}

    private static final List<Column> RETRACTING = List.of(
            new Column("sum_tiny", "TINYINT", "sum", FEW),
            new Column("sum_int", "INT", "sum", FEW),
            new Column("sum_long", "BIGINT", "sum", FEW),
            new Column("sum_float", "FLOAT", "sum", FEW),
            new Column("sum_double", "DOUBLE", "sum", FEW),
            new Column("sum_decimal", "DECIMAL(12, 2)", "sum", FEW),
            new Column("sum_wide", "DECIMAL(30, 4)", "sum", FEW),
            new Column("product_long", "BIGINT", "product", FACTORS),
            new Column("product_double", "DOUBLE", "product", FACTORS),
            new Column("product_decimal", "DECIMAL(18, 2)", "product", Source.oneOf("0.5", "-1.25", "2", null)),
            new Column("last", "STRING", "last_value", FEW),
            new Column("last_set", "DATE", "last_non_null_value", FEW));

    private static final List<Column> ADDING = List.of(
            new Column("min_int", "INT", "min", WILD),
            new Column("min_text", "STRING", "min", WILD),
            new Column("min_double", "DOUBLE", "min", WILD),
            new Column("max_float", "FLOAT", "max", WILD),
            new Column("max_decimal", "DECIMAL(24, 3)", "max", WILD),
            new Column("max_moment", "TIMESTAMP(6)", "max", WILD),
            new Column("all_true", "BOOLEAN", "bool_and", WILD),
            new Column("any_true", "BOOLEAN", "bool_or", WILD),
            new Column("first", "INT", "first_value", FEW),
            new Column("first_set", "STRING", "first_non_null_value", FEW),
            new Column("first_set_alias", "INT", "first_not_null_value", FEW),
            new Column("joined", "STRING", "listagg", Source.oneOf("a", "b", "ab", "", " ", null)),
            new Column("joined_once", "STRING", "listagg", Source.oneOf("a", "b", "ab", "b|c", null),
                    "distinct=true", "list-agg-delimiter=|"),
            new Column("bitmap", "BYTES", "rbm32", ((Source) Aggregation::sparseBitmap).orNull(20)));

    private static final List<Column> RETRACTING_COLLECTIONS = List.of(
            new Column("collected", "ARRAY<INT NOT NULL>", "collect", FEW),
            new Column("collected_once", "ARRAY<STRING NOT NULL>", "collect", FEW, "distinct=true"),
            new Column("merged", "MAP<INT, STRING>", "merge_map", FEW),
            new Column("appended", ITEMS, "nested_update", FEW),
            new Column("upserted", ITEMS, "nested_update", FEW, "nested-key=k"));

    private static final List<Column> ADDING_COLLECTIONS = List.of(
            new Column("timed", "MAP<INT, ROW<v INT, ts STRING>>", "merge_map_with_keytime", FEW),
            new Column("timed_by_name", "MAP<INT, ROW<ts STRING, v INT>>", "merge_map_with_keytime", FEW,
                    "ts-field=ts"),
            new Column("capped", ITEMS, "nested_update", FEW, "count-limit=4"),
            new Column("versioned", ITEMS, "nested_update", FEW, "nested-key=k", "nested-sequence-field=version"),
            new Column("patched", "ARRAY<ROW<k INT NOT NULL, v STRING, w INT>>", "nested_partial_update", FEW,
                    "nested-key=k"));

    /** Few values, so that elements are often equal and maps often differ only in their order. */
    private static final Source TWO = Source.between(0, 1);

    private static final List<Column> COMPARED = List.of(
            new Column("maps", "ARRAY<MAP<INT, BOOLEAN NOT NULL> NOT NULL>", "collect", TWO, "distinct=true"),
            new Column("all_maps", "ARRAY<MAP<INT, BOOLEAN NOT NULL> NOT NULL>", "collect", TWO),
            new Column("rows", "ARRAY<ROW<f INT> NOT NULL>", "collect", TWO, "distinct=true"),
            new Column("bytes", "ARRAY<BYTES NOT NULL>", "collect", TWO, "distinct=true"),
            new Column("lists", "ARRAY<ARRAY<INT> NOT NULL>", "collect", TWO, "distinct=true"),
            new Column("texts", "ARRAY<STRING NOT NULL>", "collect", TWO, "distinct=true"),
            new Column("floats", "ARRAY<ROW<f DOUBLE> NOT NULL>", "collect", Aggregation::oddFloats, "distinct=true"),
            new Column("nested", "ARRAY<ROW<m MAP<INT, BOOLEAN NOT NULL>>>", "nested_update", TWO));

    public static void addTo(Recipes recipes) {
        recipes.add("aggregation_equality", Aggregation::equality);
        recipes.add("aggregation_overflow", Aggregation::overflow);
        recipes.add("aggregation_adds", table -> play(table, ADDING, History.ADDS));
        recipes.add("aggregation_retractions", table -> play(table, RETRACTING, History.ALL_KINDS));
        recipes.add("aggregation_ignore_retract", table -> {
            ADDING.forEach(column -> table.options("fields." + column.name + ".ignore-retract=true"));
            play(table, ADDING, History.ALL_KINDS);
        });
        recipes.add("aggregation_remove_on_delete",
                table -> play(table.options("aggregation.remove-record-on-delete=true"),
                        RETRACTING, History.ALL_KINDS));
        recipes.add("aggregation_lookup",
                table -> play(table.options("changelog-producer=lookup"), RETRACTING, History.ALL_KINDS));
        recipes.add("aggregation_sequence_field", table -> play(
                table.options("sequence.field=version", "fields.default-aggregate-function=last_value"),
                List.of(new Column("version", "INT", null, FEW), new Column("total", "INT", "sum", FEW)),
                History.ALL_KINDS));
        recipes.add("aggregation_collections", table -> play(
                table.unordered("timed", "timed_by_name", "versioned", "patched"), ADDING_COLLECTIONS, History.ADDS));
        recipes.add("aggregation_collections_retracted", table -> play(
                table.unordered("collected_once", "merged", "upserted"), RETRACTING_COLLECTIONS, History.ALL_KINDS));
    }

    /** A delete takes the row's place without going through the function, and so brings duplicates in. */
    private static void equality(Fixture table) throws Exception {
        create(table.options("aggregation.remove-record-on-delete=true").unordered("texts"), COMPARED);
        for (RowKind kind : List.of(INSERT, DELETE, INSERT, UPDATE_BEFORE, INSERT)) {
            table.write(table.rows(table.scattered(60, 80), kind));
        }
    }

    /** These become null or come back into range. Java leaves any other overflow as it is, which Arrow forbids. */
    private static void overflow(Fixture table) throws Exception {
        create(table, List.of(
                new Column("wide_sum", "DECIMAL(19, 0)", "sum", Source.oneOf("9000000000000000000", "1")),
                new Column("product", "DECIMAL(4, 1)", "product", Source.oneOf("500", "0.5")),
                new Column("narrow_sum", "DECIMAL(3, 1)", "sum", Source.oneOf("90"))));
        table.insert(IntStream.range(0, 20)).insert(IntStream.range(0, 20));
        table.fill("narrow_sum", Source.oneOf("-85")).insert(IntStream.range(0, 20));
        table.expireAllButLatest();
    }

    private static Object oddFloats(DataType type, int id, Random random) {
        double[] values = {Double.NaN, Double.longBitsToDouble(-1), 0.0, -0.0};
        return new GenericArray(random.ints(2, 0, values.length).mapToObj(at -> GenericRow.of(values[at])).toArray());
    }

    private static void play(Fixture table, List<Column> columns, RowKind[] kinds) throws Exception {
        create(table, columns);
        History.play(table, kinds);
    }

    private static void create(Fixture table, List<Column> columns) throws Exception {
        table.primaryKey("id").options("merge-engine=aggregation");
        for (Column column : columns) {
            String prefix = "fields." + column.name + ".";
            if (column.function != null) {
                table.options(prefix + "aggregate-function=" + column.function);
            }
            Stream.of(column.settings).forEach(setting -> table.options(prefix + setting));
        }
        String aggregated =
                columns.stream().map(column -> column.name + " " + column.type).collect(Collectors.joining(", "));
        table.create("id INT, " + aggregated + ", " + History.COLUMNS);
        columns.forEach(column -> table.fill(column.name, column.source));
    }

    /** Without runs of neighbours a bitmap has one serialised form, so that bytes can be compared. */
    private static Object sparseBitmap(DataType type, int id, Random random) {
        var bitmap = new RoaringBitmap32();
        random.ints(3, 0, 20).forEach(member -> bitmap.add(member * 10_000));
        return bitmap.serialize();
    }
}
