package interop.recipes;

import static java.util.stream.IntStream.range;
import static org.apache.paimon.schema.SchemaChange.addColumn;
import static org.apache.paimon.schema.SchemaChange.dropColumn;
import static org.apache.paimon.schema.SchemaChange.renameColumn;

import interop.Ddl;
import interop.Fixture;
import interop.Recipes;
import java.time.Duration;
import org.apache.paimon.data.BinaryRow;
import org.apache.paimon.options.ExpireConfig;

/** Tags, branches and travel in time. */
public final class Versions {
    private static final String COLUMNS = "id INT, amount INT, text STRING";

    public static void addTo(Recipes recipes) {
        recipes.add("tags", Versions::tags);
        recipes.add("branches", Versions::branches);
        recipes.add("time_travel", Versions::timeTravel);
    }

    private static void tags(Fixture table) throws Exception {
        table.primaryKey("id").create(COLUMNS).insert(range(0, 1500)).delete(table.scattered(1500, 20));
        table.open().createTag("expired");
        table.alter(addColumn("day", Ddl.type("DATE"))).insert(table.scattered(2000, 40));
        // Not through the fixture, which would list a compaction whose inputs are about to expire.
        table.commit(table.open().newBatchWriteBuilder(), write -> write.compact(BinaryRow.EMPTY_ROW, 0, true));
        table.insert(table.scattered(2000, 10));
        table.open().createTag("v1.0", Duration.ofDays(36_500));
        table.alter(renameColumn("text", "label")).delete(range(300, 700));
        var keepThree = ExpireConfig.builder().snapshotRetainMin(3).snapshotRetainMax(3).build();
        table.open().newExpireSnapshots().config(keepThree).expire();
    }

    /** Main and a branch each get their own schema 1 and snapshot 2. */
    private static void branches(Fixture table) throws Exception {
        table.primaryKey("id").create(COLUMNS).insert(range(0, 1500));
        table.open().createTag("fork");
        table.open().createBranch("side", "fork");
        table.open().createBranch("empty");
        table.alter(addColumn("day", Ddl.type("DATE"))).insert(table.scattered(2000, 30));
        table.switchTo("side").alter(addColumn("price", Ddl.type("DECIMAL(9, 2)")), dropColumn("amount"));
        table.insert(table.scattered(2000, 30)).delete(range(200, 600));
    }

    private static void timeTravel(Fixture table) throws Exception {
        table.create(COLUMNS);
        for (int commit = 0; commit < 4; commit++) {
            table.insert(range(commit * 500, commit * 500 + 500));
            long committed = table.open().latestSnapshot().orElseThrow().timeMillis();
            table.answers.asOf(committed);
            if (commit > 0) {
                table.answers.asOf(committed - 1);
            }
            table.alter(addColumn("added_" + commit, Ddl.type("INT")));
        }
    }
}
