package interop.recipes;

import static java.util.stream.IntStream.range;
import static org.apache.paimon.schema.SchemaChange.setOption;

import interop.Fixture;
import interop.Recipes;
import interop.Source;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.types.RowKind;

/** Key tables with many buckets, whose manifests each cover a few. */
public final class ManifestBuckets {
    private static final String COLUMNS = "id INT, part INT, text STRING";

    public static void addTo(Recipes recipes) {
        recipes.add("manifest_buckets", table -> {
            table.primaryKey("id").options("bucket=16").create(COLUMNS);
            commitByBuckets(table, range(0, 1000), 4);
            commitByBuckets(table, table.scattered(1000, 20), 8);
        });
        recipes.add("manifest_buckets_rescaled", ManifestBuckets::rescaled);
    }

    /** Partition 0 keeps 8 buckets. The manifest that gives partition 1 its 6 also deletes files that were among 8. */
    private static void rescaled(Fixture table) throws Exception {
        table.primaryKey("part", "id").partitionedBy("part").options("bucket=8").create(COLUMNS);
        commitByBuckets(table.fill("part", Source.nth(id -> id / 400)), range(0, 800), 2);
        table.alter(setOption("bucket", "6"));
        table.write(table.writer().withOverwrite(), table.rows(range(400, 700), RowKind.INSERT));
        commitByBuckets(table, range(600, 1100), 2);
    }

    private static void commitByBuckets(Fixture table, IntStream ids, int bucketsPerCommit) throws Exception {
        var commits = new TreeMap<Integer, List<InternalRow>>();
        try (var write = table.writer().newWrite()) {
            for (InternalRow row : table.rows(ids, RowKind.INSERT)) {
                commits.computeIfAbsent(write.getBucket(row) / bucketsPerCommit, group -> new ArrayList<>()).add(row);
            }
        }
        for (List<InternalRow> rows : commits.values()) {
            table.write(rows);
        }
    }
}
