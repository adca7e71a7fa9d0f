package interop.recipes;

import static java.util.stream.IntStream.range;
import static org.apache.paimon.schema.SchemaChange.addColumn;
import static org.apache.paimon.schema.SchemaChange.setOption;

import interop.AppendDeletes;
import interop.Ddl;
import interop.Fixture;
import interop.History;
import interop.Recipes;
import interop.Source;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.function.IntUnaryOperator;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.apache.paimon.data.BinaryString;

/** ORC and Avro data files, alone and mixed with Parquet. */
public final class Formats {
    private static final String FEW = "id INT, amount DECIMAL(12, 2), text STRING, numbers ARRAY<INT>";
    private static final String TIMESTAMPS = """
            id INT, ts0 TIMESTAMP(0), ts2 TIMESTAMP(2), ts3 TIMESTAMP(3), ts4 TIMESTAMP(4), ts6 TIMESTAMP(6),
            ltz0 TIMESTAMP_LTZ(0), ltz3 TIMESTAMP_LTZ(3), ltz5 TIMESTAMP_LTZ(5), ltz6 TIMESTAMP_LTZ(6),
            moments ARRAY<ROW<wall TIMESTAMP(6), instant TIMESTAMP_LTZ(6)>>""";
    private static final String NANOS = ", ts7 TIMESTAMP(7), ts9 TIMESTAMP(9), ltz9 TIMESTAMP_LTZ(9)";
    private static final String MAPS = """
            id INT, by_number MAP<BIGINT, STRING>, by_day MAP<DATE, DECIMAL(9, 2)>, by_flag MAP<BOOLEAN, TINYINT>,
            by_fixed MAP<CHAR(4), CHAR(3)>, by_short MAP<VARCHAR(8), SMALLINT>, by_price MAP<DECIMAL(20, 2), TIME(3)>,
            numbers MULTISET<INT>, deep MAP<TINYINT, MAP<STRING, ARRAY<BINARY(2)>>>""";

    /** Moments, as UTC or on a wall clock, around which Los Angeles or Shanghai changed its clocks. */
    private static final List<Instant> CLOCK_CHANGES = Stream.of(
                    "2024-03-10T02:00:00Z", "2024-11-03T01:00:00Z", "1988-04-17T02:00:00Z", "1988-09-11T01:00:00Z",
                    "2050-03-13T02:00:00Z", "1901-01-01T00:00:00Z", "1883-11-18T12:00:00Z", "1970-01-01T00:00:00Z",
                    "2015-01-01T00:00:00Z")
            .map(Instant::parse)
            .toList();

    public static void addTo(Recipes recipes) {
        for (String format : List.of("orc", "avro")) {
            addFormat(recipes, format);
        }
        for (String codec : List.of("none", "zlib", "snappy", "lzo", "lz4", "zstd")) {
            recipes.add("orc_codec_" + codec, table -> compressed(inFormat(table, "orc"), codec));
        }
        for (String codec : List.of("null", "deflate", "snappy", "zstd", "bzip2", "xz")) {
            recipes.add("avro_codec_" + codec, table -> compressed(inFormat(table, "avro"), codec));
        }
        recipes.add("orc_proleptic", table -> ancient(inFormat(table, "orc").options("orc.proleptic.gregorian=true")));
        recipes.add("orc_bloom_filters", table -> Types.appendTwice(inFormat(table, "orc")
                .options("orc.bloom.filter.columns=i32,i64,f64,dec9,fixed_text,text,bytes,day,ts6")
                .create(Types.SCALARS)));
        addZone(recipes, "shanghai", "Asia/Shanghai");
        addZone(recipes, "los_angeles", "America/Los_Angeles");

        recipes.add("formats_per_level", table -> History.play(inFormat(table, "parquet")
                .primaryKey("id")
                .options("file.format.per.level=0:avro,4:orc", "file.compression.per.level=0:deflate")
                .create("id INT, " + History.COLUMNS), History.ALL_KINDS));
        recipes.add("formats_changed", table -> changeFormats(table));
        recipes.add("formats_changed_merged", table -> changeFormats(table.primaryKey("id")).compactFully());
        recipes.add("formats_changelog", table -> Changes.upsert(Changes.keyed(
                inFormat(table, "orc"), "changelog-producer=lookup", "changelog-file.format=avro")));
    }

    private static void addFormat(Recipes recipes, String format) {
        var byName = new LinkedHashMap<String, Recipes.Recipe>();
        // Avro has no timestamps beyond microseconds.
        UnaryOperator<String> fitting = columns -> format.equals("avro") ? columns.replace("(9)", "(5)") : columns;
        byName.put("scalars", table -> Types.appendTwice(table.create(fitting.apply(Types.SCALARS))));
        byName.put("scalars_merged",
                table -> Types.upsert(table.primaryKey("id").create(fitting.apply(Types.SCALARS))));
        byName.put("nested", table -> Types.appendTwice(table.create(fitting.apply(Types.NESTED))));
        byName.put("nested_merged", table -> Types.upsert(table.primaryKey("id").create(fitting.apply(Types.NESTED))));
        byName.put("maps", table -> table.create(MAPS).insert(range(0, 1200)));
        byName.put("timestamps", table -> table.create(timestamps(format)).insert(range(0, 1200)));
        byName.put("long", Formats::manyStrides);
        byName.put("ancient", Formats::ancient);
        byName.put("unpadded", Formats::unpadded);
        byName.put("padded_key", Formats::paddedKey);
        byName.put("history", table -> History.play(
                table.primaryKey("id").create("id INT, " + History.COLUMNS), History.ALL_KINDS));
        byName.put("thin",
                table -> Types.upsert(table.primaryKey("id").options("data-file.thin-mode=true").create(FEW)));
        byName.put("vectors", DeletionVectors::keyed);
        byName.put("vectors_append", DeletionVectors::append);
        byName.put("altered_columns", Evolution::columns);
        byName.put("altered_nested", Evolution::nested);
        byName.put("changelog", table -> Changes.upsert(Changes.keyed(table, "changelog-producer=input")));
        byName.forEach((name, recipe) ->
                recipes.add(format + "_" + name, table -> recipe.build(inFormat(table, format))));
    }

    private static void addZone(Recipes recipes, String name, String zone) {
        recipes.addInZone(zone, "orc_zone_" + name + "_legacy", table -> aroundClockChanges(table, "orc"));
        recipes.addInZone(zone, "orc_zone_" + name,
                table -> aroundClockChanges(table.options("orc.timestamp-ltz.legacy.type=false"), "orc"));
        recipes.addInZone(zone, "orc_zone_" + name + "_unnamed", table -> onlyInstants(table, zone));
        recipes.addInZone(zone, "avro_zone_" + name, table -> aroundClockChanges(table, "avro"));
    }

    /** ORC files get stripes of 1,152 rows and the smallest index stride. Avro files get blocks of 4 KiB. */
    static Fixture inFormat(Fixture table, String format) {
        return table.options("file.format=" + format, "file.block-size=4 kb", "write.batch-size=128")
                .options("orc.stripe.row.count=1152", "orc.rows.between.memory.checks=1152")
                .options("orc.row.index.stride=1000");
    }

    private static String timestamps(String format) {
        return format.equals("avro") ? TIMESTAMPS : TIMESTAMPS + NANOS;
    }

    private static void compressed(Fixture table, String codec) throws Exception {
        table.options("file.compression=" + codec).create(FEW).insert(range(0, 1200));
    }

    /** Four stripes of up to four strides, and then deletions that cover a stride, a stripe and single rows. */
    private static void manyStrides(Fixture table) throws Exception {
        table.options("file.block-size=64 kb", "orc.stripe.row.count=3200", "orc.rows.between.memory.checks=3200");
        table.options("deletion-vectors.enabled=true").create(FEW);
        table.fill("amount", Source.CLUSTERED.orNull(5)).insert(range(0, 10_500));
        AppendDeletes.commit(table.open(), row -> row / 1000 == 1 || row / 3200 == 2 || row % 997 == 0);
    }

    /** Days on both sides of the switch to the Gregorian calendar, and days that only that calendar has. */
    private static void ancient(Fixture table) throws Exception {
        table.create("id INT, day DATE, days ARRAY<DATE>, ts3 TIMESTAMP(3), ts6 TIMESTAMP(6), ltz6 TIMESTAMP_LTZ(6)");
        int[] days = Stream.of("0001-01-10", "0300-02-25", "1000-02-25", "1500-02-25", "1582-10-01", "9999-12-01")
                .mapToInt(day -> (int) LocalDate.parse(day).toEpochDay())
                .toArray();
        IntUnaryOperator dayOf = id -> days[id / 200] + id % 200 / 10;
        table.fill("day", Source.nth(dayOf).orNull(5)).fill("days", Source.nesting(Source.nth(dayOf)));
        for (String column : List.of("ts3", "ts6", "ltz6")) {
            table.fill(column, Source.moment(id -> Instant.EPOCH
                    .plus(Duration.ofDays(dayOf.applyAsInt(id)))
                    .plusNanos(id % 10 * 8_640_123_456_789L)));
        }
        table.insert(range(0, 200 * days.length));
    }

    /** The API takes CHAR values as they come. Only some engines pad them. */
    private static void unpadded(Fixture table) throws Exception {
        String[] texts = {"", " ", "a", "a ", " a", "a\t", "é", "日本語", "full!", "b    "};
        Source asGiven = (type, id, random) -> BinaryString.fromString(texts[id / 60]);
        table.create("id INT, fixed_text CHAR(5), short_text VARCHAR(5), list ARRAY<CHAR(5)>");
        table.fill("fixed_text", asGiven.orNull(5)).fill("short_text", asGiven).fill("list", Source.nesting(asGiven));
        table.insert(range(0, 60 * texts.length));
    }

    /** Spark pads CHAR values, so that a key is hashed and listed with its spaces. */
    private static void paddedKey(Fixture table) throws Exception {
        table.primaryKey("code").options("bucket=3").create("code CHAR(6), id INT, text STRING");
        table.fill("code", (type, id, random) -> BinaryString.fromString(String.format("%-6s", "k" + id)));
        table.insert(range(0, 300));
        table.insert(range(200, 400));
    }

    /** A file without wall clock times does not name its writer's zone. */
    private static void onlyInstants(Fixture table, String zone) throws Exception {
        inFormat(table, "orc").options("pagehop.orc.time-zone=" + zone).create("id INT, instant TIMESTAMP_LTZ(6)");
        table.fill("instant", Source.moment(id -> Instant.parse("2024-01-15T12:00:00Z").plus(Duration.ofDays(id))));
        table.insert(range(0, 300));
    }

    /** Steps of about a quarter of an hour, from 12 hours before each change to 12 hours after it. */
    private static void aroundClockChanges(Fixture table, String format) throws Exception {
        inFormat(table, format).create(timestamps(format));
        Source moments = Source.moment(
                id -> CLOCK_CHANGES.get(id / 100).plusSeconds((id % 100 - 50) * 900L).plusNanos(id % 2 * 123_456_789));
        for (String column : table.open().rowType().getFieldNames()) {
            if (!column.equals("id")) {
                table.fill(column, Source.nesting(moments).orNull(5));
            }
        }
        table.insert(range(0, 100 * CLOCK_CHANGES.size()));
    }

    private static Fixture changeFormats(Fixture table) throws Exception {
        inFormat(table, "orc").create(FEW + ", tiny TINYINT, moment TIMESTAMP_LTZ(6), lookup MAP<INT, STRING>");
        table.insert(range(0, 1200));
        for (String format : List.of("avro", "parquet", "orc")) {
            table.alter(setOption("file.format", format), addColumn("since_" + format, Ddl.type("INT")));
            table.insert(table.scattered(1500, 40));
        }
        return table;
    }
}
