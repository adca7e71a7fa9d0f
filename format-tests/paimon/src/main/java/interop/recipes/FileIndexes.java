package interop.recipes;

import static java.util.stream.IntStream.range;

import interop.Ddl;
import interop.Fixture;
import interop.Recipes;
import interop.Source;
import java.util.List;
import java.util.stream.IntStream;

/** Each kind of file index on the types that it takes, in the manifest and beside the file. */
public final class FileIndexes {
    private static final String NUMBERS = """
            i8 TINYINT, i16 SMALLINT, i32 INT, i64 BIGINT, day DATE, time3 TIME(3),
            ts3 TIMESTAMP(3), ts6 TIMESTAMP(6), ltz6 TIMESTAMP_LTZ(6)""";
    private static final String NANOS = ", ts9 TIMESTAMP(9)";
    private static final String TEXT_AND_FLOATS = ", text STRING, fixed_text CHAR(6), f32 FLOAT, f64 DOUBLE";
    private static final String DECIMALS = ", dec9 DECIMAL(9, 2), dec18 DECIMAL(18, 4)";
    private static final String FLAG = ", flag BOOLEAN";

    public static void addTo(Recipes recipes) {
        String bitmapColumns = NUMBERS + NANOS + TEXT_AND_FLOATS + FLAG;
        add(recipes, "bitmap_v1", "bitmap", bitmapColumns, "version=1");
        add(recipes, "bitmap_v2", "bitmap", bitmapColumns, "index-block-size=256 b");
        add(recipes, "bloom", "bloom-filter", NUMBERS + NANOS + TEXT_AND_FLOATS + ", bytes BYTES", "items=1000");
        add(recipes, "bsi", "bsi", NUMBERS + NANOS + DECIMALS);
        add(recipes, "range_bitmap", "range-bitmap", NUMBERS + TEXT_AND_FLOATS + DECIMALS + FLAG, "chunk-size=256 b");
    }

    private static void add(Recipes recipes, String name, String kind, String columns, String... columnSettings) {
        List<String> names = Ddl.columns(columns).getFieldNames();
        for (boolean embedded : List.of(true, false)) {
            recipes.add("index_" + name + (embedded ? "_embedded" : "_beside"), table -> {
                table.options("file-index.in-manifest-threshold=" + (embedded ? "10 mb" : "1 b"));
                table.options("file-index.%s.columns=%s".formatted(kind, String.join(",", names)));
                for (String setting : columnSettings) {
                    names.forEach(column -> table.options("file-index.%s.%s.%s".formatted(kind, column, setting)));
                }
                table.create("id INT, " + columns);
                if (kind.equals("bsi")) {
                    // It stores magnitudes, and the smallest BIGINT has none.
                    table.fill("i64", Source.CLUSTERED.orNull(10));
                }
                write(table, names);
            });
        }
    }

    /** Files with many values, with few, with one row and with nothing but nulls. */
    private static void write(Fixture table, List<String> indexed) throws Exception {
        table.insert(range(0, 1500));
        indexed.forEach(column -> table.fill(column, Source.between(-6, 6).orNull(10)));
        table.insert(range(1500, 2200)).insert(IntStream.of(2200));
        indexed.forEach(column -> table.fill(column, Source.CLUSTERED.orNull(100)));
        table.insert(range(2201, 2250));
    }
}
