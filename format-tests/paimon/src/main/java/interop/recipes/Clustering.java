package interop.recipes;

import interop.Fixture;
import interop.History;
import interop.Recipes;
import interop.Source;
import org.apache.paimon.types.RowKind;

/**
 * Key tables whose files above level 0 are sorted by other columns than their key. There is none with
 * {@code deletion-vectors.merge-on-read}: Java merges those files as if they were in key order, and repeats keys.
 */
public final class Clustering {
    public static void addTo(Recipes recipes) {
        recipes.add("clustering_vectors",
                table -> upsert(table.options("deletion-vectors.enabled=true"), History.ALL_KINDS));
        recipes.add("clustering_first_row", table -> upsert(table.options("merge-engine=first-row"), History.ADDS));
    }

    private static void upsert(Fixture table, RowKind... kinds) throws Exception {
        table.primaryKey("id").options("bucket=2", "pk-clustering-override=true", "clustering.columns=city,amount");
        // Java merges files that are small or whose cities overlap. The first files are neither, and get vectors.
        table.options("target-file-size=1 kb");
        table.create("id INT, city INT, amount BIGINT, text STRING");
        table.fill("city", Source.between(0, 30).orNull(5)).insert(table.scattered(1500, 80)).compactFully();
        table.fill("city", Source.between(35, 45)).write(table.rows(table.scattered(1700, 30), kinds)).compactAllBut(1);
        table.fill("city", Source.between(40, 50)).write(table.rows(table.scattered(1700, 10), kinds)).compactAllBut(2);
        // These stay at level 0.
        table.write(table.rows(table.scattered(1800, 10), kinds));
    }
}
