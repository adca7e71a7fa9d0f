package interop.recipes;

import static java.util.stream.IntStream.range;
import static org.apache.paimon.schema.SchemaChange.addColumn;
import static org.apache.paimon.schema.SchemaChange.dropColumn;
import static org.apache.paimon.schema.SchemaChange.updateColumnNullability;
import static org.apache.paimon.schema.SchemaChange.updateColumnType;

import interop.Ddl;
import interop.Fixture;
import interop.Recipes;
import interop.Source;
import java.nio.charset.StandardCharsets;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.schema.SchemaChange;

/** Changes of schema that the stored values do not fit. */
public final class Altered {
    private static final int ROWS = 60;
    private static final Source FEW = Source.between(-30, 30).orNull(20);

    public static void addTo(Recipes recipes) {
        recipes.add("altered_types", Altered::types);
        recipes.add("altered_rows", table -> rows(table));
        recipes.add("altered_rows_merged", table -> rows(table.primaryKey("id")));
        recipes.add("altered_not_null", table -> notNull(table));
        recipes.add("altered_not_null_merged", table -> notNull(table.primaryKey("id")));
    }

    private static void types(Fixture table) throws Exception {
        table.options("file-index.bitmap.columns=text").create("""
                id INT, text VARCHAR(3), padded CHAR(3), bytes VARBINARY(3), inner ROW<text VARCHAR(3)>,
                sorted VARCHAR(3), far TIMESTAMP(9), far_day TIMESTAMP(9), list ARRAY<DECIMAL(5, 1)>,
                lookup MAP<INT, DATE>, pair ROW<x BOOLEAN, y ARRAY<STRING>>""");
        String[] texts = {"a", "abc", "abcd", "abcde", "abcdef", "abcdeg", "éééééé", "b"};
        // Writers do not enforce lengths.
        Source tooLong = (type, id, random) -> BinaryString.fromString(texts[random.nextInt(texts.length)]);
        Source far = Source.oneOf("0001-01-01 00:00:00.000000001", "9999-12-31 23:59:59.999999999", null);
        table.fill("text", tooLong.orNull(10)).fill("padded", tooLong).fill("far", far).fill("far_day", far);
        table.fill("bytes", (type, id, random) -> texts[id % texts.length].getBytes(StandardCharsets.UTF_8));
        table.fill("inner", (type, id, random) -> GenericRow.of(tooLong.value(type, id, random)));
        table.fill("sorted", (type, id, random) -> BinaryString.fromString("%03d and more".formatted(id)));
        table.fill("list", FEW).fill("lookup", FEW).fill("pair", FEW).insert(range(0, 5 * ROWS));
        table.alter(
                retype("text", "VARCHAR(5)"),
                retype("padded", "VARCHAR(5)"),
                retype("bytes", "VARBINARY(5)"),
                retype("inner.text", "VARCHAR(4)"),
                retype("sorted", "VARCHAR(6)"),
                retype("far", "TIMESTAMP(6)"),
                retype("far_day", "DATE"),
                retype("list", "STRING"),
                retype("lookup", "VARCHAR(4)"),
                retype("pair", "STRING"));
        // No Arrow array holds the first snapshot's nanoseconds in its own schema, so it expires.
        table.fill("far", Source.oneOf("2001-02-03 04:05:06")).fill("far_day", FEW).insert(range(0, 1));
        table.expireAllButLatest();
    }

    private static void rows(Fixture table) throws Exception {
        table.create("""
                id INT, plain ROW<a INT> NOT NULL, list ARRAY<ROW<a INT>>, lookup MAP<INT, ROW<a INT>>,
                outer ROW<kept INT, inner ROW<a INT>>, hollow ROW<inner ROW<a INT>>""");
        for (String column : new String[] {"plain", "list", "lookup", "outer", "hollow"}) {
            table.fill(column, FEW);
        }
        table.insert(range(0, ROWS));
        for (String row : new String[] {"plain", "list.element", "lookup.value", "outer.inner", "hollow.inner"}) {
            table.alter(addColumn(path(row + ".b"), Ddl.type("INT"), null, null), dropColumn(path(row + ".a")));
        }
        table.insert(table.scattered(ROWS, 30));
    }

    private static void notNull(Fixture table) throws Exception {
        table.options("alter-column-null-to-not-null.disabled=false").create("""
                id INT, text STRING, pair ROW<x INT, y INT NOT NULL>, list ARRAY<INT>, price DECIMAL(5, 1) NOT NULL,
                tidy INT NOT NULL""");
        table.fill("text", FEW).fill("pair", FEW).fill("list", FEW).fill("price", Source.between(90, 110));
        table.insert(range(0, ROWS));
        table.alter(addColumn("added", Ddl.type("INT")));
        table.alter(
                updateColumnNullability("text", false),
                updateColumnNullability("added", false),
                updateColumnNullability(path("pair.x"), false),
                updateColumnNullability(path("list.element"), false),
                retype("price", "DECIMAL(2, 1)"),
                retype("tidy", "DECIMAL(10, 0)"));
        table.fill("price", FEW).insert(table.scattered(ROWS, 30));
    }

    private static SchemaChange retype(String dotted, String type) {
        return updateColumnType(path(dotted), Ddl.type(type), true);
    }

    private static String[] path(String dotted) {
        return dotted.split("\\.");
    }
}
