package interop.recipes;

import static interop.ForeignFile.int96;
import static java.util.stream.IntStream.range;
import static org.apache.paimon.schema.SchemaChange.renameColumn;
import static org.apache.paimon.schema.SchemaChange.updateColumnType;

import interop.Ddl;
import interop.Fixture;
import interop.ForeignFile;
import interop.Recipes;
import java.nio.ByteBuffer;
import java.time.Instant;
import org.apache.paimon.shade.org.apache.parquet.example.data.Group;
import org.apache.paimon.shade.org.apache.parquet.io.api.Binary;

/** Files that Paimon did not write. Each table ends with a change of schema, which is applied on top. */
public final class Migrated {
    private static final int ROWS = 100;
    private static final Instant FIRST = Instant.parse("0001-01-01T00:00:00.000000001Z");
    private static final Instant LAST = Instant.parse("9999-12-31T23:59:59.999999999Z");

    public static void addTo(Recipes recipes) {
        recipes.add("migrated_names", table -> names(table));
        recipes.add("migrated_names_any_case", table -> names(table.options("case-sensitive=false")));
        recipes.add("migrated_types", Migrated::types);
        recipes.add("migrated_timestamps", Migrated::timestamps);
        recipes.add("migrated_bounds", Migrated::bounds);
    }

    private static void names(Fixture table) throws Exception {
        table.create("""
                id INT, username STRING, added BIGINT, place ROW<city STRING, zip INT, added INT>,
                other ROW<added INT>, items ARRAY<ROW<sku INT, added INT>>, lookup MAP<INT, ROW<sku INT, n INT>>""");
        String columns = """
                optional int32 id;
                optional int32 unknown;
                optional binary userName (STRING);
                optional group place { optional int32 zip; optional binary City (STRING); }
                optional group other { optional int96 unknown; }
                optional group items (LIST) {
                    repeated group bag { optional group array_element { optional int32 SKU; optional int32 n; } }
                }
                optional group lookup (MAP) {
                    repeated group map {
                        required int32 key;
                        optional group value { optional int32 Sku; optional int32 n; }
                    }
                }""";
        ForeignFile.add(table, columns, range(0, ROWS), (row, id) -> {
            if (table.random.nextInt(5) == 0) {
                return;
            }
            row.append("unknown", id).append("userName", "user " + id);
            row.addGroup("place").append("zip", id).append("City", "city " + id / 10);
            row.addGroup("other").append("unknown", int96(LAST));
            row.addGroup("items").addGroup("bag").addGroup("array_element").append("SKU", id);
            Group entry = row.addGroup("lookup").addGroup("map").append("key", id);
            entry.addGroup("value").append("Sku", id).append("n", -id);
        });
        ForeignFile.add(table, "optional int32 id; optional int64 added;", range(ROWS, ROWS + 10),
                (row, id) -> row.append("added", (long) id));
        table.alter(renameColumn("username", "login"), renameColumn(new String[] {"place", "city"}, "town"));
    }

    /** Java cannot take statistics from most of these forms. */
    private static void types(Fixture table) throws Exception {
        table.options("metadata.stats-mode=none").create("""
                id BIGINT, unsigned_long BIGINT, unsigned_int INT, long_int INT, wrapped TINYINT, small SMALLINT,
                widened DOUBLE, rounded FLOAT, cents DECIMAL(20, 2), bytes_cents DECIMAL(12, 2),
                unscaled DECIMAL(9, 2), text STRING, fixed BYTES, day DATE, pair ROW<x DOUBLE, y TINYINT>,
                numbers ARRAY<BIGINT>""");
        String columns = """
                optional int32 id;
                optional int32 unsigned_long (UINT_32);
                optional int32 unsigned_int (UINT_32);
                optional int64 long_int;
                optional int32 wrapped;
                optional int32 small (INT_8);
                optional float widened;
                optional double rounded;
                optional int32 cents (DECIMAL(5, 2));
                optional fixed_len_byte_array(4) bytes_cents (DECIMAL(9, 2));
                optional int32 unscaled;
                optional binary text;
                optional fixed_len_byte_array(4) fixed;
                optional int32 day;
                optional group pair { optional float x; optional int64 y; }
                optional group numbers (LIST) { repeated int32 array; }""";
        ForeignFile.add(table, columns, range(0, ROWS), (row, id) -> {
            if (table.random.nextInt(8) == 0) {
                return;
            }
            int n = id - ROWS / 2;
            Binary bytes = Binary.fromConstantByteArray(ByteBuffer.allocate(4).putInt(n).array());
            row.append("unsigned_long", n).append("unsigned_int", n).append("long_int", (long) n);
            row.append("wrapped", n * 7).append("small", n).append("widened", n / 10f).append("rounded", n / 10d);
            row.append("cents", n).append("bytes_cents", bytes).append("unscaled", n);
            row.append("text", "é" + id).append("fixed", bytes).append("day", n);
            row.addGroup("pair").append("x", n / 10f).append("y", n * 7L);
            row.addGroup("numbers").append("array", n).append("array", id);
        });
        table.alter(
                updateColumnType("wrapped", Ddl.type("INT")),
                updateColumnType("rounded", Ddl.type("DOUBLE")),
                updateColumnType("unscaled", Ddl.type("DECIMAL(12, 3)")));
    }

    /** Java's manifests have false bounds for all of these but the id. */
    private static void bounds(Fixture table) throws Exception {
        table.create("id INT, wrapped TINYINT, unsigned_int INT");
        String columns = """
                optional int32 id;
                optional int32 wrapped;
                optional int32 unsigned_int (UINT_32);""";
        ForeignFile.add(table, columns, range(0, ROWS),
                (row, id) -> row.append("wrapped", id * 3).append("unsigned_int", id - ROWS / 2));
        table.alter(renameColumn("wrapped", "tiny"));
    }

    /** Java's manifests count the bounds of a timestamp in the column's unit, whatever unit the file has. */
    private static void timestamps(Fixture table) throws Exception {
        table.create("""
                id INT, int96_3 TIMESTAMP(3), int96_6 TIMESTAMP_LTZ(6), int96_9 TIMESTAMP(9), micros_3 TIMESTAMP(3),
                nanos_0 TIMESTAMP(0), nanos_6 TIMESTAMP(6), millis_6 TIMESTAMP(6), micros_9 TIMESTAMP(9),
                plain_6 TIMESTAMP(6), text STRING, span ROW<far TIMESTAMP(3), near TIMESTAMP(9)>,
                times ARRAY<TIMESTAMP(6)>, by_key MAP<INT, TIMESTAMP(3)>""");
        String columns = """
                optional int32 id;
                optional int96 int96_3;
                optional int96 int96_6;
                optional int96 int96_9;
                optional int64 micros_3 (TIMESTAMP(MICROS, true));
                optional int64 nanos_0 (TIMESTAMP(NANOS, false));
                optional int64 nanos_6 (TIMESTAMP(NANOS, false));
                optional int64 millis_6 (TIMESTAMP(MILLIS, false));
                optional int64 micros_9 (TIMESTAMP(MICROS, false));
                optional int64 plain_6;
                optional binary text;
                optional group span { optional int96 far; optional int96 near; }
                optional group times (LIST) { repeated group list { optional int96 element; } }
                optional group by_key (MAP) { repeated group key_value { required int32 key; optional int96 value; } }""";
        ForeignFile.add(table, columns, range(0, ROWS), (row, id) -> {
            if (id > 1 && table.random.nextInt(8) == 0) {
                return;
            }
            // Some lie before 1970, where rounding down is not rounding towards zero.
            long nanos = (id - 10) * 1_234_567_891L;
            Instant near = Instant.EPOCH.plusNanos(nanos);
            Instant far = id == 0 ? FIRST : id == 1 ? LAST : near;
            row.append("int96_3", int96(far)).append("int96_6", int96(far)).append("int96_9", int96(near));
            row.append("micros_3", nanos / 1000).append("nanos_0", nanos).append("nanos_6", nanos);
            row.append("millis_6", far.toEpochMilli()).append("micros_9", nanos / 1000).append("plain_6", nanos);
            row.append("text", "at " + id);
            row.addGroup("span").append("far", int96(far)).append("near", int96(near));
            row.addGroup("times").addGroup("list").append("element", int96(far));
            row.addGroup("by_key").addGroup("key_value").append("key", id).append("value", int96(far));
        });
        table.alter(
                updateColumnType("micros_3", Ddl.type("TIMESTAMP(6)")),
                updateColumnType("int96_3", Ddl.type("STRING")),
                updateColumnType("int96_9", Ddl.type("TIMESTAMP(4)")));
    }
}
