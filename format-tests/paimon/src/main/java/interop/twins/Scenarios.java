package interop.twins;

import static interop.History.ADDS;
import static interop.History.ALL_KINDS;
import static interop.twins.Scenario.Plot.*;
import static org.apache.paimon.schema.SchemaChange.setOption;

import interop.Fixture;
import interop.Recipes.Recipe;
import interop.Source;
import interop.recipes.Types;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.function.LongFunction;
import org.apache.paimon.data.Timestamp;
import org.apache.paimon.schema.SchemaChange;
import org.apache.paimon.types.DataTypes;
import org.apache.paimon.types.RowKind;

/** Each merge engine with each way of compacting, and then the options and types that matter to a compaction. */
final class Scenarios {
    private static final String COLUMNS = "id INT, version INT, amount BIGINT, small INT, text STRING";

    private static final String INPUT = "changelog-producer=input";
    private static final String LOOKUP = "changelog-producer=lookup";
    private static final String FULL = "changelog-producer=full-compaction";
    private static final String VECTORS = "deletion-vectors.enabled=true";
    private static final String WIDE = "deletion-vectors.bitmap64=true";
    private static final String FORCE_LOOKUP = "force-lookup=true";
    private static final String ROW_DEDUPLICATE = "changelog-producer.row-deduplicate=true";

    private static final String BY_VERSION = "sequence.field=version";
    private static final String IGNORE_DELETE = "ignore-delete=true";
    private static final String FIRST_ROW = "merge-engine=first-row";
    private static final String PARTIAL = "merge-engine=partial-update";
    private static final String GROUP = "fields.version.sequence-group=amount,small";
    private static final String REMOVE = "partial-update.remove-record-on-delete=true";
    private static final String AGGREGATION = "merge-engine=aggregation";
    private static final String SUM = "fields.amount.aggregate-function=sum";

    private static final Source VERSIONS = Source.between(-2, 2);
    private static final Source AMOUNTS = Source.between(-50_000, 50_000);

    private static final List<SchemaChange> EVOLUTION = List.of(
            SchemaChange.addColumn("extra", DataTypes.DATE()),
            SchemaChange.renameColumn("text", "remark"),
            SchemaChange.updateColumnType("small", DataTypes.BIGINT()),
            SchemaChange.dropColumn("version"));

    private final List<Scenario> all = new ArrayList<>();

    static List<Scenario> all() {
        var scenarios = new Scenarios();
        scenarios.addEngines();
        scenarios.addChangelogOptions();
        scenarios.addExpiry();
        scenarios.addLayouts();
        scenarios.addAppendTables();
        return scenarios.all;
    }

    static Scenario named(String name) {
        var found = all().stream().filter(scenario -> scenario.name().equals(name)).findAny();
        return found.orElseThrow(() -> new IllegalArgumentException("no scenario is called " + name));
    }

    private void addEngines() {
        addEngine("deduplicate", ALL_KINDS);
        addEngine("sequence_field", ALL_KINDS, BY_VERSION);
        addEngine("partial_update_groups", ALL_KINDS, PARTIAL, GROUP);
        addEngine("partial_update_remove", ALL_KINDS, PARTIAL, REMOVE);
        addEngine("aggregation", ALL_KINDS, AGGREGATION, SUM);

        add("deduplicate_input", ALL_KINDS, INPUT);
        add("deduplicate_forced", ALL_KINDS, FORCE_LOOKUP);
        add("deduplicate_vectors_input", ALL_KINDS, VECTORS, INPUT);
        add("ignore_delete", ALL_KINDS, IGNORE_DELETE);
        add("ignore_delete_vectors", ALL_KINDS, IGNORE_DELETE, VECTORS, LOOKUP);
        add("first_row", ADDS, FIRST_ROW);
        add("first_row_lookup", ALL_KINDS, FIRST_ROW, IGNORE_DELETE, LOOKUP);
        add("partial_update_input", ADDS, PARTIAL, INPUT);
        add("partial_update_sequence_field", ADDS, PARTIAL, BY_VERSION);
        add("partial_update_forced", ADDS, PARTIAL, FORCE_LOOKUP);
        add("aggregation_input", ADDS, AGGREGATION, SUM, INPUT, "fields.text.aggregate-function=max");
        add("aggregation_remove_lookup", ALL_KINDS, AGGREGATION, SUM, LOOKUP,
                "aggregation.remove-record-on-delete=true");
        all.add(new Scenario("untouched_keys", UNTOUCHED_KEYS, ADDS, List.of(),
                table -> table.primaryKey("id").options(PARTIAL, GROUP, LOOKUP).create(COLUMNS)
                        .fill("version", VERSIONS.orNull(20))
                        .fill("amount", AMOUNTS)));
    }

    private void addEngine(String name, RowKind[] kinds, String... engine) {
        all.add(keyed(name, kinds, engine));
        all.add(keyed(name + "_lookup", kinds, engine, LOOKUP));
        all.add(keyed(name + "_full", kinds, engine, FULL));
        all.add(keyed(name + "_vectors_32", kinds, engine, VECTORS));
        all.add(keyed(name + "_vectors_64_lookup", kinds, engine, VECTORS, WIDE, LOOKUP));
    }

    private void addChangelogOptions() {
        for (String producer : List.of(LOOKUP, FULL)) {
            String name = producer.equals(LOOKUP) ? "lookup" : "full";
            addRepetitive(name + "_row_deduplicate", producer, ROW_DEDUPLICATE);
            addRepetitive(name + "_ignore_fields", producer, ROW_DEDUPLICATE,
                    "changelog-producer.row-deduplicate-ignore-fields=version,text");
            add(name + "_ignore_update_before", ALL_KINDS, producer, "changelog-producer.ignore-update-before=true");
            add(name + "_ignore_deletes", ALL_KINDS, producer, "changelog-producer.ignore-delete=true");
        }
    }

    /** Many updates change nothing. */
    private void addRepetitive(String name, String... options) {
        all.add(new Scenario(name, UPSERTS, ALL_KINDS, List.of(), table -> table
                .primaryKey("id").options(options)
                .create("id INT, version INT, amount DOUBLE, text STRING, numbers ARRAY<INT>")
                .fill("version", Source.oneOf("1", "2"))
                .fill("amount", Source.oneOf("0.0", "0.0", "-0.0", "NaN", null))
                .fill("text", Source.literal(id -> "text " + id).orNull(10))
                .fill("numbers", Source.between(1, 1).orNull(70))));
    }

    private void addExpiry() {
        addExpiry("int", "INT", millis -> (int) (millis / 1000));
        addExpiry("seconds_lookup", "BIGINT", millis -> millis / 1000, LOOKUP);
        addExpiry("millis_full", "BIGINT", millis -> millis, FULL);
        addExpiry("timestamp_vectors", "TIMESTAMP(3)", Timestamp::fromEpochMillis, VECTORS);
        addExpiry("zoned_aggregation", "TIMESTAMP_LTZ(6)", Timestamp::fromEpochMillis,
                AGGREGATION, SUM, VECTORS, LOOKUP);
        addExpiry("first_row", "INT", millis -> (int) (millis / 1000), FIRST_ROW, IGNORE_DELETE, LOOKUP);
    }

    /**
     * Java expires by the clock, so each time is hours from the limit. The limit is set late, since otherwise no
     * expired record would reach a higher level.
     */
    private void addExpiry(String name, String type, LongFunction<Object> ofMillis, String... options) {
        long now = System.currentTimeMillis();
        Source times = (ignored, id, random) -> {
            var age = Duration.ofHours(random.nextInt(4) == 0 ? 30 : 18);
            return ofMillis.apply(now - age.toMillis());
        };
        var limit = List.of(
                setOption("record-level.time-field", "moment"), setOption("record-level.expire-time", "1 d"));
        all.add(new Scenario("expiry_" + name, UPSERTS, ALL_KINDS, limit,
                table -> create(table.primaryKey("id").options(options), ", moment " + type)
                        .fill("moment", times.orNull(10))));
    }

    private void addLayouts() {
        add("thin", ALL_KINDS, "data-file.thin-mode=true", VECTORS, LOOKUP);
        add("indexed", ALL_KINDS, "file-index.bitmap.columns=small", "file-index.in-manifest-threshold=400 b", VECTORS);
        addTable("scalars", table -> table.primaryKey("id").options(LOOKUP).create(Types.SCALARS));
        addTable("nested", table -> table.primaryKey("id").options(VECTORS, LOOKUP).create(Types.NESTED));
        addTable("copied_types", table -> table.primaryKey("id").create("""
                id INT, required STRING NOT NULL, f64 DOUBLE, wide DECIMAL(30, 4), time3 TIME(3), ltz6 TIMESTAMP_LTZ(6),
                by_text MAP<STRING, ARRAY<INT>>"""));
        addTable("key_types", table -> table
                .primaryKey("id", "text", "bytes", "amount", "day", "time3", "ts9", "ltz3", "flag")
                .options(VECTORS)
                .create("""
                        id INT, text STRING, bytes BYTES, amount DECIMAL(20, 2), day DATE, time3 TIME(3),
                        ts9 TIMESTAMP(9), ltz3 TIMESTAMP_LTZ(3), flag BOOLEAN, small INT"""));
        addTable("partitions", table -> create(table
                .primaryKey("part", "id").partitionedBy("part").options("bucket=2", VECTORS, LOOKUP), ", part STRING")
                .fill("part", Source.inTurn("a", "a", "b c")));
        all.add(new Scenario("evolution", UPSERTS, ALL_KINDS, EVOLUTION,
                table -> create(table.primaryKey("id").options(FULL), "")));
        all.add(new Scenario("evolution_vectors", UPSERTS, ALL_KINDS, EVOLUTION,
                table -> create(table.primaryKey("id").options(AGGREGATION, SUM, VECTORS, LOOKUP), "")));
    }

    private void addAppendTables() {
        RowKind[] inserts = {RowKind.INSERT};
        all.add(new Scenario("append", APPENDS, inserts, EVOLUTION, table -> create(table, "")));
        all.add(new Scenario("append_vectors", APPENDS, inserts, List.of(),
                table -> create(table.options(VECTORS, WIDE), "")));
        all.add(new Scenario("append_bucketed", APPENDS, inserts, List.of(),
                table -> table.options("bucket=2", "bucket-key=id", VECTORS).create(Types.NESTED)));
    }

    private void add(String name, RowKind[] kinds, String... options) {
        all.add(keyed(name, kinds, options));
    }

    private void addTable(String name, Recipe definition) {
        all.add(new Scenario(name, UPSERTS, ALL_KINDS, List.of(), definition));
    }

    private static Scenario keyed(String name, RowKind[] kinds, String[] engine, String... more) {
        return new Scenario(name, UPSERTS, kinds, List.of(),
                table -> create(table.primaryKey("id").options(engine).options(more), ""));
    }

    private static Fixture create(Fixture table, String moreColumns) throws Exception {
        // A key's first record has a version, or Java's lookups would alter it later, as `untouched_keys` shows.
        var seen = new HashSet<Integer>();
        Source versions = (type, id, random) -> VERSIONS.orNull(seen.add(id) ? 0 : 20).value(type, id, random);
        return table.create(COLUMNS + moreColumns)
                .fill("version", versions)
                .fill("amount", AMOUNTS.orNull(20))
                .fill("small", Source.between(-5, 5).orNull(30));
    }
}
