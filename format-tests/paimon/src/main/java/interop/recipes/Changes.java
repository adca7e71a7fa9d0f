package interop.recipes;

import static interop.History.ADDS;
import static interop.History.ALL_KINDS;
import static java.util.stream.IntStream.range;
import static org.apache.paimon.types.RowKind.*;

import interop.AppendDeletes;
import interop.Fixture;
import interop.Recipes;
import interop.Source;
import java.util.ArrayList;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.paimon.options.ExpireConfig;
import org.apache.paimon.schema.SchemaChange;
import org.apache.paimon.table.PostponeUtils;
import org.apache.paimon.types.DataTypes;

/** Tables whose changes Java reads too: for each producer, and for each kind of commit. */
public final class Changes {
    private static final String COLUMNS = "id INT, part INT, amount BIGINT, text STRING";
    private static final int KEYS = 300;

    private static final String INPUT = "changelog-producer=input";
    private static final String LOOKUP = "changelog-producer=lookup";
    private static final String FULL = "changelog-producer=full-compaction";
    private static final String VECTORS = "deletion-vectors.enabled=true";
    private static final String NUMBERS = "table-read.sequence-number.enabled=true";
    private static final String OVERWRITES = "streaming-read-overwrite=true";

    public static void addTo(Recipes recipes) {
        recipes.add("changes_none", table -> upsert(keyed(table, NUMBERS)));
        recipes.add("changes_input", table -> upsert(keyed(table, INPUT, "bucket=2")));
        recipes.add("changes_lookup", table -> upsert(keyed(table, LOOKUP)));
        recipes.add("changes_full", table -> upsert(keyed(table, FULL)));
        recipes.add("changes_aggregation",
                table -> upsert(keyed(table, "merge-engine=aggregation", "fields.amount.aggregate-function=sum")));
        recipes.add("changes_first_row",
                table -> upsert(keyed(table, "merge-engine=first-row", "ignore-delete=true", LOOKUP)));
        recipes.add("changes_vectors", table -> upsert(keyed(table, VECTORS)));
        recipes.add("changes_vectors_input", table -> upsert(keyed(table, VECTORS, INPUT)));
        recipes.add("changes_vectors_lookup", table -> upsert(keyed(table, VECTORS, LOOKUP, NUMBERS)));

        recipes.add("changes_overwrite_skipped", table -> overwrite(keyed(table, INPUT)));
        recipes.add("changes_overwrite_streamed", table -> overwrite(keyed(table, OVERWRITES)));
        recipes.add("changes_overwrite_vectors", table -> overwrite(keyed(table, OVERWRITES, VECTORS, INPUT)));
        recipes.add("changes_postponed", table -> postpone(keyed(table, "bucket=-2")));
        recipes.add("changes_postponed_input", table -> postpone(keyed(table, "bucket=-2", INPUT)));
        recipes.add("changes_append", table -> append(create(table.options(VECTORS))));
        recipes.add("changes_append_streamed",
                table -> append(create(table.options(VECTORS, "streaming-read-append-overwrite=true"))));
        recipes.add("changes_long_lived", table -> outliveSnapshots(keyed(table, "changelog.num-retained.min=50")));
        recipes.add("changes_long_lived_lookup",
                table -> outliveSnapshots(keyed(table, "changelog.num-retained.min=50", LOOKUP)));
        recipes.add("changes_altered", Changes::alter);
    }

    static Fixture keyed(Fixture table, String... options) throws Exception {
        return create(table.primaryKey("id", "part").options(options));
    }

    private static Fixture create(Fixture table) throws Exception {
        return table.withChanges().partitionedBy("part").create(COLUMNS)
                .fill("part", Source.nth(id -> id % 2))
                .fill("amount", Source.between(-1000, 1000).orNull(10));
    }

    /** Keys repeat within the commit, so that an input changelog has an order to keep. */
    private static Fixture change(Fixture table) throws Exception {
        var rows = new ArrayList<>(table.rows(table.random.ints(60, 0, KEYS + 50), INSERT, DELETE));
        for (int id : table.random.ints(60, 0, KEYS).toArray()) {
            rows.addAll(table.rows(IntStream.of(id), UPDATE_BEFORE));
            rows.addAll(table.rows(IntStream.of(id), UPDATE_AFTER));
        }
        return table.write(rows);
    }

    /** It ends with records at level 0, at a middle level and at the top. */
    static void upsert(Fixture table) throws Exception {
        table.insert(range(0, KEYS)).compactFully();
        change(table).compactFully();
        change(change(table)).compactAllBut(1);
        // Here a -U need not have its +U.
        table.write(table.rows(table.random.ints(150, 0, KEYS + 50), ALL_KINDS));
    }

    private static void overwrite(Fixture table) throws Exception {
        table.insert(range(0, KEYS)).compactFully();
        change(change(table)).compactAllBut(1);
        replaceOddIds(change(table));
        change(table).compactFully();
    }

    private static void replaceOddIds(Fixture table) throws Exception {
        var rows = table.rows(range(100, KEYS + 100).filter(id -> id % 2 == 1), INSERT);
        table.write(table.writer().withOverwrite(Map.of("part", "1")), rows);
    }

    private static void postpone(Fixture table) throws Exception {
        change(table.insert(range(0, KEYS)));
        long latest = table.open().latestSnapshot().orElseThrow().id();
        var bucketed = PostponeUtils.tableForPostponeRewrite(table.open(), 2, latest);
        table.write(bucketed.newBatchWriteBuilder(), table.rows(table.scattered(KEYS, 60), ADDS));
        change(table);
    }

    private static void append(Fixture table) throws Exception {
        table.insert(range(0, KEYS)).insert(table.scattered(KEYS, 30));
        AppendDeletes.commit(table.open(), position -> position % 5 == 0);
        replaceOddIds(table);
        table.insert(table.scattered(KEYS, 30));
    }

    private static void outliveSnapshots(Fixture table) throws Exception {
        upsert(table);
        var config = ExpireConfig.builder().snapshotRetainMin(2).snapshotRetainMax(2).changelogRetainMin(50);
        table.open().newExpireSnapshots().config(config.changelogRetainMax(Integer.MAX_VALUE).build()).expire();
    }

    /** The first range of changes has two commits, whose order Java would lose if they shared a key. */
    private static void alter(Fixture table) throws Exception {
        keyed(table, INPUT).insert(range(0, KEYS));
        table.alter(SchemaChange.addColumn("extra", DataTypes.DATE()), SchemaChange.renameColumn("text", "remark"));
        change(table.insert(range(KEYS, KEYS + 50))).compactFully();
    }
}
