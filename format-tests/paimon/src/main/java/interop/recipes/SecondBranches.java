package interop.recipes;

import static java.util.stream.IntStream.range;
import static org.apache.paimon.schema.SchemaChange.addColumn;
import static org.apache.paimon.schema.SchemaChange.dropColumn;
import static org.apache.paimon.schema.SchemaChange.setOption;
import static org.apache.paimon.schema.SchemaChange.updateColumnType;

import interop.Ddl;
import interop.Fixture;
import interop.Recipes;
import interop.Source;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.paimon.utils.FileIOUtils;

/** Tables that take some partitions from a fallback branch or a primary branch. */
public final class SecondBranches {
    private static final String COLUMNS = "id INT, part INT, amount INT, text STRING";
    private static final String FALLBACK = "scan.fallback-branch";
    private static final String PRIMARY = "scan.primary-branch";
    private static final String SIDE = "side";
    private static final int PARTITION_ROWS = 200;

    public static void addTo(Recipes recipes) {
        for (String option : List.of(FALLBACK, PRIMARY)) {
            String prefix = option.equals(FALLBACK) ? "branch_fallback" : "branch_primary";
            recipes.add(prefix, table -> use(option, overlap(create(table))));
            recipes.add(prefix + "_unpartitioned", table -> use(option, unpartitioned(table)));
            recipes.add(prefix + "_travel", table -> use(option, travel(table)));
            recipes.add(prefix + "_missing", table -> missing(table, option));
            recipes.add(prefix + "_empty", table -> {
                use(option, write(create(table), "main", 0, 1));
                table.answers.expectFailure("snapshot-1");
            });
        }
        recipes.add("branch_main_empty", table -> use(FALLBACK, write(create(table), SIDE, 0, 1)));
        recipes.add("branch_buckets", table -> {
            create(table.primaryKey("part", "id").options("bucket=2")).switchTo(SIDE).alter(setOption("bucket", "5"));
            use(FALLBACK, overlap(table));
        });
        recipes.add("branch_key_in_side", table -> use(FALLBACK, overlap(addKey(create(table), SIDE))));
        recipes.add("branch_key_in_main", table -> use(FALLBACK, overlap(addKey(create(table), "main"))));
        recipes.add("branch_altered", table -> use(FALLBACK, alter(table)));
        recipes.add("branch_emptied", table -> use(FALLBACK, emptied(table)));
        recipes.add("branch_level_0", table -> use(FALLBACK, invisible(table)));
        recipes.add("branch_inherited", SecondBranches::inherit);
    }

    private static Fixture create(Fixture table) throws Exception {
        table.partitionedBy("part").create(COLUMNS).fill("part", Source.nth(id -> id / PARTITION_ROWS));
        table.open().createBranch(SIDE);
        return table;
    }

    private static Fixture use(String option, Fixture table) throws Exception {
        return table.switchTo("main").alter(setOption(option, SIDE));
    }

    private static IntStream idsOf(int... partitions) {
        return IntStream.of(partitions).flatMap(part -> range(part * PARTITION_ROWS, (part + 1) * PARTITION_ROWS));
    }

    /** Commits most ids of the partitions, so that the branches differ in their keys too. */
    private static Fixture write(Fixture table, String branch, int... partitions) throws Exception {
        return table.switchTo(branch).insert(idsOf(partitions).filter(id -> table.random.nextInt(4) > 0));
    }

    /** Main ends with partitions 0 to 2, and the other branch with 1 to 4. */
    private static Fixture overlap(Fixture table) throws Exception {
        write(table, SIDE, 1, 2, 3);
        write(table, "main", 0, 1);
        write(table, SIDE, 3, 4);
        return write(table, "main", 1, 2);
    }

    private static Fixture addKey(Fixture table, String branch) throws Exception {
        return table.switchTo(branch).alter(setOption("primary-key", "part,id"), setOption("bucket", "2"));
    }

    /** Main's second snapshot is empty. */
    private static Fixture unpartitioned(Fixture table) throws Exception {
        table.create(COLUMNS).open().createBranch(SIDE);
        write(table, SIDE, 0, 1);
        write(table, "main", 1, 2);
        table.write(table.writer().withOverwrite(), List.of());
        return write(table, "main", 3);
    }

    /** Main's first snapshot is older than any of the other branch. One tag is in both branches, and one is not. */
    private static Fixture travel(Fixture table) throws Exception {
        create(table);
        for (int commit = 0; commit < 6; commit++) {
            write(table, commit % 2 == 0 ? "main" : SIDE, commit, commit + 1);
            table.answers.asOf(table.open().latestSnapshot().orElseThrow().timeMillis());
        }
        table.switchTo(SIDE).open().createTag("both", 1);
        table.switchTo("main").open().createTag("both", 3);
        table.open().createTag("main_only", 2);
        table.answers.expectFailure("as-of-0", "tag-main_only");
        return table;
    }

    /** Columns are matched by position: the branches end with the same types under other names and field ids. */
    private static Fixture alter(Fixture table) throws Exception {
        write(create(table), SIDE, 1, 2);
        write(table, "main", 0);
        table.alter(addColumn("day", Ddl.type("DATE")), updateColumnType("amount", Ddl.type("BIGINT")));
        write(table, "main", 1);
        table.switchTo(SIDE).alter(dropColumn("text"), addColumn("text", Ddl.type("STRING")));
        table.alter(addColumn("date", Ddl.type("DATE")), updateColumnType("amount", Ddl.type("BIGINT")));
        write(table, SIDE, 3);
        table.answers.expectFailure("snapshot-2");
        return write(table, "main", 4);
    }

    /** Main drops partition 0. It deletes the rows of partition 1, whose files last until a compaction. */
    private static Fixture emptied(Fixture table) throws Exception {
        write(create(table.primaryKey("part", "id")), SIDE, 0, 1, 2);
        write(table, "main", 0, 1, 2);
        try (var commit = table.writer().newCommit()) {
            commit.truncatePartitions(List.of(Map.of("part", "0")));
        }
        return table.delete(idsOf(1)).compactFully();
    }

    /** Deletion vectors hide level 0. Main has partition 1 only there, and the other branch partition 3. */
    private static Fixture invisible(Fixture table) throws Exception {
        create(table.primaryKey("part", "id").options("deletion-vectors.enabled=true"));
        write(table, SIDE, 0, 1, 2).compactFully();
        write(table, SIDE, 3);
        write(table, "main", 0).compactFully();
        return write(table, "main", 1);
    }

    /** Java refuses to name a missing branch or to delete a named one, so its folder is removed. */
    private static void missing(Fixture table, String option) throws Exception {
        use(option, overlap(create(table)));
        FileIOUtils.deleteDirectory(table.folder.resolve("table/branch/branch-" + SIDE).toFile());
    }

    /** A branch that is made later has the option too. The fallback branch's own fallback is not followed from main. */
    private static void inherit(Fixture table) throws Exception {
        create(table).open().createBranch("last");
        write(table, "last", 4, 5);
        use(FALLBACK, overlap(table)).open().createBranch("later");
        write(table, "later", 3, 6);
        table.switchTo(SIDE).alter(setOption(FALLBACK, "last"));
    }
}
