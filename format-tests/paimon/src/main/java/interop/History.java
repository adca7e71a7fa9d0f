package interop;

import static org.apache.paimon.types.RowKind.*;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.paimon.schema.SchemaChange;
import org.apache.paimon.types.DataTypes;
import org.apache.paimon.types.RowKind;

/** A random life for a primary-key table: writes, compactions and schema changes. */
public final class History {
    /** The table must have these, for the schema changes to work on. */
    public static final String COLUMNS = "note STRING, small INT, spare DOUBLE";

    public static final RowKind[] ADDS = {INSERT, UPDATE_AFTER};
    public static final RowKind[] ALL_KINDS = {INSERT, INSERT, UPDATE_AFTER, UPDATE_AFTER, UPDATE_BEFORE, DELETE};

    private static final int KEYS = 2000;

    private final Fixture table;
    private final Random random;
    private final RowKind[] kinds;
    private final List<SchemaChange> changesLeft;

    private History(Fixture table, RowKind[] kinds) {
        this.table = table;
        this.kinds = kinds;
        random = table.random;
        changesLeft = new ArrayList<>(List.of(
                SchemaChange.addColumn("extra", DataTypes.DATE()),
                SchemaChange.renameColumn("note", "remark"),
                SchemaChange.updateColumnType("small", DataTypes.BIGINT()),
                SchemaChange.dropColumn("spare"),
                SchemaChange.renameColumn("id", "renamed_id")));
        Collections.shuffle(changesLeft, random);
    }

    /** The outline is fixed so that every seed has both kinds of compaction and ends with level-0 files. */
    public static void play(Fixture table, RowKind... kinds) throws Exception {
        var history = new History(table, kinds);
        table.write(table.rows(table.scattered(KEYS, 70), ADDS));
        history.write(1);
        table.compactFully();
        history.write(2);
        table.compactAllBut(1);
        history.write(table.random.nextInt(1, 3));
        switch (table.random.nextInt(3)) {
            case 0 -> table.compactFully();
            case 1 -> table.compactAllBut(1);
            default -> table.compactAllBut(2);
        }
        history.write(2);
    }

    private void write(int commits) throws Exception {
        for (int commit = 0; commit < commits; commit++) {
            if (!changesLeft.isEmpty() && random.nextBoolean()) {
                table.alter(changesLeft.remove(0));
            }
            table.write(table.rows(someIds(), kinds));
        }
    }

    private IntStream someIds() {
        int start = random.nextInt(KEYS);
        return switch (random.nextInt(4)) {
            case 0 -> IntStream.range(start, start + random.nextInt(100, 500));
            // Keys repeat, so the writer merges too.
            case 1 -> random.ints(500, start / 2, start / 2 + 600);
            default -> table.scattered(KEYS, random.nextInt(5, 50));
        };
    }
}
