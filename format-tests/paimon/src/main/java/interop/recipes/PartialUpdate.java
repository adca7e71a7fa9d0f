package interop.recipes;

import interop.History;
import interop.Recipes;
import interop.Source;
import java.util.List;
import org.apache.paimon.types.RowKind;

/** Histories under the partial-update engine. */
public final class PartialUpdate {
    private static final String COLUMNS =
            "id INT, s1 INT, a INT, b STRING, s2 TIMESTAMP(3), s3 BIGINT, c DECIMAL(20, 2), d ARRAY<INT NOT NULL>, ";
    private static final String ONE_FIELD_GROUP = "fields.s1.sequence-group=a,b";
    private static final String TWO_FIELD_GROUP = "fields.s2,s3.sequence-group=c,d";

    public static void addTo(Recipes recipes) {
        add(recipes, "plain", History.ADDS);
        add(recipes, "sequence_field", History.ADDS, "sequence.field=s1");
        add(recipes, "lookup", History.ADDS, "changelog-producer=lookup", ONE_FIELD_GROUP);
        add(recipes, "ignore_delete", History.ALL_KINDS, "ignore-delete=true");
        add(recipes, "remove_on_delete", History.ALL_KINDS, "partial-update.remove-record-on-delete=true");
        add(recipes, "groups", History.ALL_KINDS, ONE_FIELD_GROUP, TWO_FIELD_GROUP);
        add(recipes, "remove_on_group", History.ALL_KINDS, ONE_FIELD_GROUP, TWO_FIELD_GROUP,
                "partial-update.remove-record-on-sequence-group=s1");
        add(recipes, "functions", History.ADDS, ONE_FIELD_GROUP, TWO_FIELD_GROUP,
                "fields.a.aggregate-function=first_value", "fields.b.aggregate-function=listagg",
                "fields.c.aggregate-function=max", "fields.d.aggregate-function=collect");
        add(recipes, "retracting_functions", History.ALL_KINDS, ONE_FIELD_GROUP, TWO_FIELD_GROUP,
                "fields.a.aggregate-function=sum", "fields.b.aggregate-function=last_non_null_value",
                "fields.c.aggregate-function=sum");
    }

    private static void add(Recipes recipes, String name, RowKind[] kinds, String... options) {
        recipes.add("partial_update_" + name, table -> {
            table.primaryKey("id").options("merge-engine=partial-update").options(options);
            table.create(COLUMNS + History.COLUMNS);
            for (String ordering : List.of("s1", "s2", "s3")) {
                table.fill(ordering, Source.between(-2, 2).orNull(25));
            }
            for (String guarded : List.of("a", "b", "c", "d")) {
                table.fill(guarded, Source.between(-50, 50).orNull(30));
            }
            History.play(table, kinds);
        });
    }
}
