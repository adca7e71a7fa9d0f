package interop.recipes;

import static interop.recipes.Evolution.path;
import static org.apache.paimon.schema.SchemaChange.addColumn;
import static org.apache.paimon.schema.SchemaChange.dropColumn;
import static org.apache.paimon.schema.SchemaChange.renameColumn;
import static org.apache.paimon.schema.SchemaChange.updateColumnPosition;
import static org.apache.paimon.schema.SchemaChange.updateColumnType;

import interop.Ddl;
import interop.Fixture;
import interop.Recipes;
import org.apache.paimon.schema.SchemaChange.Move;

/** Columns that come, go, move and change their names, at the top and inside nested types. */
public final class Evolution {
    public static void addTo(Recipes recipes) {
        recipes.add("evolution_columns", table -> columns(table));
        recipes.add("evolution_columns_merged", table -> columns(table.primaryKey("id")));
        recipes.add("evolution_nested", table -> nested(table));
        recipes.add("evolution_nested_merged", table -> nested(table.primaryKey("id")));
    }

    static void columns(Fixture table) throws Exception {
        table.options("file-index.bitmap.columns=a,b");
        table.options("file-index.bloom-filter.columns=c", "file-index.bloom-filter.c.items=1000");
        table.create("id INT, a INT, b INT, c STRING, d DOUBLE");
        write(table);
        write(table.alter(addColumn("e", Ddl.type("DATE"), null, Move.first("e")), dropColumn("d")));
        write(table.alter(addColumn("d", Ddl.type("STRING")), updateColumnPosition(Move.after("id", "c"))));
        // After the swap, a lookup by name finds the other column's values, statistics and index.
        write(table.alter(renameColumn("a", "swapping"), renameColumn("b", "a"), renameColumn("swapping", "b")));
        // No snapshot has this schema.
        table.alter(addColumn("last", Ddl.type("BIGINT")), renameColumn("e", "day"));
    }

    static void nested(Fixture table) throws Exception {
        table.create("""
                id INT, shape ROW<x INT, y STRING, deep ROW<p FLOAT, q DATE>>, items ARRAY<ROW<x INT, y STRING>>,
                lookup MAP<STRING, ROW<x SMALLINT, y STRING>>, numbers ARRAY<INT>, counts MAP<INT, INT>""");
        write(table);
        write(table.alter(
                addColumn(path("shape.z"), Ddl.type("DECIMAL(9, 2)"), null, null),
                addColumn(path("items.element.z"), Ddl.type("ARRAY<INT>"), null, null),
                renameColumn(path("shape.deep.q"), "day"),
                renameColumn(path("lookup.value.y"), "label")));
        write(table.alter(
                updateColumnType(path("shape.deep.p"), Ddl.type("DOUBLE"), true),
                updateColumnType(path("items.element.x"), Ddl.type("STRING"), true),
                updateColumnType(path("lookup.value.x"), Ddl.type("BIGINT"), true),
                updateColumnType(path("numbers.element"), Ddl.type("BIGINT"), true),
                updateColumnType(path("counts.value"), Ddl.type("DOUBLE"), true),
                dropColumn(path("shape.y"))));
        write(table.alter(addColumn(path("shape.y"), Ddl.type("INT"), null, null), renameColumn("items", "things")));
    }

    private static void write(Fixture table) throws Exception {
        table.insert(table.scattered(2000, 35));
    }

    static String[] path(String dotted) {
        return dotted.split("\\.");
    }
}
