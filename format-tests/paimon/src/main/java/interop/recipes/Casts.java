package interop.recipes;

import static java.util.stream.IntStream.range;
import static org.apache.paimon.schema.SchemaChange.updateColumnType;

import interop.Ddl;
import interop.Fixture;
import interop.Recipes;
import interop.Source;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.paimon.schema.SchemaChange;
import org.apache.paimon.types.DataType;
import org.apache.paimon.types.DataTypeRoot;

/** Changes of type. Each column is written in every type that it passes through. */
public final class Casts {
    /** For casts that fail on NaN, or that would make a value which the new type cannot hold. */
    private static final Source TAME = Source.between(-30_000, 30_000).orNull(10);

    /** A null source stands for the usual mix of values. */
    private record Chain(Source source, List<DataType> types) {}

    public static void addTo(Recipes recipes) {
        add(recipes, "integers", chains(null,
                "TINYINT > SMALLINT", "SMALLINT > INT", "INT > BIGINT", "BIGINT > INT", "INT > TINYINT",
                "BIGINT > SMALLINT > BIGINT", "INT > FLOAT", "BIGINT > DOUBLE", "BIGINT > FLOAT",
                "INT > BOOLEAN", "BIGINT > BOOLEAN", "BOOLEAN > INT", "BOOLEAN > DOUBLE"));
        add(recipes, "floats", chains(null,
                "FLOAT > DOUBLE", "DOUBLE > FLOAT", "DOUBLE > INT", "DOUBLE > BIGINT", "FLOAT > INT",
                "FLOAT > TINYINT", "DOUBLE > SMALLINT", "DOUBLE > INT > DOUBLE"));
        add(recipes, "decimals",
                chains(null,
                        "INT > DECIMAL(12, 2)", "BIGINT > DECIMAL(6, 2)", "DECIMAL(9, 2) > DECIMAL(20, 4)",
                        "DECIMAL(9, 4) > DECIMAL(7, 1)", "DECIMAL(38, 10) > DECIMAL(18, 2)",
                        "DECIMAL(9, 2) > DECIMAL(12, 2)",
                        "DECIMAL(9, 2) > INT", "DECIMAL(30, 2) > BIGINT", "DECIMAL(12, 1) > SMALLINT",
                        "DECIMAL(18, 4) > DOUBLE", "DECIMAL(30, 6) > DOUBLE", "DECIMAL(9, 2) > FLOAT",
                        "BOOLEAN > DECIMAL(3, 1)"),
                chains(TAME, "DOUBLE > DECIMAL(10, 0)", "DOUBLE > DECIMAL(5, 2)", "FLOAT > DECIMAL(9, 1)"));
        add(recipes, "text",
                chains(null,
                        "INT > STRING", "BIGINT > VARCHAR(4)", "SMALLINT > CHAR(8)", "BOOLEAN > STRING",
                        "DECIMAL(9, 2) > STRING", "DECIMAL(38, 10) > STRING", "STRING > VARCHAR(3)", "STRING > CHAR(6)",
                        "CHAR(6) > STRING", "VARCHAR(5) > VARCHAR(20)", "STRING > BYTES", "STRING > VARBINARY(3)",
                        "STRING > BINARY(6)", "BYTES > VARBINARY(4)", "BYTES > BINARY(8)", "DATE > STRING",
                        "TIME(0) > STRING", "TIME(3) > STRING", "TIMESTAMP(0) > STRING", "TIMESTAMP(3) > STRING",
                        "TIMESTAMP(9) > STRING", "TIMESTAMP_LTZ(6) > STRING"),
                chains(TAME, "DOUBLE > STRING", "FLOAT > STRING", "BYTES > STRING"));
        add(recipes, "times", chains(null,
                "TIMESTAMP(3) > TIMESTAMP(6)", "TIMESTAMP(6) > TIMESTAMP(9)", "TIMESTAMP(9) > TIMESTAMP(3)",
                "TIMESTAMP(6) > TIMESTAMP(0)", "TIMESTAMP(6) > TIMESTAMP_LTZ(6)", "TIMESTAMP_LTZ(3) > TIMESTAMP(3)",
                "TIMESTAMP_LTZ(6) > TIMESTAMP_LTZ(3)", "TIMESTAMP(6) > DATE", "TIMESTAMP_LTZ(3) > DATE",
                "TIMESTAMP(3) > TIME(3)", "DATE > TIMESTAMP(3)", "DATE > TIMESTAMP_LTZ(6)", "TIME(3) > TIMESTAMP(3)"));
        add(recipes, "epoch_seconds",
                chains(TAME, "INT > TIMESTAMP(3)", "BIGINT > TIMESTAMP(6)",
                        "TIMESTAMP(3) > BIGINT", "TIMESTAMP(0) > INT"));
        add(recipes, "parsed",
                chains(Source.oneOf("t", "TRUE", "y", "Yes", "1", "f", "false", "N", "no", "0", null),
                        "STRING > BOOLEAN"),
                chains(Source.oneOf("0", "-17", "42", "2147483647", null), "STRING > INT", "STRING > BIGINT"),
                chains(Source.oneOf("0", "-1.5", "12.345", null), "STRING > DOUBLE", "STRING > DECIMAL(9, 2)"),
                chains(Source.oneOf("2024-01-02", "1969-07-20", null), "STRING > DATE"),
                chains(Source.oneOf("2024-01-02 03:04:05", "2001-02-03 04:05:06.789", null), "STRING > TIMESTAMP(3)"));
    }

    private static List<Chain> chains(Source source, String... spellings) {
        return Stream.of(spellings)
                .map(spelling -> new Chain(source, Stream.of(spelling.split(" > ")).map(Ddl::type).toList()))
                .toList();
    }

    @SafeVarargs
    private static void add(Recipes recipes, String name, List<Chain>... groups) {
        var byColumn = new LinkedHashMap<String, Chain>();
        Stream.of(groups).flatMap(List::stream).forEach(chain -> byColumn.put(columnName(chain), chain));
        recipes.add("casts_" + name, table -> write(table, byColumn));
    }

    private static void write(Fixture table, Map<String, Chain> chains) throws Exception {
        List<String> indexed = chains.keySet().stream().filter(column -> takesBitmap(chains.get(column))).toList();
        if (!indexed.isEmpty()) {
            table.options("file-index.bitmap.columns=" + String.join(",", indexed));
        }
        var columns = new StringJoiner(", ").add("id INT");
        chains.forEach((column, chain) -> columns.add(column + " " + chain.types.get(0).asSQLString()));
        table.create(columns.toString());
        chains.forEach((column, chain) -> {
            if (chain.source != null) {
                table.fill(column, chain.source);
            }
        });
        table.insert(range(0, 1500));
        int steps = chains.values().stream().mapToInt(chain -> chain.types.size()).max().orElseThrow();
        for (int step = 1; step < steps; step++) {
            var changes = new ArrayList<SchemaChange>();
            for (var column : chains.entrySet()) {
                List<DataType> types = column.getValue().types;
                if (step < types.size()) {
                    changes.add(updateColumnType(column.getKey(), types.get(step)));
                }
            }
            table.alter(changes.toArray(SchemaChange[]::new)).insert(table.scattered(1500, 30));
        }
    }

    private static boolean takesBitmap(Chain chain) {
        return chain.types.stream()
                .noneMatch(type -> type.isAnyOf(DataTypeRoot.DECIMAL, DataTypeRoot.BINARY, DataTypeRoot.VARBINARY));
    }

    /** Such as {@code decimal_9_2_to_int}, so that a mismatch names its cast. */
    private static String columnName(Chain chain) {
        String words = chain.types.stream().map(DataType::asSQLString).collect(Collectors.joining(" to "));
        return String.join("_", words.replace("WITH LOCAL TIME ZONE", "ltz").toLowerCase().split("\\W+"));
    }
}
