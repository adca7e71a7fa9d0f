package interop.recipes;

import static java.util.stream.IntStream.range;
import static org.apache.paimon.schema.SchemaChange.addColumn;
import static org.apache.paimon.schema.SchemaChange.updateColumnType;

import interop.Ddl;
import interop.Fixture;
import interop.Recipes;
import interop.Source;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.stream.IntStream;
import org.apache.paimon.types.RowKind;

/** Tables that are small enough to keep in the repository, with values that people can read. */
public final class Samples {
    private static final LocalDate OPENING_DAY = LocalDate.of(2025, 1, 1);
    private static final String[] NAMES = {"Ada", "Bo", "Chen", "Dara", "Emil", "Fay", "Gus", "Hana"};

    public static void addTo(Recipes recipes) {
        recipes.add("orders", Samples::orders);
        recipes.add("events", Samples::events);
        recipes.add("accounts", Samples::accounts);
        recipes.add("totals", Samples::totals);
    }

    private static void orders(Fixture table) throws Exception {
        String[] products = {"kettle", "lamp", "mug", "notebook", "umbrella"};
        String[] prices = {"34.90", "59.00", "8.50", "4.25", "19.99"};
        table.primaryKey("region", "order_id").partitionedBy("region").options("deletion-vectors.enabled=true");
        table.create("""
                order_id INT, region STRING, day DATE, customer STRING, product STRING,
                price DECIMAL(8, 2), status STRING""");
        table.fill("order_id", Source.nth(id -> id))
                .fill("region", Source.literal(id -> id <= 1200 ? "east" : "west"))
                .fill("day", Source.literal(id -> OPENING_DAY.plusDays(id / 20)))
                .fill("customer", Source.literal(id -> NAMES[id % 11 % NAMES.length]))
                .fill("product", Source.inTurn(products))
                .fill("price", Source.inTurn(prices))
                .fill("status", Source.oneOf("shipped"));
        table.insert(range(1, 2001)).compactFully();
        var changes = new ArrayList<>(table.rows(range(301, 801), RowKind.DELETE));
        table.fill("status", Source.oneOf("returned"));
        changes.addAll(table.rows(range(1, 9).map(n -> 1200 + n * 97), RowKind.UPDATE_AFTER));
        table.write(changes).compactAllBut(1);
    }

    private static void events(Fixture table) throws Exception {
        table.options("file-index.bitmap.columns=kind")
                .create("event_id INT, kind STRING, visitor STRING")
                .fill("event_id", Source.nth(id -> id))
                .fill("kind", Source.literal(id -> id % 140 == 0 ? "purchase" : id % 3 == 0 ? "click" : "view"))
                .fill("visitor", Source.inTurn(NAMES));
        table.insert(range(1, 301));
        table.open().createTag("launch");
        table.alter(updateColumnType("event_id", Ddl.type("BIGINT")), addColumn("device", Ddl.type("STRING")));
        table.fill("device", Source.inTurn("phone", "laptop", null)).insert(range(301, 401));
    }

    private static void accounts(Fixture table) throws Exception {
        table.primaryKey("account_id").options("bucket=2")
                .create("account_id INT, owner STRING, balance BIGINT")
                .fill("account_id", Source.nth(id -> id))
                .fill("owner", Source.inTurn(NAMES))
                .fill("balance", Source.between(-20, 500));
        // One key reaches one bucket, so only that bucket has something to merge.
        table.insert(range(1, 121)).delete(IntStream.of(7)).compactFully();
        table.insert(table.scattered(140, 30)).delete(range(40, 60));
    }

    private static void totals(Fixture table) throws Exception {
        table.primaryKey("shop_id")
                .options("merge-engine=aggregation")
                .options("fields.sold.aggregate-function=sum", "fields.last_sale.aggregate-function=max")
                .create("shop_id INT, sold BIGINT, last_sale DATE")
                .fill("shop_id", Source.nth(id -> id))
                .fill("sold", Source.between(1, 9))
                .fill("last_sale", Source.between(20_089, 20_119));
        table.insert(range(0, 30)).insert(table.scattered(40, 50)).insert(table.scattered(40, 50));
    }
}
