package interop.twins;

import interop.Recipes.Recipe;
import java.util.List;
import org.apache.paimon.schema.SchemaChange;
import org.apache.paimon.types.RowKind;

/**
 * A kind of table for twins.
 *
 * @param kinds those of the rows that are written
 * @param changes made part of the way through
 * @param definition creates the table, whose first column is {@code id INT}
 */
record Scenario(String name, Plot plot, RowKind[] kinds, List<SchemaChange> changes, Recipe definition) {
    /** Which of the histories in {@link Twins} it has. */
    enum Plot { UPSERTS, APPENDS, UNTOUCHED_KEYS }
}
