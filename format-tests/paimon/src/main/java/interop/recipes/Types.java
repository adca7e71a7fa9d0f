package interop.recipes;

import static java.util.stream.IntStream.range;

import interop.Fixture;
import interop.History;
import interop.Recipes;
import java.util.List;

/** Every column type, manifest codec and mode of statistics. */
public final class Types {
    public static final String SCALARS = """
            id INT, flag BOOLEAN, i8 TINYINT, i16 SMALLINT, i32 INT, i64 BIGINT, f32 FLOAT, f64 DOUBLE,
            dec4 DECIMAL(4, 1), dec9 DECIMAL(9, 2), dec18 DECIMAL(18, 0), dec19 DECIMAL(19, 4), dec38 DECIMAL(38, 10),
            fixed_text CHAR(6), short_text VARCHAR(10), text STRING, required_text STRING NOT NULL,
            fixed_bytes BINARY(5), short_bytes VARBINARY(9), bytes BYTES, day DATE, time0 TIME(0), time3 TIME(3),
            ts0 TIMESTAMP(0), ts3 TIMESTAMP(3), ts6 TIMESTAMP(6), ts9 TIMESTAMP(9),
            ltz0 TIMESTAMP_LTZ(0), ltz3 TIMESTAMP_LTZ(3), ltz6 TIMESTAMP_LTZ(6), ltz9 TIMESTAMP_LTZ(9)""";
    public static final String NESTED = """
            id INT, numbers ARRAY<INT>, required ARRAY<STRING NOT NULL> NOT NULL, grid ARRAY<ARRAY<DOUBLE>>,
            prices MAP<STRING, DECIMAL(20, 2)>, bag MULTISET<STRING>,
            outer_row ROW<x BIGINT, inner_row ROW<text STRING, moment TIMESTAMP(9)>>,
            items ARRAY<ROW<day DATE, moment TIMESTAMP_LTZ(3)>>,
            lookup MAP<INT, ROW<flags ARRAY<BOOLEAN>, bytes BYTES>>""";
    private static final String FEW = "id INT, amount DOUBLE, text STRING, bytes BYTES, moment TIMESTAMP(6)";

    public static void addTo(Recipes recipes) {
        recipes.add("scalars", table -> appendTwice(table.create(SCALARS)));
        recipes.add("scalars_merged", table -> upsert(table.primaryKey("id").create(SCALARS)));
        recipes.add("nested", table -> appendTwice(table.create(NESTED)));
        recipes.add("nested_merged", table -> upsert(table.primaryKey("id").create(NESTED)));
        recipes.add("no_snapshot", table -> table.create(FEW));
        for (String codec : List.of("null", "deflate", "snappy", "zstd", "bzip2", "xz")) {
            recipes.add("manifests_" + codec,
                    table -> appendTwice(table.options("manifest.compression=" + codec).create(FEW)));
        }
        for (String mode : List.of("none", "counts", "truncate(3)", "full")) {
            recipes.add("stats_" + mode.replace("(3)", ""),
                    table -> appendTwice(table.options("metadata.stats-mode=" + mode).create(FEW)));
        }
        for (boolean dense : List.of(true, false)) {
            recipes.add(dense ? "stats_dense" : "stats_sparse", table -> appendTwice(table
                    .options("metadata.stats-dense-store=" + dense, "metadata.stats-mode=none")
                    .options("fields.text.stats-mode=full", "fields.moment.stats-mode=counts")
                    .create(FEW)));
        }
    }

    static void appendTwice(Fixture table) throws Exception {
        table.insert(range(0, 1400)).insert(range(1400, 2000));
    }

    static void upsert(Fixture table) throws Exception {
        table.insert(range(0, 1500)).write(table.rows(table.scattered(2000, 30), History.ALL_KINDS)).compactFully();
    }
}
